import { expect, test } from "vitest";
import { start } from "../trial/support.ts";

const top = 'import c from "node:crypto";';
const draws = (text) => `
  const data = Buffer.from("${text}");
  const rsa = c.generateKeyPairSync("rsa", { modulusLength: 512 });
  const ecdsa = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const [one, two] = await Promise.all([1, 2].map(() => crypto.subtle.generateKey(ecdsa, true, ["sign", "verify"])));
  const signature = await crypto.subtle.sign(ecdsa, two.privateKey, data);
  const hex = (bytes: any) => Buffer.from(bytes).toString("hex");
  return {
    isValid: await crypto.subtle.verify(ecdsa, two.publicKey, signature, data),
    signatures: [signature, c.createSign("sha1").update(data).sign({ key: rsa.privateKey, padding: c.constants.RSA_PKCS1_PSS_PADDING }), c.publicEncrypt(rsa.publicKey, data)].map(hex).join(),
    others: [
      await crypto.subtle.exportKey("raw", one.publicKey), c.createECDH("prime256v1").generateKeys(), c.getDiffieHellman("modp5").generateKeys(), c.generatePrimeSync(64),
      rsa.privateKey.export({ type: "pkcs8", format: "der", cipher: "aes-128-cbc", passphrase: "p" }), c.generateKeySync("aes", { length: 128 }).export(), c.randomBytes(3), c.randomUUID(),
    ].map(hex),
  };`;

test("generated keys and random signatures replay, but only for the same input", async () => {
  const t = await start();
  await t.install({ top, same: draws("a"), changed: draws("a") });
  const outputs = [await t.output("same"), await t.output("same"), await t.output("changed")];
  expect(new Set(outputs.flatMap(({ others }) => others)).size).toBe(24);

  const { replay } = await t.reviewed({ version: "1.0.1", top, same: draws("a"), changed: draws("b") });
  expect(replay.same).toBe(2);
  expect(replay.calls[0].differences.map(({ text }) => text.split(" ")[0])).toEqual(["output.signatures"]);
});

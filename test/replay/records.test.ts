import { generateKeyPairSync } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { RECORDS } from "../../generations/store/recorded/limits.ts";
import { start, startServer } from "../trial/support.ts";

test("records are bounded in number and size, and can be turned off and cleared", async () => {
  const t = await start();
  const work = 'return "x".repeat(input.size ?? 0);';
  const counts = async (change = {}) => (await t.app.plugins.records(change)).records.map(({ calls }) => calls);
  await t.install({ work });
  const most = RECORDS.kept.success;
  for (let n = 0; n < most + 5; n++) await t.output("work", { n });
  for (let n = 0; n < most + 5; n++) await t.output("work", { n: "again and again" });
  await t.output("work", { size: 2_000_000 });
  expect(await counts()).toEqual([most]);

  const { replay } = await t.reviewed({ version: "1.0.1", work: "return 0;" });
  expect(replay).toMatchObject({ different: most });
  const inputs = t.store.records.list("demo").map(({ input }) => input);
  expect(inputs.slice(-3)).toEqual([{ n: 54 }, { n: "again and again" }, { size: 2_000_000 }]);
  expect(JSON.stringify(replay).length).toBeLessThan(20_000);

  expect(await counts({ recording: false, clear: {} })).toEqual([]);
  expect((await t.rho.review()).changes[0].replay).toMatchObject({ same: 0, different: 0, calls: [] });
  await t.output("work");
  expect(await counts({ recording: true })).toEqual([]);
  await t.output("work");
  expect(await counts()).toEqual([1]);
});

test("no record and no report holds a secret, wherever it turned up", async () => {
  const value = "hunter2-very-secret";
  const server = await startServer();
  const t = await start({ "in/key": `key=${value}`, "in/bytes": Buffer.from(`\xff${value}`, "latin1") });
  const plugin = (tail) => ({
    permissions: { read: ["in/**"], net: [server.host], secrets: { TOKEN: [server.host] } },
    work: `const reply = await fetch("${server.url}", { headers: { authorization: call.secret("TOKEN") } });
      fs.readFileSync("in/bytes");
      return [await reply.text(), fs.readFileSync("in/key", "utf8"), input.given${tail}];`,
  });
  await t.app.secrets.set("TOKEN", value);
  await t.install(plugin(""));
  await t.output("work", { given: value });
  expect(server.requests).toEqual([`GET / ${value}`]);

  expect((await t.reviewed({ ...plugin(""), version: "1.0.1" })).replay).toMatchObject({ same: 1, different: 0 });
  const { replay } = await t.reviewed(
    plugin(', [...fs.readFileSync("in/bytes")].map((b) => String.fromCharCode(b)).join(" ")'),
  );
  expect(replay.different).toBe(1);
  expect(JSON.stringify(replay).replaceAll(" ", "")).not.toContain(value.slice(2, -2));
  await t.close();
  const { folder } = t.store;
  const kept = readdirSync(folder).filter((name) => /^(state|audit)/.test(name));
  expect(kept).toContain("state.db");
  for (const name of kept) expect(readFileSync(join(folder, name), "latin1")).not.toContain(value);
});

test("a call that computed with a key is not replayable, and one that only read past it still shows its changes", async () => {
  const pem = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
  const t = await start({ "in/dev.pem": pem });
  const plugin = (lines) => ({
    permissions: { read: ["in/**"] },
    top: 'import { sign } from "node:crypto";',
    signs: 'return sign(null, Buffer.from("a"), fs.readFileSync("in/dev.pem", "utf8")).toString("hex");',
    counts: `return fs.readFileSync("in/dev.pem", "utf8").split("\\n").length + ${lines};`,
  });
  await t.install(plugin(0));
  await t.output("signs");
  await t.output("counts");
  const { replay } = await t.reviewed({ ...plugin(1), version: "1.0.1" });
  expect(Object.fromEntries(replay.calls.map(({ tool, differences }) => [tool, differences[0].text]))).toEqual({
    signs: "it used a secret, which its record leaves out",
    counts: "output was 4, and is now 5",
  });
});

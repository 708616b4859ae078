import { sameAsNode } from "./compare.ts";

/** Self-signed, and its private key was thrown away. */
const CERTIFICATE = `-----BEGIN CERTIFICATE-----
MIIBmjCCAUCgAwIBAgIUPK0Xi2dz3zGWB2vzoM5eabmksTQwCgYIKoZIzj0EAwIw
EzERMA8GA1UEAwwIcmhvLnRlc3QwIBcNMjYxMjMxMTIxMzQzWhgPMjEyNjEyMDcx
MjEzNDNaMBMxETAPBgNVBAMMCHJoby50ZXN0MFkwEwYHKoZIzj0CAQYIKoZIzj0D
AQcDQgAEQobZA1NoKInYBlSWo3osry0MPTAa7xS1I7hIEt7lNoNdBYuf74jGvTGK
pBJYObYD+QI++nlqltPo+nuTpbIJiqNwMG4wHQYDVR0OBBYEFBGVowHnowSX+hcl
1X/HO8QoDRh2MB8GA1UdIwQYMBaAFBGVowHnowSX+hcl1X/HO8QoDRh2MA8GA1Ud
EwEB/wQFMAMBAf8wGwYDVR0RBBQwEoIKKi5yaG8udGVzdIcEfwAAATAKBggqhkjO
PQQDAgNIADBFAiBmZPK5ixJ7ZElYmE4o+Vr80Maoiu9kHarTWIWtoHIYcQIhAKEc
5qmKA1GGe1OFm7/M+/tsolanQal9TjqFDl1lsj46
-----END CERTIFICATE-----`;

sameAsNode(
  {
    "hashes and ciphers, small and large, at once and as streams": `
    const c = nodeCrypto.valueOf();
    const [key, iv, large] = [Buffer.alloc(32, 1), Buffer.alloc(12, 2), Buffer.alloc(200_000, "é😀")];
    const sum = (data) => c.hash("sha1", data);
    const reused = Buffer.from("a"), early = c.createHash("md5").update(reused);
    reused[0] = 0;
    const long = c.createHash("sha256").update(large).update("x" + "😀".repeat(70_000));
    const seal = (data) => {
      const cipher = c.createCipheriv("aes-256-gcm", c.createSecretKey(key), iv).setAAD(Buffer.from("head"));
      return [Buffer.concat([cipher.update(data), cipher.final()]), cipher];
    };
    const open = (data, tag) => {
      const cipher = c.createDecipheriv("aes-256-gcm", key, iv).setAAD(Buffer.from("head")).setAuthTag(tag);
      return cipher.update(data, undefined, "utf8") + cipher.final("utf8");
    };
    const sealed = [seal("small"), seal(large)];
    // The worker drops its older objects for these, and the older ones must go on as if it hadn't.
    const many = Array.from({ length: 600 }, () => c.createCipheriv("aes-256-ctr", key, Buffer.alloc(16)));
    const parts = [1, 2].map(() => sum(many.map((cipher) => cipher.update("abc", "utf8", "hex")).join()));
    const piped = stream.Readable.from([large, "end"]).pipe(c.createCipheriv("aes-256-cbc", key, Buffer.alloc(16))).pipe(c.createHmac("sha512", key));
    return [
      early.digest("hex"), long.copy().update("more").digest("hex"), long.digest("hex"), parts, await piped.toArray(),
      sealed.map(([data, cipher]) => [sum(data), cipher.getAuthTag(), sum(open(data, cipher.getAuthTag()))]),
      c.createHash("shake128", { outputLength: 5 }).update("a").copy({ outputLength: 3 }).digest(), c.getHashes(), c.getCipherInfo("aes-128-ccm"),
      c.Hash("md5") instanceof c.Hash, new c.createHash("md5") instanceof c.Hash, c.createHash("md5") instanceof stream.Transform, c.constants.RSA_PKCS1_PSS_PADDING,
      await failures([() => open(sealed[0][0], Buffer.alloc(16)), () => sealed[1][1].update("late"), () => c.createCipheriv("aes-256-gcm", "short", iv),
        () => c.createCipheriv("none", key, iv), () => c.createHash("md5").update("abc", "hex"), () => c.createHmac("md5", null), () => c.pbkdf2("p", "s", 0, 1, "md5", () => {}),
        () => c.scryptSync("p", "s", 8, { N: 2 ** 20 }), () => c.randomFillSync(key, 33), () => c.randomUUID(1)], "message", "library", "reason"),
    ];`,

    "keys, signatures and certificates": `
    const c = nodeCrypto.valueOf();
    const data = Buffer.from("data");
    const kinds = { rsa: { modulusLength: 1024 }, ec: { namedCurve: "P-256" }, ed25519: {} };
    const pairs = await each(Object.entries(kinds), ([type, options]) => util.promisify(c.generateKeyPair)(type, options));
    const [rsa, ec] = pairs;
    const locked = rsa.privateKey.export({ type: "pkcs8", format: "pem", cipher: "aes-128-cbc", passphrase: "pw" });
    const signature = c.createSign("RSA-SHA256").update(data).sign({ key: locked, passphrase: "pw" }, "base64url");
    const certificate = new c.X509Certificate(fs.readFileSync("certificate.pem"));
    return [
      await each(pairs, async ({ publicKey, privateKey }) => [
        privateKey.type, publicKey.asymmetricKeyType, publicKey.asymmetricKeyDetails, util.types.isKeyObject(publicKey), publicKey instanceof c.KeyObject,
        c.verify(null, data, publicKey.export({ type: "spki", format: "pem" }), await util.promisify(c.sign)(null, data, privateKey)),
        c.createPrivateKey({ key: privateKey.export({ format: "jwk" }), format: "jwk" }).equals(privateKey), c.createPublicKey(privateKey).equals(publicKey),
      ]),
      ["data", "other"].map((text) => c.createVerify("sha256").update(text).verify(rsa.publicKey, signature, "base64url")),
      c.privateDecrypt(rsa.privateKey, c.publicEncrypt(rsa.publicKey, data)), c.generateKeySync("aes", { length: 128 }).symmetricKeySize,
      c.checkPrimeSync(c.generatePrimeSync(64, { bigint: true })), c.sign("sha256", data, { key: ec.privateKey, dsaEncoding: "ieee-p1363" }).length,
      certificate.subject, certificate.validToDate, certificate.fingerprint256, certificate.checkHost("a.rho.test"), certificate.checkIP("127.0.0.2"),
      certificate.verify(certificate.publicKey), certificate.checkIssued(certificate), certificate.toLegacyObject(), JSON.stringify(certificate), certificate.raw,
      await failures([() => c.createPrivateKey("nonsense"), () => new c.KeyObject("secret"),
        () => c.sign("sha256", data, ec.publicKey), () => new c.X509Certificate("nonsense")], "message"),
    ];`,

    "key exchanges": `
    const c = nodeCrypto.valueOf();
    const agree = (create) => {
      const [a, b] = [create(), create()];
      const [fromA, fromB] = [a.generateKeys(), b.generateKeys("hex")];
      return [a.computeSecret(fromB, "hex").equals(b.computeSecret(fromA)), fromA.toString("hex") !== fromB, a.verifyError];
    };
    const fixed = c.createECDH("secp256k1").setPrivateKey(Buffer.alloc(32, 7));
    const [x, y] = [1, 2].map(() => c.generateKeyPairSync("x25519"));
    return [
      agree(() => c.createECDH("prime256v1")), agree(() => c.getDiffieHellman("modp14")), agree(() => c.createDiffieHellman(c.getDiffieHellman("modp5").getPrime())),
      fixed.getPublicKey("hex", "compressed"), c.ECDH.convertKey(fixed.getPublicKey(), "secp256k1", null, "hex", "compressed"),
      c.diffieHellman({ ...x, publicKey: y.publicKey }).equals(c.diffieHellman({ ...y, publicKey: x.publicKey })),
      await failures([() => fixed.computeSecret(Buffer.alloc(3)), () => c.createECDH("none"), () => c.getDiffieHellman("none")], "message"),
    ];`,

    "Web Crypto": `
    const { subtle } = crypto;
    const data = new TextEncoder().encode("data");
    const ecdsa = { name: "ECDSA", namedCurve: "P-384", hash: "SHA-384" };
    const signer = await subtle.generateKey(ecdsa, false, ["sign", "verify"]);
    const oaep = await subtle.generateKey({ name: "RSA-OAEP", modulusLength: 1024, publicExponent: Uint8Array.of(1, 0, 1), hash: "SHA-1" }, true, ["wrapKey", "unwrapKey"]);
    const password = await subtle.importKey("raw", data, "PBKDF2", false, ["deriveKey"]);
    const aes = await subtle.deriveKey({ name: "PBKDF2", salt: data, iterations: 2, hash: "SHA-256" }, password, { name: "AES-GCM", length: 128 }, true, new Set(["encrypt"]));
    const unwrapped = await subtle.unwrapKey("raw", await subtle.wrapKey("raw", aes, oaep.publicKey, "RSA-OAEP"), oaep.privateKey, "RSA-OAEP", "AES-GCM", false, ["decrypt"]);
    const gcm = { name: "AES-GCM", iv: new Uint8Array(12) };
    const sealed = await subtle.encrypt(gcm, aes, data);
    const fresh = await each([1, 2], async () => (await subtle.exportKey("jwk", await subtle.generateKey({ name: "HMAC", hash: "SHA-1" }, true, ["sign"]))).k);
    return [
      await subtle.verify(ecdsa, signer.publicKey, await subtle.sign(ecdsa, signer.privateKey, data), data), sealed, await subtle.decrypt(gcm, unwrapped, sealed),
      await subtle.exportKey("jwk", aes), oaep.publicKey.algorithm, util.inspect(signer.privateKey), fresh[0] !== fresh[1], nodeCrypto.KeyObject.from(aes).export(),
      aes instanceof CryptoKey, util.types.isCryptoKey(aes), util.types.isKeyObject(aes), subtle instanceof SubtleCrypto, String(crypto), structuredClone(aes).usages,
      await Promise.all([1, 2, 3].map((byte) => subtle.digest("SHA-1", Uint8Array.of(byte)))),
      await failures([() => subtle.exportKey("pkcs8", signer.privateKey), () => subtle.decrypt(gcm, aes, sealed), () => subtle.decrypt(gcm, unwrapped, new Uint8Array(20)),
        () => subtle.digest("MD5", data), () => subtle.digest("SHA-1"), () => subtle.sign(ecdsa, {}, data), () => new CryptoKey()], "message"),
    ];`,
  },
  { files: { "certificate.pem": CERTIFICATE } },
);

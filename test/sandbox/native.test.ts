// The bounds of node:crypto and node:zlib, whose work is done by native code in the worker.
import { generateKeyPairSync } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import zlib from "node:zlib";
import { describe, expect, test } from "vitest";
import { MAX } from "../../sandbox/limits.ts";
import { NativeCalls } from "../../sandbox/worker/native/calls.ts";
import { cpuTicks, workersOf } from "../support/processes.ts";
import { attempts, ending, hasProc, PATIENT, sharedSandbox } from "./support.ts";

const box = sharedSandbox();
const imports = 'import c from "node:crypto"; import zlib from "node:zlib"; import { once } from "node:events";';
const run = (body, limits = {}, input = {}) => box.run(body, { imports, limits, input });

async function expectNoWorkerBusy() {
  if (!hasProc) return;
  const ticks = () => workersOf().reduce((sum, pid) => sum + cpuTicks(pid), 0);
  await expect.poll(async () => -ticks() + (await sleep(60).then(ticks)), PATIENT).toBe(0);
}

describe("native work is stopped at the deadline, and none outlives its call", () => {
  test.for(
    Object.entries({
      "a huge key": "c.generateKeyPairSync('rsa', { modulusLength: 16384 });",
      "pbkdf2 on the thread pool, never awaited": "c.pbkdf2('p', 's', 2e9, 64, 'sha512', () => {}); return 1;",
      "scrypt with a huge cost":
        "await new Promise((done) => c.scrypt('p', 's', 8, { N: 16384, p: 9999, maxmem: 2 ** 30 }, done));",
    }),
  )("%s", async ([, body]) => {
    expect(ending(await run(body, { timeoutMs: 300 }))).toBe("timeout, crash");
    await expectNoWorkerBusy();
  });
});

test("scrypt is stopped at the memory limit", async () => {
  const body = "c.scryptSync('p', 's', 8, { N: 2 ** 21, maxmem: 2 ** 32 });";
  expect(ending(await run(body, { memoryMb: 16, timeoutMs: 50_000 }))).toBe("memory, crash");
});

test.for([
  ["gzip", "gunzip", "createGunzip", {}],
  ["brotliCompress", "brotliDecompress", "createBrotliDecompress", { params: { 1: 2, 2: 18 } }],
  ["zstdCompress", "zstdDecompress", "createZstdDecompress", {}],
])("a bomb from %s is stopped at the memory limit, but can be streamed", async ([pack, unpack, create, options]) => {
  const input = { bomb: zlib[`${pack}Sync`](Buffer.alloc(48e6), options).toString("base64") };
  const limits = { memoryMb: 16, timeoutMs: 50_000 };
  const streamed = `let bytes = 0;
    for await (const chunk of zlib.${create}().end(input.bomb, "base64")) bytes += chunk.length;
    return bytes;`;
  expect(await run(streamed, limits, input)).toMatchObject({ output: 48e6 });
  expect(ending(await run(`zlib.${unpack}Sync(Buffer.from(input.bomb, "base64"));`, limits, input))).toBe(
    "memory, crash",
  );
});

test("a flood of unfinished objects is refused, and the next call starts afresh", async () => {
  const floods = attempts({
    hashes:
      "(() => { const hash = c.createHash('md5').update('x'.repeat(20_000)); for (;;) all.push(hash.copy()); })()",
    count: "all.length",
    streams:
      "(async () => { for (;;) { const gzip = zlib.createGzip(); all.push(gzip); gzip.write('a'); await once(gzip, 'data'); } })()",
  });
  const body = `if (input.next) return typeof all; globalThis.all = []; ${floods}`;
  const build = await box.prepare(body, { imports, limits: { memoryMb: 32, timeoutMs: 50_000 } });
  const { output } = await box.call(build);
  expect(output).toEqual({ hashes: "too_large", count: MAX.cryptoObjects - 1, streams: "too_large" });
  expect(await box.call(build, { input: { next: true } })).toMatchObject({ output: "undefined" });
});

test("any number of small objects may be abandoned, and any number of random values drawn", async () => {
  const body = `
    for (let i = 0; i <= ${MAX.cryptoObjects}; i++) c.createCipheriv("aes-128-ecb", "sixteen byte key", null);
    const ids = new Set();
    for (let i = 0; i <= ${MAX.hostCalls}; i++) ids.add(c.randomUUID());
    return ids.size;`;
  expect(await run(body, { timeoutMs: 50_000 })).toMatchObject({ output: MAX.hostCalls + 1 });
});

test("keys, hashes and streams last from call to call", async () => {
  const top = `${imports} const key = c.generateKeyPairSync("ed25519"), hash = c.createHash("md5"), gzip = zlib.createGzip();`;
  const body = `
    hash.update("x".repeat(20_000));
    if (!input.isLast) return new Promise((done) => gzip.write("a", () => done(null)));
    const packed = Buffer.concat(await gzip.end("b").toArray());
    const same = hash.digest("hex") === c.hash("md5", "x".repeat(40_000));
    return [same, String(zlib.gunzipSync(packed)), c.verify(null, packed, key.publicKey, c.sign(null, packed, key.privateKey))];`;
  const build = await box.prepare(body, { imports: top });
  expect(ending(await box.call(build))).toBe("ok");
  expect(await box.call(build, { input: { isLast: true } })).toMatchObject({ output: [true, "ab", true] });
});

test("a call can await work that its module started as it loaded", async () => {
  const top = `${imports}
    const key = crypto.subtle.generateKey({ name: "AES-GCM", length: 128 }, true, ["encrypt"]).then((key) => crypto.subtle.exportKey("raw", key));
    const packed = Array.from({ length: 40 }, () => new Promise((done) => zlib.gzip("a", (_error, bytes) => done(bytes))));`;
  const body = "return [(await key).byteLength, (await Promise.all(packed)).length];";
  expect(await box.run(body, { imports: top })).toMatchObject({ output: [16, 40] });
});

test("a plugin can't change the worker for others, or have it load anything", async () => {
  const body = attempts({
    fips: "c.setFips(true)",
    engine: "c.setEngine('a')",
    url: "c.createPrivateKey(new URL('file:///a'))",
  });
  expect((await run(body)).output).toEqual({
    fips: "ERR_CRYPTO_FIPS_UNAVAILABLE",
    engine: "ERR_CRYPTO_CUSTOM_ENGINE_NOT_SUPPORTED",
    url: "A plugin can't give node:crypto a URL. Read the file, and pass its bytes.",
  });
});

test("an error that one plugin leaves in OpenSSL doesn't fail the next", () => {
  const key = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
  new NativeCalls(16).call("crypto", "spkac", ["verifySpkac", ["AAAA"]]);
  expect(new NativeCalls(16).call("crypto", "call", ["createPrivateKey", [key]])).toMatchObject({ type: "private" });
});

test("the worker refuses what its lists leave out, and gives no bytes but those asked for", () => {
  const [calls, others] = [new NativeCalls(16), new NativeCalls(16)];
  const key = calls.call("crypto", "call", ["createSecretKey", ["key"]]);
  calls.call("zlib", "open", [1, "GZIP", {}]);
  const refusals = [
    calls.call("constructor", "keys", []),
    calls.call("crypto", "toString", []),
    calls.call("crypto", "call", ["setFips", [false]]),
    calls.call("crypto", "member", [key, "constructor", []]),
    calls.call("crypto", "run", [1, [["createHash", "md5"], ["__proto__"]], 0, "free"]),
    calls.call("zlib", "write", [1, 99, 10]),
    calls.call("zlib", "write", [1, 0, -1]),
    calls.call("zlib", "write", [1, 0, 10, "text"]),
    calls.call("zlib", "crc32", ["x".repeat(17e6), 0]),
    others.call("zlib", "write", [1, 0, 10]),
  ];
  expect(refusals.filter((result) => !result?.nativeError)).toEqual([]);
  expect(calls.call("zlib", "write", [1, 4, 1000]).buffer.byteLength).toBe(24);
  calls.dispose();
});

import { sameAsNode } from "./compare.ts";

sameAsNode({
  crypto: `
    const names = ["md5", "sha1", "sha224", "SHA256", "sha-256", "sha384", "sha512", "sha3-256", "ripemd160"];
    const hash = nodeCrypto.createHash("sha256").update("a");
    const copied = hash.copy().update("62", "hex").digest("base64url");
    const piped = stream.Readable.from(["a", "b"]).pipe(nodeCrypto.createHash("md5")).setEncoding("hex");
    return [
      names.map((name) => [nodeCrypto.createHash(name).update("é").update(Uint16Array.of(1)).digest("hex"), nodeCrypto.createHmac(name, "key").update("é").digest("base64")]),
      copied, hash.digest(), nodeCrypto.hash("sha1", "😀".repeat(70000)), nodeCrypto.hash("md5", Buffer.from("a"), "buffer"), await piped.toArray(),
      nodeCrypto.pbkdf2Sync("p", "s", 3, 20, "sha512"), await util.promisify(nodeCrypto.pbkdf2)("p", "s", 1, 4, "sha1"), nodeCrypto.hkdfSync("sha256", "k", "s", "i", 4),
      nodeCrypto.scryptSync("p", "s", 8, { N: 16 }), nodeCrypto.randomBytes(70000).subarray(-100).some(Boolean), (await util.promisify(nodeCrypto.randomBytes)(3)).length,
      [...new Set(Array.from({ length: 100 }, () => nodeCrypto.randomInt(-1, 2)))].sort(), nodeCrypto.randomFillSync(Buffer.alloc(40), 4).subarray(0, 4), nodeCrypto.webcrypto === crypto,
      ["ab", "ac"].map((text) => nodeCrypto.timingSafeEqual(Buffer.from("ab"), Buffer.from(text))),
      await failures([() => hash.digest(), () => nodeCrypto.createHash("none"), () => nodeCrypto.createHmac("none", ""), () => nodeCrypto.createHash("md5").update(1),
        () => nodeCrypto.randomInt(0), () => nodeCrypto.randomBytes(-1), () => nodeCrypto.timingSafeEqual(Buffer.alloc(1), Buffer.alloc(2))]),
    ];`,

  events: `
    const [seen, emitter] = [[], new (class extends events.EventEmitter {})()];
    emitter.on("a", (n) => seen.push(n)).prependOnceListener("a", () => seen.push("first"));
    const [next, all] = [events.once(emitter, "a"), events.on(emitter, "a", { close: ["end"] })];
    emitter.emit("a", 1, 2); emitter.emit("a", 3); emitter.emit("end");
    const failing = (wait) => { const waiting = wait(); emitter.emit("error", new RangeError("m")); return waiting; };
    return [seen, await next, await Array.fromAsync(all), emitter.listenerCount("a"), emitter.eventNames(), await failures([
      () => emitter.emit("error", new RangeError("m")), () => emitter.emit("error", "text"), () => failing(() => events.once(emitter, "b")),
      () => failing(() => events.on(emitter, "b").next()), () => events.once(emitter, "b", { signal: AbortSignal.timeout(1) }).finally(clearTimeout.bind(null, setTimeout(() => {}, 5000))),
    ])];`,

  "util's formatting": `
    class Point { x = 1; }
    const loop = { a: [1, { b: { c: { d: 1 } } }], s: "it's" };
    loop.self = loop;
    const values = [loop, new Point(), Point, new Map([[1, new Set("ab")]]), Buffer.from("ab"), Uint8Array.of(1), new Date(0), /a/g, 1n, -0, Symbol("s"), [, 1], async function named() {},
      Object.create(null), Array.from({ length: 120 }, (_, i) => i), { [util.inspect.custom]: () => "custom" }, new ArrayBuffer(2), new Headers({ a: "b" }), new AbortController(), new Blob(["a"])];
    return [
      values.map((value) => util.inspect(value)), util.inspect(loop, { depth: null, compact: false, colors: true }), util.inspect(new TypeError("m")).split("\\n")[0],
      util.format("%s %d %i %f %j %O %% %s", "a", "1.5", 2.5, "3", { a: 1 }, [1], new Point(), "more", { b: 1 }),
      util.stripVTControlCharacters("\\x1b[31ma\\x1b[0m"), util.styleText("red", "a", { validateStream: false }),
    ];`,

  "util's other functions": `
    function Old() { events.EventEmitter.call(this); }
    util.inherits(Old, events.EventEmitter);
    const loop = () => { const value = {}; return Object.assign(value, { value }); };
    const pairs = [[1, "1"], [NaN, NaN], [0, -0], [[1], [1]], [[,], [undefined]], [{ a: 1, b: 2 }, { b: 2, a: 1 }], [{}, Object.create(null)], [new Set([{}, 1]), new Set([1, {}])],
      [new Map([[{}, 1]]), new Map([[{}, 2]])], [new Date(1), new Date(2)], [/a/, /a/g], [new Error("a"), new Error("b")], [Buffer.from("a"), Buffer.from("a")],
      [Buffer.from("a"), Uint8Array.of(97)], [loop(), loop()], [{ a: undefined }, { b: undefined }], [new URL("http://a"), new URL("http://b")]];
    const values = [new Date(), /a/, Promise.resolve(), new Map(), Buffer.alloc(1), new ArrayBuffer(1), new TypeError(), async () => {}, Object(1), 1, null];
    const kinds = ["isDate", "isRegExp", "isPromise", "isMap", "isUint8Array", "isTypedArray", "isAnyArrayBuffer", "isNativeError", "isAsyncFunction", "isBoxedPrimitive"];
    return [
      new Old() instanceof events.EventEmitter, pairs.map(([a, b]) => util.isDeepStrictEqual(a, b)), values.map((value) => kinds.filter((kind) => util.types[kind](value))),
      await new Promise((resolve) => util.callbackify(async (n) => n + 1)(1, (...args) => resolve(args))), util.deprecate((n) => n, "old")(1),
      await failures([util.promisify((callback) => callback(new RangeError("m"))), () => util.promisify(1)]),
    ];`,

  assert: `const thrower = () => { throw new TypeError("bad"); };
    return [await failures([
      () => assert(0), () => assert.ok(1), () => assert.equal(1, "1"), () => assert.strict.equal(1, "1"), () => assert.notStrictEqual(1, 1), () => assert.deepEqual([1], ["1"]),
      () => assert.deepStrictEqual([1], ["1"]), () => assert.match("a", /b/), () => assert.throws(() => {}), () => assert.throws(thrower, TypeError), () => assert.throws(thrower, RangeError),
      () => assert.throws(thrower, { message: /ba/ }), () => assert.throws(thrower, /good/), () => assert.rejects(async () => thrower(), { name: "TypeError" }), () => assert.rejects(async () => {}),
      () => assert.doesNotThrow(thrower), () => assert.ifError(null), () => assert.ok(false, new RangeError("mine")),
    ], "operator"), await failures([() => assert.equal(1, 2, "mine"), () => assert.fail()], "message", "actual", "expected", "generatedMessage")];`,

  streams: `
    const { Readable, Writable, Transform, PassThrough } = stream.Stream;
    const written = [];
    const doubled = new Transform({ objectMode: true, transform: (n, _, done) => done(null, n * 2) });
    await streamPromises.pipeline(Readable.from([1, 2]), doubled, async function* (source) { for await (const n of source) yield String(n); },
      new Writable({ write(chunk, _, done) { written.push(chunk); done(); } }));
    const through = new PassThrough();
    const collected = consumers.text(through);
    await new Blob(["web"]).stream().pipeTo(Writable.toWeb(through));
    await streamPromises.pipeline(Readable.from(["node"]), Writable.fromWeb(new WritableStream({ write: (chunk) => void written.push([...chunk]) })));
    const lines = [];
    await events.once(readline.createInterface({ input: Readable.from(["a\\r", "\\nb\\n\\n", "c"]), crlfDelay: Infinity }).on("line", (line) => lines.push(line)), "close");
    return [written, await collected, lines, await Readable.from([1, 2, 3]).filter((n) => n > 1).map((n) => n + 1).toArray(), await consumers.json(Readable.from(["[1", "]"])),
      await new Response(Readable.toWeb(Readable.from([Buffer.from("a")], { objectMode: false }))).text(), await consumers.buffer(Readable.from(["é"])), await failures([
        () => streamPromises.pipeline(Readable.from(["a"]), new Writable({ write: (_, __, done) => done(new RangeError("m")) })),
        () => streamPromises.pipeline(new PassThrough(), new PassThrough(), { signal: AbortSignal.abort() }), () => new PassThrough().write(1),
      ])];`,

  zlib: `
    const text = "é repeated ".repeat(20000);
    const packed = Buffer.from("H4sIAAAAAAAAA8tIzcnJBwCGphA2BQAAAA==", "base64");
    const damaged = Buffer.from(packed).fill(0, 17, 18);
    return [
      zlib.gunzipSync(packed), zlib.gzipSync("hello").subarray(10), zlib.deflateSync("hello"), zlib.unzipSync(Buffer.concat([packed, packed])).toString(), zlib.gunzipSync(zlib.gzipSync("")),
      zlib.inflateRawSync(zlib.deflateRawSync(text, { level: zlib.constants.Z_BEST_COMPRESSION })).toString() === text,
      (await util.promisify(zlib.inflate)(await util.promisify(zlib.deflate)(text))).length, await consumers.text(stream.Readable.from([packed, packed]).pipe(zlib.createGunzip())),
      await consumers.text(stream.Readable.from([text]).pipe(new zlib.Deflate()).pipe(new zlib.Inflate())) === text,
      await failures([() => zlib.gunzipSync("plain text"), () => zlib.gunzipSync(packed.subarray(0, 14)), () => zlib.gunzipSync(damaged), () => zlib.inflateSync(packed)], "message", "errno"),
    ];`,
});

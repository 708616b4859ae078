import { sameAsNode } from "./compare.ts";

const SETUP = `
  const text = Buffer.from(Array.from({ length: 150_000 }, (_, line) => "line " + (line * 7919) % 10_007).join("\\n"));
  const short = text.subarray(5, 3000);
  const sum = (bytes) => [bytes.length, zlib.crc32(bytes)];
  const FORMATS = [["gzip", "gunzip"], ["deflate", "unzip"], ["deflateRaw", "inflateRaw"], ["brotliCompress", "brotliDecompress"], ["zstdCompress", "zstdDecompress"]];
  const quick = { level: 1 };`;

sameAsNode({
  "each format gives Node's bytes and errors, at once, by callback and as a stream": `${SETUP}
    return each(FORMATS, async ([pack, unpack]) => {
      const options = pack === "brotliCompress" ? { params: { [zlib.constants.BROTLI_PARAM_QUALITY]: 2 } } : quick;
      const create = (name, options) => zlib["create" + name[0].toUpperCase() + name.slice(1)](options);
      const packed = zlib[pack + "Sync"](text, options);
      const piped = stream.Readable.from([short, "end"]).pipe(create(pack, options)).pipe(create(unpack, { chunkSize: 64 }));
      return [
        sum(packed), sum(zlib[unpack + "Sync"](packed, { chunkSize: 3_000_000 })), sum(await util.promisify(zlib[unpack])(packed)), sum(await consumers.buffer(piped)),
        await failures([() => zlib[unpack + "Sync"](Buffer.alloc(99, 255)), () => util.promisify(zlib[unpack])(packed.subarray(0, 999)).then(sum),
          () => zlib[unpack + "Sync"](packed, { maxOutputLength: 1000 }), () => zlib[pack + "Sync"](1)], "message", "errno"),
      ];
    });`,

  "dictionaries, flushes, new settings and resets": `${SETUP}
    const dictionary = short.subarray(0, 500);
    const deflate = zlib.createDeflate({ level: 9 });
    const parts = [];
    deflate.on("data", (part) => parts.push(part)).write(short);
    await new Promise((done) => deflate.params(0, zlib.constants.Z_DEFAULT_STRATEGY, done));
    const flushed = zlib.inflateSync(Buffer.concat(parts), { finishFlush: zlib.constants.Z_SYNC_FLUSH });
    await events.once(deflate.end(short), "end");
    const packed = zlib.deflateSync(short, { dictionary });
    const { buffer, engine } = zlib.inflateRawSync(Buffer.concat([zlib.deflateRawSync(short), short]), { info: true });
    return [
      sum(flushed), sum(Buffer.concat(parts)), sum(packed), sum(zlib.inflateSync(packed, { dictionary })), sum(buffer), engine.bytesWritten,
      sum(zlib.zstdDecompressSync(zlib.zstdCompressSync(short, { dictionary }), { dictionary })), sum(zlib.gunzipSync(Buffer.concat([zlib.gzipSync("a"), zlib.gzipSync("b")]))),
      zlib.crc32("é", 7), await failures([() => zlib.inflateSync(packed), () => zlib.createGzip({ level: 10 }), () => zlib.createBrotliCompress({ params: { 4: 111 } })], "message"),
    ];`,

  "a package may drive the handle itself, and reuse it": `${SETUP}
    const gzip = new zlib.Gzip(), handle = gzip._handle;
    handle.close = () => {};
    const step = (bytes, flush) => { try { return Buffer.from(gzip._processChunk(bytes, flush)); } finally { gzip._handle = handle; } };
    const pack = () => Buffer.concat([step(short, 0), step(short, 2), step(Buffer.alloc(0), 4), step(Buffer.alloc(0), 4)]);
    const first = pack();
    gzip.reset();
    const inflate = new zlib.Gunzip(), out = Buffer.alloc(20);
    inflate._handle.writeSync(0, first, 0, first.length, out, 5, 10);
    return [sum(first), sum(pack()), out, inflate._writeState];`,

  "two thousand streams at once": `
    const packed = await Promise.all(Array.from({ length: 2000 }, (_, index) => util.promisify(zlib.gzip)("file " + index)));
    return zlib.crc32(Buffer.concat(packed));`,

  "the web's streams": `${SETUP}
    const through = (bytes, ...steps) => new Response(steps.reduce((from, step) => from.pipeThrough(step), new Blob([bytes]).stream())).bytes();
    return [
      await each(["gzip", "deflate", "deflate-raw", "brotli"], async (format) => sum(await through(short, new CompressionStream(format), new DecompressionStream(format)))),
      await failures([() => through(short, new DecompressionStream("gzip")), () => new CompressionStream("zip")]),
    ];`,
});

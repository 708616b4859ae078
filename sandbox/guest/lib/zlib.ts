import type { Transform } from "node:stream";
import CRC32 from "crc-32";
import { concat, isBinary, toBuffer, toBytes } from "./shared/bytes.ts";
import { withCallback } from "./shared/callback.ts";
import { invalidType } from "./shared/errors.ts";
import { createEngine, METHODS, type Method, type ZlibOptions } from "./zlib-engine.ts";

const constants = {
  Z_NO_COMPRESSION: 0,
  Z_BEST_SPEED: 1,
  Z_BEST_COMPRESSION: 9,
  Z_DEFAULT_COMPRESSION: -1,
};

function requireBytes(data: unknown): Uint8Array {
  const input = typeof data === "string" ? Buffer.from(data) : data;
  if (isBinary(input)) return toBytes(input);
  throw invalidType("buffer", "of type string or an instance of Buffer, TypedArray, DataView, or ArrayBuffer", data);
}

const crc32 = (data: unknown, value = 0): number => CRC32.buf(requireBytes(data), value) >>> 0;

const toSyncFunction =
  (method: Method) =>
  (data: unknown, options?: ZlibOptions): Buffer =>
    toBuffer(concat(createEngine(method, options)(requireBytes(data), true)));

/** Returns `createGzip` or the like. It is a `function`, since the same one serves as `new Gzip()`. */
const toStreamFactory = (method: Method) =>
  function create(options?: ZlibOptions): Transform {
    const engine = createEngine(method, options);
    function step(bytes: Uint8Array, isLast: boolean, done: (error?: Error) => void): void {
      let chunks: Uint8Array[];
      try {
        chunks = engine(bytes, isLast);
      } catch (error) {
        done(error as Error);
        return;
      }
      for (const chunk of chunks) stream.push(toBuffer(chunk));
      done();
    }
    const streams = require("./stream.ts") as typeof import("./stream.ts");
    const stream = new streams.Transform({
      transform: (chunk, _encoding, done) => step(chunk, false, done),
      flush: (done) => step(new Uint8Array(), true, done),
    });
    return stream;
  };

// Each method has four names, as in `gzip`, `gzipSync`, `createGzip` and `Gzip`.
const zlib: Record<string, unknown> = { constants, crc32 };
for (const method of METHODS) {
  const className = method.charAt(0).toUpperCase() + method.slice(1);
  zlib[method] = withCallback(toSyncFunction(method));
  zlib[`${method}Sync`] = toSyncFunction(method);
  zlib[`create${className}`] = zlib[className] = toStreamFactory(method);
}
export default zlib;

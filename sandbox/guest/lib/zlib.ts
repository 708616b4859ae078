import type { Transform } from "node:stream";
import CRC32 from "crc-32";
import { bufferOf, concat, isBinary, viewOf } from "./shared/bytes.ts";
import { withCallback } from "./shared/callback.ts";
import { invalidType } from "./shared/errors.ts";
import { engineOf, type Method, type ZlibOptions } from "./zlib-engine.ts";

export const constants = {
  Z_NO_COMPRESSION: 0,
  Z_BEST_SPEED: 1,
  Z_BEST_COMPRESSION: 9,
  Z_DEFAULT_COMPRESSION: -1,
};

function bytesOf(data: unknown): Uint8Array {
  const input = typeof data === "string" ? Buffer.from(data) : data;
  if (isBinary(input)) return viewOf(input);
  throw invalidType("buffer", "of type string or an instance of Buffer, TypedArray, DataView, or ArrayBuffer", data);
}

export const crc32 = (data: unknown, value = 0): number => CRC32.buf(bytesOf(data), value) >>> 0;

const atOnce =
  (method: Method) =>
  (data: unknown, options?: ZlibOptions): Buffer =>
    bufferOf(concat(engineOf(method, options)(bytesOf(data), true)));

/** Not an arrow: as in Node, it can be called with `new` or without. */
const streaming = (method: Method) =>
  function create(options?: ZlibOptions): Transform {
    const engine = engineOf(method, options);
    function step(bytes: Uint8Array, isLast: boolean, done: (error?: Error) => void): void {
      let chunks: Uint8Array[];
      try {
        chunks = engine(bytes, isLast);
      } catch (error) {
        done(error as Error);
        return;
      }
      for (const chunk of chunks) stream.push(bufferOf(chunk));
      done();
    }
    const streams = require("./stream.ts") as typeof import("./stream.ts");
    const stream = new streams.Transform({
      transform: (chunk, _encoding, done) => step(chunk, false, done),
      flush: (done) => step(new Uint8Array(), true, done),
    });
    return stream;
  };

export const gzipSync = atOnce("gzip");
export const gunzipSync = atOnce("gunzip");
export const deflateSync = atOnce("deflate");
export const inflateSync = atOnce("inflate");
export const deflateRawSync = atOnce("deflateRaw");
export const inflateRawSync = atOnce("inflateRaw");
export const unzipSync = atOnce("unzip");

export const gzip = withCallback(gzipSync);
export const gunzip = withCallback(gunzipSync);
export const deflate = withCallback(deflateSync);
export const inflate = withCallback(inflateSync);
export const deflateRaw = withCallback(deflateRawSync);
export const inflateRaw = withCallback(inflateRawSync);
export const unzip = withCallback(unzipSync);

export const createGzip = streaming("gzip");
export const createGunzip = streaming("gunzip");
export const createDeflate = streaming("deflate");
export const createInflate = streaming("inflate");
export const createDeflateRaw = streaming("deflateRaw");
export const createInflateRaw = streaming("inflateRaw");
export const createUnzip = streaming("unzip");

export const Gzip = createGzip;
export const Gunzip = createGunzip;
export const Deflate = createDeflate;
export const Inflate = createInflate;
export const DeflateRaw = createDeflateRaw;
export const InflateRaw = createInflateRaw;
export const Unzip = createUnzip;

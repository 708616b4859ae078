// What Node's zlib.js needs of its binding. The compressors are Node's own, in the worker: see worker/native/zlib.ts.
import { toBytes } from "../../shared/bytes.ts";
import { Handle, native, PART_BYTES } from "../../zlib/handle.ts";

/** By Node's number for each mode, less one. */
const MODES = ["DEFLATE", "INFLATE", "GZIP", "GUNZIP", "DEFLATERAW", "INFLATERAW", "UNZIP"];
/** Marks a parameter of Brotli or Zstandard that was not given. */
const UNSET = 2 ** 32 - 1;

type Dictionary = Uint8Array | undefined;

const toParams = (values: Uint32Array): Record<number, number> =>
  Object.fromEntries([...values.entries()].filter(([, value]) => value !== UNSET));

export class Zlib extends Handle {
  constructor(mode: number) {
    super(String(MODES[mode - 1]));
  }

  init(
    windowBits: number,
    level: number,
    memLevel: number,
    strategy: number,
    state: Uint32Array,
    onWritten: () => void,
    dictionary: Dictionary,
  ): void {
    this.start({ windowBits, level, memLevel, strategy, dictionary }, state, onWritten);
  }
}

const brotli = (mode: string) =>
  class extends Handle {
    constructor() {
      super(mode);
    }

    init(params: Uint32Array, state: Uint32Array, onWritten: () => void, dictionary: Dictionary): void {
      this.start({ params: toParams(params), dictionary }, state, onWritten);
    }
  };

const zstd = (mode: string) =>
  class extends Handle {
    constructor() {
      super(mode);
    }

    init(params: Uint32Array, size: number, state: Uint32Array, onWritten: () => void, dictionary: Dictionary): void {
      this.start({ params: toParams(params), pledgedSrcSize: size, dictionary }, state, onWritten);
    }
  };

export const BrotliEncoder = brotli("BROTLI_ENCODE");
export const BrotliDecoder = brotli("BROTLI_DECODE");
export const ZstdCompress = zstd("ZSTD_COMPRESS");
export const ZstdDecompress = zstd("ZSTD_DECOMPRESS");

export function crc32(data: string | ArrayBufferView, value: number): number {
  if (typeof data === "string") return native.crc32(data, value);
  const bytes = toBytes(data);
  let sum = value;
  for (let at = 0; at < bytes.length; at += PART_BYTES) sum = native.crc32(bytes.subarray(at, at + PART_BYTES), sum);
  return sum;
}

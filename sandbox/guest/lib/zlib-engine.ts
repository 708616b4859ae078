// Incremental compression, shared by `node:zlib` and the web's compression streams.
import { Deflate, Inflate, Z_BUF_ERROR, Z_NEED_DICT } from "pako";

/** zlib's `windowBits` also selects the format: negative is raw, +16 is gzip, and +32 detects it from the header. */
const WINDOW_BITS = { deflate: 15, deflateRaw: -15, gzip: 31, inflate: 15, inflateRaw: -15, gunzip: 31, unzip: 47 };
const GZIP_FIRST_BYTE = 0x1f;

export type Method = keyof typeof WINDOW_BITS;
export const METHODS = Object.keys(WINDOW_BITS) as Method[];

export interface ZlibOptions {
  level?: number;
  memLevel?: number;
  dictionary?: Uint8Array;
}

/** Takes the next bytes, and returns the output that is ready. */
type Engine = (bytes: Uint8Array, isLast: boolean) => Uint8Array[];

function zlibError({ err: errno, msg }: Inflate | Deflate): Error {
  const code = errno === Z_BUF_ERROR ? "Z_BUF_ERROR" : errno === Z_NEED_DICT ? "Z_NEED_DICT" : "Z_DATA_ERROR";
  return Object.assign(new Error(errno === Z_BUF_ERROR ? "unexpected end of file" : msg), { errno, code });
}

export function createEngine(
  method: Method,
  { level = -1, memLevel = 8, dictionary = new Uint8Array() }: ZlibOptions = {},
): Engine {
  const options = { windowBits: WINDOW_BITS[method], level, memLevel, dictionary };
  const output: Uint8Array[] = [];
  const start = (): Inflate | Deflate =>
    Object.assign(/^(deflate|gzip)/.test(method) ? new Deflate(options) : new Inflate(options), {
      onData: (chunk: Uint8Array): void => void output.push(chunk),
    });
  let coder = start();
  return (bytes, isLast) => {
    // A gzip file may consist of several gzip streams, one after another.
    if (method.endsWith("unzip") && (coder as Inflate).ended && bytes[0] === GZIP_FIRST_BYTE) coder = start();
    coder.push(bytes, isLast);
    if (coder.err) throw zlibError(coder);
    return output.splice(0);
  };
}

// `transcode`, and TextDecoder's encodings that aren't UTF-8 or single-byte.
import type { TranscodeEncoding } from "node:buffer";
import { nativeText } from "../../codec.ts";
import { toBuffer } from "../../shared/bytes.ts";
import { toInputBytes } from "./encoding_binding.ts";

const FLUSH = 1;
const FATAL = 2;
const IGNORE_BOM = 4;

interface Converter {
  id: number;
  encoding: string;
  flags: number;
}

let lastId = 0;

export const getConverter = (encoding: string, flags: number): Converter | undefined =>
  encoding === "replacement" ? undefined : { id: ++lastId, encoding, flags };

export function decode({ id, encoding, flags }: Converter, input: unknown, callFlags: number): string {
  const [fatal, ignoreBom, stream] = [(flags & FATAL) > 0, (flags & IGNORE_BOM) > 0, !(callFlags & FLUSH)];
  return nativeText().decodeStream(id, toInputBytes(input), encoding, fatal, ignoreBom, stream);
}

export const transcode = (bytes: Uint8Array, from: TranscodeEncoding, to: TranscodeEncoding): Buffer =>
  toBuffer(nativeText().transcode(bytes, from, to));

// Converts between text and bytes. A call to the worker costs a few microseconds, so short texts are converted here.
import type { createText } from "../../worker/native/text.ts";
import * as short from "./shared/short-text.ts";

export type Encoding = "ascii" | "utf8" | "base64" | "base64url" | "utf16le" | "latin1" | "hex";

const SHORT_BYTES = 256;
const SHORT_CHARS = 1024;
/** A long text is written piece by piece, so that its bytes are never held twice. */
const PIECE_CHARS = 1 << 20;

let native: ReturnType<typeof createText> | undefined;
export function nativeText(): ReturnType<typeof createText> {
  native ??= (require("./native.ts") as typeof import("./native.ts")).nativeModule<typeof createText>("text");
  return native;
}

export function isAscii(bytes: Uint8Array): boolean {
  for (let index = 0; index < bytes.length; index++) if ((bytes[index] as number) > 0x7f) return false;
  return true;
}

export const { isContinuation } = short;

const SHORT_DECODERS: Partial<Record<Encoding, (bytes: Uint8Array) => string | undefined>> = {
  utf8: short.decodeUtf8,
  hex: short.toHex,
  base64: short.toBase64,
  base64url: short.toBase64Url,
};
const SHORT_ENCODERS: Partial<Record<Encoding, (text: string) => Uint8Array | undefined>> = {
  hex: short.fromHex,
  base64: short.fromBase64,
  base64url: short.fromBase64,
};

export function decode(bytes: Uint8Array, encoding: Encoding = "utf8"): string {
  if (bytes.length > SHORT_BYTES) return nativeText().decode(bytes, encoding);
  const isOneToOne = encoding === "latin1" || ((encoding === "utf8" || encoding === "ascii") && isAscii(bytes));
  if (isOneToOne) return Reflect.apply(String.fromCharCode, undefined, bytes);
  return SHORT_DECODERS[encoding]?.(bytes) ?? nativeText().decode(bytes, encoding);
}

export function utf8Length(text: string): number {
  if (text.length > SHORT_CHARS) return nativeText().utf8Length(text);
  let length = text.length;
  for (let index = 0; index < text.length; index++) {
    const point = text.codePointAt(index) as number;
    if (point > 0x7f) length += point > 0x7ff ? 2 : 1;
    if (point > 0xffff) index++;
  }
  return length;
}

/** The high bits of a UTF-8 character's first byte, by the character's length. */
const LEAD_BITS = [0, 0, 0xc0, 0xe0, 0xf0];

function writeShortUtf8(target: Uint8Array, text: string, start: number, end: number): number {
  let at = start;
  for (let index = 0; index < text.length && at < end; index++) {
    let point = text.codePointAt(index) as number;
    if (point <= 0x7f) {
      target[at++] = point;
      continue;
    }
    if (point > 0xffff) index++;
    else if (point >= 0xd800 && point <= 0xdfff) point = 0xfffd;
    const size = point > 0xffff ? 4 : point > 0x7ff ? 3 : 2;
    if (at + size > end) break;
    target[at++] = (LEAD_BITS[size] as number) | (point >> (6 * (size - 1)));
    for (let shift = 6 * (size - 2); shift >= 0; shift -= 6) target[at++] = 0x80 | ((point >> shift) & 0x3f);
  }
  return at - start;
}

function writeUtf8(target: Uint8Array, text: string, start: number, end: number): number {
  if (Math.min(text.length, end - start) <= SHORT_CHARS) return writeShortUtf8(target, text, start, end);
  let at = start;
  for (let from = 0; from < text.length && at < end; ) {
    let to = from + Math.min(PIECE_CHARS, end - at);
    if ((text.codePointAt(to - 1) ?? 0) > 0xffff) to++;
    const piece = nativeText().encode(text.slice(from, to), "utf8");
    let count = Math.min(piece.length, end - at);
    while (isContinuation(piece[count])) count--;
    target.set(piece.subarray(0, count), at);
    at += count;
    if (count < piece.length) break;
    from = to;
  }
  return at - start;
}

/** Writes as many whole characters as fit between `start` and `end`, and returns the number of bytes. */
export function write(target: Uint8Array, text: string, encoding: Encoding, start: number, end: number): number {
  if (encoding === "utf8") return writeUtf8(target, text, start, end);
  if (encoding === "latin1" || encoding === "ascii") {
    const count = Math.min(text.length, end - start);
    for (let index = 0; index < count; index++) target[start + index] = text.charCodeAt(index);
    return count;
  }
  const bytes = encode(text, encoding);
  const count = Math.min(bytes.length, encoding === "utf16le" ? (end - start) & ~1 : end - start);
  target.set(count < bytes.length ? bytes.subarray(0, count) : bytes, start);
  return count;
}

export function encode(text: string, encoding: Encoding = "utf8"): Uint8Array {
  if (text.length > SHORT_CHARS) return nativeText().encode(text, encoding);
  if (encoding !== "utf8") return SHORT_ENCODERS[encoding]?.(text) ?? nativeText().encode(text, encoding);
  const bytes = new Uint8Array(utf8Length(text));
  writeShortUtf8(bytes, text, 0, bytes.length);
  return bytes;
}

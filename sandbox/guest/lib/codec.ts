import { fromHex, toHex } from "@exodus/bytes/hex.js";
import { latin1toString } from "@exodus/bytes/single-byte.js";
import { utf8fromStringLoose, utf8toStringLoose } from "@exodus/bytes/utf8.js";
import { fromByteArray, toByteArray } from "base64-js";
import { codedError } from "./shared/errors.ts";

// The text encodings behind Buffer, `atob` and `btoa`. They tolerate bad input as Node's do, and use little memory, so
// that a 20 MB text and its bytes both fit in a 128 MB isolate.

interface Codec {
  encode(text: string): Uint8Array;
  decode(bytes: Uint8Array): string;
}

const PIECE_CHARS = 65_536;
const ARGUMENTS_AT_ONCE = 8192;

/** Encodes text piece by piece, because the encoder reserves three bytes for each character that it is given. */
export function* utf8Pieces(text: string): Generator<Uint8Array> {
  for (let start = 0; start < text.length; ) {
    let end = start + PIECE_CHARS;
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    yield utf8fromStringLoose(text.slice(start, end));
    start = end;
  }
}

export function utf8Length(text: string): number {
  let length = 0;
  for (const piece of utf8Pieces(text)) length += piece.length;
  return length;
}

function encodeUtf8(text: string): Uint8Array {
  if (text.length <= PIECE_CHARS) return utf8fromStringLoose(text);
  const bytes = new Uint8Array(utf8Length(text));
  let offset = 0;
  for (const piece of utf8Pieces(text)) {
    bytes.set(piece, offset);
    offset += piece.length;
  }
  return bytes;
}

function copyCodeUnits(text: string, units: Uint8Array | Uint16Array): Uint8Array {
  for (let index = 0; index < text.length; index++) units[index] = text.charCodeAt(index);
  return new Uint8Array(units.buffer);
}

function decodeUtf16(bytes: Uint8Array): string {
  const units = new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1);
  let text = "";
  for (let start = 0; start < units.length; start += ARGUMENTS_AT_ONCE) {
    text += String.fromCharCode(...units.subarray(start, start + ARGUMENTS_AT_ONCE));
  }
  return text;
}

/** Accepts the standard and the URL alphabet, skips any other character, and stops at the padding. */
function parseBase64(text: string): Uint8Array {
  const digits = (text.split("=", 1)[0] ?? "").replace(/[^\w+/-]/g, "");
  const rest = digits.length % 4;
  return toByteArray(rest === 1 ? digits.slice(0, -1) : digits + "=".repeat((4 - rest) % 4));
}

function toBase64Url(bytes: Uint8Array): string {
  const parts: string[] = [];
  for (let start = 0; start < bytes.length; start += 3 * PIECE_CHARS) {
    const digits = fromByteArray(bytes.subarray(start, start + 3 * PIECE_CHARS));
    parts.push(digits.replace(/[+/=]/g, (digit) => (digit === "+" ? "-" : digit === "/" ? "_" : "")));
  }
  return parts.join("");
}

/** Stops at the first pair that isn't hexadecimal. */
function parseHex(text: string): Uint8Array {
  const end = text.search(/[^0-9a-f]|$/i);
  return fromHex(text.slice(0, end - (end % 2)));
}

const utf8: Codec = { encode: encodeUtf8, decode: utf8toStringLoose };
const utf16: Codec = { encode: (text) => copyCodeUnits(text, new Uint16Array(text.length)), decode: decodeUtf16 };
const latin1: Codec = { encode: (text) => copyCodeUnits(text, new Uint8Array(text.length)), decode: latin1toString };

const CODECS = new Map<string, Codec>([
  ["utf8", utf8],
  ["utf-8", utf8],
  ["utf16le", utf16],
  ["utf-16le", utf16],
  ["ucs2", utf16],
  ["ucs-2", utf16],
  ["latin1", latin1],
  ["binary", latin1],
  ["ascii", { encode: latin1.encode, decode: (bytes) => latin1toString(bytes.map((byte) => byte & 0x7f)) }],
  ["base64", { encode: parseBase64, decode: fromByteArray }],
  ["base64url", { encode: parseBase64, decode: toBase64Url }],
  ["hex", { encode: parseHex, decode: toHex }],
]);

export const isEncoding = (name: unknown): boolean => typeof name === "string" && CODECS.has(name.toLowerCase());

function requireCodec(name: string): Codec {
  const codec = CODECS.get(String(name).toLowerCase());
  if (!codec) throw codedError(TypeError, "ERR_UNKNOWN_ENCODING", `Unknown encoding: ${name}`);
  return codec;
}

export const isUtf8Name = (name = "utf8"): boolean => CODECS.get(String(name).toLowerCase()) === utf8;
export const encode = (text: string, encoding = "utf8"): Uint8Array => requireCodec(encoding).encode(text);
export const decode = (bytes: Uint8Array, encoding = "utf8"): string => requireCodec(encoding).decode(bytes);

export function btoa(data: unknown): string {
  const text = String(data);
  if (/[\u0100-\uffff]/.test(text)) throw new DOMException("Invalid character", "InvalidCharacterError");
  return fromByteArray(latin1.encode(text));
}

export function atob(data: unknown): string {
  let digits = String(data).replace(/[\t\n\f\r ]/g, "");
  if (digits.length % 4 === 0) digits = digits.replace(/==?$/, "");
  if (/[^A-Za-z0-9+/]/.test(digits)) throw new DOMException("Invalid character", "InvalidCharacterError");
  if (digits.length % 4 === 1) {
    throw new DOMException("The string to be decoded is not correctly encoded.", "InvalidCharacterError");
  }
  return latin1toString(parseBase64(digits));
}

// What Node's Buffer does in C++. Its JavaScript checks most arguments first; the checks here are the C++ ones.
import { isAscii as allAscii, decode, type Encoding, encode, nativeText, utf8Length, write } from "../../codec.ts";
import { type Binary, toBytes } from "../../shared/bytes.ts";
import { ENCODINGS } from "../../shared/encodings.ts";
import { codedError } from "../../shared/errors.ts";
import { findBytes, toSearchStart } from "../../shared/search.ts";

export const kMaxLength: number = Number.MAX_SAFE_INTEGER;
export const kStringMaxLength: number = 2 ** 29 - 24;

const indexOutOfRange = (): Error => codedError(RangeError, "ERR_OUT_OF_RANGE", "Index out of range");
const outOfBounds = (name: string): Error =>
  codedError(RangeError, "ERR_BUFFER_OUT_OF_BOUNDS", `"${name}" is outside of buffer bounds`);

function asBytes(view: unknown): Uint8Array {
  if (view instanceof Uint8Array) return view;
  if (!ArrayBuffer.isView(view)) throw codedError(TypeError, "ERR_INVALID_ARG_TYPE", "argument must be a buffer");
  return toBytes(view);
}

function toIndex(value: unknown, fallback: number): number {
  const index = value === undefined ? fallback : Math.trunc(Number(value)) || 0;
  if (index < 0) throw indexOutOfRange();
  return index;
}

/** Unlike `subarray`, this doesn't go through the Buffer's class. */
const viewOf = (bytes: Uint8Array, start: number, end: number): Uint8Array =>
  start === 0 && end === bytes.length ? bytes : new Uint8Array(bytes.buffer, bytes.byteOffset + start, end - start);

const createSlice = (encoding: Encoding) => (view: unknown, from?: number, to?: number) => {
  const bytes = asBytes(view);
  if (bytes.length === 0) return "";
  const start = toIndex(from, 0);
  if (start > bytes.length) throw outOfBounds("start");
  const end = Math.max(start, toIndex(to, bytes.length));
  if (end > bytes.length) throw indexOutOfRange();
  return decode(viewOf(bytes, start, end), encoding);
};

const createWrite = (encoding: Encoding) => (view: unknown, text: unknown, offset?: number, length?: number) => {
  const bytes = asBytes(view);
  if (typeof text !== "string") throw codedError(TypeError, "ERR_INVALID_ARG_TYPE", "argument must be a string");
  const start = toIndex(offset, 0);
  if (start > bytes.length) throw outOfBounds("offset");
  return write(bytes, text, encoding, start, Math.min(bytes.length, start + toIndex(length, bytes.length)));
};

export const asciiSlice = createSlice("ascii");
export const base64Slice = createSlice("base64");
export const base64urlSlice = createSlice("base64url");
export const latin1Slice = createSlice("latin1");
export const hexSlice = createSlice("hex");
export const ucs2Slice = createSlice("utf16le");
export const utf8Slice = createSlice("utf8");
export const asciiWriteStatic = createWrite("ascii");
export const base64Write = createWrite("base64");
export const base64urlWrite = createWrite("base64url");
export const latin1WriteStatic = createWrite("latin1");
export const hexWrite = createWrite("hex");
export const ucs2Write = createWrite("utf16le");
export const utf8WriteStatic = createWrite("utf8");
export { utf8Length as byteLengthUtf8 };

export const createUnsafeArrayBuffer = (size: number): ArrayBuffer => new ArrayBuffer(size);

export function compare(first: ArrayBufferView, second: ArrayBufferView): number {
  const [a, b] = [asBytes(first), asBytes(second)];
  const shared = Math.min(a.length, b.length);
  let index = 0;
  while (index < shared && a[index] === b[index]) index++;
  return Math.sign(index < shared ? (a[index] as number) - (b[index] as number) : a.length - b.length);
}

export const compareOffset = (
  a: Uint8Array,
  b: Uint8Array,
  bStart: number,
  aStart: number,
  bEnd: number,
  aEnd: number,
): number => compare(viewOf(asBytes(a), aStart, aEnd), viewOf(b, bStart, bEnd));

export function copy(source: ArrayBufferView, target: ArrayBufferView, at: number, start: number, count: number): void {
  asBytes(target).set(viewOf(asBytes(source), start, start + count), at);
}

export function copyArrayBuffer(
  target: ArrayBuffer,
  at: number,
  source: ArrayBuffer,
  start: number,
  count: number,
): void {
  new Uint8Array(target).set(new Uint8Array(source, start, count), at);
}

function toPattern(value: unknown, encoding?: BufferEncoding): Uint8Array {
  if (typeof value === "string") return Buffer.from(value, encoding);
  return ArrayBuffer.isView(value) ? toBytes(value) : Uint8Array.of(Number(value));
}

/** Returns -1 if the value has no bytes, and -2 if the range is outside the buffer. */
export function fill(view: Uint8Array, value: unknown, from: number, to: number, encoding?: BufferEncoding): number {
  const [bytes, start, end] = [asBytes(view), toIndex(from, 0), toIndex(to, 0)];
  if (start > end || end > toBytes(bytes).length) return -2;
  const pattern = toPattern(value, encoding);
  if (pattern.length === 0) return start === end ? 0 : -1;
  bytes.set(pattern.subarray(0, end - start), start);
  for (let done = pattern.length; start + done < end; done *= 2) {
    bytes.copyWithin(start + done, start, Math.min(start + done, end - done));
  }
  return 0;
}

export const indexOfBuffer = (
  view: Uint8Array,
  needle: Uint8Array,
  offset: number,
  encoding: number,
  forward: boolean,
): number => findBytes(asBytes(view), needle, offset, forward, ENCODINGS[encoding] === "utf16le" ? 2 : 1);

export function indexOfString(
  view: Uint8Array,
  text: string,
  offset: number,
  encoding: number,
  forward: boolean,
): number {
  return indexOfBuffer(view, encode(text, ENCODINGS[encoding] as Encoding), offset, encoding, forward);
}

const { indexOf, lastIndexOf } = Uint8Array.prototype;

export function indexOfNumber(view: Uint8Array, byte: number, offset: number, forward: boolean): number {
  const bytes = asBytes(view);
  const start = toSearchStart(bytes.length, 1, offset, forward);
  return start < 0 ? -1 : (forward ? indexOf : lastIndexOf).call(bytes, byte & 0xff, start);
}

const createSwap = (size: number) => (bytes: Uint8Array) => {
  for (let start = 0; start < bytes.length; start += size) {
    for (let low = start, high = start + size - 1; low < high; low++, high--) {
      const byte = bytes[low] as number;
      bytes[low] = bytes[high] as number;
      bytes[high] = byte;
    }
  }
  return bytes;
};

export const swap16 = createSwap(2);
export const swap32 = createSwap(4);
export const swap64 = createSwap(8);

function attachedBytes(data: Binary): Uint8Array {
  const { detached } = (ArrayBuffer.isView(data) ? data.buffer : data) as ArrayBuffer;
  if (detached) throw codedError(Error, "ERR_INVALID_STATE", "Cannot validate on a detached buffer");
  return toBytes(data);
}

export const isAscii = (data: Binary): boolean => allAscii(attachedBytes(data));
export const isUtf8 = (data: Binary): boolean => nativeText().isUtf8(attachedBytes(data));

/** Returns -1 for a character past U+00FF. */
export const btoa = (text: string): string | number =>
  /[^\0-\xff]/.test(text) ? -1 : decode(encode(text, "latin1"), "base64");

/** Returns -2 for a character outside base64, and -1 if one digit is left over. */
export function atob(text: string): string | number {
  const compact = text.replace(/[\t\n\f\r ]/g, "");
  const digits = compact.length % 4 === 0 ? compact.replace(/==?$/, "") : compact;
  if (/[^A-Za-z0-9+/]/.test(digits)) return -2;
  return digits.length % 4 === 1 ? -1 : decode(encode(digits, "base64"), "latin1");
}

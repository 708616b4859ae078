import { Buffer } from "buffer/index.js";
import { succeeds } from "../../../base/fallback.ts";
import { Blob, File } from "./blob.ts";
import { atob, btoa, decode, encode, isEncoding, isUtf8Name, utf8Length } from "./codec.ts";
import { type Binary, isBinary, toBytes } from "./shared/bytes.ts";
import { invalidType, requireInteger } from "./shared/errors.ts";

// The `buffer` package encodes text through an array of numbers, which runs out of memory on a large file, and it lacks
// base64url. This file replaces every method that takes an encoding with one that uses ./codec.ts.

export const kMaxLength: number = 2 ** 31 - 1;
export const kStringMaxLength: number = 2 ** 29 - 24;
export const constants = { MAX_LENGTH: kMaxLength, MAX_STRING_LENGTH: kStringMaxLength };

const { from, alloc, concat } = Buffer;
const { indexOf, lastIndexOf } = Buffer.prototype;
const asBuffer = (bytes: Uint8Array): Buffer => Object.setPrototypeOf(bytes, Buffer.prototype);
const SOURCE_TYPES = "of type string or an instance of Buffer, ArrayBuffer, or Array or an Array-like Object";

function allocate(size: number, fill?: string | number | Uint8Array, encoding?: BufferEncoding): Buffer {
  const length = requireInteger("size", typeof size === "number" ? Math.trunc(size) : size, 0, kMaxLength);
  return alloc(length, fill, encoding);
}

Object.assign(Buffer, {
  isEncoding,
  alloc: allocate,
  allocUnsafe: (size: number): Buffer => allocate(size),
  of: (...bytes: number[]): Buffer => from(bytes),

  from(value: unknown, ...rest: unknown[]): Buffer {
    if (typeof value === "string") return asBuffer(encode(value, (typeof rest[0] === "string" && rest[0]) || "utf8"));
    if (value instanceof Uint8Array) return asBuffer(new Uint8Array(value));
    // As in Node, a Uint16Array or the like gives one byte for each element, not its raw memory.
    if (ArrayBuffer.isView(value) && "length" in value) return asBuffer(new Uint8Array(value as Uint16Array));
    try {
      return Reflect.apply(from, Buffer, [value, ...rest]);
    } catch (error) {
      throw error instanceof TypeError ? invalidType("value", SOURCE_TYPES, value) : error;
    }
  },

  concat(list: Uint8Array[], length?: number): Buffer {
    if (!Array.isArray(list)) throw invalidType("list", "an instance of Array", list);
    const wrong = list.findIndex((part) => !(part instanceof Uint8Array));
    if (wrong >= 0) throw invalidType(`list[${wrong}]`, "an instance of Buffer or Uint8Array", list[wrong]);
    return concat(list, length);
  },

  byteLength(value: unknown, encoding?: string): number {
    if (isBinary(value)) return value.byteLength;
    if (typeof value !== "string") {
      throw invalidType("string", "of type string or an instance of Buffer or ArrayBuffer", value);
    }
    return isEncoding(encoding) && !isUtf8Name(encoding) ? encode(value, encoding).length : utf8Length(value);
  },
});

function toText(this: Buffer, encoding?: string, start = 0, end = this.length): string {
  return decode(toBytes(this).subarray(Math.max(start, 0), Math.max(end, 0)), encoding);
}

/** Lets `indexOf` search for a plain Uint8Array, as Node's can. The `buffer` package takes only a Buffer. */
const acceptUint8Array = (search: Buffer["indexOf"]) =>
  function (this: Buffer, value: unknown, ...rest: unknown[]): number {
    return Reflect.apply(search, this, [value instanceof Uint8Array ? Buffer.from(value) : value, ...rest]);
  };

Object.assign(Buffer.prototype, {
  toString: toText,
  toLocaleString: toText,
  indexOf: acceptUint8Array(indexOf),
  lastIndexOf: acceptUint8Array(lastIndexOf),

  equals(this: Buffer, other: unknown): boolean {
    if (!(other instanceof Uint8Array)) throw invalidType("otherBuffer", "an instance of Buffer or Uint8Array", other);
    return this.length === other.length && this.every((byte, index) => byte === other[index]);
  },

  /** `write(text, offset?, length?, encoding?)`, where the encoding may also come second or third. */
  write(this: Buffer, text: string, ...rest: (number | string | undefined)[]): number {
    if (typeof text !== "string") throw invalidType("string", "of type string", text);
    const encoding = rest.find((arg) => typeof arg === "string");
    const [offset = 0, length = this.length] = rest.map((arg) => (typeof arg === "string" ? undefined : arg));
    const bytes = encode(text, encoding);
    let count = Math.min(bytes.length, length, this.length - requireInteger("offset", offset, 0, this.length));
    // A character that doesn't fit whole is left out.
    if (isUtf8Name(encoding)) while (((bytes[count] ?? 0) & 0xc0) === 0x80) count--;
    else if (/^u/i.test(encoding ?? "")) count -= count % 2;
    this.set(bytes.subarray(0, count), offset);
    return count;
  },
});

// Adds what the `buffer` package lacks: ERR_OUT_OF_RANGE on errors, and aliases such as `readUint8` for `readUInt8`.
for (const name of Object.keys(Buffer.prototype).filter((key) => /^(read|write)[A-Z]/.test(key))) {
  const method = Buffer.prototype[name];
  function checked(this: Buffer, first: unknown, second: unknown, third: unknown): unknown {
    try {
      return method.call(this, first, second, third);
    } catch (error) {
      throw error instanceof RangeError && !("code" in error)
        ? Object.assign(error, { code: "ERR_OUT_OF_RANGE" })
        : error;
    }
  }
  Object.assign(Buffer.prototype, { [name]: checked, [name.replace("UInt", "Uint")]: checked });
}

export const isAscii = (data: Binary): boolean => toBytes(data).every((byte) => byte < 0x80);

export function isUtf8(data: Binary): boolean {
  const bytes = toBytes(data);
  return succeeds(() => new TextDecoder("utf-8", { fatal: true }).decode(bytes));
}

export { atob, Blob, Buffer, btoa, File };

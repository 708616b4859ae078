// UTF-8 for TextEncoder and TextDecoder.
import { decode, encode, isContinuation, nativeText, write } from "../../codec.ts";
import { isBinary, toBytes } from "../../shared/bytes.ts";
import { codedError } from "../../shared/errors.ts";

export const encodeUtf8String = (text: string): Uint8Array => encode(text);

/** How many code units the latest `encodeInto` read, and how many bytes it wrote. */
export const encodeIntoResults: number[] = [0, 0];

export function encodeInto(text: string, target: Uint8Array): void {
  const written = write(target, text, "utf8", 0, target.length);
  let read = 0;
  for (let index = 0; index < written; index++) {
    if (!isContinuation(target[index])) read += (target[index] as number) >= 0xf0 ? 2 : 1;
  }
  encodeIntoResults[0] = read;
  encodeIntoResults[1] = written;
}

export function toInputBytes(input: unknown): Uint8Array {
  if (isBinary(input)) return input.byteLength > 0 ? toBytes(input) : new Uint8Array(); // It may be detached.
  const message = 'The "input" argument must be an instance of SharedArrayBuffer, ArrayBuffer or ArrayBufferView.';
  throw codedError(TypeError, "ERR_INVALID_ARG_TYPE", message);
}

export function decodeUTF8(input: unknown, keepBom: unknown, fatal: boolean): string {
  const bytes = toInputBytes(input);
  const text = decode(bytes);
  if (fatal && text.includes("\ufffd") && !nativeText().isUtf8(bytes)) {
    throw codedError(
      TypeError,
      "ERR_ENCODING_INVALID_ENCODED_DATA",
      "The encoded data was not valid for encoding utf-8",
    );
  }
  return !keepBom && text.startsWith("\ufeff") ? text.slice(1) : text;
}

/** For the legacy `url.parse`, which lets through ASCII names that a URL would refuse or rewrite. */
export const toASCII = (host: string): string =>
  /^[\0-\x7f]*$/.test(host) && !host.includes("xn--")
    ? host
    : (require("./url.ts") as typeof import("./url.ts")).domainToASCII(host);

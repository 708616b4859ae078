// Codecs for short texts, where a call to the worker would cost more than the work. Each takes only well-formed input,
// and returns `undefined` for the rest, so that what is made of bad input is always decided by Node's native code.

const HEX = "0123456789abcdef";
const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const BASE64_URL = `${BASE64.slice(0, -2)}-_`;
/** The least code point of a UTF-8 character, by the number of bytes after its first. */
const LEAST_POINT = [0, 0x80, 0x800, 0x10000];

export const isContinuation = (byte = 0): boolean => (byte & 0xc0) === 0x80;

export function decodeUtf8(bytes: Uint8Array): string | undefined {
  const units: number[] = [];
  for (let at = 0; at < bytes.length; ) {
    let point = bytes[at++] as number;
    if (point > 0x7f) {
      const more = Math.clz32(~point << 24) - 1;
      if (more < 1 || more > 3) return undefined;
      point &= 0x3f >> more;
      for (let left = more; left > 0; left--) {
        if (!isContinuation(bytes[at])) return undefined;
        point = (point << 6) | ((bytes[at++] as number) & 0x3f);
      }
      if (point < (LEAST_POINT[more] as number) || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
        return undefined;
    }
    if (point > 0xffff) units.push(0xd7c0 + (point >> 10), 0xdc00 + (point & 0x3ff));
    else units.push(point);
  }
  return String.fromCharCode(...units);
}

/** Hex and base64 both write bits as digits, `width` bits to a digit. */
function toDigits(bytes: Uint8Array, alphabet: string, width: number): string {
  const codes: number[] = [];
  const mask = alphabet.length - 1;
  let bits = 0;
  let count = 0;
  for (let at = 0; at < bytes.length; at++) {
    bits = (bits << 8) | (bytes[at] as number);
    for (count += 8; count >= width; count -= width) codes.push(alphabet.charCodeAt((bits >> (count - width)) & mask));
  }
  if (count > 0) codes.push(alphabet.charCodeAt((bits << (width - count)) & mask));
  return String.fromCharCode(...codes);
}

export const toHex = (bytes: Uint8Array): string => toDigits(bytes, HEX, 4);
export const toBase64Url = (bytes: Uint8Array): string => toDigits(bytes, BASE64_URL, 6);
export const toBase64 = (bytes: Uint8Array): string =>
  toDigits(bytes, BASE64, 6) + "=".repeat((3 - (bytes.length % 3)) % 3);

function createDigitReader(width: number, ...alphabets: string[]): (text: string) => Uint8Array | undefined {
  let values: Int8Array | undefined;
  return (text) => {
    if (!values) {
      values = new Int8Array(128).fill(-1);
      for (const alphabet of alphabets)
        for (let at = 0; at < alphabet.length; at++) values[alphabet.charCodeAt(at)] = at;
    }
    const bytes = new Uint8Array((text.length * width) >> 3);
    for (let index = 0, at = 0, bits = 0, count = 0; index < text.length; index++) {
      const value = values[text.charCodeAt(index)] ?? -1;
      if (value < 0) return undefined;
      bits = (bits << width) | value;
      count += width;
      if (count < 8) continue;
      count -= 8;
      bytes[at++] = bits >> count;
    }
    return bytes;
  };
}

export const fromHex = createDigitReader(4, HEX, HEX.toUpperCase());
const fromUnpadded = createDigitReader(6, BASE64, BASE64_URL);
export const fromBase64 = (text: string): Uint8Array | undefined =>
  fromUnpadded(text.endsWith("=") ? text.slice(0, text.endsWith("==") ? -2 : -1) : text);

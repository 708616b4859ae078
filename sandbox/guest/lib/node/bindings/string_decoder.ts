// Decodes a stream chunk by chunk, and holds back a character that a chunk ends in the middle of.
import { decode as decodeWhole, type Encoding, isContinuation } from "../../codec.ts";
import { toBytes } from "../../shared/bytes.ts";
import { ENCODINGS } from "../../shared/encodings.ts";

// A decoder's state is seven bytes: up to four that are held back, and these three.
export const kIncompleteCharactersStart = 0;
export const kIncompleteCharactersEnd = 4;
export const kMissingBytes = 4;
export const kBufferedBytes = 5;
export const kEncodingField = 6;
export const kSize = 7;

const getEncoding = (state: Uint8Array): Encoding => ENCODINGS[state[kEncodingField] as number] as Encoding;

/** Returns how many of the last bytes begin an unfinished character, and how many more it needs. */
function measureTail(bytes: Uint8Array, encoding: Encoding, buffered: number): [held: number, missing: number] {
  const { length } = bytes;
  if (encoding === "base64" || encoding === "base64url") return [length % 3, (3 - (length % 3)) % 3];
  if (encoding === "utf16le") {
    const odd = length % 2;
    const endsInHighSurrogate = ((bytes[length - odd - 1] ?? 0) & 0xfc) === 0xd8;
    // As in Node, a high surrogate waits with an odd byte after it only if it was already waiting.
    const waits = endsInHighSurrogate && (!odd || (buffered > 0 && length === 3));
    return waits ? [2 + odd, 2 - odd] : [odd, odd];
  }
  if (encoding !== "utf8") return [0, 0];
  let held = 1;
  while (held < 4 && isContinuation(bytes[length - held])) held++;
  const size = Math.clz32(~(bytes[length - held] ?? 0) << 24);
  return size > held && size <= 4 ? [held, size - held] : [0, 0];
}

export function decode(state: Uint8Array, chunk: ArrayBufferView): string {
  const encoding = getEncoding(state);
  const buffered = state[kBufferedBytes] as number;
  let bytes = toBytes(chunk);
  if (buffered > 0) {
    bytes = new Uint8Array(buffered + chunk.byteLength);
    bytes.set(state.subarray(0, buffered));
    bytes.set(toBytes(chunk), buffered);
  }
  const [held, missing] = measureTail(bytes, encoding, buffered);
  const end = bytes.length - held;
  if (held > 0) state.set(bytes.subarray(end));
  state[kBufferedBytes] = held;
  state[kMissingBytes] = missing;
  return decodeWhole(bytes.subarray(0, end), encoding);
}

export function flush(state: Uint8Array): string {
  const text = decodeWhole(state.subarray(0, state[kBufferedBytes]), getEncoding(state));
  state[kBufferedBytes] = 0;
  state[kMissingBytes] = 0;
  return text;
}

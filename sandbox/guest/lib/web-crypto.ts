import { fillRandom, MAX_RANDOM_BYTES, randomUUID } from "./crypto/random.ts";
import { subtle } from "./crypto/subtle.ts";
import { toBytes } from "./shared/bytes.ts";
import { getTag } from "./shared/tags.ts";

export { CryptoKey } from "./crypto/subtle.ts";

function getRandomValues<T>(array: T): T {
  if (!ArrayBuffer.isView(array) || !/int/i.test(getTag(array))) {
    throw new DOMException("The data argument must be an integer-type TypedArray", "TypeMismatchError");
  }
  if (array.byteLength > MAX_RANDOM_BYTES) {
    throw new DOMException("The requested length exceeds 65,536 bytes", "QuotaExceededError");
  }
  fillRandom(toBytes(array));
  return array;
}

export const crypto = { getRandomValues, randomUUID, subtle, [Symbol.toStringTag]: "Crypto" };

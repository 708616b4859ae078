import { Hash, inputBytes, loadHashes, requireHash } from "./crypto/hash.ts";
import { fillRandom, sameBytes } from "./crypto/random.ts";
import { type Binary, toBuffer } from "./shared/bytes.ts";
import { type Callback, callBack, withCallback } from "./shared/callback.ts";
import { codedError, invalidType, outOfRange, requireBytes, requireInteger } from "./shared/errors.ts";
import { crypto } from "./web-crypto.ts";

const MAX_SIZE = 2 ** 31 - 1;
const INTEGER_RANGE = 2 ** 48;

export const webcrypto = crypto;
export const { getRandomValues, randomUUID, subtle } = crypto;

export const getHashes = (): string[] => [...loadHashes().HASHES.keys()];

export function createHash(algorithm: string): Hash {
  const unknown = (name: string): Error =>
    new Error(`Digest method not supported: ${name}. Plugins have ${getHashes().join(", ")}.`);
  return new Hash(requireHash(algorithm, unknown).create());
}

export const createHmac = (algorithm: string, key: unknown): Hash =>
  new Hash(loadHashes().hmac.create(requireHash(algorithm), inputBytes("key", key)));

export const hash = (
  algorithm: string,
  data: unknown,
  output: string | { outputEncoding?: string } = "hex",
): string | Buffer =>
  createHash(algorithm)
    .update(data)
    .digest(typeof output === "string" ? output : (output.outputEncoding ?? "hex"));

function returnOrCallBack<T>(result: T, callback: unknown): T | undefined {
  if (typeof callback !== "function") return result;
  callBack(Promise.resolve([result]), callback as Callback);
  return undefined;
}

export const randomBytes = (size: number, callback?: Callback): Buffer | undefined =>
  returnOrCallBack(toBuffer(fillRandom(new Uint8Array(requireInteger("size", size, 0, MAX_SIZE)))), callback);

export function randomFillSync(target: Binary, offset = 0, size?: number): Binary {
  const bytes = inputBytes("buf", target);
  const unit = "BYTES_PER_ELEMENT" in target ? Number(target.BYTES_PER_ELEMENT) : 1;
  const start = requireInteger("offset", offset * unit, 0, bytes.length);
  const room = bytes.length - start;
  const length = requireInteger("size", size === undefined ? room : size * unit, 0, room);
  fillRandom(bytes.subarray(start, start + length));
  return target;
}
export const randomFill = withCallback(randomFillSync);

export function randomInt(...args: unknown[]): number | undefined {
  const callback = typeof args.at(-1) === "function" ? args.pop() : undefined;
  const [min, max] = (args[1] === undefined ? [0, args[0]] : args) as [number, number];
  if (!Number.isSafeInteger(min)) throw invalidType("min", "a safe integer", min);
  if (!Number.isSafeInteger(max)) throw invalidType("max", "a safe integer", max);
  if (max <= min) throw outOfRange("max", `greater than the value of "min" (${min})`, max);
  const range = max - min;
  if (range >= INTEGER_RANGE) throw outOfRange("max - min", `< ${INTEGER_RANGE}`, range);
  for (;;) {
    const drawn = fillRandom(new Uint8Array(6)).reduce((sum, byte) => sum * 256 + byte, 0);
    // A number past the last whole multiple of `range` is drawn again, since `%` would then favour small results.
    if (drawn < INTEGER_RANGE - (INTEGER_RANGE % range)) return returnOrCallBack(min + (drawn % range), callback);
  }
}

export function timingSafeEqual(a: Binary, b: Binary): boolean {
  const [first, second] = [requireBytes("buf", a), requireBytes("buf", b)];
  if (a.byteLength !== b.byteLength) {
    throw codedError(RangeError, "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length");
  }
  return sameBytes(first, second);
}

export function pbkdf2Sync(password: unknown, salt: unknown, rounds: number, length: number, digest: string): Buffer {
  const { pbkdf2 } = loadHashes();
  const options = {
    c: requireInteger("iterations", rounds, 1, MAX_SIZE),
    dkLen: requireInteger("keylen", length, 1, MAX_SIZE),
  };
  return toBuffer(pbkdf2(requireHash(digest), inputBytes("password", password), inputBytes("salt", salt), options));
}

export function hkdfSync(digest: string, key: unknown, salt: unknown, info: unknown, length: number): ArrayBuffer {
  const { hkdf } = loadHashes();
  const hash = requireHash(digest);
  return hkdf(hash, inputBytes("ikm", key), inputBytes("salt", salt), inputBytes("info", info), length).slice().buffer;
}

type ScryptOptions = Record<string, number>;

export function scryptSync(password: unknown, salt: unknown, length: number, options: ScryptOptions = {}): Buffer {
  const { scrypt } = loadHashes();
  const { cost = 16_384, blockSize = 8, parallelization = 1, N = cost, r = blockSize, p = parallelization } = options;
  return toBuffer(scrypt(inputBytes("password", password), inputBytes("salt", salt), { N, r, p, dkLen: length }));
}

export const pbkdf2 = withCallback(pbkdf2Sync);
export const hkdf = withCallback(hkdfSync);
export const scrypt = withCallback(scryptSync);

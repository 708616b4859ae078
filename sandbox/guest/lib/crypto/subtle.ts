import type { CHash } from "@noble/hashes/utils.js";
import { type Binary, isBinary, viewOf } from "../shared/bytes.ts";
import { invalidType } from "../shared/errors.ts";
import { brand } from "../shared/inspectable.ts";
import { fillRandom, sameBytes } from "./random.ts";

// The part of SubtleCrypto that is built on hashes.

type Algorithm =
  string | { name: string; hash?: Algorithm; length?: number; salt?: Binary; info?: Binary; iterations?: number };
type KeyAlgorithm = { name: string; hash?: { name: string }; length?: number };

const hashes = (): typeof import("../hashes.ts") => require("../hashes.ts");
const codec = (): typeof import("../codec.ts") => require("../codec.ts");
const secrets = new WeakMap<CryptoKey, Uint8Array>();

const nameOf = (algorithm?: Algorithm): string =>
  String(typeof algorithm === "object" ? algorithm.name : algorithm).toUpperCase();
const fieldsOf = (algorithm: Algorithm): Exclude<Algorithm, string> =>
  typeof algorithm === "object" ? algorithm : { name: algorithm };
const unsupported = (what: string): Error =>
  new DOMException(`Plugins don't have ${what}. They have SHA digests, HMAC, PBKDF2 and HKDF.`, "NotSupportedError");

function hashOf(algorithm?: Algorithm): CHash {
  const name = nameOf(algorithm);
  const hash = /^SHA-(1|256|384|512)$/.test(name) && hashes().findHash(name);
  if (!hash) throw unsupported(name);
  return hash;
}

function bytesOf(name: string, data: unknown): Uint8Array {
  if (!isBinary(data)) throw invalidType(name, "an instance of ArrayBuffer, Buffer, TypedArray, or DataView", data);
  return viewOf(data);
}

export class CryptoKey {
  readonly type = "secret";
  readonly extractable: boolean;
  readonly algorithm: KeyAlgorithm;
  readonly usages: string[];

  constructor(algorithm: KeyAlgorithm, extractable: boolean, usages: string[]) {
    this.extractable = extractable;
    this.algorithm = algorithm;
    this.usages = usages;
  }
}
brand(CryptoKey);

function createKey(secret: Uint8Array, algorithm: Algorithm, extractable: boolean, usages: string[]): CryptoKey {
  const described: KeyAlgorithm = { name: nameOf(algorithm) };
  if (described.name === "HMAC") {
    const { hash } = fieldsOf(algorithm);
    hashOf(hash);
    if (secret.length === 0) throw new DOMException("Zero-length key is not supported", "DataError");
    Object.assign(described, { hash: { name: nameOf(hash) }, length: secret.length * 8 });
  } else if (described.name !== "PBKDF2" && described.name !== "HKDF") throw unsupported(described.name);
  const key = new CryptoKey(described, extractable, [...usages]);
  secrets.set(key, secret);
  return key;
}

function secretOf(key: CryptoKey, algorithm: Algorithm, usage: string): Uint8Array {
  const secret = secrets.get(key);
  if (!secret) throw invalidType("key", "an instance of CryptoKey", key);
  if (key.algorithm.name !== nameOf(algorithm) || !key.usages.includes(usage)) {
    throw new DOMException(`Unable to use this key to ${usage}`, "InvalidAccessError");
  }
  return secret;
}

function authenticate(algorithm: Algorithm, key: CryptoKey, data: unknown, usage: string): Uint8Array {
  const secret = secretOf(key, algorithm, usage);
  return hashes().hmac(hashOf(key.algorithm.hash), secret, bytesOf("data", data));
}

export const subtle = {
  async digest(algorithm: Algorithm, data: unknown): Promise<ArrayBufferLike> {
    return hashOf(algorithm)(bytesOf("data", data)).buffer;
  },

  async importKey(
    format: string,
    data: unknown,
    algorithm: Algorithm,
    extractable: boolean,
    usages: string[],
  ): Promise<CryptoKey> {
    if (format !== "raw" && format !== "jwk") throw unsupported(`keys in the format ${format}`);
    const secret =
      format === "raw"
        ? bytesOf("keyData", data).slice()
        : codec().encode((data as { k?: string }).k ?? "", "base64url");
    return createKey(secret, algorithm, extractable, usages);
  },

  async generateKey(algorithm: Algorithm, extractable: boolean, usages: string[]): Promise<CryptoKey> {
    if (nameOf(algorithm) !== "HMAC") throw unsupported(nameOf(algorithm));
    const { hash, length = hashOf(hash).blockLen * 8 } = fieldsOf(algorithm);
    return createKey(fillRandom(new Uint8Array(length >> 3)), algorithm, extractable, usages);
  },

  async exportKey(format: string, key: CryptoKey): Promise<ArrayBuffer> {
    if (format !== "raw") throw unsupported(`export in the format ${format}`);
    const secret = secrets.get(key);
    if (!secret || !key.extractable) throw new DOMException("key is not extractable", "InvalidAccessError");
    return secret.slice().buffer;
  },

  async sign(algorithm: Algorithm, key: CryptoKey, data: unknown): Promise<ArrayBufferLike> {
    return authenticate(algorithm, key, data, "sign").buffer;
  },

  async verify(algorithm: Algorithm, key: CryptoKey, signature: unknown, data: unknown): Promise<boolean> {
    return sameBytes(authenticate(algorithm, key, data, "verify"), bytesOf("signature", signature));
  },

  async deriveBits(algorithm: Algorithm, key: CryptoKey, bits: number): Promise<ArrayBufferLike> {
    const secret = secretOf(key, algorithm, "deriveBits");
    const { hash, salt, info, iterations = 0 } = fieldsOf(algorithm);
    const derived =
      nameOf(algorithm) === "HKDF"
        ? hashes().hkdf(hashOf(hash), secret, bytesOf("salt", salt), bytesOf("info", info), bits / 8)
        : hashes().pbkdf2(hashOf(hash), secret, bytesOf("salt", salt), { c: iterations, dkLen: bits / 8 });
    return derived.slice().buffer;
  },
};

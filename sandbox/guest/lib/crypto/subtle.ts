import type { CHash } from "@noble/hashes/utils.js";
import type { Binary } from "../shared/bytes.ts";
import { invalidType, requireBytes } from "../shared/errors.ts";
import { labelClass } from "../shared/inspectable.ts";
import { fillRandom, sameBytes } from "./random.ts";

// The part of SubtleCrypto that is built on hashes.

type Algorithm =
  string | { name: string; hash?: Algorithm; length?: number; salt?: Binary; info?: Binary; iterations?: number };
type KeyAlgorithm = { name: string; hash?: { name: string }; length?: number };

const loadHashes = (): typeof import("../hashes.ts") => require("../hashes.ts");
const loadCodec = (): typeof import("../codec.ts") => require("../codec.ts");
const secrets = new WeakMap<CryptoKey, Uint8Array>();

const getName = (algorithm?: Algorithm): string =>
  String(typeof algorithm === "object" ? algorithm.name : algorithm).toUpperCase();
const getFields = (algorithm: Algorithm): Exclude<Algorithm, string> =>
  typeof algorithm === "object" ? algorithm : { name: algorithm };
const unsupported = (what: string): Error =>
  new DOMException(`Plugins don't have ${what}. They have SHA digests, HMAC, PBKDF2 and HKDF.`, "NotSupportedError");

function requireHash(algorithm?: Algorithm): CHash {
  const name = getName(algorithm);
  const hash = /^SHA-(1|256|384|512)$/.test(name) && loadHashes().findHash(name);
  if (!hash) throw unsupported(name);
  return hash;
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
labelClass(CryptoKey);

function createKey(secret: Uint8Array, algorithm: Algorithm, extractable: boolean, usages: string[]): CryptoKey {
  const described: KeyAlgorithm = { name: getName(algorithm) };
  if (described.name === "HMAC") {
    const { hash } = getFields(algorithm);
    requireHash(hash);
    if (secret.length === 0) throw new DOMException("Zero-length key is not supported", "DataError");
    Object.assign(described, { hash: { name: getName(hash) }, length: secret.length * 8 });
  } else if (described.name !== "PBKDF2" && described.name !== "HKDF") throw unsupported(described.name);
  const key = new CryptoKey(described, extractable, [...usages]);
  secrets.set(key, secret);
  return key;
}

function requireSecret(key: CryptoKey, algorithm: Algorithm, usage: string): Uint8Array {
  const secret = secrets.get(key);
  if (!secret) throw invalidType("key", "an instance of CryptoKey", key);
  if (key.algorithm.name !== getName(algorithm) || !key.usages.includes(usage)) {
    throw new DOMException(`Unable to use this key to ${usage}`, "InvalidAccessError");
  }
  return secret;
}

function authenticate(algorithm: Algorithm, key: CryptoKey, data: unknown, usage: string): Uint8Array {
  const secret = requireSecret(key, algorithm, usage);
  return loadHashes().hmac(requireHash(key.algorithm.hash), secret, requireBytes("data", data));
}

export const subtle = {
  async digest(algorithm: Algorithm, data: unknown): Promise<ArrayBufferLike> {
    return requireHash(algorithm)(requireBytes("data", data)).buffer;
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
        ? requireBytes("keyData", data).slice()
        : loadCodec().encode((data as { k?: string }).k ?? "", "base64url");
    return createKey(secret, algorithm, extractable, usages);
  },

  async generateKey(algorithm: Algorithm, extractable: boolean, usages: string[]): Promise<CryptoKey> {
    if (getName(algorithm) !== "HMAC") throw unsupported(getName(algorithm));
    const { hash, length = requireHash(hash).blockLen * 8 } = getFields(algorithm);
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
    return sameBytes(authenticate(algorithm, key, data, "verify"), requireBytes("signature", signature));
  },

  async deriveBits(algorithm: Algorithm, key: CryptoKey, bits: number): Promise<ArrayBufferLike> {
    const secret = requireSecret(key, algorithm, "deriveBits");
    const { hash, salt, info, iterations = 0 } = getFields(algorithm);
    const { hkdf, pbkdf2 } = loadHashes();
    const derived =
      getName(algorithm) === "HKDF"
        ? hkdf(requireHash(hash), secret, requireBytes("salt", salt), requireBytes("info", info), bits / 8)
        : pbkdf2(requireHash(hash), secret, requireBytes("salt", salt), { c: iterations, dkLen: bits / 8 });
    return derived.slice().buffer;
  },
};

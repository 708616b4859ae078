import { md5, ripemd160, sha1 } from "@noble/hashes/legacy.js";
import { sha224, sha256, sha384, sha512, sha512_256 } from "@noble/hashes/sha2.js";
import { sha3_224, sha3_256, sha3_384, sha3_512 } from "@noble/hashes/sha3.js";
import type { CHash } from "@noble/hashes/utils.js";

export { hkdf } from "@noble/hashes/hkdf.js";
export { hmac } from "@noble/hashes/hmac.js";
export { pbkdf2 } from "@noble/hashes/pbkdf2.js";
export { scrypt } from "@noble/hashes/scrypt.js";

export const HASHES: ReadonlyMap<string, CHash> = new Map<string, CHash>(
  Object.entries({
    md5,
    ripemd160,
    sha1,
    sha224,
    sha256,
    sha384,
    sha512,
    "sha512-256": sha512_256,
    "sha3-224": sha3_224,
    "sha3-256": sha3_256,
    "sha3-384": sha3_384,
    "sha3-512": sha3_512,
  }),
);

/** Accepts OpenSSL's spellings: `sha256`, `SHA-256` and `RSA-SHA256` are one hash. */
export const findHash = (name: string): CHash | undefined =>
  HASHES.get(name.toLowerCase().replace(/^rsa-/, "").replace(/^sha-/, "sha"));

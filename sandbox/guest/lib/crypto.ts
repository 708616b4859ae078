// node:crypto. Node's own implementation does the work, in the worker: see worker/native/crypto.ts.
import { Cipheriv, Decipheriv } from "./crypto/ciphers.ts";
import { DiffieHellman, DiffieHellmanGroup, ECDH } from "./crypto/exchanges.ts";
import { Hash, Hmac, Sign, Verify } from "./crypto/hashes.ts";
import { call, fromNative, native } from "./crypto-core.ts";
import { type Callback, callBack } from "./shared/callback.ts";
import { codedError } from "./shared/errors.ts";
import { crypto } from "./web-crypto.ts";

export { Certificate, X509Certificate } from "./crypto/certificates.ts";
export {
  randomBytes,
  randomBytes as prng,
  randomBytes as pseudoRandomBytes,
  randomBytes as rng,
  randomFill,
  randomFillSync,
  randomInt,
} from "./crypto/random.ts";
export { KeyObject, randomUUID, randomUUIDv7 } from "./crypto-core.ts";
export { Cipheriv, Decipheriv, DiffieHellman, DiffieHellmanGroup, ECDH, Hash, Hmac, Sign, Verify };

type AnyFunction = (...args: unknown[]) => unknown;

/** Makes a function that may be called with `new`, as Node's may, and as some packages do. */
function named(name: string, run: AnyFunction): AnyFunction {
  function exported(...args: unknown[]): unknown {
    return run(...args);
  }
  return Object.defineProperty(exported, "name", { value: name });
}

/** Returns a function that calls Node's of the same name. */
const forward = (name: string): AnyFunction =>
  named(name, (...args) => {
    const result = call(name, ...args);
    if (!(result instanceof Promise)) return result;
    return callBack(result, args.find((arg) => typeof arg === "function") as Callback);
  });

const creator = (Class: new (...args: never[]) => object): AnyFunction =>
  named(`create${Class.name}`, (...args) => Reflect.construct(Class, args));

export const argon2 = forward("argon2");
export const argon2Sync = forward("argon2Sync");
export const checkPrime = forward("checkPrime");
export const checkPrimeSync = forward("checkPrimeSync");
export const createPrivateKey = forward("createPrivateKey");
export const createPublicKey = forward("createPublicKey");
export const createSecretKey = forward("createSecretKey");
export const decapsulate = forward("decapsulate");
export const diffieHellman = forward("diffieHellman");
export const encapsulate = forward("encapsulate");
export const generateKey = forward("generateKey");
export const generateKeyPair = forward("generateKeyPair");
export const generateKeyPairSync = forward("generateKeyPairSync");
export const generateKeySync = forward("generateKeySync");
export const generatePrime = forward("generatePrime");
export const generatePrimeSync = forward("generatePrimeSync");
export const getCipherInfo = forward("getCipherInfo");
export const getCiphers = forward("getCiphers");
export const getCurves = forward("getCurves");
export const getFips = forward("getFips");
export const getHashes = forward("getHashes");
export const hkdf = forward("hkdf");
export const hkdfSync = forward("hkdfSync");
export const pbkdf2 = forward("pbkdf2");
export const pbkdf2Sync = forward("pbkdf2Sync");
export const privateDecrypt = forward("privateDecrypt");
export const privateEncrypt = forward("privateEncrypt");
export const publicDecrypt = forward("publicDecrypt");
export const publicEncrypt = forward("publicEncrypt");
export const scrypt = forward("scrypt");
export const scryptSync = forward("scryptSync");
export const secureHeapUsed = forward("secureHeapUsed");
export const sign = forward("sign");
export const timingSafeEqual = forward("timingSafeEqual");
export const verify = forward("verify");

export const createCipheriv = creator(Cipheriv);
export const createDecipheriv = creator(Decipheriv);
export const createDiffieHellman = creator(DiffieHellman);
export const createDiffieHellmanGroup = creator(DiffieHellmanGroup);
export const createECDH = creator(ECDH);
export const createHash = creator(Hash);
export const createHmac = creator(Hmac);
export const createSign = creator(Sign);
export const createVerify = creator(Verify);
export const getDiffieHellman = createDiffieHellmanGroup;

Object.defineProperty(generateKeyPair, Symbol.for("nodejs.util.promisify.custom"), {
  value: async (...args: unknown[]): Promise<object> => {
    const [publicKey, privateKey] = (await call("generateKeyPair", ...args, () => undefined)) as unknown[];
    return { publicKey, privateKey };
  },
});

const hashWithOptions = forward("hash");

export function hash(algorithm: unknown, data: unknown, options?: unknown): unknown {
  const isPlain = typeof data === "string" && typeof algorithm === "string" && typeof (options ?? "") === "string";
  return isPlain
    ? fromNative(native.digest(algorithm, data, options as "hex"))
    : hashWithOptions(algorithm, data, options);
}

export const constants = native.constants();
export const webcrypto = crypto;
export const { subtle } = crypto;
export const getRandomValues = (array: unknown): unknown => crypto.getRandomValues(array);
export const fips = 0;

export function setFips(isOn: unknown): void {
  if (!isOn) return;
  const message = "Plugins can't turn FIPS mode on, because it would hold for other plugins too. Leave the call out.";
  throw codedError(Error, "ERR_CRYPTO_FIPS_UNAVAILABLE", message);
}

export function setEngine(): never {
  const message = "Plugins can't load an OpenSSL engine, because it is native code. Use OpenSSL's own algorithms.";
  throw codedError(Error, "ERR_CRYPTO_CUSTOM_ENGINE_NOT_SUPPORTED", message);
}

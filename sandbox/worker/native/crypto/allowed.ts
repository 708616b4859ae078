// The allow-list of node:crypto. It leaves out whatever changes the process or loads code: `setEngine` and `setFips`.

const words = (text: string): ReadonlySet<unknown> => new Set(text.trim().split(/\s+/));

/** Functions whose results differ from run to run. */
export const RANDOM_FUNCTIONS = words(`
  encapsulate generateKey generateKeySync generateKeyPair generateKeyPairSync generatePrime generatePrimeSync
  publicEncrypt sign`);

/** The guest makes random values from the host's bytes. It calls those listed here only to get Node's errors. */
export const FUNCTIONS: ReadonlySet<unknown> = RANDOM_FUNCTIONS.union(
  words(`
    argon2 argon2Sync checkPrime checkPrimeSync createPrivateKey createPublicKey createSecretKey decapsulate
    diffieHellman getCipherInfo getCiphers getCurves getFips getHashes hash hkdf hkdfSync pbkdf2 pbkdf2Sync
    privateDecrypt privateEncrypt publicDecrypt scrypt scryptSync secureHeapUsed timingSafeEqual verify
    randomBytes randomFill randomFillSync randomInt randomUUID`),
);

export const SUBTLE_METHODS = words(`
  decapsulateBits decapsulateKey decrypt deriveBits deriveKey digest encapsulateBits encapsulateKey encrypt exportKey
  generateKey getPublicKey importKey sign unwrapKey verify wrapKey`);

/** The getters and methods of the objects that pass by value. */
export const MEMBERS: ReadonlyMap<unknown, ReadonlySet<unknown>> = new Map([
  ["KeyObject", words("asymmetricKeyDetails asymmetricKeyType equals export toCryptoKey")],
  [
    "X509Certificate",
    words(`
      ca checkEmail checkHost checkIP checkIssued checkPrivateKey fingerprint fingerprint256 fingerprint512 infoAccess
      issuer keyUsage publicKey serialNumber signatureAlgorithm signatureAlgorithmOid subject subjectAltName
      toLegacyObject toString validFrom validFromDate validTo validToDate verify`),
  ],
]);

const EXCHANGE = "computeSecret generateKeys getPrivateKey getPublicKey setPrivateKey setPublicKey";

/** The functions that create an object with state, and the methods that each such object has. */
export const CREATORS: ReadonlyMap<unknown, ReadonlySet<unknown>> = new Map([
  ["createHash", words("update digest")],
  ["createHmac", words("update digest")],
  ["createSign", words("update sign")],
  ["createVerify", words("update verify")],
  ["createCipheriv", words("update final setAAD setAutoPadding getAuthTag")],
  ["createDecipheriv", words("update final setAAD setAutoPadding setAuthTag")],
  ["createECDH", words(EXCHANGE)],
  ["createDiffieHellman", words(`${EXCHANGE} getGenerator getPrime verifyError`)],
  ["createDiffieHellmanGroup", words("getGenerator getPrime")],
]);

/** Boundary: guest -> worker. Calls or reads `target[name]` if `allowed` lists it, so never `constructor` or the like. */
export function useMember(
  target: object,
  allowed: ReadonlySet<unknown> | undefined,
  name: unknown,
  args: unknown[],
): unknown {
  if (!allowed?.has(name)) throw new TypeError(`node:crypto has no "${String(name)}" for plugins.`);
  const member = Reflect.get(target, name as string);
  if (typeof member === "function") return Reflect.apply(member, target, args);
  if (args.length > 0) throw new TypeError(`Node ${process.version}, which rho runs on, has no "${String(name)}".`);
  return member;
}

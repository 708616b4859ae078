// `util.types` and `deepStrictEqual` ask these of any object, so they don't load node:crypto.

const isKind = (value: unknown, kind: string): boolean => Object(value)[Symbol.for("rho.crypto")]?.nativeKind === kind;

export const isKeyObject = (value: unknown): boolean => isKind(value, "KeyObject");
export const isCryptoKey = (value: unknown): boolean => isKind(value, "CryptoKey");

/** The fields by which `deepStrictEqual` compares two CryptoKeys. */
export const [kExtractable, kAlgorithm, kKeyUsages] = ["extractable", "algorithm", "usages"];

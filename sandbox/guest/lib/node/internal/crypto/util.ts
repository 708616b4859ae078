/** The field in which `deepStrictEqual` finds a CryptoKey's bytes. */
export const kKeyObject: symbol = Symbol.for("rho.crypto");

// The forms in which the arguments and results of node:crypto pass between a guest and its worker.
//
// Keys and certificates never change, so they pass by value, and the worker holds nothing that the guest must free.

/** `bytes` is the secret itself, or DER: SPKI for a public key, and PKCS #8 for a private one. */
export interface KeyData {
  nativeKind: "KeyObject";
  type: "secret" | "public" | "private";
  bytes: Uint8Array;
}

export interface CryptoKeyData {
  nativeKind: "CryptoKey";
  key: KeyData;
  algorithm: { name: string };
  extractable: boolean;
  usages: string[];
}

export interface CertificateData {
  nativeKind: "X509Certificate";
  bytes: Uint8Array;
}

/** Stands for a value that can't be copied, so that Node can take it as a callback or name it in an error. */
export interface StandIn {
  nativeKind: "function" | "symbol";
  name: string;
}

export interface DateData {
  nativeKind: "Date";
  time: number;
}

/** A result that differs from run to run. `label` is a digest of the function and all its input. */
export interface RandomResult {
  nativeKind: "random";
  label: string;
  value: unknown;
}

/** Says that the worker has dropped the object, which the guest must now rebuild. */
export interface Missing {
  nativeKind: "missing";
}

export type Tagged = KeyData | CryptoKeyData | CertificateData | StandIn | DateData | RandomResult | Missing;

/** A constructor or a method of an object with state, such as a Hash, and then its arguments. */
export type Step = [name: string, ...args: unknown[]];

/** What the worker does with an object after its steps: keeps it while there is room, keeps it for sure, or frees it. */
export type Fate = "cache" | "hold" | "free";

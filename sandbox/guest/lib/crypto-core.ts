// What node:crypto and Web Crypto share. It is a library of its own, so that each has the same keys and random bytes.
export * from "./crypto/entropy.ts";
export * from "./crypto/keys.ts";
export * from "./crypto/uuid.ts";
export * from "./crypto/values.ts";

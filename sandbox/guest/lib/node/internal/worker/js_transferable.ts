// How Node's classes tell `structuredClone` what to do with their objects.

export const kClone: unique symbol = Symbol.for("rho.clone");
export const kDeserialize: unique symbol = Symbol.for("rho.deserialize");
export const kTransfer: symbol = Symbol("transfer");
export const kTransferList: symbol = Symbol("transferList");

/** These are marked by class: marking each URL would slow its creation. */
const uncloneable = new WeakSet<object>();

export function markTransferMode(value: object, cloneable = false): void {
  if (!cloneable) uncloneable.add(Object.getPrototypeOf(value));
}

export const isUncloneable = (value: object): boolean => uncloneable.has(Object.getPrototypeOf(value));

export const structuredClone = (value: unknown): unknown => globalThis.structuredClone(value);

// Converts between a plugin's values and the forms that pass to the worker, and calls Node's own node:crypto there.

import type { CertificateData, CryptoKeyData, KeyData, Tagged } from "../../../worker/native/crypto/wire.ts";
import type { createCrypto } from "../../../worker/native/crypto.ts";
import { nativeModule } from "../native.ts";
import { toBuffer, toBytes } from "../shared/bytes.ts";
import { getTag } from "../shared/tags.ts";
import { fillRandom, keepRandom } from "./entropy.ts";

type ValueData = KeyData | CryptoKeyData | CertificateData;

export const native = nativeModule<typeof createCrypto>("crypto");

/** Holds the data of a key or a certificate. `util.types` and `structuredClone` know them by it. */
export const DATA: unique symbol = Symbol.for("rho.crypto");
/** Bytes up to this size are copied at once, so that a step can be sent later whatever the plugin does to them. */
export const SMALL_BYTES = 16_384;
/** No argument of node:crypto is nested deeper. A stream's options may be, or be circular, but Node doesn't read those. */
const MAX_DEPTH = 5;

/** Builds the object for each kind of data. keys.ts fills this in. */
export const builders: { [Data in ValueData as Data["nativeKind"]]?: (data: Data) => object } = {};

export function withData<T extends object>(object: T, data: ValueData): T {
  return Object.defineProperty(object, DATA, { value: data });
}

/** Keeps the size of the elements, in which some functions count. */
function copyView(view: ArrayBufferView): ArrayBufferView {
  const bytes = toBytes(view).slice();
  if (view instanceof Uint8Array) return bytes;
  return new (Reflect.get(globalThis, getTag(view)) as DataViewConstructor)(bytes.buffer);
}

export function toNative(value: unknown, depth = 0): unknown {
  if (typeof value === "function") return { nativeKind: "function", name: String(value.name) } satisfies Tagged;
  if (typeof value === "symbol") return { nativeKind: "symbol", name: value.description ?? "" } satisfies Tagged;
  if (typeof value !== "object" || value === null) return value;
  if (ArrayBuffer.isView(value)) {
    const isWhole = value.byteLength === value.buffer.byteLength && value.buffer instanceof ArrayBuffer;
    return isWhole && value.byteLength > SMALL_BYTES ? value : copyView(value);
  }
  if (value instanceof ArrayBuffer) return value.byteLength > SMALL_BYTES ? value : value.slice(0);
  if (getTag(value) === "SharedArrayBuffer") return new Uint8Array(value as SharedArrayBuffer).slice().buffer;
  if (DATA in value) return value[DATA];
  if (depth === MAX_DEPTH) return {};
  if (value instanceof String) return String(value);
  if (Symbol.iterator in value) return Array.from(value as Iterable<unknown>, (item) => toNative(item, depth + 1));
  const fields: Record<string, unknown> = Object.create(null);
  // Node reads inherited fields too, and a class's getters.
  for (let owner = value; owner && owner !== Object.prototype; owner = Object.getPrototypeOf(owner)) {
    for (const key of Object.getOwnPropertyNames(owner)) {
      if (key !== "constructor" && !(key in fields)) fields[key] = toNative(Reflect.get(value, key), depth + 1);
    }
  }
  return fields;
}

export const toArguments = (args: unknown[]): unknown[] => args.map((arg) => toNative(arg));

/** A new secret key is only random bytes, so it takes the host's, and needs no effect of its own. */
function repeatable(label: string, fresh: unknown): unknown {
  const data = (Array.isArray(fresh) ? fresh[0] : fresh) as Partial<ValueData> | undefined;
  const key = data?.nativeKind === "CryptoKey" ? data.key : data;
  if (key?.nativeKind !== "KeyObject" || key.type !== "secret") return keepRandom(label, fresh);
  fillRandom(key.bytes as Uint8Array);
  return fresh;
}

export function fromNative(value: unknown): unknown {
  if (typeof value !== "object" || value === null || value instanceof ArrayBuffer) return value;
  if (value instanceof Uint8Array) return toBuffer(value);
  if (Array.isArray(value)) return value.map(fromNative);
  if (value instanceof Promise) return value.then(fromNative);
  const tagged = value as Tagged;
  if (tagged.nativeKind === "random") return fromNative(repeatable(tagged.label, tagged.value));
  if (tagged.nativeKind === "Date") return new Date(tagged.time);
  const build = builders[tagged.nativeKind as ValueData["nativeKind"]];
  if (build) return build(value as never);
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, fromNative(inner)]));
}

/** Calls a function of Node's own node:crypto. One that was given a callback returns a promise of its results. */
export const call = (name: string, ...args: unknown[]): unknown => fromNative(native.call(name, toArguments(args)));

/** Reads a getter, or calls a method, of a key or a certificate. */
export const useMember = (data: KeyData | CertificateData, name: string, ...args: unknown[]): unknown =>
  fromNative(native.member(data, name, toArguments(args)));

/** Throws the error that Node gives for these arguments, which the caller has found to be invalid. */
export function throwAsNode(name: string, ...args: unknown[]): never {
  call(name, ...args);
  throw new TypeError(`The arguments of crypto.${name} are invalid.`);
}

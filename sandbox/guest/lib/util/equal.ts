import { isBinary, toBytes } from "../shared/bytes.ts";
import { getTag } from "../shared/tags.ts";

type Same = (a: unknown, b: unknown) => boolean;

const isObject = (value: unknown): value is object => typeof value === "object" && value !== null;

// biome-ignore lint/suspicious/noDoubleEquals: this is what assert's loose forms mean.
export const looselyEqual: Same = (a, b) => a == b || Object.is(a, b);

/** Pairs each entry of one Map or Set with an equal entry of the other, in any order. */
function sameEntries(a: Map<unknown, unknown> | Set<unknown>, b: typeof a, same: Same): boolean {
  if (a.size !== b.size) return false;
  const unmatched = new Map(b.entries());
  for (const [key, value] of a.entries()) {
    if (unmatched.has(key) && same(value, unmatched.get(key))) unmatched.delete(key);
    else {
      const match = unmatched.entries().find((entry) => same(key, entry[0]) && same(value, entry[1]));
      if (!match) return false;
      unmatched.delete(match[0]);
    }
  }
  return true;
}

/** Compares what enumerable keys don't show, such as a Map's entries, a Date's time or an Error's message. */
function sameContents(a: object, b: object, same: Same): boolean {
  const fields = (...keys: string[]): boolean => keys.every((key) => same(Reflect.get(a, key), Reflect.get(b, key)));
  if (Array.isArray(a)) return fields("length");
  if (a instanceof Map || a instanceof Set) return sameEntries(a, b as typeof a, same);
  if (a instanceof Error) return fields("name", "message", "cause", "errors");
  if (a instanceof RegExp) return fields("source", "flags", "lastIndex");
  const tag = getTag(a);
  if (tag === "URL") return fields("href");
  if (["Date", "Number", "String", "Boolean", "BigInt", "Symbol"].includes(tag))
    return Object.is(a.valueOf(), b.valueOf());
  return !["WeakMap", "WeakSet", "Promise"].includes(tag);
}

export function deeplyEqual(first: unknown, second: unknown, strict: boolean): boolean {
  /** The pairs that the enclosing calls are comparing. Meeting one again means a cycle, which counts as equal. */
  const comparing = new Map<object, object>();
  const listKeys = (value: object): PropertyKey[] =>
    strict ? Reflect.ownKeys(value).filter((key) => isEnumerable(value, key)) : Object.keys(value);

  function same(a: unknown, b: unknown): boolean {
    if (!isObject(a) || !isObject(b))
      return strict ? Object.is(a, b) : !isObject(a) && !isObject(b) && looselyEqual(a, b);
    if (a === b || comparing.get(a) === b) return true;
    if (getTag(a) !== getTag(b) || (strict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b))) return false;
    if (isBinary(a) && isBinary(b)) {
      const other = toBytes(b);
      return a.byteLength === b.byteLength && toBytes(a).every((byte, index) => byte === other[index]);
    }
    comparing.set(a, b);
    const keys = listKeys(a);
    const equal =
      keys.length === listKeys(b).length &&
      sameContents(a, b, same) &&
      keys.every((key) => isEnumerable(b, key) && same(Reflect.get(a, key), Reflect.get(b, key)));
    comparing.delete(a);
    return equal;
  }
  return same(first, second);
}

const isEnumerable = (value: object, key: PropertyKey): boolean =>
  Object.prototype.propertyIsEnumerable.call(value, key);

// Finds what `JSON.stringify` would silently change, such as a Set or NaN. Isolates and browsers run this file too.

import { fitsDouble, isUnsafeInteger } from "./numbers.ts";
import { clip } from "./text.ts";

/** The search stops here. Other checks refuse a value that is nested deeper. */
const MAX_DEPTH = 1000;
const MAX_SHOWN_CHARS = 60;
/** The fields that the array from `RegExp.exec` has besides its items. Dropping them surprises nobody. */
const MATCH_FIELDS = ["index", "input", "groups", "indices"];

interface Loss {
  /** The path from the checked value to the lost part, such as `.items[2]`. */
  path: string;
  /** The rest of a sentence that starts with the path, followed by a remedy. */
  text: string;
}

interface LossOptions {
  /** Accepts whole numbers beyond 2^53. By default they are refused, since parsing has probably rounded them. */
  trustsNumbers?: boolean;
}

const REMEDIES: [kind: RegExp, remedy: string][] = [
  [/^Promise$/, "Await it, or a list of them with Promise.all()."],
  [/^(Map|Headers|URLSearchParams|FormData)$/, "Use Object.fromEntries(value), or [...value] for its pairs."],
  [/^Set$|^Generator$|^(?!Async).*Iterator|\dArray$|ClampedArray$/, "Use [...value]."],
  [/^(Async.*|ReadableStream)$/, "Use await Array.fromAsync(value)."],
  [/^ArrayBuffer$/, 'Use Buffer.from(value).toString("base64").'],
  [/^(Request|Response|Blob|File)$/, "Use await value.text(), or the fields that you need."],
  [/^Error$/, "Use its message, or throw it."],
  [/^(RegExp|BigInt|Symbol)$/, "Use String(value)."],
];
const OTHER_REMEDY = "Use a plain object with the fields that you need, or give it a toJSON().";

const clipped = (text: string): string => clip(text, MAX_SHOWN_CHARS, "...");

const cannotHold = (what: string, remedy: string): Loss => ({
  path: "",
  text: `is ${what}, which JSON can't hold. ${remedy}`,
});

const unsupportedKind = (kind: string): Loss =>
  cannotHold(
    `${/^[AEIO]/.test(kind) ? "an" : "a"} ${clipped(kind)}`,
    REMEDIES.find(([kinds]) => kinds.test(kind))?.[1] ?? OTHER_REMEDY,
  );

function checkLiteral(literal: string): Loss | undefined {
  if (fitsDouble(literal)) return undefined;
  // A literal that is exactly how a double prints suggests that the sender had already rounded the number.
  const why =
    literal === `${Number(literal)}`
      ? "which may have been rounded on its way here. Take the exact digits from their source, and put them in quotes"
      : "which JavaScript can't hold exactly. Put it in quotes";
  return { path: "", text: `is the number ${clipped(literal)}, ${why}, for a tool that takes it as a string.` };
}

function checkNumber(value: number, { trustsNumbers }: LossOptions): Loss | undefined {
  if (!Number.isFinite(value)) return cannotHold(`${value}`, "Use null or a string in its place.");
  if (trustsNumbers || !isUnsafeInteger(value)) return undefined;
  const parse = 'JSON.parse(text, (_, v, c) => (typeof v === "number" && Math.abs(v) >= 2 ** 53 ? c.source : v))';
  const remedy = `Keep such a number as a string from the start, as ${parse} does. If rounding is fine, use String(value).`;
  return { path: "", text: `is about ${value}: beyond 2^53, JavaScript rounds whole numbers. ${remedy}` };
}

/** Whether a prototype is null, or the `Object.prototype` of any realm. */
const isRoot = (prototype: object | null): boolean => prototype === null || Object.getPrototypeOf(prototype) === null;

interface Inherited {
  hasMembers: boolean;
  /** The names of data: fields of a prototype, and getters that read a private field. */
  data: string[];
}

const inheritedByPrototype = new WeakMap<object, Inherited>();

const isData = ({ get, value, enumerable }: PropertyDescriptor): boolean =>
  get ? /\bthis\.#[\w$]+(?![\w$(])/.test(`${get}`) : !!enumerable && typeof value !== "function";

function listInherited(prototype: object): Inherited {
  const members: [string, PropertyDescriptor][] = [];
  for (let parent = prototype; !isRoot(parent); parent = Object.getPrototypeOf(parent)) {
    members.push(...Object.entries(Object.getOwnPropertyDescriptors(parent)).filter(([key]) => key !== "constructor"));
  }
  return { hasMembers: members.length > 0, data: members.flatMap(([key, member]) => (isData(member) ? key : [])) };
}

/** Whether an instance's data is in private fields or on a prototype, which `JSON.stringify` leaves out. */
function hidesData(instance: object): boolean {
  const prototype = Object.getPrototypeOf(instance);
  const inherited = inheritedByPrototype.get(prototype) ?? listInherited(prototype);
  inheritedByPrototype.set(prototype, inherited);
  if (inherited.data.some((key) => !Object.hasOwn(instance, key))) return true;
  return inherited.hasMembers && Object.keys(instance).length === 0;
}

function checkInstance(instance: object): Loss | undefined {
  if (instance instanceof Error) return unsupportedKind("Error");
  const tag = Object.prototype.toString.call(instance).slice("[object ".length, -1);
  if (tag !== "Object") return unsupportedKind(tag);
  if (!hidesData(instance)) return undefined;
  const name = clipped(`${instance.constructor?.name}`);
  return { path: "", text: `is an instance of ${name}, whose data is not in fields of its own. ${OTHER_REMEDY}` };
}

const formatPathStep = (key: string): string =>
  /^[A-Za-z_$][\w$]{0,59}$/.test(key) ? `.${key}` : `[${JSON.stringify(clipped(key))}]`;

/** Visits a value's parts in the same order as `JSON.stringify`. Use each instance for one value. */
class LossFinder {
  readonly #options: LossOptions;
  readonly #ancestors: object[] = [];

  constructor(options: LossOptions) {
    this.#options = options;
  }

  find(given: unknown, key: string | number): Loss | undefined {
    if (typeof given === "string" || typeof given === "boolean" || given == null) return undefined;
    if (typeof given === "number") return checkNumber(given, this.#options);
    const { toJSON } = given as { toJSON?: unknown };
    if (typeof toJSON !== "function") return this.#findAfterToJson(given);
    if (!(given instanceof Date)) return this.#findAfterToJson(toJSON.call(given, `${key}`));
    return Number.isNaN(given.getTime()) ? cannotHold("an invalid Date", "Check what it was made from.") : undefined;
  }

  #findAfterToJson(value: unknown): Loss | undefined {
    if (typeof value === "function") return cannotHold("a function", "Call it, or leave it out.");
    if (typeof value === "bigint") return unsupportedKind("BigInt");
    if (typeof value === "symbol") return unsupportedKind("Symbol");
    if (typeof value !== "object" || value === null) return this.find(value, "");
    const prototype = Object.getPrototypeOf(value);
    if (prototype === null && JSON.isRawJSON(value))
      return /^-?\d/.test(value.rawJSON) ? checkLiteral(value.rawJSON) : undefined;
    if (!Array.isArray(value) && !isRoot(prototype)) {
      if ([Number, String, Boolean].some((Box) => value instanceof Box)) return this.find(value.valueOf(), "");
      const loss = checkInstance(value);
      if (loss) return loss;
    }
    if (this.#ancestors.includes(value)) return cannotHold("a circular reference", "Leave it out.");
    if (this.#ancestors.length >= MAX_DEPTH) return undefined;
    this.#ancestors.push(value);
    const loss = Array.isArray(value) ? this.#findInArray(value) : this.#findInObject(value);
    this.#ancestors.pop();
    return loss;
  }

  #findInArray(items: unknown[]): Loss | undefined {
    for (let index = 0; index < items.length; index++) {
      const item = items[index];
      const isHole = item === undefined && !(index in items);
      const loss = isHole ? cannotHold("a hole in an array", "Fill it, or use an object.") : this.find(item, index);
      if (loss) return { ...loss, path: `[${index}]${loss.path}` };
    }
    if (Object.values(items).length === items.length) return undefined;
    const field = Object.keys(items)
      .slice(items.length)
      .find((key) => !("input" in items && MATCH_FIELDS.includes(key)));
    if (field === undefined) return undefined;
    return {
      ...cannotHold("a field of an array", "Use an object in place of the array."),
      path: formatPathStep(field),
    };
  }

  #findInObject(fields: object): Loss | undefined {
    for (const key of Object.keys(fields)) {
      const loss = this.find((fields as Record<string, unknown>)[key], key);
      if (loss) return { ...loss, path: formatPathStep(key) + loss.path };
    }
    return undefined;
  }
}

/**
 * Describes the first part of `value` that JSON would lose, as in "output.ids is a Set, ...", where `name` is "output".
 * It accepts `undefined`, whatever has a `toJSON`, and an instance with public fields, since those surprise nobody.
 */
export function describeJsonLoss(value: unknown, name: string, options: LossOptions = {}): string | undefined {
  const loss = new LossFinder(options).find(value, "");
  return loss && `${name}${loss.path} ${loss.text}`;
}

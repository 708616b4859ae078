import { isUncloneable, kClone, kDeserialize } from "./node/internal/worker/js_transferable.ts";
import { requireModule, untransferable } from "./node/realm.ts";
import { codedError } from "./shared/errors.ts";
import { getTag } from "./shared/tags.ts";

const ERRORS = { Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };
const BOXED_TAGS = ["Boolean", "Number", "String", "BigInt"];
const UNCLONEABLE = ["Promise", "WeakMap", "WeakSet", "WeakRef", "Symbol", "Generator"];

/** What was passed to `markAsUncloneable` of node:worker_threads. */
export const markedUncloneable: WeakSet<object> = new WeakSet();

const cannotClone = (what: string): Error => new DOMException(`${what} could not be cloned.`, "DataCloneError");

function copyView(view: ArrayBufferView, buffer: ArrayBuffer): ArrayBufferView {
  if (view instanceof DataView) return new DataView(buffer, view.byteOffset, view.byteLength);
  const Kind = Reflect.get(globalThis, getTag(view)) as Uint8ArrayConstructor;
  return new Kind(buffer, view.byteOffset, (view as Uint8Array).length);
}

type Cloneable = { [kClone](): { data: unknown; deserializeInfo: string } };
type Classes = Record<string, new () => { [kDeserialize](data: unknown): void }>;

/** Copies a Blob, a File or a DOMException, which names the module and the class that rebuild it. */
function copyNodeObject(value: Cloneable): object {
  const { data, deserializeInfo } = value[kClone]();
  const [module = "", name = ""] = deserializeInfo.split(":");
  const result = new ((requireModule(module) as Classes)[name] as Classes[string])();
  result[kDeserialize](data);
  return result;
}

/** Copies an object that contains no other values, such as a Date. Returns `undefined` for a container. */
function copyLeaf(value: object, copy: (inner: unknown) => unknown): object | undefined {
  const tag = getTag(value);
  if (UNCLONEABLE.includes(tag) || isUncloneable(value) || markedUncloneable.has(value)) throw cannotClone(`#<${tag}>`);
  if (BOXED_TAGS.includes(tag)) return Object(value.valueOf());
  if (kClone in value) return copyNodeObject(value as Cloneable);
  if (Symbol.for("rho.crypto") in value) return value; // Keys and certificates are immutable, so they need no copy.
  if (value instanceof SharedArrayBuffer || tag === "WebAssembly.Module") return value;
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value.source, value.flags);
  if (value instanceof ArrayBuffer) return value.slice(0);
  return ArrayBuffer.isView(value) ? copyView(value, copy(value.buffer) as ArrayBuffer) : undefined;
}

function createEmptyCopy(value: object): object {
  if (Array.isArray(value)) return new Array(value.length);
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (!(value instanceof Error)) return {};
  const error = new (Object.hasOwn(ERRORS, value.name) ? ERRORS[value.name as keyof typeof ERRORS] : Error)(
    value.message,
  );
  return Object.assign(error, { stack: value.stack });
}

/** Assigning to a key named `__proto__` would change the prototype, so the property is defined instead. */
const define = (target: object, key: string, value: unknown, enumerable: boolean): object =>
  Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });

function listTransfers(options: unknown): ArrayBuffer[] {
  const { transfer = [] } = Object(options);
  if ((options != null && Object(options) !== options) || Object(transfer) !== transfer || !transfer[Symbol.iterator]) {
    throw codedError(TypeError, "ERR_INVALID_ARG_TYPE", "The options of structuredClone must be { transfer: [...] }.");
  }
  return Array.from(transfer, (item) => {
    if (item instanceof ArrayBuffer && !item.detached && !untransferable.has(item)) return item;
    throw new DOMException("Cannot transfer object of unsupported type.", "DataCloneError");
  });
}

export function structuredClone(...args: [value?: unknown, options?: unknown]): unknown {
  if (args.length === 0) throw codedError(TypeError, "ERR_MISSING_ARGS", 'The "value" argument must be specified');
  return cloneValue(args[0], args[1]);
}

/** The objects in `kept` appear in the copy as themselves. */
export function cloneValue(root: unknown, options: unknown, kept: object[] = []): unknown {
  const transfers = listTransfers(options);
  const copies = new Map<object, object>(kept.map((object) => [object, object]));
  function copy(value: unknown): unknown {
    if (typeof value === "function" || typeof value === "symbol") throw cannotClone(String(value));
    if (typeof value !== "object" || value === null) return value;
    const known = copies.get(value);
    if (known) return known;
    const leaf = copyLeaf(value, copy);
    const result = leaf ?? createEmptyCopy(value);
    copies.set(value, result);
    if (leaf) return leaf;
    if (result instanceof Map)
      for (const [key, item] of value as Map<unknown, unknown>) result.set(copy(key), copy(item));
    else if (result instanceof Set) for (const item of value as Set<unknown>) result.add(copy(item));
    else if (result instanceof Error) {
      if ("cause" in value) define(result, "cause", copy(value.cause), false);
    } else {
      for (const [key, item] of Object.entries(value)) {
        if (key in result) define(result, key, copy(item), true);
        else (result as Record<string, unknown>)[key] = copy(item);
      }
    }
    return result;
  }
  const result = copy(root);
  for (const buffer of transfers) buffer.transfer(0);
  return result;
}

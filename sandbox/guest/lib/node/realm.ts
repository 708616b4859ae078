// What Node's own modules run on. The build (scripts/node-sources/) gives each of them this file as `__realm`.
export { markExpected } from "../../bridge.ts";

type Fn = (this: unknown, ...args: unknown[]) => unknown;
type Exports = { __esModule?: true; default?: unknown };

/** Loads a module by Node's name for it. Public modules are those of the manifest, whoever implements them. */
export function requireModule(id: string): unknown {
  if (!/^(internal\/|bindings\/|_)/.test(id)) return require(`node:${id}`.toString());
  const exports: Exports = require(`node/${id}`.toString());
  if (!exports.__esModule) return exports;
  exports.default ??= { ...exports }; // The members of a library of ours are getters, which are slow to call through.
  return exports.default;
}

export const internalBinding = (name: string): unknown => requireModule(`bindings/${name}`);

const defineValue = (target: object, key: PropertyKey, value: unknown, enumerable: boolean): object =>
  Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });

/** Defines a property whose value is created when it is first read. */
export function defineLazy(target: object, key: string, create: () => unknown, enumerable = true): void {
  const set = (value: unknown): object => defineValue(target, key, value, enumerable);
  Object.defineProperty(target, key, {
    enumerable,
    configurable: true,
    get: () => Reflect.get(set(create()), key),
    set,
  });
}

export function defineLazyProperties(target: object, id: string, keys: string[], enumerable = true): void {
  for (const key of keys) defineLazy(target, key, () => Reflect.get(requireModule(id) as object, key), enumerable);
}

/** Returns an object that creates each member on first use. The proxy is its prototype, so it is asked only once. */
export const createLazyTable = (create: (key: string | symbol) => unknown): object =>
  Object.create(
    new Proxy({}, { get: (_, key, table) => Reflect.get(defineValue(table, key, create(key), true), key) }),
  );

export const constructSharedArrayBuffer = (bytes: number): SharedArrayBuffer => new SharedArrayBuffer(bytes);
export const isBuildingSnapshot = (): boolean => false;

/** A module that is loaded when `exports` is first read. */
export class LazyImport {
  readonly #id: string;
  #exports: unknown;

  constructor(id: string) {
    this.#id = id;
  }

  get exports(): unknown {
    this.#exports ??= requireModule(this.#id);
    return this.#exports;
  }
}

export const processImport: LazyImport = new LazyImport("process");

/** Starts an error's stack with what `toString` gives, such as "TypeError [ERR_INVALID_THIS]: ...". */
export function labelStack(error: Error): void {
  const { stack } = error;
  if (typeof stack === "string") error.stack = `${error}${stack.slice(stack.search(/(\n {4}at .*)*$/))}`;
}

/** Makes the stack of an error that `original` throws start at its caller. */
export function hideStackFrames(original: Fn): Fn {
  function wrapped(this: unknown, ...args: unknown[]): unknown {
    try {
      return Reflect.apply(original, this, args);
    } catch (error) {
      if (!Error.stackTraceLimit || !(error instanceof Error)) throw error;
      Error.captureStackTrace(error, wrapped);
      labelStack(error);
      throw error;
    }
  }
  wrapped.withoutStackTrace = original;
  return wrapped;
}

// The rest are the `primordials` that aren't built-ins. Node's versions withstand code that patches the built-ins. Here
// such code could confuse only its own plugin, so the plain ones do.

const { apply, bind, call } = Function.prototype;
export const { getPrototypeOf } = Object;
export const uncurryThis: (method: unknown) => Fn = bind.bind(call);
export const applyBind: (method: unknown) => Fn = bind.bind(apply);
export const uncurryGetter = (object: object, key: PropertyKey): Fn =>
  uncurryThis(Object.getOwnPropertyDescriptor(object, key)?.get);

export const TypedArray: object = getPrototypeOf(Uint8Array);
export const IteratorPrototype: object = getPrototypeOf(getPrototypeOf([].values()));
export const AsyncIteratorPrototype: object = getPrototypeOf(getPrototypeOf(async function* () {}).prototype);

/** The memory that small Buffers share. Detaching it would empty all of them. */
export const untransferable: WeakSet<object> = new WeakSet();

export function ArrayBufferPrototypeTransfer(buffer: ArrayBuffer): ArrayBuffer {
  if (untransferable.has(buffer)) throw new TypeError("Provided key doesn't match [[ArrayBufferDetachKey]]: undefined");
  return buffer.transfer();
}

/** `Promise.withResolvers`, with a flag in place of V8's view of the promise's state. */
export function withTrackedResolvers(): PromiseWithResolvers<unknown> & { isPending: boolean } {
  const { promise, resolve, reject } = Promise.withResolvers();
  const track = (settle: (value: unknown) => void) => (value: unknown) => {
    tracked.isPending = false;
    settle(value);
  };
  const tracked = { promise, resolve: track(resolve), reject: track(reject), isPending: true };
  return tracked;
}

export function SafeArrayIterator(list: unknown[]): Iterator<unknown> {
  return Array.prototype.values.call(list);
}

export function SafeStringIterator(text: string): Iterator<string> {
  return text[Symbol.iterator]();
}

/** Node uses finalizers only to free memory early. A guest has none, because they would run after its call. */
export class SafeFinalizationRegistry {
  register(): void {}
  unregister(): void {}
}

type Mapper = (item: unknown, index: number) => unknown;
const mapAll = (items: unknown[], map?: Mapper): unknown[] => (map ? items.map(map) : items);

export const SafePromiseAll = (items: unknown[], map?: Mapper): Promise<unknown> => Promise.all(mapAll(items, map));
export const SafePromiseAllReturnVoid = (items: unknown[], map?: Mapper): Promise<void> =>
  SafePromiseAll(items, map).then(() => {});
export const SafePromiseRace = (items: unknown[], map?: Mapper): Promise<unknown> => Promise.race(mapAll(items, map));
export const SafePromisePrototypeFinally: Fn = uncurryThis(Promise.prototype.finally);
export const SafeStringPrototypeSearch: Fn = uncurryThis(String.prototype.search);
export const hardenRegExp = (pattern: RegExp): RegExp => pattern;

export function SafeArrayPrototypePushApply(list: unknown[], items: unknown[]): number {
  for (const item of items) list.push(item);
  return list.length;
}

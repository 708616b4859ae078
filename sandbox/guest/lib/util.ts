import type { InspectOptions, ParseArgsConfig } from "node:util";
import { type Callback, withCallback } from "./shared/callback.ts";
import { requireFunction } from "./shared/errors.ts";
import { INSPECT } from "./shared/inspectable.ts";
import { deeplyEqual } from "./util/equal.ts";

export { default as types } from "node:util/types";
export { TextDecoder, TextEncoder } from "./encoding.ts";
export { MIMEType } from "./mime.ts";

type Fn = (this: unknown, ...args: unknown[]) => unknown;

const loadInspector = (): typeof import("./inspect.ts") => require("./inspect.ts");
const PROMISIFIED = Symbol.for("nodejs.util.promisify.custom");

export const format = (...args: unknown[]): string => loadInspector().format(...args);
export const formatWithOptions = (options: InspectOptions, ...args: unknown[]): string =>
  loadInspector().formatWithOptions(options, ...args);

export function inspect(...args: unknown[]): string {
  return Reflect.apply(loadInspector().inspect, undefined, args);
}
inspect.custom = INSPECT;
for (const name of ["defaultOptions", "colors", "styles"] as const) {
  Object.defineProperty(inspect, name, { get: () => loadInspector().inspect[name] });
}

export function promisify(original: Fn & { [PROMISIFIED]?: Fn }): Fn {
  const custom = requireFunction("original", original)[PROMISIFIED];
  if (custom) return custom;
  const timer = (["setTimeout", "setImmediate"] as const).find((name) => (globalThis[name] as unknown) === original);
  if (timer) return require("./timers-promises.ts")[timer];
  return function (...args) {
    return new Promise((resolve, reject) => {
      const callback: Callback = (error, value) => (error ? reject(error) : resolve(value));
      original.call(this, ...args, callback);
    });
  };
}
promisify.custom = PROMISIFIED;

export function callbackify(original: Fn): Fn {
  requireFunction("original", original);
  return function (...args) {
    Reflect.apply(withCallback(original.bind(this)), undefined, args);
  };
}

export function inherits(child: Fn, parent: Fn): void {
  Object.defineProperty(child, "super_", { value: parent, writable: true, configurable: true });
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

export function deprecate(original: Fn, message: string): Fn {
  let warned = false;
  function deprecated(this: unknown, ...args: unknown[]): unknown {
    if (!warned) console.warn(`DeprecationWarning: ${message}`);
    warned = true;
    return new.target ? Reflect.construct(original, args, new.target) : original.apply(this, args);
  }
  return Object.assign(deprecated, original.prototype && { prototype: original.prototype });
}

/** Returns a logger that does nothing, since NODE_DEBUG is never set in a guest. */
export const debuglog = (): (() => void) => Object.assign(() => {}, { enabled: false });

/** As Node does when its output is not a terminal, this leaves the text plain unless `validateStream` is false. */
export function styleText(styles: string | string[], text: string, options?: { validateStream?: boolean }): string {
  if (options?.validateStream !== false) return text;
  return [styles].flat().reduceRight((inner, style) => {
    const codes: number[] | undefined = Reflect.get(loadInspector().inspect.colors, style);
    return codes ? `\u001b[${codes[0]}m${inner}\u001b[${codes[1]}m` : inner;
  }, text);
}

export const parseArgs = (config?: ParseArgsConfig): object =>
  (require("./parse-args.ts") as typeof import("./parse-args.ts")).parseArgs(config);
export const parseEnv = (text: string): object => (require("./dotenv.ts") as typeof import("./dotenv.ts")).parse(text);

export const stripVTControlCharacters = (text: string): string => loadInspector().stripVTControlCharacters(text);
export const isDeepStrictEqual = (a: unknown, b: unknown): boolean => deeplyEqual(a, b, true);
export const isArray = (value: unknown): boolean => Array.isArray(value);
export const toUSVString = (text: unknown): string => String(text).toWellFormed();

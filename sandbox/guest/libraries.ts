import * as bridge from "./bridge.ts";
import { GLOBALS, MODULES } from "./manifest.ts";
import * as timers from "./timers.ts";

type Exports = Record<string, unknown>;
type Factory = (module: { exports: Exports }, exports: Exports, require: (name: string) => unknown) => void;

const scope = globalThis as Exports;
const loaded = new Map<string, { exports: Exports }>([
  ["bridge", { exports: bridge }],
  ["core-timers", { exports: timers }],
]);
let evaluate: (library: string) => void;

/** The exports of a file in lib/, evaluated on first use. */
export function library(name: string): Exports {
  let module = loaded.get(name);
  if (!module) {
    evaluate(name);
    const factory = scope.__rhoModule as Factory;
    delete scope.__rhoModule;
    module = { exports: {} };
    loaded.set(name, module);
    factory(module, module.exports, (wanted) => (wanted.startsWith("node:") ? nodeModule(wanted) : library(wanted)));
  }
  return module.exports;
}

export function nodeModule(specifier: string): unknown {
  const name = specifier.replace(/^node:/, "");
  const provider = Object.hasOwn(MODULES, name) ? MODULES[name] : undefined;
  if (!provider) {
    const message = `Cannot find module '${specifier}': plugins don't have it.`;
    throw Object.assign(new Error(message), { code: "MODULE_NOT_FOUND" });
  }
  const exports = library(provider);
  // A plain object, as Node's modules are: packages replace their members.
  exports.default ??= { ...exports };
  return exports.default;
}

export function defineGlobal(name: string, value: unknown): void {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}

export function installLibraries(load: (library: string) => void): void {
  evaluate = load;
  for (const [name, provider] of Object.entries(GLOBALS)) {
    Object.defineProperty(globalThis, name, {
      configurable: true,
      set: (value) => defineGlobal(name, value),
      get() {
        const value = library(provider)[name];
        // While its own library loads, a global is absent, as a polyfill expects.
        if (value !== undefined) defineGlobal(name, value);
        return value;
      },
    });
  }
}

// Loads the libraries in lib/ on first use, as globals and as Node modules.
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
/** Asks the worker to evaluate a library, which leaves its factory in `__rhoModule`. */
let evaluate: (library: string) => void;

/** Returns the exports of a file in lib/, or of one of Node's own modules ("node/ID"), which is evaluated on first use. */
export function loadLibrary(name: string): Exports {
  let module = loaded.get(name);
  if (!module) {
    evaluate(name);
    const factory = scope.__rhoModule as Factory;
    delete scope.__rhoModule;
    module = { exports: {} };
    loaded.set(name, module);
    factory(module, module.exports, (wanted) =>
      wanted.startsWith("node:") ? loadNodeModule(wanted) : loadLibrary(wanted),
    );
  }
  return module.exports;
}

export function loadNodeModule(specifier: string): unknown {
  const name = specifier.replace(/^node:/, "");
  const library = Object.hasOwn(MODULES, name) ? MODULES[name] : undefined;
  if (!library) {
    const message = `Cannot find module '${specifier}': plugins don't have it.`;
    throw Object.assign(new Error(message), { code: "MODULE_NOT_FOUND" });
  }
  const exports = loadLibrary(library);
  if (!exports.__esModule) return exports; // One of Node's own.
  // Packages patch the members of Node's modules, so a module must be a plain, writable object.
  exports.default ??= { ...exports };
  return exports.default;
}

export function defineGlobal(name: string, value: unknown): void {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}

function defineLazyGlobal(name: string, library: string): void {
  Object.defineProperty(globalThis, name, {
    configurable: true,
    set: (value) => defineGlobal(name, value),
    get() {
      const value = loadLibrary(library)[name];
      // A library that reads its own global while it loads gets undefined, which must not be cached.
      if (value !== undefined) defineGlobal(name, value);
      return value;
    },
  });
}

export function installLibraries(load: (library: string) => void): void {
  evaluate = load;
  for (const [library, names] of Object.entries(GLOBALS)) for (const name of names) defineLazyGlobal(name, library);
}

import { installEnvironment } from "./environment.ts";
import { defineGlobal, loadLibrary } from "./libraries.ts";
import { clearImmediate, clearTimeout, queueMicrotask, setImmediate, setInterval, setTimeout } from "./timers.ts";

/** It never calls back, which the language allows. V8's would run a plugin's code after its call has ended. */
class SilentRegistry {
  constructor(callback: unknown) {
    if (typeof callback !== "function") throw new TypeError("FinalizationRegistry: cleanup must be callable");
  }

  register(): void {}

  unregister(): boolean {
    return false;
  }

  get [Symbol.toStringTag](): string {
    return "FinalizationRegistry";
  }
}

/**
 * Removes those members of one of V8's namespaces that work outside a call, before any plugin code can reach them.
 * `library` supplies replacements when the namespace is first used.
 */
function replaceMembers(name: string, members: string[], library: string): void {
  const namespace = Reflect.get(globalThis, name);
  for (const member of members) delete namespace[member];
  Object.defineProperty(globalThis, name, {
    configurable: true,
    set: (value) => defineGlobal(name, value),
    get() {
      (loadLibrary(library).complete as (namespace: object) => void)(namespace);
      defineGlobal(name, namespace);
      return namespace;
    },
  });
}

/** The globals that aren't loaded from lib/. */
export const CORE_GLOBALS: object = {
  global: globalThis,
  self: globalThis,
  setTimeout,
  setInterval,
  setImmediate,
  clearTimeout,
  clearInterval: clearTimeout,
  clearImmediate,
  queueMicrotask,
  FinalizationRegistry: SilentRegistry,
};

/** Lets `util.promisify` find the timers' promise forms. */
function linkTimersToPromises(): void {
  for (const [name, timer] of Object.entries({ setTimeout, setImmediate })) {
    const get = (): unknown => loadLibrary("timers-promises")[name];
    Object.defineProperty(timer, Symbol.for("nodejs.util.promisify.custom"), { enumerable: true, get });
  }
}

export function prepareRealm(): void {
  replaceMembers("WebAssembly", ["compile", "instantiate", "compileStreaming", "instantiateStreaming"], "webassembly");
  replaceMembers("Atomics", ["waitAsync"], "atomics");
  installEnvironment();
  linkTimersToPromises();
  Error.stackTraceLimit = 30;
  for (const [name, value] of Object.entries(CORE_GLOBALS)) defineGlobal(name, value);
}

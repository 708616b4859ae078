import { installEnvironment } from "./environment.ts";
import { defineGlobal, loadLibrary } from "./libraries.ts";
import { REMOVED_GLOBALS } from "./manifest.ts";
import { clearImmediate, clearTimeout, queueMicrotask, setImmediate, setInterval, setTimeout } from "./timers.ts";

/** Forbids resizable ArrayBuffers, because their memory isn't counted against the isolate's limit. */
function removeResizableBuffers(): void {
  const Real = ArrayBuffer;
  function FixedArrayBuffer(length?: number, options?: { maxByteLength?: number }): ArrayBuffer {
    if (options?.maxByteLength !== undefined) throw new TypeError("Plugins can't make a resizable ArrayBuffer.");
    return Reflect.construct(Real, [length], new.target);
  }
  Object.defineProperties(FixedArrayBuffer, Object.getOwnPropertyDescriptors(Real));
  Real.prototype.constructor = FixedArrayBuffer;
  defineGlobal("ArrayBuffer", FixedArrayBuffer);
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
};

/** Lets `util.promisify` find the timers' promise forms. */
function linkTimersToPromises(): void {
  for (const [name, timer] of Object.entries({ setTimeout, setImmediate })) {
    const get = (): unknown => loadLibrary("timers-promises")[name];
    Object.defineProperty(timer, Symbol.for("nodejs.util.promisify.custom"), { enumerable: true, get });
  }
}

export function prepareRealm(): void {
  for (const name of REMOVED_GLOBALS) Reflect.deleteProperty(globalThis, name);
  removeResizableBuffers();
  installEnvironment();
  linkTimersToPromises();
  Error.stackTraceLimit = 30;
  for (const [name, value] of Object.entries(CORE_GLOBALS)) defineGlobal(name, value);
}

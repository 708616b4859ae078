import { installEnvironment } from "./environment.ts";
import { defineGlobal } from "./libraries.ts";
import { REMOVED_GLOBALS } from "./manifest.ts";
import { clearTimeout, setImmediate, setInterval, setTimeout } from "./timers.ts";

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

/** The globals that aren't loaded from lib/. `onUncaught` gets any error that a `queueMicrotask` callback throws. */
export const createCoreGlobals = (onUncaught: (error: unknown) => void): object => ({
  global: globalThis,
  self: globalThis,
  setTimeout,
  setInterval,
  setImmediate,
  clearTimeout,
  clearInterval: clearTimeout,
  clearImmediate: clearTimeout,
  queueMicrotask(callback: () => void): void {
    Promise.resolve().then(() => {
      try {
        callback();
      } catch (error) {
        onUncaught(error);
      }
    });
  },
});

export function prepareRealm(onUncaught: (error: unknown) => void): void {
  for (const name of REMOVED_GLOBALS) Reflect.deleteProperty(globalThis, name);
  removeResizableBuffers();
  installEnvironment();
  Error.stackTraceLimit = 30;
  for (const [name, value] of Object.entries(createCoreGlobals(onUncaught))) defineGlobal(name, value);
}

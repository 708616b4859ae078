import { installEnvironment } from "./environment.ts";
import { defineGlobal } from "./libraries.ts";
import { REMOVED_GLOBALS } from "./manifest.ts";
import { clearTimeout, setImmediate, setInterval, setTimeout } from "./timers.ts";

/** A resizable buffer is reserved outside the allocator that the memory limit counts. */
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

/** Turns a bare isolate's global object into the guest's. `uncaught` hears of a throw that nothing else can catch. */
export function prepareRealm(uncaught: (error: unknown) => void): void {
  for (const name of REMOVED_GLOBALS) Reflect.deleteProperty(globalThis, name);
  removeResizableBuffers();
  installEnvironment();
  Error.stackTraceLimit = 30;
  const globals = {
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
          uncaught(error);
        }
      });
    },
  };
  for (const [name, value] of Object.entries(globals)) defineGlobal(name, value);
}

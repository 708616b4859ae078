// Calls Node's native code in the worker process. worker/native/modules.ts lists what there is to call.
import type { NativeError, NativePort, NativeSignal } from "../../native.ts";

const scope = globalThis as { __rhoNative?: NativePort };
const port = scope.__rhoNative as NativePort;
delete scope.__rhoNative;

const ERROR_TYPES: Record<string, ErrorConstructor> = { TypeError, RangeError, SyntaxError, URIError };
const awaited = new Map<number, (outcome: unknown) => void>();

function toError({ type, name, message, fields, cause }: NativeError): Error {
  const error = type === "DOMException" ? new DOMException(message, name) : new (ERROR_TYPES[type] ?? Error)(message);
  const hidden = { writable: true, configurable: true };
  if (error.name !== name) Object.defineProperty(error, "name", { ...hidden, value: name });
  if (cause) Object.defineProperty(error, "cause", { ...hidden, value: toError(cause) });
  return Object.assign(error, fields);
}

function unwrap(result: unknown): unknown {
  if (typeof result !== "object" || result === null) return result;
  const { nativeError, nativePromise } = result as NativeSignal;
  if (nativeError) throw toError(nativeError);
  if (nativePromise) return new Promise((resolve) => awaited.set(nativePromise, resolve)).then(unwrap);
  return result;
}

function settle(id: number, outcome: unknown): void {
  awaited.get(id)?.(outcome);
  awaited.delete(id);
}

const answerers = new Map<string, (message: unknown) => unknown>();

/** Registers the function that a native module calls back while it runs, as SQLite does a user's function. */
export function answerNative(module: string, answer: (message: unknown) => unknown): void {
  answerers.set(module, answer);
  port.answer = (asker, message) => answerers.get(asker)?.(message);
}

/** Copies a slice of a larger ArrayBuffer, because isolated-vm would otherwise send all of that buffer. */
const trim = (arg: unknown): unknown =>
  arg instanceof Uint8Array && arg.byteLength !== arg.buffer.byteLength ? new Uint8Array(arg) : arg;

/**
 * Returns the functions of a native module. Arguments and results are copied, and bytes arrive as a Uint8Array.
 *
 *     const zlib = nativeModule<typeof import("../../worker/native/zlib.ts").createZlib>("zlib");
 */
export function nativeModule<Module extends (context: never) => object>(module: string): ReturnType<Module> {
  const bind = (functions: object, name: string): unknown => {
    port.settle = settle;
    const value = (...args: unknown[]): unknown => unwrap(port.call(module, name, ...args.map(trim)));
    Object.defineProperty(functions, name, { value });
    return value;
  };
  // The proxy is the prototype, so it is asked for each name only once.
  return Object.create(new Proxy({}, { get: (_target, name, functions) => bind(functions, String(name)) }));
}

// Prepares what a native function returned or threw, for copying into the guest.
import type { NativeError, NativeSignal } from "../../native.ts";

const ERROR_TYPES = [TypeError, RangeError, SyntaxError, URIError];
const MAX_CAUSES = 3;

/** A result that is copied as it is, and may hold a Map or a cycle. Its maker checks that no view in it is pooled. */
export class OwnValue {
  readonly value: unknown;

  constructor(value: unknown) {
    this.value = value;
  }
}

const isPlain = (value: object): boolean => [Object.prototype, null].includes(Object.getPrototypeOf(value));

/**
 * Boundary: worker -> guest. A view is copied with all of the ArrayBuffer behind it, which may be Node's shared pool
 * and hold another plugin's bytes. So each such view, at any depth, is replaced by a copy of only its own bytes.
 */
export function toCopyable(value: unknown): unknown {
  if (typeof value !== "object" || value === null || value instanceof ArrayBuffer) return value;
  if (value instanceof Uint8Array) return value.length === value.buffer.byteLength ? value : new Uint8Array(value);
  if (ArrayBuffer.isView(value) && value.byteLength === value.buffer.byteLength) return value;
  if (value instanceof OwnValue) return value.value;
  if (Array.isArray(value)) return value.map(toCopyable);
  if (!isPlain(value)) throw new TypeError("A native function's result must be plain data.");
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, toCopyable(inner)]));
}

const isSimple = (value: unknown): boolean =>
  Array.isArray(value) ? value.every(isSimple) : typeof value !== "symbol" && Object(value) !== value;

/** Leaves the stack out, because it names the worker's files. */
function describeError(thrown: unknown, depth: number): NativeError {
  const error = thrown instanceof Error ? thrown : new Error(String(thrown));
  const builtIn = ERROR_TYPES.find((Type) => error instanceof Type)?.name ?? "Error";
  return {
    type: error instanceof DOMException ? "DOMException" : builtIn,
    name: error.name,
    message: error.message,
    fields: Object.fromEntries(Object.entries(error).filter(([, field]) => isSimple(field))),
    cause: error.cause instanceof Error && depth < MAX_CAUSES ? describeError(error.cause, depth + 1) : undefined,
  };
}

export const toFailure = (thrown: unknown): NativeSignal => ({ nativeError: describeError(thrown, 0) });

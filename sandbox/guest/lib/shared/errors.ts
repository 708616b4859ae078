import { markExpected } from "../../bridge.ts";
import { isBinary, toBytes } from "./bytes.ts";

export const codedError = (Kind: new (message: string) => Error, code: string, message: string): Error =>
  Object.assign(new Kind(message), { code });

function describeValue(value: unknown): string {
  if (value === undefined || value === null) return String(value);
  if (typeof value === "function") return `function ${value.name}`;
  if (typeof value === "object") return `an instance of ${value.constructor?.name ?? "Object"}`;
  return `type ${typeof value} (${typeof value === "string" ? `'${value.slice(0, 25)}'` : String(value)})`;
}

export function invalidType(name: string, expected: string, value: unknown): Error {
  const message = `The "${name}" argument must be ${expected}. Received ${describeValue(value)}`;
  return codedError(TypeError, "ERR_INVALID_ARG_TYPE", message);
}

export const invalidValue = (name: string, value: unknown, reason = "is invalid"): Error =>
  codedError(TypeError, "ERR_INVALID_ARG_VALUE", `The argument '${name}' ${reason}. Received '${String(value)}'`);

function outOfRange(name: string, range: string, value: unknown): Error {
  const message = `The value of "${name}" is out of range. It must be ${range}. Received ${value}`;
  return codedError(RangeError, "ERR_OUT_OF_RANGE", message);
}

/** Node's modules reject with this error on an abort, whereas web APIs reject with the signal's reason. */
export function abortError(signal: AbortSignal): Error {
  const error = new Error("The operation was aborted", { cause: signal.reason });
  return markExpected(Object.assign(error, { code: "ABORT_ERR", name: "AbortError" }));
}

export function requireFunction<T>(name: string, value: T): T {
  if (typeof value !== "function") throw invalidType(name, "of type function", value);
  return value;
}

export function requireBytes(name: string, data: unknown): Uint8Array {
  if (!isBinary(data)) throw invalidType(name, "an instance of ArrayBuffer, Buffer, TypedArray, or DataView", data);
  return toBytes(data);
}

export function requireInteger(name: string, value: unknown, min: number, max: number): number {
  if (typeof value !== "number") throw invalidType(name, "of type number", value);
  if (!Number.isInteger(value)) throw outOfRange(name, "an integer", value);
  if (value < min || value > max) throw outOfRange(name, `>= ${min} && <= ${max}`, value);
  return value;
}

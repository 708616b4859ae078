// The random values of node:crypto. Stored recordings replay through these, so each must go on using the same bytes.
import { fillRandom, throwAsNode } from "../crypto-core.ts";
import { type Binary, isBinary, toBuffer, toBytes } from "../shared/bytes.ts";
import type { Callback } from "../shared/callback.ts";
import { getTag } from "../shared/tags.ts";

const MAX_SIZE = 2 ** 31 - 1;
const INTEGER_RANGE = 2 ** 48;

const isSize = (value: unknown, unit: number, max: number): value is number =>
  typeof value === "number" && value >= 0 && value * unit <= Math.min(max, MAX_SIZE);
const isFillable = (value: unknown): value is Binary => isBinary(value) || getTag(value) === "SharedArrayBuffer";
const isOptionalCallback = (value: unknown): value is Callback | undefined =>
  value === undefined || typeof value === "function";

export function randomBytes(size: unknown, callback?: unknown): Buffer | undefined {
  if (!isSize(size, 1, MAX_SIZE) || !isOptionalCallback(callback)) throwAsNode("randomBytes", size, callback);
  const bytes = toBuffer(fillRandom(new Uint8Array(size)));
  return callback ? void setImmediate(callback, null, bytes) : bytes;
}

export function randomFillSync(target: unknown, offset: unknown = 0, size?: unknown): Binary {
  const fail = (): never => throwAsNode("randomFillSync", target, offset, size);
  if (!isFillable(target)) return fail();
  const unit = "BYTES_PER_ELEMENT" in target ? Number(target.BYTES_PER_ELEMENT) : 1;
  if (!isSize(offset, unit, target.byteLength)) return fail();
  const start = Math.trunc(offset * unit);
  if (size !== undefined && !isSize(size, unit, target.byteLength - start)) return fail();
  fillRandom(toBytes(target).subarray(start, size === undefined ? undefined : start + Math.trunc(size * unit)));
  return target;
}

export function randomFill(target: unknown, ...rest: unknown[]): void {
  const at = rest.findIndex((arg) => typeof arg === "function");
  if (at < 0 || at > 2) throwAsNode("randomFill", target, ...rest);
  setImmediate(rest[at] as Callback, null, randomFillSync(target, ...rest.slice(0, at)));
}

export function randomInt(...args: unknown[]): number | undefined {
  const hasMin = args[1] !== undefined && typeof args[1] !== "function";
  const [min, max, callback] = (hasMin ? args : [0, ...args]) as [number, number, unknown];
  const range = Number.isSafeInteger(min) && Number.isSafeInteger(max) ? max - min : 0;
  if (range <= 0 || range >= INTEGER_RANGE || !isOptionalCallback(callback)) throwAsNode("randomInt", ...args);
  for (;;) {
    const drawn = fillRandom(new Uint8Array(6)).reduce((sum, byte) => sum * 256 + byte, 0);
    // A number past the last whole multiple of `range` is drawn again, since `%` would then favour small results.
    if (drawn >= INTEGER_RANGE - (INTEGER_RANGE % range)) continue;
    const result = min + (drawn % range);
    return callback ? void setImmediate(callback, undefined, result) : result;
  }
}

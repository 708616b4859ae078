// Operations on a descriptor. Each exported generator becomes a member of `node:fs`, and a method of `FileHandle`.
import { concat, toBytes } from "../shared/bytes.ts";
import { invalidType, requireInteger } from "../shared/errors.ts";
import { type Encoding, toPayload } from "./arguments.ts";
import { chmod, chown, utimes } from "./attributes.ts";
import { isStillThere, readInto, requireOpenFile, writeAt } from "./descriptors.ts";
import { Stats } from "./entries.ts";
import { request, requestStat, type Steps } from "./steps.ts";

type Position = number | bigint | null | undefined;
type Range = { offset?: number; length?: number; position?: Position };

const PIPE_MODE = 0o010600;

function toExplicitPosition(position: unknown): number | undefined {
  if (typeof position !== "number" && typeof position !== "bigint") return undefined;
  return position < 0 ? undefined : requireInteger("position", Number(position), 0, Number.MAX_SAFE_INTEGER);
}

/** The part of a buffer that `(offset, length, position)` or `({ offset, length, position })` names. */
function selectRange(buffer: unknown, args: unknown[]): [Uint8Array, number | undefined] {
  if (!ArrayBuffer.isView(buffer))
    throw invalidType("buffer", "an instance of Buffer, TypedArray, or DataView", buffer);
  const isObject = typeof args[0] === "object" && args[0] !== null;
  const range = (isObject ? args[0] : { offset: args[0], length: args[1], position: args[2] }) as Range;
  const offset = requireInteger("offset", range.offset ?? 0, 0, buffer.byteLength);
  const length = requireInteger("length", range.length ?? buffer.byteLength - offset, 0, buffer.byteLength - offset);
  return [toBytes(buffer).subarray(offset, offset + length), toExplicitPosition(range.position)];
}

function requireViews(buffers: unknown): Uint8Array[] {
  if (Array.isArray(buffers) && buffers.every((buffer) => ArrayBuffer.isView(buffer))) return buffers.map(toBytes);
  throw invalidType("buffers", "an ArrayBufferView[]", buffers);
}

export const read = (fd: number, buffer: unknown, ...range: unknown[]): Steps<number> =>
  readInto(fd, ...selectRange(buffer, range));

export function* readv(fd: number, buffers: unknown, position?: Position): Steps<number> {
  const targets = requireViews(buffers);
  const bytes = new Uint8Array(targets.reduce((sum, { length }) => sum + length, 0));
  const count = yield* readInto(fd, bytes, toExplicitPosition(position));
  let rest = bytes.subarray(0, count);
  for (const target of targets) {
    target.set(rest.subarray(0, target.length));
    rest = rest.subarray(target.length);
  }
  return count;
}

export function* write(fd: number, data: unknown, ...rest: unknown[]): Steps<number> {
  if (typeof data !== "string") return yield* writeAt(fd, ...selectRange(data, rest));
  return yield* writeAt(fd, toPayload(data, rest[1] as Encoding), toExplicitPosition(rest[0]));
}

export const writev = (fd: number, buffers: unknown, position?: Position): Steps<number> =>
  writeAt(fd, concat(requireViews(buffers)), toExplicitPosition(position));

export function* fstat(fd: number, options?: { bigint?: boolean }): Steps<Stats> {
  if (fd >= 0 && fd <= 2) return new Stats({ mode: PIPE_MODE }, options?.bigint);
  const { path, removed, size } = requireOpenFile(fd, "fstat");
  return new Stats(removed ? (removed.stat ?? { size }) : yield* requestStat(path, true), options?.bigint);
}

export function* ftruncate(fd: number, given?: number | null): Steps<void> {
  const file = requireOpenFile(fd, "ftruncate", "writes");
  const length = Math.max(0, requireInteger("len", given ?? 0, Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER));
  if (!isStillThere(file)) return;
  const { path } = file;
  file.size = length;
  if (length > 0) yield* request({ op: "fs.truncate", path, length });
  else yield* request({ op: "fs.write", path, append: false, exclusive: false }, "");
}

/** A write has reached the host by the time it returns, and reaches the disk when the call commits. */
// biome-ignore lint/correctness/useYield: every operation is a generator.
export function* fsync(fd: number): Steps<void> {
  if (fd > 2) requireOpenFile(fd, "fsync");
}
export { fsync as fdatasync };

const byPath = <Args extends unknown[]>(syscall: string, operation: (path: string, ...args: Args) => Steps<void>) =>
  function* (fd: number, ...args: Args): Steps<void> {
    const { path, removed } = requireOpenFile(fd, syscall);
    if (!removed) yield* operation(path, ...args);
  };

export const fchmod = byPath("fchmod", chmod);
export const fchown = byPath("fchown", chown);
export const futimes = byPath("futime", utimes);

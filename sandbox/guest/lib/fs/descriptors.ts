import type { Payload } from "../../../protocol.ts";
import { toBytes } from "../shared/bytes.ts";
import { invalidType, requireInteger } from "../shared/errors.ts";
import {
  type Encoding,
  type Flags,
  type PathLike,
  parseFlags,
  payloadToBytes,
  toPath,
  toPayload,
} from "./arguments.ts";
import { Stats } from "./entries.ts";
import { asSyscall, systemError } from "./errors.ts";
import { request, requestStat, type Steps } from "./steps.ts";

// The host reads and writes only whole files, so a file descriptor is just a path and a position, kept in the guest.

interface OpenFile {
  path: string;
  flags: Flags;
  position: number;
  /** Known only if the file was created or truncated. A write at that offset then appends, with no read permission. */
  size?: number;
  /** The first read caches the whole file here, and a write drops it. */
  content?: Uint8Array;
}

type Position = number | bigint | null | undefined;
type Range = { offset?: number; length?: number; position?: Position };

const files = new Map<number, OpenFile>();
let lastFd = 2;

function requireOpenFile(fd: number, syscall: string, needs?: keyof Flags): OpenFile {
  const file = files.get(requireInteger("fd", fd, -1, 2 ** 31 - 1));
  if (!file || (needs && !file.flags[needs])) throw systemError("EBADF", syscall);
  return file;
}

function* loadContent(file: OpenFile): Steps<Uint8Array> {
  file.content ??= (yield* request({ op: "fs.read", path: file.path, text: false })).payload as Uint8Array;
  return file.content;
}

const toExplicitPosition = (position: Position): number | undefined =>
  position === null || position === undefined || position < 0 ? undefined : Number(position);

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

export function* open(target: PathLike, flag?: string | number | null, _mode?: unknown): Steps<number> {
  const path = toPath(target);
  const flags = parseFlags(flag ?? "r");
  if (!flags.creates) {
    const { kind } = yield* asSyscall(requestStat(path, true), "open", path);
    if (kind === "directory" && flags.writes) throw systemError("EISDIR", "open", path);
  }
  if (flags.creates || flags.truncates) {
    const { truncates, exclusive } = flags;
    yield* request({ op: "fs.write", path, append: !truncates && !exclusive, exclusive }, "");
  }
  files.set(++lastFd, { path, flags, position: 0, size: flags.truncates || flags.exclusive ? 0 : undefined });
  return lastFd;
}

export function close(fd: number): void {
  requireOpenFile(fd, "close");
  files.delete(fd);
}

/** Every write has reached the host by the time it returns, so there is nothing to flush. */
export const fsync = (fd: number): void => void requireOpenFile(fd, "fsync");

export function* fstat(fd: number, options?: { bigint?: boolean }): Steps<Stats> {
  return new Stats(yield* requestStat(requireOpenFile(fd, "fstat").path, true), options?.bigint);
}

export function* read(fd: number, buffer: unknown, ...range: unknown[]): Steps<number> {
  const [target, position] = selectRange(buffer, range);
  const file = requireOpenFile(fd, "read", "reads");
  const content = yield* loadContent(file);
  const start = position ?? file.position;
  const bytes = content.subarray(start, start + target.length);
  target.set(bytes);
  if (position === undefined) file.position += bytes.length;
  return bytes.length;
}

export function* readRest(fd: number): Steps<Uint8Array> {
  const file = requireOpenFile(fd, "read", "reads");
  const rest = (yield* loadContent(file)).subarray(file.position);
  file.position += rest.length;
  file.content = undefined; // The caller owns these bytes now.
  return rest;
}

/** Writes at `position`, or else at the file's current one, and returns the number of bytes written. */
export function* writeAt(fd: number, payload: Payload, position?: number): Steps<number> {
  const file = requireOpenFile(fd, "write", "writes");
  const bytes = payloadToBytes(payload);
  const start = position ?? file.position;
  const append = file.flags.appends || start === file.size;
  // The position moves before the first effect, so that writes which are not awaited don't overlap.
  if (position === undefined) file.position += bytes.length;
  if (file.size !== undefined)
    file.size = append ? file.size + bytes.length : Math.max(file.size, start + bytes.length);
  let data = bytes;
  if (!append) {
    const old = yield* loadContent(file);
    data = new Uint8Array(Math.max(old.length, start + bytes.length));
    data.set(old);
    data.set(bytes, start);
  }
  file.content = undefined;
  yield* request({ op: "fs.write", path: file.path, append, exclusive: false }, data);
  return bytes.length;
}

export function* write(fd: number, data: unknown, ...rest: unknown[]): Steps<number> {
  if (typeof data !== "string") return yield* writeAt(fd, ...selectRange(data, rest));
  return yield* writeAt(fd, toPayload(data, rest[1] as Encoding), toExplicitPosition(rest[0] as Position));
}

export function* ftruncate(fd: number, length = 0): Steps<void> {
  const file = requireOpenFile(fd, "ftruncate", "writes");
  const data = new Uint8Array(Math.max(0, requireInteger("len", length, -(2 ** 31), 2 ** 31)));
  if (data.length > 0) data.set((yield* loadContent(file)).subarray(0, data.length));
  yield* request({ op: "fs.write", path: file.path, append: false, exclusive: false }, data);
  Object.assign(file, { size: data.length, content: undefined });
}

export function* withFile<T>(path: PathLike, flag: string | number, use: (fd: number) => Steps<T>): Steps<T> {
  const fd = yield* open(path, flag);
  try {
    return yield* use(fd);
  } finally {
    close(fd);
  }
}

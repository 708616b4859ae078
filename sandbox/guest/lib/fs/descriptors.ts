// A file descriptor is a path and a position, kept in the guest. The host checks the permission at each use.
import { KB, MB } from "../../../../base/bytes.ts";
import type { FileEffectOf, FileStat, PartReply } from "../../../effects/files/requests.ts";
import type { Payload } from "../../../protocol.ts";
import { realNow } from "../../timers.ts";
import { requireInteger } from "../shared/errors.ts";
import {
  type Flags,
  type PathLike,
  parseFlags,
  parseOptionalMode,
  payloadToBytes,
  toAbsolute,
  toPath,
} from "./arguments.ts";
import { asSyscall, ignoreErrors, systemError, unsupported } from "./errors.ts";
import { request, requestStat, type Steps } from "./steps.ts";
import { dropWindow, expectWindow, findWindow, keepWindow, type Window } from "./windows.ts";

/** A descriptor's first read fetches at least `first`. While it reads on in order, that doubles up to `most`. */
const READ_BYTES = { first: 16 * KB, most: MB } as const;
/** A larger read or write goes in several effects, so that no process holds many copies of it. */
export const PART_BYTES: number = 4 * MB;
/** Text up to this length goes in one effect, without being encoded here. */
const MAX_TEXT_CHARS = 16 * MB;

export interface OpenFile {
  path: string;
  absolute: string;
  flags: Flags;
  position: number;
  /** Known only if the file was created or truncated. A write at that offset then appends. */
  size?: number;
  /** Where the last fetch from the host ended, and how much it asked for. */
  fetched?: { end: number; length: number };
  /** Set once the call has removed the file, or renamed another over it. */
  removed?: { stat?: FileStat };
}

const files = new Map<number, OpenFile>();
let lastFd = 2;

export function requireOpenFile(fd: number, syscall: string, needs?: keyof Flags): OpenFile {
  const file = files.get(requireInteger("fd", fd, -1, 2 ** 31 - 1));
  if (!file || (needs && !file.flags[needs])) throw systemError("EBADF", syscall);
  return file;
}

export function* open(target: PathLike, flag?: string | number | null, givenMode?: unknown): Steps<number> {
  const path = toPath(target);
  const flags = parseFlags(flag ?? "r");
  const mode = parseOptionalMode(givenMode);
  const { creates, truncates, exclusive } = flags;
  if (flags.refusesLink && !exclusive) {
    const entry = yield* ignoreErrors(["ENOENT", "denied"], asSyscall(requestStat(path, false), "open", path));
    if (entry?.kind === "symlink") throw systemError("ELOOP", "open", path);
  }
  if (!creates) {
    const { kind } = yield* asSyscall(requestStat(path, true), "open", path);
    if (kind === "directory" && flags.writes) throw systemError("EISDIR", "open", path);
    if (kind !== "directory" && flags.needsFolder) throw systemError("ENOTDIR", "open", path);
  }
  const isNew = creates && exclusive;
  if (creates || truncates)
    yield* request({ op: "fs.write", path, append: !truncates && !isNew, exclusive: isNew, mode }, "");
  files.set(++lastFd, {
    path,
    absolute: toAbsolute(path),
    flags,
    position: 0,
    size: truncates || isNew ? 0 : undefined,
  });
  return lastFd;
}

export function close(fd: number): void {
  if (fd >= 0 && fd <= 2) return;
  requireOpenFile(fd, "close");
  files.delete(fd);
  dropWindow(fd);
}

export function* withFile<T>(opening: Steps<number>, use: (fd: number) => Steps<T>): Steps<T> {
  const fd = yield* opening;
  try {
    return yield* use(fd);
  } finally {
    close(fd);
  }
}

function* fetchWindow(fd: number, file: OpenFile, start: number, wanted: number): Steps<Window> {
  const { path, absolute, fetched } = file;
  const ahead = fetched?.end === start ? Math.min(READ_BYTES.most, 2 * fetched.length) : READ_BYTES.first;
  const length = Math.max(ahead, Math.min(wanted, PART_BYTES));
  expectWindow(fd, absolute);
  const { value, payload } = yield* request<PartReply>({ op: "fs.readAt", path, handle: fd, position: start, length });
  const bytes = payload as Uint8Array;
  file.fetched = { end: start + bytes.length, length };
  const reachesEnd = bytes.length < length && !value?.isCutShort;
  const window = { path: absolute, start, bytes, reachesEnd, readAt: realNow() };
  keepWindow(fd, window);
  return window;
}

/** Fills `target` from `position`, or else from the file's current one, and returns the number of bytes read. */
export function* readInto(fd: number, target: Uint8Array, position?: number): Steps<number> {
  if (fd === 0) return 0;
  const file = requireOpenFile(fd, "read", "reads");
  const start = position ?? file.position;
  // The position moves before the first effect, so that reads which are not awaited don't overlap.
  if (position === undefined) file.position += target.length;
  let filled = 0;
  try {
    while (filled < target.length) {
      const at = start + filled;
      const window = findWindow(fd, at) ?? (yield* fetchWindow(fd, file, at, target.length - filled));
      const bytes = window.bytes.subarray(at - window.start, at - window.start + target.length - filled);
      target.set(bytes, filled);
      filled += bytes.length;
      if (window.reachesEnd && filled < target.length) break;
    }
    if (filled === 0) dropWindow(fd); // Whoever reads on after the end is waiting for the file to grow.
    return filled;
  } finally {
    if (position === undefined && filled < target.length) file.position = Math.min(file.position, start + filled);
  }
}

/** Splits what is too large for one effect. */
export function toParts(payload: Payload): Payload[] {
  if (payload.length <= (typeof payload === "string" ? MAX_TEXT_CHARS : PART_BYTES)) return [payload];
  const bytes = payloadToBytes(payload);
  const count = Math.ceil(bytes.length / PART_BYTES);
  return Array.from({ length: count }, (_, index) => bytes.subarray(index * PART_BYTES, (index + 1) * PART_BYTES));
}

/** Whether a change through the descriptor has a file to go to. Nobody could see what is written to a removed one. */
export function isStillThere({ removed, flags, path }: OpenFile): boolean {
  if (!removed || !flags.reads) return !removed;
  throw unsupported(`${path} was removed, so its descriptor can only read. Remove a file after closing it.`);
}

/** Writes at `position`, or else at the file's current one, and returns the number of bytes written. */
export function* writeAt(fd: number, payload: Payload, position?: number): Steps<number> {
  const bytes = payloadToBytes(payload);
  if (fd === 1 || fd === 2) {
    (fd === 1 ? process.stdout : process.stderr).write(bytes);
    return bytes.length;
  }
  const file = requireOpenFile(fd, "write", "writes");
  let start = position ?? file.position;
  const append = file.flags.appends || start === file.size;
  // The position moves before the first effect, so that writes which are not awaited don't overlap.
  if (position === undefined) file.position += bytes.length;
  if (bytes.length === 0 || !isStillThere(file)) return bytes.length;
  if (file.size !== undefined)
    file.size = append ? file.size + bytes.length : Math.max(file.size, start + bytes.length);
  const parts = toParts(bytes);
  const options = { hasSequel: parts.length > 1, changesOnly: file.size === undefined ? undefined : file.absolute };
  // Another write could come between two parts, so those name their positions.
  const goesToEnd = file.flags.appends || (append && parts.length === 1);
  if (options.hasSequel) file.size = undefined;
  for (const part of parts) {
    const { path } = file;
    if (goesToEnd) yield* request({ op: "fs.write", path, append: true, exclusive: false }, part, options);
    else yield* request({ op: "fs.writeAt", path, position: start }, part, options);
    start += part.length;
  }
  return bytes.length;
}

const listOpenUnder = (absolute: string): [number, OpenFile][] =>
  [...files].filter(([, file]) => !file.removed && `${file.absolute}/`.startsWith(`${absolute}/`));

/** Runs `steps`, which remove or replace what is at `path`. Descriptors that are open there go on reading the old files. */
function* detachOpenFiles(path: string, steps: Steps<unknown>): Steps<void> {
  const detached: [OpenFile, FileStat | undefined][] = [];
  for (const [handle, file] of files.size > 0 ? listOpenUnder(toAbsolute(path)) : []) {
    const ignored = ["ENOENT", "EISDIR", "denied"];
    const pin = { op: "fs.readAt", path: file.path, handle, position: 1, length: 0 } as const;
    if (file.flags.reads) yield* ignoreErrors(ignored, request(pin));
    detached.push([file, file.flags.reads ? yield* ignoreErrors(ignored, requestStat(file.path, true)) : undefined]);
  }
  yield* steps;
  for (const [file, stat] of detached) file.removed = { stat };
}

export const remove = (effect: FileEffectOf<"fs.remove">): Steps<void> => detachOpenFiles(effect.path, request(effect));

/** Runs `steps`, which rename `from` to `to`. Open descriptors follow their files. */
export function* moveOpenFiles(from: string, to: string, steps: Steps<unknown>): Steps<void> {
  if (files.size === 0 || toAbsolute(from) === toAbsolute(to)) return void (yield* steps);
  const source = toAbsolute(from);
  const moved = listOpenUnder(source);
  yield* detachOpenFiles(to, steps);
  for (const [, file] of moved) {
    const path = to + file.absolute.slice(source.length);
    Object.assign(file, { path, absolute: toAbsolute(path), removed: undefined });
  }
}

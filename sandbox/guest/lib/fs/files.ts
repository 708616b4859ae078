import {
  constants,
  decodeContent,
  encodeName,
  isUtf8,
  type Options,
  type PathLike,
  parseFlags,
  parseOptions,
  toPath,
  toPayload,
} from "./arguments.ts";
import { ftruncate, readRest, withFile, writeAt } from "./descriptors.ts";
import { Stats } from "./entries.ts";
import { asSyscall, ignoreErrors, systemError } from "./errors.ts";
import { request, requestStat, type Steps } from "./steps.ts";

// Operations on one file. Each exported function becomes a member of `node:fs` and of `node:fs/promises`.

export type File = PathLike | number | { fd: number };
type StatOptions = { bigint?: boolean; throwIfNoEntry?: boolean };

function findDescriptor(file: File): number | undefined {
  if (typeof file === "number") return file;
  return typeof file === "object" && file !== null && "fd" in file ? file.fd : undefined;
}

export function* readFile(file: File, options?: Options): Steps<string | Buffer> {
  const { encoding, flag = "r", signal } = parseOptions(options);
  const fd = findDescriptor(file);
  if (fd !== undefined) return decodeContent(yield* readRest(fd), encoding);
  const path = toPath(file);
  if (flag !== "r") return decodeContent(yield* withFile(path, flag, readRest), encoding);
  const { payload } = yield* request({ op: "fs.read", path, text: isUtf8(encoding) }, undefined, signal);
  return typeof payload === "string" ? payload : decodeContent(payload as Uint8Array, encoding);
}

export function* writeFile(file: File, data: unknown, options?: Options): Steps<void> {
  const { encoding, flag = "w", signal } = parseOptions(options);
  const payload = toPayload(data, encoding);
  const fd = findDescriptor(file);
  if (fd !== undefined) return void (yield* writeAt(fd, payload));
  const path = toPath(file);
  const { creates, truncates, appends, exclusive } = parseFlags(flag);
  if (creates && (truncates || appends))
    yield* request({ op: "fs.write", path, append: appends, exclusive }, payload, signal);
  else yield* withFile(path, flag, (opened) => writeAt(opened, payload));
}

export function* appendFile(file: File, data: unknown, options?: Options): Steps<void> {
  const given = parseOptions(options);
  yield* writeFile(file, data, { ...given, flag: given.flag ?? "a" });
}

export function* truncate(path: PathLike, length?: number): Steps<void> {
  yield* withFile(path, "r+", (fd) => ftruncate(fd, length));
}

const createStat = (follow: boolean) =>
  function* (path: PathLike, options?: StatOptions): Steps<Stats | undefined> {
    const ignored = options?.throwIfNoEntry === false ? ["ENOENT", "ENOTDIR"] : [];
    const found = yield* ignoreErrors(ignored, requestStat(toPath(path), follow));
    return found && new Stats(found, options?.bigint);
  };
export const stat = createStat(true);
export const lstat = createStat(false);

/** Checks only the file's mode. The plugin's permission to write is checked when it writes. */
export function* access(target: PathLike, mode: number = constants.F_OK): Steps<void> {
  const path = toPath(target);
  const found = yield* asSyscall(requestStat(path, true), "access", path);
  const allowed = (found.mode >> 6) | (found.mode >> 3) | found.mode;
  if (mode & 7 & ~allowed) throw systemError("EACCES", "access", path);
}

export function* realpath(path: PathLike, options?: Options): Steps<string | Buffer> {
  const { value } = yield* request<string>({ op: "fs.realpath", path: toPath(path) });
  return encodeName(value, parseOptions(options).encoding);
}

export function* rename(from: PathLike, to: PathLike): Steps<void> {
  yield* request({ op: "fs.rename", path: toPath(from, "oldPath"), to: toPath(to, "newPath") });
}

export function* unlink(path: PathLike): Steps<void> {
  yield* request({ op: "fs.remove", path: toPath(path), as: "unlink", recursive: false, force: false });
}

export function* copyFile(source: PathLike, destination: PathLike, mode = 0): Steps<void> {
  const [from, to] = [toPath(source, "src"), toPath(destination, "dest")];
  const exclusive = !!(mode & constants.COPYFILE_EXCL);
  const { payload } = yield* asSyscall(request({ op: "fs.read", path: from, text: false }), "copyfile", from, to);
  yield* asSyscall(request({ op: "fs.write", path: to, append: false, exclusive }, payload), "copyfile", from, to);
}

import type { FileStat } from "../../../effects/files/requests.ts";
import {
  constants,
  decoded,
  encodedName,
  flagsOf,
  isUtf8,
  type Options,
  optionsOf,
  type PathLike,
  pathOf,
  payloadOf,
} from "./arguments.ts";
import { ftruncate, readRest, withFile, writeAt } from "./descriptors.ts";
import { Stats } from "./entries.ts";
import { asSyscall, systemError, unless } from "./errors.ts";
import { ask, type Steps } from "./steps.ts";

// Operations on one file.

export type File = PathLike | number | { fd: number };
type StatOptions = { bigint?: boolean; throwIfNoEntry?: boolean };

function descriptorOf(file: File): number | undefined {
  if (typeof file === "number") return file;
  return typeof file === "object" && file !== null && "fd" in file ? file.fd : undefined;
}

export function* readFile(file: File, options?: Options): Steps<string | Buffer> {
  const { encoding, flag = "r", signal } = optionsOf(options);
  const fd = descriptorOf(file);
  if (fd !== undefined) return decoded(yield* readRest(fd), encoding);
  const path = pathOf(file);
  if (flag !== "r") return decoded(yield* withFile(path, flag, readRest), encoding);
  const { payload } = yield* ask({ op: "fs.read", path, text: isUtf8(encoding) }, undefined, signal);
  return typeof payload === "string" ? payload : decoded(payload as Uint8Array, encoding);
}

export function* writeFile(file: File, data: unknown, options?: Options): Steps<void> {
  const { encoding, flag = "w", signal } = optionsOf(options);
  const payload = payloadOf(data, encoding);
  const fd = descriptorOf(file);
  if (fd !== undefined) return void (yield* writeAt(fd, payload));
  const path = pathOf(file);
  const { creates, truncates, appends, exclusive } = flagsOf(flag);
  if (creates && (truncates || appends))
    yield* ask({ op: "fs.write", path, append: appends, exclusive }, payload, signal);
  else yield* withFile(path, flag, (opened) => writeAt(opened, payload));
}

export function* appendFile(file: File, data: unknown, options?: Options): Steps<void> {
  const given = optionsOf(options);
  yield* writeFile(file, data, { ...given, flag: given.flag ?? "a" });
}

export function* truncate(path: PathLike, length?: number): Steps<void> {
  yield* withFile(path, "r+", (fd) => ftruncate(fd, length));
}

export function* statOf(path: string, follow: boolean): Steps<FileStat> {
  return (yield* ask<FileStat>({ op: "fs.stat", path, follow })).value;
}

const stating = (follow: boolean) =>
  function* (path: PathLike, options?: StatOptions): Steps<Stats | undefined> {
    const absent = options?.throwIfNoEntry === false ? ["ENOENT", "ENOTDIR"] : [];
    const found = yield* unless(absent, statOf(pathOf(path), follow));
    return found && new Stats(found, options?.bigint);
  };
export const stat = stating(true);
export const lstat = stating(false);

/** Judges by the file's mode. Whether the plugin may write it shows only when it tries. */
export function* access(target: PathLike, mode: number = constants.F_OK): Steps<void> {
  const path = pathOf(target);
  const found = yield* asSyscall(statOf(path, true), "access", path);
  const allowed = (found.mode >> 6) | (found.mode >> 3) | found.mode;
  if (mode & 7 & ~allowed) throw systemError("EACCES", "access", path);
}

export function* exists(path: PathLike): Steps<boolean> {
  try {
    yield* statOf(pathOf(path), true);
    return true;
  } catch {
    return false;
  }
}

export function* realpath(path: PathLike, options?: Options): Steps<string | Buffer> {
  const { value } = yield* ask<string>({ op: "fs.realpath", path: pathOf(path) });
  return encodedName(value, optionsOf(options).encoding);
}

export function* rename(from: PathLike, to: PathLike): Steps<void> {
  yield* ask({ op: "fs.rename", path: pathOf(from, "oldPath"), to: pathOf(to, "newPath") });
}

export function* unlink(path: PathLike): Steps<void> {
  yield* ask({ op: "fs.remove", path: pathOf(path), as: "unlink", recursive: false, force: false });
}

export function* copyFile(source: PathLike, destination: PathLike, mode = 0): Steps<void> {
  const [from, to] = [pathOf(source, "src"), pathOf(destination, "dest")];
  const exclusive = !!(mode & constants.COPYFILE_EXCL);
  const { payload } = yield* asSyscall(ask({ op: "fs.read", path: from, text: false }), "copyfile", from, to);
  yield* asSyscall(ask({ op: "fs.write", path: to, append: false, exclusive }, payload), "copyfile", from, to);
}

// What a file has besides its content. Each exported function becomes a member of `node:fs` and of `node:fs/promises`.
import type { DiskStat } from "../../../effects/files/requests.ts";
import { requireInteger } from "../shared/errors.ts";
import { encodeName, type Options, type PathLike, parseMode, parseOptions, parseTime, toPath } from "./arguments.ts";
import { OWNER_ID, Stats } from "./entries.ts";
import { asSyscall, ignoreErrors, systemError } from "./errors.ts";
import { request, requestStat, type Steps } from "./steps.ts";

type StatOptions = { bigint?: boolean; throwIfNoEntry?: boolean };

const createStat = (follow: boolean) =>
  function* (path: PathLike, options?: StatOptions): Steps<Stats | undefined> {
    const ignored = options?.throwIfNoEntry === false ? ["ENOENT", "ENOTDIR"] : [];
    const found = yield* ignoreErrors(ignored, requestStat(toPath(path), follow));
    return found && new Stats(found, options?.bigint);
  };
export const stat = createStat(true);
export const lstat = createStat(false);

export function* statfs(path: PathLike, options?: StatOptions): Steps<object> {
  const { value } = yield* request<DiskStat>({ op: "fs.statfs", path: toPath(path) });
  const entries = Object.entries(value).map(([name, number]) => [name, options?.bigint ? BigInt(number) : number]);
  return Object.fromEntries(entries);
}

/** Checks only the file's mode. The plugin's permission to write is checked when it writes. */
export function* access(target: PathLike, mode?: number | null): Steps<void> {
  const path = toPath(target);
  const wanted = requireInteger("mode", mode ?? 0, 0, 7);
  const found = yield* asSyscall(requestStat(path, true), "access", path);
  const allowed = (found.mode >> 6) | (found.mode >> 3) | found.mode;
  if (wanted & ~allowed) throw systemError("EACCES", "access", path);
}

export function* realpath(path: PathLike, options?: Options): Steps<string | Buffer> {
  const { value } = yield* request<string>({ op: "fs.realpath", path: toPath(path) || "." });
  return encodeName(value, parseOptions(options).encoding);
}

export function* readlink(path: PathLike, options?: Options): Steps<string | Buffer> {
  const { value } = yield* request<string>({ op: "fs.readlink", path: toPath(path) });
  return encodeName(value, parseOptions(options).encoding);
}

export function* symlink(target: PathLike, path: PathLike): Steps<void> {
  yield* request({ op: "fs.symlink", path: toPath(path), target: toPath(target, "target") });
}

export function* chmod(path: PathLike, mode: unknown): Steps<void> {
  yield* request({ op: "fs.chmod", path: toPath(path), mode: parseMode(mode) });
}

const createUtimes = (follow: boolean) =>
  function* (path: PathLike, atime: unknown, mtime: unknown): Steps<void> {
    const [atimeMs, mtimeMs] = [parseTime("atime", atime), parseTime("mtime", mtime)];
    yield* request({ op: "fs.utimes", path: toPath(path), atimeMs, mtimeMs, follow });
  };
export const utimes = createUtimes(true);
export const lutimes = createUtimes(false);

/** Like any user but root, a plugin can give a file only the owner that it has. */
const createChown = (syscall: "chown" | "lchown") =>
  function* (target: PathLike, uid: number, gid: number): Steps<void> {
    const path = toPath(target);
    const ids = [requireInteger("uid", uid, -1, 2 ** 32 - 1), requireInteger("gid", gid, -1, 2 ** 32 - 1)];
    // "denied" is ignored because a plugin may be allowed to write where it may not read.
    yield* ignoreErrors(["denied"], asSyscall(requestStat(path, syscall === "chown"), syscall, path));
    if (ids.some((id) => id !== -1 && id !== OWNER_ID)) throw systemError("EPERM", syscall, path);
  };
export const chown = createChown("chown");
export const lchown = createChown("lchown");

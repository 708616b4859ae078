// Copies a file or a tree, part by part, so that each byte passes the same checks as any other write.
import type { FileStat, PartReply } from "../../../effects/files/requests.ts";
import { markExpected } from "../../bridge.ts";
import { loadPath, type PathLike, toPath } from "./arguments.ts";
import { chmod, readlink, symlink } from "./attributes.ts";
import { open, PART_BYTES, readInto, withFile } from "./descriptors.ts";
import { asSyscall, getErrorCode, ignoreErrors } from "./errors.ts";
import { mkdir } from "./folders.ts";
import { caller, request, requestLists, requestStat, run, type Steps } from "./steps.ts";

/** "denied" is among these because a plugin may be allowed to write where it may not read. */
const NOT_SEEN = ["ENOENT", "denied"];

const isSameFile = (one: FileStat, other: FileStat | undefined): boolean =>
  one.ino === other?.ino && one.dev === other.dev;

/** A new file gets the mode of its source. */
export function* copyContent(from: string, to: string, exclusive: boolean): Steps<void> {
  const start = { op: "fs.readAt", path: from, handle: 0, position: 0, length: PART_BYTES, withMode: true } as const;
  const { value, payload: first = "" } = yield* request<PartReply>(start);
  const hasSequel = first.length === PART_BYTES || !!value?.isCutShort;
  if (hasSequel && !exclusive) {
    if (isSameFile(yield* requestStat(from, true), yield* ignoreErrors(NOT_SEEN, requestStat(to, true)))) return;
  }
  const mode = value?.mode === undefined ? undefined : value.mode & 0o777;
  yield* request({ op: "fs.write", path: to, append: false, exclusive, mode }, first, { hasSequel });
  if (!hasSequel) return;
  yield* withFile(open(from), function* (fd) {
    const part = new Uint8Array(PART_BYTES);
    for (let position = first.length, count = part.length; count === part.length; position += count) {
      count = yield* readInto(fd, part, position);
      yield* request({ op: "fs.write", path: to, append: true, exclusive: false }, part.subarray(0, count));
    }
  });
}

function* copyTimes(to: string, { atimeMs, mtimeMs }: FileStat): Steps<void> {
  yield* request({ op: "fs.utimes", path: to, atimeMs, mtimeMs, follow: false });
}

/** Removes a file or an empty folder, if there is one. */
function* makeRoom(path: string, as: "unlink" | "rmdir"): Steps<void> {
  yield* request({ op: "fs.remove", path, as, recursive: false, force: true });
}

function* copyLink(from: string, to: string): Steps<void> {
  const target = yield* readlink(from);
  yield* makeRoom(to, "unlink");
  yield* symlink(target, to);
}

function* listPairs(from: string, to: string): Steps<[string, string][]> {
  const { join } = loadPath();
  const [entries = []] = yield* requestLists([from]);
  return entries.map(({ name }) => [join(from, name), join(to, name)]);
}

function* copyExactly(from: string, to: string): Steps<void> {
  const stat = (yield* request<FileStat>({ op: "fs.stat", path: from, follow: false }, undefined, { hasSequel: true }))
    .value;
  if (stat.kind === "symlink") return yield* copyLink(from, to);
  if (stat.kind === "directory") {
    yield* makeRoom(to, "rmdir");
    yield* mkdir(to);
    for (const pair of yield* listPairs(from, to)) yield* copyExactly(...pair);
  } else {
    // A rename replaces a link, where a copy would overwrite what the link leads to.
    if ((yield* ignoreErrors(NOT_SEEN, requestStat(to, false)))?.kind === "symlink") yield* makeRoom(to, "unlink");
    yield* copyContent(from, to, false);
  }
  yield* chmod(to, stat.mode & 0o777);
  yield* copyTimes(to, stat);
}

/** Renames between the project and `os.tmpdir()`. */
export function* moveAcross(from: string, to: string): Steps<void> {
  yield* copyExactly(from, to);
  yield* request({ op: "fs.remove", path: from, as: "rm", recursive: true, force: false, wasCopied: true });
}

interface CopyOptions {
  recursive?: boolean;
  force?: boolean;
  errorOnExist?: boolean;
  preserveTimestamps?: boolean;
  /** Without this, a copy holds what a link leads to. Node would make an absolute link, which a plugin may not. */
  verbatimSymlinks?: boolean;
  filter?(from: string, to: string): unknown;
}

const cannotCopy = (code: string, message: string): Error =>
  markExpected(Object.assign(new Error(message), { name: "SystemError", code }));

/** Copies one file, or makes one folder. Returns a [from, to] pair for each entry of that folder. */
function* copyEntry(from: string, to: string, options: CopyOptions): Steps<[string, string][]> {
  const { dirname, resolve } = loadPath();
  const stat = yield* asSyscall(requestStat(from, !options.verbatimSymlinks), "lstat", from);
  const isFolder = stat.kind === "directory";
  if (`${resolve(to)}/`.startsWith(`${resolve(from)}/`)) {
    throw cannotCopy("ERR_FS_CP_EINVAL", `Cannot copy ${from} to itself or into itself: ${to}`);
  }
  const existing = yield* ignoreErrors(NOT_SEEN, requestStat(to, true));
  if (existing && isFolder !== (existing.kind === "directory")) {
    throw isFolder
      ? cannotCopy("ERR_FS_CP_DIR_TO_NON_DIR", `Cannot overwrite non-directory ${to} with directory ${from}`)
      : cannotCopy("ERR_FS_CP_NON_DIR_TO_DIR", `Cannot overwrite directory ${to} with non-directory ${from}`);
  }
  if (isFolder) {
    if (!options.recursive)
      throw cannotCopy("ERR_FS_EISDIR", `Recursive option not enabled, cannot copy a directory: ${from}`);
    yield* mkdir(to, { recursive: true });
    return yield* listPairs(from, to);
  }
  const folder = dirname(to);
  if (!existing && folder !== ".") yield* mkdir(folder, { recursive: true });
  try {
    if (stat.kind === "symlink") yield* copyLink(from, to);
    else yield* asSyscall(copyContent(from, to, options.force === false), "copyfile", from, to);
    if (options.preserveTimestamps) yield* copyTimes(to, stat);
  } catch (error) {
    if (options.force !== false || getErrorCode(error) !== "EEXIST") throw error;
    if (options.errorOnExist) throw cannotCopy("ERR_FS_CP_EEXIST", `Target already exists: ${to}`);
  }
  return [];
}

export function* cp(source: PathLike, destination: PathLike, options: CopyOptions = {}): Steps<void> {
  const pairs: [string, string][] = [[toPath(source, "src"), toPath(destination, "dest")]];
  for (const [from, to] of pairs) {
    if (!options.filter || options.filter(from, to)) pairs.push(...(yield* copyEntry(from, to, options)));
  }
}

/** Unlike `cpSync`, the asynchronous form awaits its filter. */
export async function cpAsync(source: PathLike, destination: PathLike, options: CopyOptions = {}): Promise<void> {
  const { isPackage } = caller;
  const pairs: [string, string][] = [[toPath(source, "src"), toPath(destination, "dest")]];
  for (const [from, to] of pairs) {
    if (options.filter && !(await options.filter(from, to))) continue;
    pairs.push(...(await run(copyEntry(from, to, options), undefined, isPackage)));
  }
}

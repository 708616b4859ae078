import type { FileEntry } from "../../../effects/files/requests.ts";
import { fromBroker } from "../../bridge.ts";
import { constants, encodedName, type Options, optionsOf, type PathLike, pathOf, paths } from "./arguments.ts";
import { Dir, Dirent } from "./entries.ts";
import { asSyscall, codeOf, unless } from "./errors.ts";
import { copyFile, statOf } from "./files.ts";
import { ask, type Steps } from "./steps.ts";

// Operations on folders and trees.

const NAME_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

export function* list(path: string): Steps<FileEntry[]> {
  return (yield* ask<FileEntry[]>({ op: "fs.list", path })).value;
}

export function* readdir(
  target: PathLike,
  options?: Options<{ withFileTypes?: boolean; recursive?: boolean }>,
): Steps<(string | Buffer | Dirent)[]> {
  const { encoding, withFileTypes, recursive } = optionsOf(options);
  const found: (string | Buffer | Dirent)[] = [];
  const folders = [{ path: pathOf(target), prefix: "" }];
  for (const { path, prefix } of folders) {
    for (const { name, kind } of yield* list(path)) {
      found.push(
        withFileTypes ? new Dirent(encodedName(name, encoding), kind, path) : encodedName(prefix + name, encoding),
      );
      if (recursive && kind === "directory")
        folders.push({ path: paths().join(path, name), prefix: `${prefix}${name}/` });
    }
  }
  return found;
}

export function* opendir(target: PathLike, options?: Options<{ recursive?: boolean }>): Steps<Dir> {
  const path = pathOf(target);
  const entries = yield* asSyscall(readdir(path, { ...optionsOf(options), withFileTypes: true }), "opendir", path);
  return new Dir(path, entries as Dirent[]);
}

export function* mkdir(target: PathLike, options?: number | { recursive?: boolean }): Steps<string | undefined> {
  const path = pathOf(target);
  const recursive = typeof options === "object" && !!options?.recursive;
  const { value: first } = yield* ask<string | null>({ op: "fs.mkdir", path, recursive });
  if (first === null) return undefined;
  // Node names the first folder that it made as the caller spelled it.
  const prefixes = path.split("/").map((_, last, names) => names.slice(0, last + 1).join("/"));
  return prefixes.find((prefix) => paths().resolve(prefix) === first) ?? first;
}

export function* mkdtemp(prefix: PathLike, options?: Options): Steps<string | Buffer> {
  const start = pathOf(prefix, "prefix");
  const random = (yield* ask({ op: "random", bytes: 6 })).payload as Uint8Array;
  const path = start + Array.from(random, (byte) => NAME_LETTERS[byte % NAME_LETTERS.length]).join("");
  yield* asSyscall(mkdir(path), "mkdtemp", `${start}XXXXXX`);
  return encodedName(path, optionsOf(options).encoding);
}

export function* rm(path: PathLike, options?: { recursive?: boolean; force?: boolean }): Steps<void> {
  const { recursive, force } = options ?? {};
  try {
    yield* ask({ op: "fs.remove", path: pathOf(path), as: "rm", recursive: !!recursive, force: !!force });
  } catch (error) {
    throw codeOf(error) === "ERR_FS_EISDIR" ? Object.assign(error as Error, { name: "SystemError" }) : error;
  }
}

export function* rmdir(path: PathLike, options?: { recursive?: boolean }): Steps<void> {
  const recursive = !!options?.recursive;
  yield* ask({ op: "fs.remove", path: pathOf(path), as: recursive ? "rm" : "rmdir", recursive, force: false });
}

export interface CopyOptions {
  recursive?: boolean;
  force?: boolean;
  errorOnExist?: boolean;
  filter?(from: string, to: string): unknown;
}

const cannotCopy = (code: string, message: string): Error =>
  fromBroker(Object.assign(new Error(message), { name: "SystemError", code }));

/** Copies one file, or makes one folder. Returns what is in that folder, as the pairs still to copy. */
export function* copyEntry(from: string, to: string, options: CopyOptions): Steps<[string, string][]> {
  const { join, resolve } = paths();
  const isFolder = (yield* asSyscall(statOf(from, true), "lstat", from)).kind === "directory";
  if (`${resolve(to)}/`.startsWith(`${resolve(from)}/`)) {
    throw cannotCopy("ERR_FS_CP_EINVAL", `Cannot copy ${from} to itself or into itself: ${to}`);
  }
  // A plugin may be allowed to write where it can't read.
  const existing = yield* unless(["ENOENT", "denied"], statOf(to, true));
  if (existing && isFolder !== (existing.kind === "directory")) {
    throw isFolder
      ? cannotCopy("ERR_FS_CP_DIR_TO_NON_DIR", `Cannot overwrite non-directory ${to} with directory ${from}`)
      : cannotCopy("ERR_FS_CP_NON_DIR_TO_DIR", `Cannot overwrite directory ${to} with non-directory ${from}`);
  }
  if (isFolder) {
    if (!options.recursive)
      throw cannotCopy("ERR_FS_EISDIR", `Recursive option not enabled, cannot copy a directory: ${from}`);
    yield* mkdir(to, { recursive: true });
    return (yield* list(from)).map(({ name }) => [join(from, name), join(to, name)]);
  }
  const folder = paths().dirname(to);
  if (!existing && folder !== ".") yield* mkdir(folder, { recursive: true });
  if (options.force !== false) yield* copyFile(from, to);
  else {
    const copied = yield* unless(["EEXIST"], copyNew(from, to));
    if (!copied && options.errorOnExist) throw cannotCopy("ERR_FS_CP_EEXIST", `Target already exists: ${to}`);
  }
  return [];
}

function* copyNew(from: string, to: string): Steps<true> {
  yield* copyFile(from, to, constants.COPYFILE_EXCL);
  return true;
}

export function* cp(source: PathLike, destination: PathLike, options: CopyOptions = {}): Steps<void> {
  const pairs: [string, string][] = [[pathOf(source, "src"), pathOf(destination, "dest")]];
  for (const [from, to] of pairs) {
    if (!options.filter || options.filter(from, to)) pairs.push(...(yield* copyEntry(from, to, options)));
  }
}

// `cp` and `cpSync`, which copy a file or a tree.
import { markExpected } from "../../bridge.ts";
import { constants, loadPath, type PathLike, toPath } from "./arguments.ts";
import { asSyscall, getErrorCode, ignoreErrors } from "./errors.ts";
import { copyFile } from "./files.ts";
import { mkdir } from "./folders.ts";
import { requestList, requestStat, run, type Steps } from "./steps.ts";

interface CopyOptions {
  recursive?: boolean;
  force?: boolean;
  errorOnExist?: boolean;
  filter?(from: string, to: string): unknown;
}

const cannotCopy = (code: string, message: string): Error =>
  markExpected(Object.assign(new Error(message), { name: "SystemError", code }));

/** Copies one file, or makes one folder. Returns a [from, to] pair for each entry of that folder. */
function* copyEntry(from: string, to: string, options: CopyOptions): Steps<[string, string][]> {
  const { dirname, join, resolve } = loadPath();
  const isFolder = (yield* asSyscall(requestStat(from, true), "lstat", from)).kind === "directory";
  if (`${resolve(to)}/`.startsWith(`${resolve(from)}/`)) {
    throw cannotCopy("ERR_FS_CP_EINVAL", `Cannot copy ${from} to itself or into itself: ${to}`);
  }
  // "denied" is ignored because a plugin may be allowed to write where it may not read.
  const existing = yield* ignoreErrors(["ENOENT", "denied"], requestStat(to, true));
  if (existing && isFolder !== (existing.kind === "directory")) {
    throw isFolder
      ? cannotCopy("ERR_FS_CP_DIR_TO_NON_DIR", `Cannot overwrite non-directory ${to} with directory ${from}`)
      : cannotCopy("ERR_FS_CP_NON_DIR_TO_DIR", `Cannot overwrite directory ${to} with non-directory ${from}`);
  }
  if (isFolder) {
    if (!options.recursive)
      throw cannotCopy("ERR_FS_EISDIR", `Recursive option not enabled, cannot copy a directory: ${from}`);
    yield* mkdir(to, { recursive: true });
    return (yield* requestList(from)).map(({ name }) => [join(from, name), join(to, name)]);
  }
  const folder = dirname(to);
  if (!existing && folder !== ".") yield* mkdir(folder, { recursive: true });
  try {
    yield* copyFile(from, to, options.force === false ? constants.COPYFILE_EXCL : 0);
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
  const pairs: [string, string][] = [[toPath(source, "src"), toPath(destination, "dest")]];
  for (const [from, to] of pairs) {
    if (options.filter && !(await options.filter(from, to))) continue;
    pairs.push(...(await run(copyEntry(from, to, options))));
  }
}

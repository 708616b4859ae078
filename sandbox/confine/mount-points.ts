import { hash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, rmdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { errorCode } from "../../base/errors.ts";
import { succeeds } from "../../base/fallback.ts";
import { isRunning } from "../../base/processes.ts";

const removeIfEmpty = (folder: string): boolean => succeeds(() => rmdirSync(folder));

/**
 * Creates empty folders at missing paths while a program runs, since only an existing path can be mounted. Removing one
 * would undo the mounts of other commands, so each has a list of the processes that hold it, and the last to finish
 * removes it. Folders are used because git ignores an empty one, and `rmdir` can't lose data.
 */
export class MountPoints implements Disposable {
  readonly #temp: string;
  readonly #held = new Map<string, string>();

  constructor(temp: string) {
    this.#temp = temp;
  }

  /** Makes sure that `path` exists until this object is disposed. */
  hold(path: string): void {
    if (this.#held.has(path) || dirname(path) === path) return;
    this.hold(dirname(path));
    const holders = join(this.#temp, `rho-held-${hash("sha256", `${process.getuid?.()} ${path}`).slice(0, 24)}`);
    // A folder with no `holders` is not rho's to remove: rho always creates `holders` first, as below.
    if (existsSync(path) && !existsSync(holders)) return;
    mkdirSync(join(holders, String(process.pid)), { recursive: true, mode: 0o700 });
    this.#held.set(path, holders);
    try {
      mkdirSync(path);
    } catch (error) {
      // The path exists, or a parent is a file. sandbox-runtime keeps either in place.
      if (errorCode(error) !== "EEXIST" && errorCode(error) !== "ENOTDIR") throw error;
    }
  }

  [Symbol.dispose](): void {
    for (const [path, holders] of [...this.#held].reverse()) {
      const gone = readdirSync(holders).filter((pid) => Number(pid) === process.pid || !isRunning(Number(pid)));
      for (const pid of gone) removeIfEmpty(join(holders, pid));
      if (removeIfEmpty(holders)) removeIfEmpty(path);
    }
    this.#held.clear();
  }
}

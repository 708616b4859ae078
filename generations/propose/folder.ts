import { join, relative } from "node:path";
import { errorCode, errorMessage } from "../../base/errors.ts";
import { isWithin } from "../../base/paths.ts";
import type { Locks } from "../../base/sqlite/locks.ts";
import { Lockfile } from "../../lockfile/lockfile.ts";
import type { Problem } from "../../sandbox/compile/problem.ts";
import type { ProjectBounds } from "../../sandbox/compile/project/disk.ts";
import type { Snapshot } from "../../sandbox/compile/snapshot.ts";
import { FolderReader } from "../../sandbox/compile/snapshot.ts";

/** Every plugin in the folder: its files, or why they can't be read. */
export type Folder = Map<string, Snapshot | Problem[]>;

/** The folder that holds the plugins' sources, and rho.lock, which describes it. */
export class PluginsFolder {
  readonly root: string;
  readonly path: string;
  readonly lockfile: Lockfile;
  readonly #reader: FolderReader;
  readonly #locks: Locks;

  constructor(bounds: ProjectBounds, path: string, locks: Locks) {
    this.root = bounds.root;
    this.path = path;
    this.lockfile = new Lockfile(bounds.root);
    this.#reader = new FolderReader(path, bounds);
    this.#locks = locks;
  }

  /** The folder as it is now, or why it can't be read. */
  read(): Folder | Problem {
    try {
      return this.#reader.read();
    } catch (error) {
      const file = this.displayPath(".");
      if (errorCode(error) !== "ENOENT") {
        const message = `The plugins folder can't be read: ${errorMessage(error)}. Check that it is a folder of yours.`;
        return { plugin: "", code: "unreadable", message, file };
      }
      const message = "The plugins folder is not there, so nothing was proposed. `rho init` makes it.";
      return { plugin: "", code: "missing_folder", message, file };
    }
  }

  /** The paths in the project on which the last `read` depended, through imports and links. */
  listReached(): Set<string> {
    return this.#reader.listReached();
  }

  /** Makes the next `read` open every file, even one whose modification time is unchanged. */
  dropCache(): void {
    this.#reader.invalidate();
  }

  /** Blocks proposals in every process, so that none sees a half-finished change to the folder. */
  lock(signal?: AbortSignal): Promise<Disposable> {
    return this.#locks.take("propose", signal);
  }

  /** Removes the half-written rho.lock that a kill during a proposal can leave in the project. */
  removeLockfileDraft(): void {
    if (this.lockfile.hasDraft()) this.#locks.ifFree("propose", () => this.lockfile.removeDraft());
  }

  /** A path in the folder, as a person would type it in the project's root. */
  readonly displayPath = (file: string): string => {
    const absolute = join(this.path, file);
    return isWithin(this.root, absolute) ? relative(this.root, absolute) : absolute;
  };

  withDisplayPaths(problems: Problem[]): Problem[] {
    return problems.map((problem) => (problem.file ? { ...problem, file: this.displayPath(problem.file) } : problem));
  }
}

/** Names a new subfolder in which to save a plugin's files before they are replaced. */
export const newBackupFolder = (plugin: string): string =>
  join("_saved", `${plugin}-${new Date().toISOString().replace(/[:.]/g, "-")}`);

/** Returns the source's hash, for comparing two scans. It is `true` for any plugin that can't be read. */
export const fingerprint = (found: Snapshot | Problem[] | undefined): unknown =>
  Array.isArray(found) || found?.sourceHash;

export function isSameFolder(a: Folder | Problem, b: Folder | Problem): boolean {
  if (!(a instanceof Map && b instanceof Map)) return a instanceof Map === b instanceof Map;
  return a.size === b.size && a.entries().every(([name, found]) => fingerprint(found) === fingerprint(b.get(name)));
}

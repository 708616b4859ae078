// Watches the files of the project that plugins reach through imports and links. They change with each scan.
import { dirname } from "node:path";
import { type FSWatcher, watch } from "chokidar";
import { isWithin } from "../../base/paths.ts";

export class ReachedWatcher implements AsyncDisposable {
  readonly #root: string;
  readonly #onChange: () => void;
  readonly #onError: (error: unknown) => void;
  #watched = new Set<string>();
  #watcher: FSWatcher | undefined;

  constructor(root: string, onChange: () => void, onError: (error: unknown) => void) {
    this.#root = root;
    this.#onChange = onChange;
    this.#onError = onError;
  }

  /** Watches these paths from now on. The folders above them are watched too, since a path may not exist yet. */
  async follow(paths: ReadonlySet<string>): Promise<void> {
    const watched = new Set<string>();
    for (const path of paths) {
      for (let at = path; isWithin(this.#root, at) && !watched.has(at); at = dirname(at)) watched.add(at);
    }
    if (watched.isSubsetOf(this.#watched) && (watched.size > 0 || !this.#watcher)) return;
    await this.#watcher?.close();
    this.#watched = watched;
    this.#watcher = undefined;
    if (watched.size === 0) return;
    const ignored = (path: string): boolean => !watched.has(path);
    this.#watcher = watch(this.#root, { ignoreInitial: true, followSymlinks: false, atomic: false, ignored })
      .on("all", this.#onChange)
      .on("ready", this.#onChange) // A file may have been saved after it was read, and before it was watched.
      .on("error", this.#onError);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#watcher?.close();
  }
}

import type { Stats } from "node:fs";
import { dirname, relative, sep } from "node:path";
import { type FSWatcher, watch } from "chokidar";
import { isWithin } from "../../base/paths.ts";
import { isSourceFile, isSourceFolder } from "../../sandbox/compile/snapshot.ts";
import { type Emitter, reportFailure } from "../events.ts";
import { isSameFolder, type PluginsFolder } from "./folder.ts";

/** The folder must be quiet for this long, so that the steps of one save or one checkout count as one. */
const QUIET_MS = 40;
/** Where events can't be relied on, as past the system's limit on watches. */
const POLL_MS = 1000;

/** Whether that path is neither on the way to the plugins folder, nor something in it that a plugin is made of. */
function isIgnored(folder: string, path: string, stats: Stats | undefined): boolean {
  if (isWithin(path, folder)) return false;
  if (!isWithin(folder, path)) return true;
  const steps = relative(folder, path).split(sep);
  return !steps.every(isSourceFolder) || (stats?.isFile() === true && !isSourceFile(steps.at(-1) ?? ""));
}

/** Calls `onChange` once it has started, and again after each save in the plugins folder, one call at a time. */
export class FolderWatcher implements AsyncDisposable {
  readonly #folder: PluginsFolder;
  readonly #emitter: Emitter;
  readonly #onChange: (signal: AbortSignal) => Promise<void>;
  readonly #stopped = new AbortController();
  readonly #events: FSWatcher;
  #timer: NodeJS.Timeout | undefined;
  #polling: NodeJS.Timeout | undefined;
  #looking: Promise<void> | undefined;
  #isDirty = false;

  constructor(folder: PluginsFolder, emitter: Emitter, onChange: (signal: AbortSignal) => Promise<void>) {
    this.#folder = folder;
    this.#emitter = emitter;
    this.#onChange = onChange;
    this.#events = this.#watch();
  }

  /** From above, for the folder comes and goes itself in a checkout. Once all is watched it looks, so nothing is missed. */
  #watch(): FSWatcher {
    const { path: folder, root, lockfile } = this.#folder;
    return watch(isWithin(root, folder) ? root : dirname(folder), {
      ignoreInitial: true,
      followSymlinks: false,
      atomic: false,
      ignored: (path, stats) => {
        if (path === lockfile.file) return false;
        if (isIgnored(folder, path, stats)) return true;
        if (stats?.isFile() && stats.nlink > 1) this.#poll(); // A write through its other name is no event here.
        return false;
      },
    })
      .on("all", (_, path) => (path !== lockfile.file || !lockfile.isAsLastSeen()) && this.#lookSoon())
      .on("ready", () => this.#lookSoon())
      .on("error", (error) => {
        if (!this.#polling)
          reportFailure(this.#emitter, "watching the plugins folder, which is now read every second instead", error);
        this.#poll();
      });
  }

  #poll(): void {
    if (this.#polling || this.#stopped.signal.aborted) return;
    let before: ReturnType<PluginsFolder["read"]> | undefined;
    this.#polling = setInterval(() => {
      const now = this.#folder.read();
      if (!before || !isSameFolder(before, now)) this.#lookSoon();
      before = now;
    }, POLL_MS);
  }

  #lookSoon(): void {
    clearTimeout(this.#timer);
    if (this.#stopped.signal.aborted) return;
    this.#timer = setTimeout(() => {
      this.#isDirty = true;
      this.#looking ??= this.#look().finally(() => {
        this.#looking = undefined;
      });
    }, QUIET_MS);
  }

  async #look(): Promise<void> {
    const { signal } = this.#stopped;
    while (this.#isDirty && !signal.aborted) {
      this.#isDirty = false;
      await this.#onChange(signal).catch(
        (error) => signal.aborted || reportFailure(this.#emitter, "reading the plugins folder", error),
      );
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#stopped.abort();
    clearTimeout(this.#timer);
    await this.#looking;
    await this.#events.close();
    clearInterval(this.#polling);
  }
}

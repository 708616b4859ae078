import { existsSync, type Stats } from "node:fs";
import { dirname, relative, sep } from "node:path";
import { type FSWatcher, watch } from "chokidar";
import { isWithin } from "../base/paths.ts";
import { isSourceFile, isSourceFolder } from "../sandbox/compile/snapshot.ts";
import { isSameFolder, readFolder } from "./folder.ts";
import type { Keeper } from "./keeper.ts";
import type { Proposer } from "./propose.ts";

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

/** Events only say when to look. Each look covers the whole folder. */
class Watcher implements AsyncDisposable {
  readonly #keeper: Keeper;
  readonly #proposer: Proposer;
  readonly #stopped = new AbortController();
  readonly #events: FSWatcher;
  #timer: NodeJS.Timeout | undefined;
  #polling: NodeJS.Timeout | undefined;
  #looking: Promise<void> | undefined;
  #isDirty = false;

  constructor(keeper: Keeper, proposer: Proposer) {
    this.#keeper = keeper;
    this.#proposer = proposer;
    this.#events = this.#watch();
  }

  /** From above, for the folder comes and goes itself in a checkout. Once all is watched it looks, so nothing is missed. */
  #watch(): FSWatcher {
    const { folder, root, lockfile } = this.#keeper;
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
          this.#keeper.report("watching the plugins folder, which is now read every second instead", error);
        this.#poll();
      });
  }

  #poll(): void {
    if (this.#polling || this.#stopped.signal.aborted) return;
    let before: ReturnType<typeof readFolder> | undefined;
    this.#polling = setInterval(() => {
      const now = readFolder(this.#keeper);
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
    const keeper = this.#keeper;
    const { signal } = this.#stopped;
    while (this.#isDirty && !signal.aborted) {
      this.#isDirty = false;
      try {
        // A project with no plugins and no folder for them has no problem yet.
        if (existsSync(keeper.folder) || keeper.store.head.slots.size > 0)
          await this.#proposer.propose({ signal }, "watching");
      } catch (error) {
        if (!signal.aborted) keeper.report("reading the plugins folder", error);
      }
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

/** Proposes whatever is in the plugins folder now, and again after each save. */
export const watchFolder = async (keeper: Keeper, proposer: Proposer): Promise<AsyncDisposable> =>
  new Watcher(keeper, proposer);

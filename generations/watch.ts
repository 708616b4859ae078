import { existsSync, lstatSync, watch } from "node:fs";
import { basename, dirname, join } from "node:path";
import { codeOf } from "../kernel/errors.ts";
import { isSourceFile, isSourceFolder } from "../sandbox/compile/snapshot.ts";
import { isWithin } from "../sandbox/paths.ts";
import { isSameFolder, readFolder } from "./folder.ts";
import type { Keeper } from "./keeper.ts";
import type { Proposer } from "./propose.ts";

/** The folder must be quiet for this long, so that the steps of one save or one checkout count as one. */
const QUIET_MS = 40;
/** Once the system has refused a watch, as it does past its limit on them. */
const POLL_MS = 1000;

/** Whether an event for that name in that folder can have changed a plugin. A name that is gone may have been a folder. */
function matters(folder: string, name: string): boolean {
  if (!isSourceFolder(name)) return false;
  try {
    return isSourceFile(name) || !lstatSync(join(folder, name)).isFile();
  } catch {
    return true;
  }
}

/**
 * Events only say when to look. Each look covers the whole folder, and watches each folder anew before it reads what
 * changed there. So a change is either read, or heard of afterwards, even if the system has dropped some events.
 */
class Watcher implements AsyncDisposable {
  readonly #keeper: Keeper;
  readonly #proposer: Proposer;
  readonly #stopped = new AbortController();
  readonly #observing: Disposable;
  #fromAbove = new DisposableStack();
  #timer: NodeJS.Timeout | undefined;
  #polling: NodeJS.Timeout | undefined;
  #looking: Promise<void> | undefined;
  #isDirty = false;

  constructor(keeper: Keeper, proposer: Proposer) {
    this.#keeper = keeper;
    this.#proposer = proposer;
    this.#observing = keeper.reader.observe((path, stats) => {
      if (stats.isDirectory()) return this.#watch(path, (name) => matters(path, name));
      // A write through another hard link is no event of this folder's.
      return stats.nlink > 1 ? this.#watch(path, () => true) : undefined;
    });
    this.#watchFromAbove();
    this.#lookSoon();
  }

  #watch(path: string, isWanted: (name: string) => boolean): Disposable | undefined {
    try {
      const watcher = watch(path, (_, name) => (name === null || isWanted(name)) && this.#lookSoon());
      watcher.on("error", (error) => this.#poll(error));
      return { [Symbol.dispose]: () => watcher.close() };
    } catch (error) {
      // The folder above tells when it is back, or can be read.
      if (!/^E(NOENT|NOTDIR|ACCES)$/.test(codeOf(error) ?? "")) this.#poll(error);
      return undefined;
    }
  }

  /** The plugins folder and the way to it, for it comes and goes itself in a checkout. */
  #watchFromAbove(): void {
    const { folder, root } = this.#keeper;
    const top = isWithin(root, folder) ? root : dirname(folder);
    const way = [folder];
    for (let step = folder; step !== top && step !== dirname(step); step = dirname(step)) way.unshift(dirname(step));
    using _old = this.#fromAbove;
    this.#fromAbove = new DisposableStack();
    for (const [index, step] of way.entries()) {
      const next = way[index + 1];
      this.#fromAbove.use(this.#watch(step, (name) => (next ? name === basename(next) : matters(step, name))));
    }
  }

  #poll(error: unknown): void {
    if (this.#polling) return;
    this.#keeper.report("watching the plugins folder, which is now read every second instead", error);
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
        this.#watchFromAbove();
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
    this.#fromAbove.dispose();
    this.#observing[Symbol.dispose]();
    clearInterval(this.#polling);
    await this.#looking;
  }
}

/** Proposes whatever is in the plugins folder now, and again after each save. */
export const watchFolder = async (keeper: Keeper, proposer: Proposer): Promise<AsyncDisposable> =>
  new Watcher(keeper, proposer);

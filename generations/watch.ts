import { once } from "node:events";
import { existsSync } from "node:fs";
import { dirname, relative, sep } from "node:path";
import { watch } from "chokidar";
import { isSourceFile, isSourceFolder } from "../sandbox/compile/snapshot.ts";
import { isWithin } from "../sandbox/paths.ts";
import type { Keeper } from "./keeper.ts";
import type { Proposer } from "./propose.ts";

/** The folder must be quiet for this long, so that the steps of one save or one checkout count as one. */
const QUIET_MS = 40;

/** Proposes whatever is in the plugins folder now, and again after each save. Events only say when to look. */
export async function watchFolder(keeper: Keeper, proposer: Proposer): Promise<AsyncDisposable> {
  const { folder, root } = keeper;
  const stopped = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  let looking: Promise<void> | undefined;
  let isDirty = false;

  async function look(): Promise<void> {
    for (isDirty = true; isDirty && !stopped.signal.aborted; ) {
      isDirty = false;
      try {
        // A project with no plugins and no folder for them has no problem yet.
        if (existsSync(folder) || keeper.store.head.slots.size > 0)
          await proposer.propose({ signal: stopped.signal }, "watching");
      } catch (error) {
        if (!stopped.signal.aborted) keeper.report("reading the plugins folder", error);
      }
    }
  }
  function lookSoon(): void {
    clearTimeout(timer);
    timer = setTimeout(() => {
      isDirty = true;
      looking ??= look().finally(() => {
        looking = undefined;
      });
    }, QUIET_MS);
  }

  // Watching from above sees the folder itself come and go, as it does in a checkout.
  const watcher = watch(isWithin(root, folder) ? root : dirname(folder), {
    ignoreInitial: true,
    followSymlinks: false,
    atomic: false,
    ignored(path, stats) {
      if (isWithin(path, folder)) return false;
      if (!isWithin(folder, path)) return true;
      const steps = relative(folder, path).split(sep);
      return !steps.every(isSourceFolder) || (stats?.isFile() === true && !isSourceFile(steps.at(-1) ?? ""));
    },
  });
  watcher.on("all", lookSoon);
  const ready = once(watcher, "ready").catch(() => undefined);
  watcher.on("error", (error) => keeper.report("watching the plugins folder", error));
  await ready;
  lookSoon();

  return {
    async [Symbol.asyncDispose]() {
      stopped.abort();
      await watcher.close();
      clearTimeout(timer);
      await looking;
    },
  };
}

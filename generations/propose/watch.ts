import type { Stats } from "node:fs";
import { dirname, relative, sep } from "node:path";
import { watch } from "chokidar";
import { isWithin } from "../../base/paths.ts";
import { isDataFile } from "../../sandbox/compile/data-files.ts";
import { isSourceFile, isSourceFolder } from "../../sandbox/compile/file-types.ts";
import type { Dependencies } from "../dependencies.ts";
import { reportFailure } from "../events.ts";
import { isSameFolder, type PluginsFolder } from "./folder.ts";
import { ReachedWatcher } from "./watch-reached.ts";

/** A scan starts this long after the last file event, so that one save or one checkout causes one scan. */
const QUIET_MS = 40;
/** The polling interval for when events are unreliable, as when the system's limit on watches is reached. */
const POLL_MS = 1000;

/** Ignores every path except the plugins folder, its parents, and the plugin sources in it. */
function isIgnored(folder: string, path: string, stats: Stats | undefined): boolean {
  if (isWithin(path, folder)) return false;
  if (!isWithin(folder, path)) return true;
  const steps = relative(folder, path).split(sep);
  const name = steps.at(-1) ?? "";
  const mayBeSource = isSourceFile(name) || (steps.length > 1 && isDataFile(name));
  return !steps.every(isSourceFolder) || (stats?.isFile() === true && !mayBeSource);
}

/** Calls `onChange` once it has started, and again after each save of a plugin's source, one call at a time. */
export function watchFolder(
  { folder, events }: Dependencies<"folder" | "events">,
  onChange: (signal: AbortSignal) => Promise<void>,
): AsyncDisposable {
  const { root, lockfile } = folder;
  const stopped = new AbortController();
  const { signal } = stopped;
  let timer: NodeJS.Timeout | undefined;
  let polling: NodeJS.Timeout | undefined;
  let scanning: Promise<void> | undefined;
  let isDirty = false;
  const reached = new ReachedWatcher(root, scanSoon, pollInstead);

  async function scan(): Promise<void> {
    while (isDirty && !signal.aborted) {
      isDirty = false;
      await onChange(signal).catch(
        (error) => signal.aborted || reportFailure(events, "reading the plugins folder", error),
      );
      await reached.follow(folder.listReached());
    }
  }

  function scanSoon(): void {
    clearTimeout(timer);
    if (signal.aborted) return;
    timer = setTimeout(() => {
      isDirty = true;
      scanning ??= scan().finally(() => {
        scanning = undefined;
      });
    }, QUIET_MS);
  }

  function startPolling(): void {
    if (polling || signal.aborted) return;
    let before: ReturnType<PluginsFolder["read"]> | undefined;
    polling = setInterval(() => {
      const now = folder.read();
      if (!before || !isSameFolder(before, now)) scanSoon();
      before = now;
    }, POLL_MS);
  }

  function pollInstead(error: unknown): void {
    if (!polling) reportFailure(events, "watching the plugins folder, which is now read every second instead", error);
    startPolling();
  }

  // The watch starts above the plugins folder, since a checkout can remove and recreate the folder itself.
  const watcher = watch(isWithin(root, folder.path) ? root : dirname(folder.path), {
    ignoreInitial: true,
    followSymlinks: false,
    atomic: false,
    ignored: (path, stats) => {
      if (path === lockfile.file) return false;
      if (isIgnored(folder.path, path, stats)) return true;
      if (stats?.isFile() && stats.nlink > 1) startPolling(); // A write through another hard link raises no event here.
      return false;
    },
  })
    .on("all", (_, path) => (path !== lockfile.file || !lockfile.isUnchanged()) && scanSoon())
    .on("ready", scanSoon) // The first scan waits until everything is watched, so that no save is missed.
    .on("error", pollInstead);

  return {
    async [Symbol.asyncDispose]() {
      stopped.abort();
      clearTimeout(timer);
      await scanning;
      await watcher.close();
      await reached[Symbol.asyncDispose]();
      clearInterval(polling);
    },
  };
}

import { lstatSync, type Stats } from "node:fs";
import { orUndefined } from "../../base/fallback.ts";
import { COARSEST_TICK_MS, hasStamp } from "../../base/file-stamp.ts";
import type { Problem } from "./problem.ts";
import { listPluginPaths, type Snapshot, snapshotPlugin } from "./snapshot.ts";

interface Reading {
  paths: string;
  found: Snapshot | Problem[] | undefined;
  /** Each file and folder, as it was just before it was read. Absent if that can't show whether it has changed. */
  seen: [string, Stats][] | undefined;
}

const isUnchanged = ([path, then]: [string, Stats]): boolean =>
  hasStamp(
    then,
    orUndefined(() => lstatSync(path)),
  );

/** Reads a plugins folder again and again. Each time it looks at every file, as git does, and opens only what changed. */
export class FolderReader {
  readonly #folder: string;
  readonly #readings = new Map<string, Reading>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Gives what `snapshotFolder` would. */
  read(): Map<string, Snapshot | Problem[]> {
    const claims = listPluginPaths(this.#folder);
    const all = new Map<string, Snapshot | Problem[]>();
    for (const [name, paths] of claims) {
      const known = this.#readings.get(name);
      const { found } =
        known?.paths === paths.join("/") && known.seen?.every(isUnchanged) ? known : this.#take(name, paths);
      if (found) all.set(name, found);
    }
    if (this.#readings.size > claims.size)
      for (const name of this.#readings.keys()) if (!claims.has(name)) this.#readings.delete(name);
    return all;
  }

  #take(name: string, paths: string[]): Reading {
    const seen: [string, Stats][] = [];
    const settledBy = Date.now() - COARSEST_TICK_MS;
    const found = snapshotPlugin(this.#folder, name, paths, (path, stats) => seen.push([path, stats]));
    const isSure =
      !Array.isArray(found) && seen.every(([, { ctimeMs, mtimeMs }]) => Math.max(ctimeMs, mtimeMs) < settledBy);
    const reading = { paths: paths.join("/"), found, seen: isSure ? seen : undefined };
    this.#readings.set(name, reading);
    return reading;
  }

  /** The next reading opens every file. */
  invalidate(): void {
    for (const reading of this.#readings.values()) reading.seen = undefined;
  }
}

import { lstatSync, type Stats } from "node:fs";
import type { Problem } from "./problem.ts";
import { claimsIn, type Snapshot, snapshotOf } from "./snapshot.ts";

/** The coarsest clock of a file system, FAT's, ticks every two seconds. A second write in one tick leaves no trace. */
export const TICK_MS = 2100;

interface Reading {
  paths: string;
  found: Snapshot | Problem[] | undefined;
  /** Each file and folder, as it was just before it was read. Absent if that can't show whether it has changed. */
  seen: [string, Stats][] | undefined;
}

/** No program can set `ctime`, so this also sees a copy that keeps the size and the date. */
function isUnchanged([path, then]: [string, Stats]): boolean {
  try {
    const now = lstatSync(path);
    return (
      now.ctimeMs === then.ctimeMs && now.mtimeMs === then.mtimeMs && now.size === then.size && now.ino === then.ino
    );
  } catch {
    return false;
  }
}

/** Reads a plugins folder again and again. Each time it looks at every file, as git does, and opens only what changed. */
export class FolderReader {
  readonly #folder: string;
  readonly #readings = new Map<string, Reading>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Gives what `snapshotFolder` would. */
  read(): Map<string, Snapshot | Problem[]> {
    const claims = claimsIn(this.#folder);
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
    const settledBy = Date.now() - TICK_MS;
    const found = snapshotOf(this.#folder, name, paths, (path, stats) => seen.push([path, stats]));
    const isSure =
      !Array.isArray(found) && seen.every(([, { ctimeMs, mtimeMs }]) => Math.max(ctimeMs, mtimeMs) < settledBy);
    const reading = { paths: paths.join("/"), found, seen: isSure ? seen : undefined };
    this.#readings.set(name, reading);
    return reading;
  }

  /** The next reading opens every file. */
  distrust(): void {
    for (const reading of this.#readings.values()) reading.seen = undefined;
  }
}

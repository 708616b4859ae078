// Tells whether a file has changed without reading it.
import type { Stats } from "node:fs";

/** FAT, the coarsest file system, records times in steps of two seconds. This adds a margin. */
export const COARSEST_TICK_MS = 2100;

/** Stats that change with a file. No program can set `ctime`, so even `cp -p` over the file changes its stamp. */
export interface Stamp {
  ino: number;
  size: number;
  mtimeMs: number;
  /** Zero in a stamp that matches nothing, so that the file is read again. */
  ctimeMs: number;
}

/**
 * A second write within one tick of the disk's clock would leave the same stamp, so a file that changed within `tickMs`
 * gets a stamp that matches nothing. If `ctime` is in whole seconds, the default assumes a tick of two seconds.
 */
export function takeStamp(stats: Stats, tickMs: number = stats.ctimeMs % 1000 === 0 ? 2000 : 20): Stamp {
  const { ino, size, mtimeMs, ctimeMs } = stats;
  return { ino, size, mtimeMs, ctimeMs: Math.abs(Date.now() - ctimeMs) < tickMs ? 0 : ctimeMs };
}

export const hasStamp = (known: Stamp, stats: Stats | undefined): boolean =>
  known.ctimeMs === stats?.ctimeMs &&
  known.mtimeMs === stats.mtimeMs &&
  known.size === stats.size &&
  known.ino === stats.ino;

// Tells whether a file has changed without reading it.
import type { Stats } from "node:fs";

/** The coarsest clock of a file system, FAT's, ticks every two seconds. */
export const COARSEST_TICK_MS = 2100;

/** No program can set `ctime`, so a stamp also shows a copy that keeps the size and the date. */
export interface Stamp {
  ino: number;
  size: number;
  mtimeMs: number;
  /** Zero in a stamp that matches nothing, so that the file is read again. */
  ctimeMs: number;
}

/**
 * A second write within one tick of the disk's clock would leave the same stamp, so a file that changed within `tickMs`
 * gets a stamp that matches nothing. By default, a time in whole seconds is taken as the sign of a coarse clock.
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

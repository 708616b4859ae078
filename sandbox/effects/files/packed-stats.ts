// The stats of many files and folders as one list of numbers, which crosses to the guest much faster than objects do.
import type { FileStat } from "./requests.ts";

const FIELDS = 8;
const MODE_FIELD = 3;
const TYPE_BITS = 0o170000;
const FOLDER_BITS = 0o040000;

/** Pass no `stat` for a path that was skipped. */
export function packStat(stats: number[], stat?: Omit<FileStat, "kind">): void {
  if (!stat) stats.push(...Array<number>(FIELDS).fill(0));
  else stats.push(stat.dev, stat.ino, stat.size, stat.mode, stat.atimeMs, stat.mtimeMs, stat.ctimeMs, stat.birthtimeMs);
}

export const isPackedFolder = (stats: number[], index: number): boolean =>
  ((stats[index * FIELDS + MODE_FIELD] ?? 0) & TYPE_BITS) === FOLDER_BITS;

export function unpackStat(stats: number[], index: number): FileStat {
  const field = (offset: number): number => stats[index * FIELDS + offset] ?? 0;
  return {
    kind: isPackedFolder(stats, index) ? "directory" : "file",
    dev: field(0),
    ino: field(1),
    size: field(2),
    mode: field(MODE_FIELD),
    atimeMs: field(4),
    mtimeMs: field(5),
    ctimeMs: field(6),
    birthtimeMs: field(7),
  };
}

// The stats of many regular files as one list of numbers, which crosses to the guest much faster than objects do.
import type { FileStat } from "./requests.ts";

const FIELDS = 8;

/** Pass no `stat` for a file that was skipped. */
export function packStat(stats: number[], stat?: Omit<FileStat, "kind">): void {
  if (!stat) stats.push(...Array<number>(FIELDS).fill(0));
  else stats.push(stat.dev, stat.ino, stat.size, stat.mode, stat.atimeMs, stat.mtimeMs, stat.ctimeMs, stat.birthtimeMs);
}

export function unpackStat(stats: number[], index: number): FileStat {
  const numbers = stats.slice(index * FIELDS, (index + 1) * FIELDS);
  const [dev = 0, ino = 0, size = 0, mode = 0, atimeMs = 0, mtimeMs = 0, ctimeMs = 0, birthtimeMs = 0] = numbers;
  return { kind: "file", dev, ino, size, mode, atimeMs, mtimeMs, ctimeMs, birthtimeMs };
}

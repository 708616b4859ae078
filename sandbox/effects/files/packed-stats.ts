// The stats of many files and folders as bytes, which cross to the guest much faster than JSON does.
import type { FileStat } from "./requests.ts";

export const STAT_BYTES = 64;
const MODE_AT = 24;
const TYPE_BITS = 0o170000;
const FOLDER_BITS = 0o040000;

export function packStat(stats: DataView, index: number, stat: Omit<FileStat, "kind">): void {
  const at = index * STAT_BYTES;
  stats.setFloat64(at, stat.dev);
  stats.setFloat64(at + 8, stat.ino);
  stats.setFloat64(at + 16, stat.size);
  stats.setFloat64(at + MODE_AT, stat.mode);
  stats.setFloat64(at + 32, stat.atimeMs);
  stats.setFloat64(at + 40, stat.mtimeMs);
  stats.setFloat64(at + 48, stat.ctimeMs);
  stats.setFloat64(at + 56, stat.birthtimeMs);
}

export const isPackedFolder = (stats: DataView, index: number): boolean =>
  stats.byteLength > 0 && (stats.getFloat64(index * STAT_BYTES + MODE_AT) & TYPE_BITS) === FOLDER_BITS;

export function unpackStat(stats: DataView, index: number): FileStat {
  const at = index * STAT_BYTES;
  return {
    kind: isPackedFolder(stats, index) ? "directory" : "file",
    dev: stats.getFloat64(at),
    ino: stats.getFloat64(at + 8),
    size: stats.getFloat64(at + 16),
    mode: stats.getFloat64(at + MODE_AT),
    atimeMs: stats.getFloat64(at + 32),
    mtimeMs: stats.getFloat64(at + 40),
    ctimeMs: stats.getFloat64(at + 48),
    birthtimeMs: stats.getFloat64(at + 56),
  };
}

/** Returns the stats, which are the last `statBytes` of a batch's payload. */
export const viewStats = ({ buffer, byteOffset, length }: Uint8Array, statBytes: number): DataView =>
  new DataView(buffer, byteOffset + length - statBytes, statBytes);

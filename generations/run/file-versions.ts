// Detects whether a file has changed, without following links. A stamp is a string that changes when the file does.

import { hash } from "node:crypto";
import * as fs from "node:fs";
import { KB, MB } from "../../base/bytes.ts";
import { orUndefined } from "../../base/fallback.ts";
import { openFile } from "../../base/files.ts";
import { pinEntry } from "../../base/pinned.ts";

export const ABSENT = "absent";
export const FOLDER = "folder";

/** Modification times can be this coarse, so a recently changed file is also compared by its content. */
const RECENT_MS = 2000;
const HASHED_BYTES = MB;
const HASHED_END_BYTES = 64 * KB;

/** Returns `undefined` if nothing is there, or if a link or a file has replaced one of the folders above it. */
export function readStats(real: string): fs.BigIntStats | undefined {
  const read = (): fs.BigIntStats | undefined => {
    using entry = pinEntry(real);
    return fs.lstatSync(entry.path, { bigint: true, throwIfNoEntry: false });
  };
  return orUndefined(read, "ENOENT", "ENOTDIR", "ELOOP", "denied");
}

/** A stamp leaves out `ctime`, so that a rename or a hard link doesn't change it. All folders have one stamp. */
export function toStamp(stats: fs.BigIntStats | undefined): string {
  if (!stats) return ABSENT;
  return stats.isDirectory() ? FOLDER : `${stats.ino} ${stats.size} ${stats.mode} ${stats.mtimeNs}`;
}

export const readStamp = (real: string): string => toStamp(readStats(real));

/** Returns `undefined` for a file that is large or can't be read. */
const hashFile = (real: string): string | undefined =>
  orUndefined(() => {
    using entry = pinEntry(real);
    using file = openFile(entry.path, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
    return fs.fstatSync(file.fd).size <= HASHED_BYTES ? hash("sha1", fs.readFileSync(file.fd)) : undefined;
  });

/** Notes the path's current version, and returns a function that says whether it has changed since. */
export function watchForChange(real: string, stats = readStats(real)): () => boolean {
  const stamp = toStamp(stats);
  const content = stats?.isFile() && isRecent(stats) ? hashFile(real) : undefined;
  return () => readStamp(real) !== stamp || (content !== undefined && hashFile(real) !== content);
}

/** Hashes the last bytes before `size`. Returns `undefined` if the file can't be read. */
const hashEnd = (real: string, size: number): string | undefined =>
  orUndefined(() => {
    using entry = pinEntry(real);
    using file = openFile(entry.path, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
    const bytes = Buffer.alloc(Math.min(size, HASHED_END_BYTES));
    fs.readSync(file.fd, bytes, 0, bytes.length, size - bytes.length);
    return hash("sha1", bytes);
  });

/** Notes where a file ends, and returns a function that says whether it has since only been appended to. */
export function watchForGrowth(real: string, stats: fs.BigIntStats): () => boolean {
  const end = hashEnd(real, Number(stats.size));
  return () => {
    const now = readStats(real);
    if (now?.ino !== stats.ino || now.mode !== stats.mode || now.size <= stats.size) return false;
    return end !== undefined && hashEnd(real, Number(stats.size)) === end;
  };
}

/** Whether a file was changed so recently that a program may still be writing it. */
const isRecent = (stats: fs.BigIntStats): boolean => Date.now() - Number(stats.mtimeMs) < RECENT_MS;

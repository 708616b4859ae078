// Tells whether a file is still what it was, without following a link.

import { hash } from "node:crypto";
import * as fs from "node:fs";
import { MB } from "../../base/bytes.ts";
import { errorCode } from "../../base/errors.ts";
import { openFile } from "../../base/files.ts";
import { pinEntry } from "../../base/pinned.ts";

export const ABSENT = "absent";
export const FOLDER = "folder";

/** A file's time can be as coarse as this, so a change within it may leave its stamp as it was. */
const RECENT_MS = 2000;
const HASHED_BYTES = MB;

/** Nothing, also if a link or a file stands in place of a folder on the way. */
export function statsAt(real: string): fs.BigIntStats | undefined {
  try {
    using entry = pinEntry(real);
    return fs.lstatSync(entry.path, { bigint: true, throwIfNoEntry: false });
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "ELOOP", "denied"].includes(errorCode(error) ?? "")) return undefined;
    throw error;
  }
}

/** It survives a rename and a hard link, so it leaves out `ctime`. A folder's entries are no part of it. */
export function stampOf(stats: fs.BigIntStats | undefined): string {
  if (!stats) return ABSENT;
  return stats.isDirectory() ? FOLDER : `${stats.ino} ${stats.size} ${stats.mode} ${stats.mtimeNs}`;
}

export const stampAt = (real: string): string => stampOf(statsAt(real));

function hashAt(real: string): string | undefined {
  try {
    using entry = pinEntry(real);
    using file = openFile(entry.path, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
    return fs.fstatSync(file.fd).size <= HASHED_BYTES ? hash("sha1", fs.readFileSync(file.fd)) : undefined;
  } catch {
    return undefined; // It can't be read, so its stamp is all there is.
  }
}

/** Returns a test of whether the path has changed from what it is now. */
export function watchForChange(real: string): () => boolean {
  const stats = statsAt(real);
  const stamp = stampOf(stats);
  const isRecent = stats?.isFile() && Date.now() - Number(stats.mtimeMs) < RECENT_MS;
  const content = isRecent ? hashAt(real) : undefined;
  return () => stampAt(real) !== stamp || (content !== undefined && hashAt(real) !== content);
}

// Backs up what is at a path, and puts it back. Project paths go through `pinEntry`, so no swapped-in link is followed.

import * as fs from "node:fs";
import { open } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { Draft } from "../../base/atomic-write.ts";
import { denied, errorCode } from "../../base/errors.ts";
import { succeeds } from "../../base/fallback.ts";
import { pinEntry } from "../../base/pinned.ts";
import { findHolder, hasDatabaseHeader } from "../../base/sqlite/other-databases.ts";
import { changeMode } from "../../sandbox/effects/files/disk.ts";
import type { EarlierEntry } from "../checkpointer.ts";
import { readStats } from "./file-versions.ts";
import { type EditBackup, undoEdit } from "./in-place.ts";

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;

export type Backup =
  | Exclude<EarlierEntry, { kind: "file" }>
  /** `kept` is the path of a hard link or a copy. A link grows when the file is appended to, so the size is noted. */
  | { kind: "file"; kept: string; size: number; mtimeMs: number; mode?: number; willGrow?: boolean }
  | EditBackup;

// Boundary: other processes -> host. `copyFile` would follow a link that a program has swapped in, to any file at all.
async function copy(from: string, to: string): Promise<void> {
  await using source = await open(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  const stats = await source.stat();
  if (!stats.isFile()) throw denied("Only a regular file can be copied.");
  await using target = await open(to, "wx", 0o600);
  await pipeline(source.createReadStream({ autoClose: false }), (chunks) => target.writeFile(chunks));
  await target.chmod(stats.mode & 0o777);
  await target.utimes(stats.atimeMs / 1000, stats.mtimeMs / 1000);
}

/** Makes a hard link if `mayShare` and the file system allows one, and otherwise a copy. */
export async function duplicate(from: string, to: string, mayShare: boolean): Promise<void> {
  if (!(mayShare && succeeds(() => fs.linkSync(from, to)))) await copy(from, to);
}

export async function backUp(real: string, kept: string, mayShare: boolean): Promise<Backup> {
  const stats = readStats(real);
  if (!stats) return { kind: "absent" };
  if (stats.isDirectory()) return { kind: "folder", mode: Number(stats.mode) & 0o7777 };
  using entry = pinEntry(real);
  if (stats.isSymbolicLink()) return { kind: "symlink", target: fs.readlinkSync(entry.path) };
  await duplicate(entry.path, kept, mayShare);
  return { kind: "file", kept, ...describeFile(stats) };
}

export const describeFile = ({ size, mode, mtimeNs }: fs.BigIntStats): Record<"size" | "mode" | "mtimeMs", number> => ({
  size: Number(size),
  mode: Number(mode) & 0o7777,
  mtimeMs: Number(mtimeNs) / 1e6,
});

/** Makes a backup from a checkpoint, for a path that a program changed before rho could back it up. */
export async function keepEarlier(earlier: EarlierEntry, kept: string): Promise<Backup> {
  if (earlier.kind !== "file") return earlier;
  await earlier.writeTo(kept);
  const { size, mtimeMs } = fs.lstatSync(kept);
  return { kind: "file", kept, size, mtimeMs };
}

export function removeEntry(real: string, isFolder: boolean): void {
  using entry = pinEntry(real);
  if (isFolder) fs.rmdirSync(entry.path);
  else fs.unlinkSync(entry.path);
}

/** A folder that is there already is left as it is. */
export function addFolder(real: string, mode?: number): void {
  using entry = pinEntry(real);
  try {
    fs.mkdirSync(entry.path);
  } catch (error) {
    if (errorCode(error) === "EEXIST" && readStats(real)?.isDirectory()) return;
    throw error;
  }
  if (mode !== undefined) setFolderMode(real, mode);
}

export function setFolderMode(real: string, mode: number): void {
  using entry = pinEntry(real);
  changeMode(entry.path, mode);
}

/** Calls `make` to create an entry at a temporary path, and then renames that over `real`. */
export async function replaceEntry(
  real: string,
  temporaryName: string,
  make: (temporary: string) => void | Promise<void>,
): Promise<void> {
  using entry = pinEntry(real);
  using draft = new Draft(entry.path, join(dirname(entry.path), temporaryName));
  await make(draft.path);
  draft.commit();
}

/** The caller must first remove an entry of a different kind, such as a folder in place of a file. */
export async function putBack(real: string, backup: Backup, temporaryName: string, mayShare: boolean): Promise<void> {
  if (backup.kind === "folder") addFolder(real, backup.mode);
  if (backup.kind === "symlink") await replaceEntry(real, temporaryName, (path) => fs.symlinkSync(backup.target, path));
  if (backup.kind === "edited") await undoEdit(real, backup);
  if (backup.kind !== "file") return;
  const [kept, current] = [fs.lstatSync(backup.kept, { bigint: true }), readStats(real)];
  const isInPlace = kept.ino === current?.ino && kept.dev === current.dev;
  if (!isInPlace && current && hasDatabaseHeader(backup.kept, backup.size) && findHolder(real, dirname(real))) {
    // A new file would cut that program off. If it is writing, the database is left alone, as any changed file is.
    const { install } = await import("../../sandbox/effects/sqlite/install.ts");
    if ((await install(backup.kept, real)) !== "unfit") return;
  }
  if (!isInPlace) await replaceEntry(real, temporaryName, (path) => duplicate(backup.kept, path, mayShare));
  if (!kept.isFile() || !(isInPlace || backup.willGrow)) return;
  // The backup is a hard link, and so has shared in what was done to the file in place.
  const { size, mtimeMs, mode = Number(kept.mode) & 0o7777 } = backup;
  await undoEdit(real, {
    kind: "edited",
    kept: "",
    ranges: [],
    size: Math.min(size, Number(kept.size)),
    mode,
    mtimeMs,
  });
}

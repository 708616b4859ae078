// Small file operations that Node lacks. `isFile`, `isFolder` and `try…` treat an unreadable path as missing.
import * as fs from "node:fs";
import { join } from "node:path";
import { orUndefined } from "./fallback.ts";

/** Avoids an exception for a missing file, which would cost far more than the look-up itself. */
const MAY_BE_MISSING = { throwIfNoEntry: false } as const;

/** Returns the stats of a file, or of a link's target. */
export const tryStat = (path: fs.PathLike): fs.Stats | undefined =>
  orUndefined(() => fs.statSync(path, MAY_BE_MISSING));

export const isFile = (path: fs.PathLike): boolean => tryStat(path)?.isFile() ?? false;

export const isFolder = (path: fs.PathLike): boolean => tryStat(path)?.isDirectory() ?? false;

export const tryReadText = (path: fs.PathLike): string | undefined => orUndefined(() => fs.readFileSync(path, "utf8"));

export const tryListFolder = (path: fs.PathLike): fs.Dirent[] =>
  orUndefined(() => fs.readdirSync(path, { withFileTypes: true })) ?? [];

/** Like `lstatSync`, but returns `undefined` if nothing is at the path. Other errors, such as EACCES, are thrown. */
export const entryAt = (path: fs.PathLike): fs.Stats | undefined =>
  orUndefined(() => fs.lstatSync(path, MAY_BE_MISSING), "ENOTDIR");

export function openFile(path: fs.PathLike, flags: fs.OpenMode, mode?: number): { fd: number } & Disposable {
  const fd = fs.openSync(path, flags, mode);
  return { fd, [Symbol.dispose]: () => fs.closeSync(fd) };
}

export function readStart(path: fs.PathLike, bytes: number, flags: fs.OpenMode = "r"): Buffer {
  using file = openFile(path, flags);
  const start = Buffer.alloc(bytes);
  return start.subarray(0, fs.readSync(file.fd, start));
}

/** Removes a folder even if it holds read-only folders, as Go's module cache does. */
export function removeTree(folder: string): void {
  fs.chmodSync(folder, 0o700);
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) removeTree(join(folder, entry.name));
  }
  fs.rmSync(folder, { recursive: true, force: true });
}

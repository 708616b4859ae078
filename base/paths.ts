import { accessSync, constants, existsSync, readlinkSync, realpathSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve, sep } from "node:path";
import { orUndefined, succeeds } from "./fallback.ts";
import { entryAt, isFile } from "./files.ts";

const MAX_LINKS = 40;

/** Whether `path` is `folder` or lies under it. Both must be absolute, with no `.` or `..` in them. */
export const isWithin = (folder: string, path: string): boolean =>
  path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);

/** Makes names equal if any file system treats them as one: APFS reads "ſ" as "s", and HFS+ skips joiners. */
export const foldCase = (path: string): string =>
  /^[ -~]*$/.test(path)
    ? path.toLowerCase()
    : path
        .normalize("NFC")
        .toUpperCase()
        .toLowerCase()
        .replace(/\p{Default_Ignorable_Code_Point}/gu, "");

/** Where an absolute path really leads, whether or not anything is there yet. A dangling link is followed too. */
export function realPath(path: string, links = 0): string {
  // A plugin that writes a new tree asks about missing paths all the time, and an error costs ten times a check.
  const real = existsSync(path) ? orUndefined(() => realpathSync.native(path)) : undefined;
  if (real !== undefined) return real;
  const entry = realEntry(path, links);
  const target = orUndefined(() => links < MAX_LINKS && entryAt(entry)?.isSymbolicLink() && readlinkSync(entry));
  return target ? realPath(resolve(dirname(entry), target), links + 1) : entry;
}

/** Like `realPath`, but doesn't follow a link in the path's last component. */
export const realEntry = (path: string, links = 0): string =>
  dirname(path) === path ? path : join(realPath(dirname(path), links > 0 ? links + 1 : 0), basename(path));

/** Whether the path lies in `folder`, or is a link that leads there. */
export const isSuppliedBy = (folder: string, path: string): boolean =>
  isWithin(folder, realEntry(path)) || isWithin(folder, realPath(path));

export const isProgram = (path: string): boolean => isFile(path) && succeeds(() => accessSync(path, constants.X_OK));

/** Finds a program on the PATH. It skips any inside the project, where an agent could have put one. */
export function findProgram(name: string, env: NodeJS.ProcessEnv, project: string): string | undefined {
  return (env.PATH ?? "")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder))
    .map((folder) => join(folder, name))
    .find((file) => isProgram(file) && !isSuppliedBy(project, file));
}

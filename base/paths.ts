import { accessSync, constants, readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve, sep } from "node:path";

const MAX_LINKS = 40;

/** Whether `path` is `folder` or lies under it. Both are absolute and normal. */
export const isWithin = (folder: string, path: string): boolean =>
  path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);

/** One spelling for all that some file system takes as the same name: "ſ" is "s" to APFS, and HFS+ skips joiners. */
export const fold = (path: string): string =>
  path
    .normalize("NFC")
    .toUpperCase()
    .toLowerCase()
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "");

/** Where an absolute path really leads, whether or not anything is there yet. A dangling link is followed too. */
export function realPath(path: string, links = 0): string {
  try {
    return realpathSync.native(path);
  } catch {
    const entry = realEntry(path, links);
    try {
      return links < MAX_LINKS ? realPath(resolve(dirname(entry), readlinkSync(entry)), links + 1) : entry;
    } catch {
      return entry; // Not a link.
    }
  }
}

/** The same, for the entry itself: a link in the last place is not followed. */
export const realEntry = (path: string, links = 0): string =>
  dirname(path) === path ? path : join(realPath(dirname(path), links > 0 ? links + 1 : 0), basename(path));

/** A program on the PATH that the project did not supply. */
export function findProgram(name: string, env: NodeJS.ProcessEnv, project: string): string | undefined {
  return (env.PATH ?? "")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder))
    .map((folder) => join(folder, name))
    .find((file) => {
      try {
        accessSync(file, constants.X_OK);
        return statSync(file).isFile() && !isWithin(project, realEntry(file)) && !isWithin(project, realPath(file));
      } catch {
        return false;
      }
    });
}

// Finds the file that a plugin's path to a database leads to. It checks no permissions.
import { lstatSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { denied } from "../../../base/errors.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { entryAt } from "../../../base/files.ts";
import { isWithin, realPath } from "../../../base/paths.ts";
import { pinEntry } from "../../../base/pinned.ts";
import { TEMP_ROOT } from "../../protocol.ts";
import { type ProjectFile, SIDE_FILES } from "../../sqlite/commands.ts";
import { SystemError } from "../handler.ts";
import type { Setting } from "./setting.ts";

export function cannotOpen(): SystemError {
  const errstr = "unable to open database file";
  return new SystemError({ code: "ERR_SQLITE_ERROR", message: errstr, errcode: 14, errstr });
}

/** Returns the real path, or a path under `TEMP_ROOT` for `locateTemporary`. */
export function locate({ rules, overlay }: Setting, given: string): string {
  const absolute = orUndefined(() => rules.resolve(given));
  const real =
    absolute && (isWithin(TEMP_ROOT, absolute) ? absolute : orUndefined(() => overlay.locate(absolute, true)));
  if (!real) throw cannotOpen();
  return real;
}

// Boundary: plugin -> host. `folder` is the real one behind `TEMP_ROOT`. A program may have left links in it.
export function locateTemporary(path: string, folder: string): string {
  const real = realPath(join(folder, relative(TEMP_ROOT, path)));
  if (!isWithin(folder, real)) throw denied(`${path} leads out of the temporary folder.`);
  if (!entryAt(dirname(real))?.isDirectory() || entryAt(real)?.isFile() === false) throw cannotOpen();
  return real;
}

/** It is never opened here: closing it would drop the locks of a program that embeds rho and has the database open. */
export function findOnDisk(path: string): ProjectFile {
  using entry = pinEntry(path);
  return { path, inode: String(lstatSync(entry.path, { bigint: true }).ino) };
}

export const hasSideFiles = (real: string): boolean => SIDE_FILES.some((suffix) => entryAt(real + suffix));

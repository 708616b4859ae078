// Looks at paths that may be missing. Only `entryAt` tells a missing path from one that can't be read.
import { type Dirent, lstatSync, type PathLike, readdirSync, readFileSync, type Stats, statSync } from "node:fs";
import { orUndefined } from "./fallback.ts";

/** Building an error costs far more than the look-up itself. */
const MAY_BE_MISSING = { throwIfNoEntry: false } as const;

/** Follows links. */
export const tryStat = (path: PathLike): Stats | undefined => orUndefined(() => statSync(path, MAY_BE_MISSING));

export const isFile = (path: PathLike): boolean => tryStat(path)?.isFile() ?? false;

export const isFolder = (path: PathLike): boolean => tryStat(path)?.isDirectory() ?? false;

export const tryReadText = (path: PathLike): string | undefined => orUndefined(() => readFileSync(path, "utf8"));

export const tryListFolder = (path: PathLike): Dirent[] =>
  orUndefined(() => readdirSync(path, { withFileTypes: true })) ?? [];

/** The entry itself, even if it is a link, or `undefined` if there is none. Throws if the path can't be read. */
export const entryAt = (path: PathLike): Stats | undefined =>
  orUndefined(() => lstatSync(path, MAY_BE_MISSING), "ENOTDIR");

// Names the files, folders and storage keys that calls lock. A name is a scope, a line break and an item. Messages show
// it with a space for the break, as in "the list of files in src".
import { hash } from "node:crypto";
import { relative } from "node:path";

export const lockName = (scope: string, item: string): string => `${scope}\n${item}`;

export const describeLock = (name: string): string => name.replace("\n", " ").trimStart();

const ROOT = lockName("", "./");

export const fileLockName = (root: string, real: string): string => ROOT + relative(root, real);

/** A folder's lock covers everything under the folder. */
export const folderLockName = (root: string, real: string): string =>
  real === root ? ROOT : `${fileLockName(root, real)}/`;

export const isPathLock = (name: string): boolean => name.startsWith(ROOT);

export const isFolderLock = (name: string): boolean => isPathLock(name) && name.endsWith("/");

/** The name as the database holds it. A storage key is hashed, since it may be private. */
export const toStoredName = (name: string): string =>
  isPathLock(name) ? name : name.replace(/\n.*/s, (item) => `\n${hash("sha1", item, "base64")}`);

/** The stored name of this lock, and those of the folders that cover it. */
export function listCoveringNames(name: string): string[] {
  const above = isPathLock(name) ? [...name.matchAll(/\/(?!$)/g)].map(({ index }) => name.slice(0, index + 1)) : [];
  return [toStoredName(name), ...above];
}

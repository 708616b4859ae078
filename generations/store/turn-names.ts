// Names the files, folders and storage keys on which calls take turns. A name is a scope and an item, which together
// read as a phrase in messages.
import { hash } from "node:crypto";
import { relative } from "node:path";

export const turnName = (scope: string, item: string): string => `${scope}\n${item}`;

export const describeTurn = (name: string): string => name.replace("\n", " ").trimStart();

const ROOT = turnName("", "./");

export const fileTurn = (root: string, real: string): string => ROOT + relative(root, real);

/** A folder's turn covers everything under the folder. */
export const folderTurn = (root: string, real: string): string => (real === root ? ROOT : `${fileTurn(root, real)}/`);

export const isPathTurn = (name: string): boolean => name.startsWith(ROOT);

export const isFolderTurn = (name: string): boolean => isPathTurn(name) && name.endsWith("/");

/** The name as the database holds it. A storage key is hashed, since it may be private. */
export const toStoredName = (name: string): string =>
  isPathTurn(name) ? name : name.replace(/\n.*/s, (item) => `\n${hash("sha1", item, "base64")}`);

/** The stored name of this turn, and those of the folders that cover it. */
export function listCoveringNames(name: string): string[] {
  const above = isPathTurn(name) ? [...name.matchAll(/\/(?!$)/g)].map(({ index }) => name.slice(0, index + 1)) : [];
  return [toStoredName(name), ...above];
}

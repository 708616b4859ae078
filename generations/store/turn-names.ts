// The names of what calls take turns on. Each is a scope and an item, which together read as a phrase.
import { hash } from "node:crypto";
import { relative } from "node:path";

export const turnName = (scope: string, item: string): string => `${scope}\n${item}`;

export const phrase = (name: string): string => name.replace("\n", " ").trimStart();

const ROOT = turnName("", "./");

export const fileTurn = (root: string, real: string): string => ROOT + relative(root, real);

/** It covers all that is under the folder. */
export const folderTurn = (root: string, real: string): string => (real === root ? ROOT : `${fileTurn(root, real)}/`);

export const isPathTurn = (name: string): boolean => name.startsWith(ROOT);

export const isFolderTurn = (name: string): boolean => isPathTurn(name) && name.endsWith("/");

/** The name as the database has it. A key can be private. */
export const stored = (name: string): string =>
  isPathTurn(name) ? name : name.replace(/\n.*/s, (item) => `\n${hash("sha1", item, "base64")}`);

/** The stored names of this turn, and of those that cover it. */
export function covering(name: string): string[] {
  const above = isPathTurn(name) ? [...name.matchAll(/\/(?!$)/g)].map(({ index }) => name.slice(0, index + 1)) : [];
  return [stored(name), ...above];
}

// Finds a folder's git repository by reading files, since starting git would cost more than the rest of a command.

import { readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { orUndefined } from "./fallback.ts";
import { tryStat } from "./files.ts";

export interface Repository {
  /** The top of the working tree. */
  top: string;
  /** Holds this working tree's HEAD and index. */
  gitDir: string;
  /** The git folder that all of the repository's worktrees share. */
  commonDir: string;
}

const MAX_POINTER_BYTES = 4096;

/** Reads a one-line file such as `commondir`. Returns "" if it is missing or too large, and throws if unreadable. */
export function readPointer(file: string): string {
  const stats = tryStat(file);
  return stats?.isFile() && stats.size <= MAX_POINTER_BYTES ? readFileSync(file, "utf8").trim() : "";
}

/** Returns `tree/.git`, or the folder that it points to if it is a file, as in a worktree or a submodule. */
export const findGitFolder = (tree: string): string =>
  resolve(tree, /^gitdir: ([^\0\r\n]+)/.exec(readPointer(join(tree, ".git")))?.[1] ?? ".git");

/** The git folder that all of a repository's worktrees share. */
export const findCommonFolder = (gitDir: string): string => resolve(gitDir, readPointer(join(gitDir, "commondir")));

function searchUpwards(top: string): Repository | undefined {
  const gitDir = findGitFolder(top);
  // While a confined program runs, rho protects a missing .git with an empty folder, so only HEAD proves a repository.
  const hasHead = statSync(join(gitDir, "HEAD"), { throwIfNoEntry: false });
  if (hasHead) return { top, gitDir, commonDir: findCommonFolder(gitDir) };
  return top === dirname(top) ? undefined : searchUpwards(dirname(top));
}

/** The nearest repository at or above `folder`. One that can't be read counts as none. */
export const findRepository = (folder: string): Repository | undefined => orUndefined(() => searchUpwards(folder));

// Finds a folder's git repository by reading files, since starting git would cost more than the rest of a command.
import { readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

export interface Repository {
  /** The top of the working tree. */
  top: string;
  /** Holds this working tree's HEAD and index. */
  gitDir: string;
  /** What all worktrees of the repository share. */
  commonDir: string;
}

/** The path in a file that names another folder, like `commondir`. */
function pathNamedIn(file: string, prefix = ""): string | undefined {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile() || stats.size > 4096) return undefined;
  const text = readFileSync(file, "utf8").trim();
  return text.startsWith(prefix) ? resolve(dirname(file), text.slice(prefix.length)) : undefined;
}

/** The nearest repository at or above `folder`. One that can't be read counts as none. */
export function findRepository(folder: string): Repository | undefined {
  try {
    for (let top = folder; ; top = dirname(top)) {
      const gitDir = pathNamedIn(join(top, ".git"), "gitdir: ") ?? join(top, ".git");
      // A confined program's stand-in for a missing .git is an empty folder.
      if (statSync(join(gitDir, "HEAD"), { throwIfNoEntry: false })) {
        return { top, gitDir, commonDir: pathNamedIn(join(gitDir, "commondir")) ?? gitDir };
      }
      if (top === dirname(top)) return undefined;
    }
  } catch {
    return undefined;
  }
}

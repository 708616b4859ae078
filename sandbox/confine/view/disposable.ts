// Decides which of a program's changes can be thrown away without anyone missing them.
import { mkdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { entryAt } from "../../../base/files.ts";
import { findProgram } from "../../../base/paths.ts";
import { findGitFolder } from "../../../base/repository.ts";
import { isKeyFile } from "../../secrets/key-files.ts";
import { findTreesAround } from "../git.ts";
import { disablePrograms, queryGit, settingsAsVariables } from "../git-programs.ts";
import type { Job } from "../job.ts";
import type { Change } from "./diff.ts";
import { CACHE, OUTPUT } from "./output.ts";

/** These are ignored too, but an `npm install` that was thrown away must not pass for one that worked. */
const INSTALLED = /(^|\/)(node_modules|site-packages|vendor)\/./;

/**
 * `cache` is thrown away without a word. `output`, such as an ignored `dist/`, is thrown away with a line in the log.
 * `work` is what the program was run for.
 */
export type Worth = "cache" | "output" | "work";

/** Asks git which of these paths it tracks, and which it ignores. `scratch` is a folder for a stand-in repository. */
function askGit(paths: string[], root: string, job: Job, scratch: string): Record<"tracked" | "ignored", Set<string>> {
  const git = findProgram("git", job.env, root);
  if (!git) return { tracked: new Set(), ignored: new Set() };
  const [tree] = findTreesAround(root);
  // A .gitignore counts even before `git init`.
  for (const name of ["objects", "refs"]) mkdirSync(join(scratch, name), { recursive: true });
  writeFileSync(join(scratch, "HEAD"), "ref: refs/heads/main\n");
  writeFileSync(join(scratch, "ignore"), job.git?.lists.find(({ name }) => name === "ignore")?.text ?? "");
  const place = [`--git-dir=${tree ? findGitFolder(tree) : scratch}`, `--work-tree=${tree ?? root}`];
  const env = settingsAsVariables({ ...disablePrograms([]), "core.excludesFile": join(scratch, "ignore") });
  const ask = (args: string[], input?: string): string[] => queryGit(git, [...place, ...args], root, env, input);
  // Without the "./", git would read a name that starts with a colon as a pattern.
  const ignored = ask(["check-ignore", "--no-index", "-z", "--stdin"], paths.map((path) => `./${path}\0`).join(""));
  return { tracked: new Set(ask(["ls-files", "-z"])), ignored: new Set(ignored.map((path) => path.slice(2))) };
}

/** Whether the path lies at or under a hidden name that the project doesn't have. */
function isNewAndHidden(root: string, path: string): boolean {
  const hidden = /^(.*?\/)??\.[^/]+/s.exec(path)?.[0];
  return hidden !== undefined && !entryAt(join(root, hidden));
}

/** Judges changes that `permissions.write` doesn't grant. */
export function judgeChanges(changes: Change[], root: string, job: Job, scratch: string): (change: Change) => Worth {
  const toPath = ({ real, isFolder }: Change): string => relative(root, real) + (isFolder ? "/" : "");
  const isCache = (path: string): boolean => CACHE.some((pattern) => pattern.test(path));
  let known: ReturnType<typeof askGit> | undefined;
  return (change) => {
    const path = toPath(change);
    if (isCache(path) && (!change.existed || path.includes("node_modules/"))) return "cache";
    known ??= askGit(changes.map(toPath), root, job, scratch);
    if (known.tracked.has(path)) return "work";
    if (isCache(path)) return "cache";
    if (INSTALLED.test(path) || isKeyFile(path)) return "work";
    // An ignored file that was there before may be someone's data, such as a development database.
    if (known.ignored.has(path) && (!change.existed || OUTPUT.test(path))) return "output";
    return isNewAndHidden(root, path) ? "output" : "work";
  };
}

/** Whether a `read` glob names this output, as "coverage/**" does. The plugin then means to read what was written. */
export const namesOutput = (glob: string, path: string): boolean =>
  glob === path || OUTPUT.test(glob.replace(/[^/]*[*?[].*/s, ""));

// What the files in a git folder mean to a checkpoint. rho reads and writes them as files, so no hook ever runs.
import { execFile } from "node:child_process";
import { hash } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { promisify } from "node:util";
import { MB } from "../../base/bytes.ts";
import { findProgram, isWithin, realPath } from "../../base/paths.ts";
import { hasRegenerableName, OUTER_GIT, type Tree, tryReadPointer } from "./tree.ts";
import type { Version } from "./versions.ts";

const LISTING_MS = 20_000;

/**
 * - `ref`: a branch, a tag or the stash.
 * - `checkout`: HEAD, the index, and the files of a merge or a rebase that is under way. They go back together.
 * - `setting`: configuration and hooks, which are files like any other.
 * - `history`: objects, reflogs, remote branches and the rest. An undo puts back what is missing, and changes nothing else.
 * - `transient`: locks and temporary files, and `packed-refs`, whose lines are kept as refs.
 */
export type GitRole = "ref" | "checkout" | "setting" | "history" | "transient";

/** The first that matches. Each also matches under `modules/NAME/` and `worktrees/NAME/`. */
const ROLES: [RegExp, GitRole][] = [
  [/\.lock$|\/(packed-refs(\.new)?|gc\.pid)$|\/objects\/(\w+\/)?\.?tmp[_-]|\/lfs\/(tmp|cache)\//, "transient"],
  [/\/logs\/refs\/stash$/, "ref"],
  [/\/logs\/(HEAD$|refs\/)|(?<!\/refs\/.*)\/refs\/(remotes|prefetch)\//, "history"],
  [/\/refs\/./, "ref"],
  [/\/objects\/|\/(FETCH|ORIG)_HEAD$/, "history"],
  [/\/(index|\w*HEAD|MERGE_MSG|MERGE_MODE|BISECT_\w+)$|\/(rebase-\w+|sequencer)(\/|$)|\/reftable\//, "checkout"],
  [/\/(config|config\.worktree|commondir|gitdir|shallow)$|\/(hooks|info)\/(?!refs$)/, "setting"],
];

/** Undefined for a name outside any git folder. */
export function gitRoleOf(name: string, isFolder = false): GitRole | undefined {
  const inside = /(?:^|\/)\.git(\/.*)?$/s.exec(name);
  if (!inside?.[1]) return inside && isFolder ? "history" : undefined;
  const role = ROLES.find(([pattern]) => pattern.test(inside[1] ?? ""))?.[1] ?? "history";
  // A folder of refs comes and goes with them, and a later ref may take its name.
  if (isFolder && /\/refs\/[^/]+\/./.test(inside[1])) return "transient";
  return isFolder && (role === "ref" || role === "setting") ? "history" : role;
}

/** A file that is named by its contents, and so never changes. */
export const isGitObject = (name: string): boolean =>
  /(^|\/)\.git\/(.+\/)?objects\/([\da-f]{2}\/){1,2}[\da-f]{38,}$|(^|\/)\.git\/(.+\/)?objects\/pack\/pack-/.test(name);

/** A file that holds one ref's value. */
export const isRefFile = (name: string): boolean =>
  gitRoleOf(name) !== undefined && /\/HEAD$|\.git\/(.+\/)?refs\/./.test(name) && !/\/logs\/(HEAD$|refs\/)/.test(name);

/** The HEAD of a working tree. */
export const isHead = (name: string): boolean => name.endsWith("/HEAD") && gitRoleOf(name) === "checkout";

/** The name of the branch that a HEAD with that version has checked out. */
export function branchOf(head: string, version: Version | undefined): string | undefined {
  const branch = version?.kind === "ref" && /^ref: (refs\/heads\/.+)/.exec(version.value)?.[1];
  return branch ? `${head.replace(/(\/worktrees\/[^/]+)?\/HEAD$/, "")}/${branch}` : undefined;
}

/** A ref's git folder, and its name in there. */
export function splitRef(name: string): { folder: string; ref: string } | undefined {
  const [, folder, ref] =
    /^((?:.*\/)?\.git(?:\/(?:modules|worktrees)\/.+?)?)\/(?:logs\/)?(refs\/.+)$/s.exec(name) ?? [];
  return folder && ref ? { folder, ref } : undefined;
}

/** Each ref's name and value. */
export const parsePackedRefs = (text: string): [string, string][] =>
  [...text.matchAll(/^([\da-f]{40,}) (refs\/\S+)$/gm)].flatMap(([, value = "", ref = ""]): [string, string][] =>
    // A line of this file becomes a path that an undo writes.
    ref.includes("..") ? [] : [[ref, value]],
  );

/** The text of `packed-refs` without one ref, and without the line that peels it. */
export const withoutPackedRef = (text: string, ref: string): string =>
  text.replace(new RegExp(`^[\\da-f]+ ${RegExp.escape(ref)}\\n(\\^[\\da-f]+\\n)?`, "m"), "");

export interface IndexSummary {
  /** A hash of what is staged. */
  staged: string;
  /** Files that git tracks in folders that would pass for regenerable. */
  tracked: string[];
}

/** What a command of git's prints that only reads the git folder of `name`. Undefined if git is missing or fails. */
async function askGit(tree: Tree, name: string, command: string[]): Promise<string | undefined> {
  const git = findProgram("git", process.env, tree.root);
  if (!git) return undefined;
  // Boundary: project -> host. These two settings are the only ones by which a listing could start another program.
  const inert = ["-c", "core.fsmonitor=false", "-c", "protocol.allow=never"];
  const args = [...inert, `--git-dir=${dirname(tree.textPathOf(name))}`, ...command];
  const env = { GIT_CONFIG_NOSYSTEM: "1", GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "", GIT_OPTIONAL_LOCKS: "0" };
  const options = { cwd: tree.root, env, timeout: LISTING_MS, maxBuffer: 256 * MB };
  return (await promisify(execFile)(git, args, options).catch(() => undefined))?.stdout;
}

export async function readIndex(tree: Tree, name: string): Promise<IndexSummary | undefined> {
  const listed = await askGit(tree, name, ["ls-files", "--stage", "-v", "-z"]);
  if (listed === undefined) return undefined;
  const paths = listed.split("\0").map((line) => line.slice(line.indexOf("\t") + 1));
  const tracked = paths.filter((path) => hasRegenerableName(path) && !path.split("/").includes(".."));
  return { staged: hash("sha256", listed), tracked };
}

/** The files that differ between two commits of the repository that has that HEAD. */
export async function filesBetween(tree: Tree, head: string, commits: [string, string]): Promise<string[]> {
  if (!commits.every((commit) => /^[\da-f]{40,}$/.test(commit))) return [];
  const listed = await askGit(tree, head, ["diff-tree", "-r", "--name-only", "-z", ...commits]);
  return listed?.split("\0").filter(Boolean) ?? [];
}

/**
 * The names that belong to the repository's working trees outside the project: their own files in the git folder, and
 * the branches that they have checked out. Someone else is at work there.
 */
export function namesOfOtherWorktrees(tree: Tree): Set<string> {
  const folder = tree.outerGit ? OUTER_GIT : ".git";
  const linked = tree.textPathOf(`${folder}/worktrees`);
  const others = (existsSync(linked) ? readdirSync(linked) : [])
    .filter((name) => {
      const pointer = tryReadPointer(`${linked}/${name}/gitdir`);
      return pointer && !isWithin(tree.root, realPath(resolve(linked, name, pointer)));
    })
    .map((name) => `${folder}/worktrees/${name}`);
  const names = new Set(others);
  if (tree.outerGit && tree.outerGit.own !== OUTER_GIT) {
    others.push(OUTER_GIT);
    for (const name of readdirSync(tree.outerGit.path)) {
      if (name === "modules" || gitRoleOf(`${OUTER_GIT}/${name}`) === "checkout") names.add(`${OUTER_GIT}/${name}`);
    }
  }
  for (const other of others) {
    const branch = /^ref: (.+)/.exec(tryReadPointer(tree.textPathOf(`${other}/HEAD`)))?.[1];
    if (branch) names.add(`${folder}/${branch}`);
  }
  return names;
}

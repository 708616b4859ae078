// Classifies the files in a git folder. Checkpoints restore them as plain files, not through git, so no hook runs.
import { execFile } from "node:child_process";
import { hash } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { promisify } from "node:util";
import { MB } from "../../base/bytes.ts";
import { findProgram, isWithin, realPath } from "../../base/paths.ts";
import { hasRegenerableName, OUTER_GIT, type Tree, tryReadPointer } from "./tree.ts";
import type { Version } from "./versions.ts";

const QUERY_TIMEOUT_MS = 20_000;

/**
 * - `ref`: a branch, a tag or the stash.
 * - `checkout`: HEAD, the index, and the files of a merge or a rebase that is under way. They go back together.
 * - `setting`: configuration and hooks, which are files like any other.
 * - `history`: objects, reflogs, remote branches and the rest. An undo only puts back what is missing.
 * - `transient`: locks and temporary files, and `packed-refs`, whose lines are kept as refs.
 */
export type GitRole = "ref" | "checkout" | "setting" | "history" | "transient";

/** The first pattern that matches decides. Each also matches under `modules/NAME/` and `worktrees/NAME/`. */
const ROLES: [RegExp, GitRole][] = [
  [/\.lock$|\/(packed-refs(\.new)?|gc\.pid)$|\/objects\/(\w+\/)?\.?tmp[_-]|\/lfs\/(tmp|cache)\//, "transient"],
  [/\/logs\/refs\/stash$/, "ref"],
  [/\/logs\/(HEAD$|refs\/)|(?<!\/refs\/.*)\/refs\/(remotes|prefetch)\//, "history"],
  [/\/refs\/./, "ref"],
  [/\/objects\/|\/(FETCH|ORIG)_HEAD$/, "history"],
  [/\/(index|\w*HEAD|MERGE_MSG|MERGE_MODE|BISECT_\w+)$|\/(rebase-\w+|sequencer)(\/|$)|\/reftable\//, "checkout"],
  [/\/(config|config\.worktree|commondir|gitdir|shallow)$|\/(hooks|info)\/(?!refs$)/, "setting"],
];

/** Returns `undefined` for a name outside any git folder. */
export function getGitRole(name: string, isFolder = false): GitRole | undefined {
  const inside = /(?:^|\/)\.git(\/.*)?$/s.exec(name);
  if (!inside?.[1]) return inside && isFolder ? "history" : undefined;
  const role = ROLES.find(([pattern]) => pattern.test(inside[1] ?? ""))?.[1] ?? "history";
  // git creates and removes a folder such as `refs/heads/feature` with its refs, and a later ref may take its name.
  if (isFolder && /\/refs\/[^/]+\/./.test(inside[1])) return "transient";
  return isFolder && (role === "ref" || role === "setting") ? "history" : role;
}

/** Whether this is one of git's objects or packs, which are named by their content and so never change. */
export const isGitObject = (name: string): boolean =>
  /(^|\/)\.git\/(.+\/)?objects\/([\da-f]{2}\/){1,2}[\da-f]{38,}$|(^|\/)\.git\/(.+\/)?objects\/pack\/pack-/.test(name);

/** Whether this file holds the value of one ref. */
export const isRefFile = (name: string): boolean =>
  getGitRole(name) !== undefined && /\/HEAD$|\.git\/(.+\/)?refs\/./.test(name) && !/\/logs\/(HEAD$|refs\/)/.test(name);

/** Whether this is the HEAD of a working tree. */
export const isHead = (name: string): boolean => name.endsWith("/HEAD") && getGitRole(name) === "checkout";

/** Returns the file name of the branch that this version of a HEAD points to. */
export function findBranch(head: string, version: Version | undefined): string | undefined {
  const branch = version?.kind === "ref" && /^ref: (refs\/heads\/.+)/.exec(version.value)?.[1];
  return branch ? `${head.replace(/(\/worktrees\/[^/]+)?\/HEAD$/, "")}/${branch}` : undefined;
}

/** Splits a name such as ".git/refs/heads/main" into the git folder and the ref. */
export function splitRef(name: string): { folder: string; ref: string } | undefined {
  const [, folder, ref] =
    /^((?:.*\/)?\.git(?:\/(?:modules|worktrees)\/.+?)?)\/(?:logs\/)?(refs\/.+)$/s.exec(name) ?? [];
  return folder && ref ? { folder, ref } : undefined;
}

/** Returns the name and the value of each ref in the text of `packed-refs`. */
export const parsePackedRefs = (text: string): [string, string][] =>
  [...text.matchAll(/^([\da-f]{40,}) (refs\/\S+)$/gm)].flatMap(([, value = "", ref = ""]): [string, string][] =>
    // An undo writes to the path that a ref names, so the ref must not lead out of the git folder.
    ref.includes("..") ? [] : [[ref, value]],
  );

/** The text of `packed-refs` without one ref, and without the `^` line that follows an annotated tag. */
export const withoutPackedRef = (text: string, ref: string): string =>
  text.replace(new RegExp(`^[\\da-f]+ ${RegExp.escape(ref)}\\n(\\^[\\da-f]+\\n)?`, "m"), "");

interface IndexSummary {
  /** A hash of what is staged. */
  staged: string;
  /** Files that git tracks in folders that a scan would skip as regenerable. */
  tracked: string[];
}

/** Runs a read-only git command on the git folder that holds `name`. Returns `undefined` if git is missing or fails. */
async function queryGit(tree: Tree, name: string, command: string[]): Promise<string | undefined> {
  const git = findProgram("git", process.env, tree.root);
  if (!git) return undefined;
  // Boundary: project -> host. These stop the repository's config from making git start another program.
  const inert = ["-c", "core.fsmonitor=false", "-c", "protocol.allow=never"];
  const args = [...inert, `--git-dir=${dirname(tree.toTextPath(name))}`, ...command];
  const env = { GIT_CONFIG_NOSYSTEM: "1", GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "", GIT_OPTIONAL_LOCKS: "0" };
  const options = { cwd: tree.root, env, timeout: QUERY_TIMEOUT_MS, maxBuffer: 256 * MB };
  return (await promisify(execFile)(git, args, options).catch(() => undefined))?.stdout;
}

export async function readIndex(tree: Tree, name: string): Promise<IndexSummary | undefined> {
  const listed = await queryGit(tree, name, ["ls-files", "--stage", "-v", "-z"]);
  if (listed === undefined) return undefined;
  const paths = listed.split("\0").map((line) => line.slice(line.indexOf("\t") + 1));
  const tracked = paths.filter((path) => hasRegenerableName(path) && !path.split("/").includes(".."));
  return { staged: hash("sha256", listed), tracked };
}

/** Lists the files that differ between two commits of the repository that `head` belongs to. */
export async function listChangedFiles(tree: Tree, head: string, commits: [string, string]): Promise<string[]> {
  if (!commits.every((commit) => /^[\da-f]{40,}$/.test(commit))) return [];
  const listed = await queryGit(tree, head, ["diff-tree", "-r", "--name-only", "-z", ...commits]);
  return listed?.split("\0").filter(Boolean) ?? [];
}

/**
 * Lists the git files and checked-out branches of the repository's worktrees outside the project. Someone else may be
 * working there, so an undo leaves these alone.
 */
export function listOtherWorktreeNames(tree: Tree): Set<string> {
  const folder = tree.outerGit ? OUTER_GIT : ".git";
  const linked = tree.toTextPath(`${folder}/worktrees`);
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
      if (name === "modules" || getGitRole(`${OUTER_GIT}/${name}`) === "checkout") names.add(`${OUTER_GIT}/${name}`);
    }
  }
  for (const other of others) {
    const branch = /^ref: (.+)/.exec(tryReadPointer(tree.toTextPath(`${other}/HEAD`)))?.[1];
    if (branch) names.add(`${folder}/${branch}`);
  }
  return names;
}

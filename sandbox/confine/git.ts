// Finds git's hooks and configuration files, which a confined program must not write.

import { existsSync, lstatSync, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { orUndefined } from "../../base/fallback.ts";
import { isFile, tryListFolder } from "../../base/files.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { findCommonFolder, findGitFolder, readPointer } from "../../base/repository.ts";
import { findWorktreeRepository } from "./environment.ts";
import { expandHome, type GitSetting, listSettingsFiles, readGitSettings } from "./git-settings.ts";

/** How many folders deep to search for repositories inside the project. */
const MAX_DEPTH = 3;
/** The files in a git folder that hold its configuration, or name another folder that does. */
const FILES = ["config", "config.worktree", "commondir", "gitdir"];
/** The hooks that githooks(5) lists. */
const HOOK_NAMES =
  `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
  post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update
  reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman p4-changelist
  p4-prepare-changelist p4-post-changelist p4-pre-submit post-index-change`.split(/\s+/);
/** Matches the settings whose value is a command that git runs during ordinary work. */
const COMMAND =
  /^(hook\..*\.command|core\.fsmonitor|filter\..*\.(clean|smudge|process)|merge\..*\.driver|diff\..*\.(textconv|command))$/s;
/** The script that a command starts with: its first word if that is a path, or the file given to an interpreter. */
const SCRIPT =
  /^\s*(?:(?:\S*\/)?(?:(?:ba|da|z)?sh|node|python[\d.]*|ruby|perl)\s+["']?(?!-)|["']?(?=[^\s"']*\/))([^\s"']+)/;

/**
 * The paths that tell git which programs to run. A confined program that wrote one could get its code run unconfined.
 * The paths may contain links.
 */
export interface GitPaths {
  folders: string[];
  files: string[];
  /** If the project is a worktree or a submodule, its git folder, which lies outside it. */
  repository: string[];
  /** Whether the project has no repository yet. */
  isNew: boolean;
}

const listPaths = (folder: string, kind: "isSymbolicLink" | "isDirectory"): string[] =>
  tryListFolder(folder).flatMap((entry) => (entry[kind]() ? join(folder, entry.name) : []));
const listLinks = (folder: string): string[] => listPaths(folder, "isSymbolicLink");
const listFolders = (folder: string): string[] => listPaths(folder, "isDirectory");

/** Finds the working trees of the repositories inside a folder. */
export function findTreesUnder(folder: string, depth: number = MAX_DEPTH): string[] {
  if (depth === 0) return [];
  return listFolders(folder)
    .filter((inner) => !/^(\.git|node_modules)$/.test(basename(inner)))
    .flatMap((inner) => [...(existsSync(join(inner, ".git")) ? [inner] : []), ...findTreesUnder(inner, depth - 1)]);
}

/** A git folder, and those of its worktrees and submodules. A submodule's name may have slashes. */
function listGitFolders(folder: string): string[] {
  const modules = (place: string): string[] =>
    listFolders(place).flatMap((inner) => (existsSync(join(inner, "config")) ? listGitFolders(inner) : modules(inner)));
  return [folder, ...listFolders(join(folder, "worktrees")), ...modules(join(folder, "modules"))];
}

/** If `root` is a submodule, finds its git folder. `core.worktree` must point back, as `.git` could name any folder. */
function findSubmoduleFolder(root: string, settings: GitSetting[]): string[] {
  const folder = realPath(findGitFolder(root));
  const isOurs = settings.some(
    ({ file = "/", key, value }) =>
      key === "core.worktree" && realPath(dirname(file)) === folder && realPath(resolve(folder, value)) === root,
  );
  return isOurs && !isWithin(root, folder) ? [folder] : [];
}

/** The `.git` files of a repository's linked worktrees, wherever those are. */
export const findWorktreeLinks = (tree: string): string[] =>
  listFolders(join(findCommonFolder(findGitFolder(tree)), "worktrees"))
    .map((folder) => ({ folder, link: resolve(folder, readPointer(join(folder, "gitdir"))) }))
    .filter(
      ({ folder, link }) => basename(link) === ".git" && realPath(findGitFolder(dirname(link))) === realPath(folder),
    )
    .map(({ link }) => link);

/** The working trees that hold `folder`, nearest first. */
export function findTreesAround(folder: string): string[] {
  const outer = dirname(folder) === folder ? [] : findTreesAround(dirname(folder));
  return existsSync(join(folder, ".git")) ? [folder, ...outer] : outer;
}

/** The checked-out submodules of a working tree, at any depth. */
function findSubmoduleTrees(tree: string): string[] {
  const file = join(tree, ".gitmodules");
  const paths = isFile(file) ? [...readFileSync(file, "utf8").matchAll(/^\s*path\s*=\s*"?(.+?)"?\s*$/gm)] : [];
  return paths
    .map(([, path = ""]) => realPath(resolve(tree, path)))
    .filter((inner) => inner !== tree && isWithin(tree, inner) && existsSync(join(inner, ".git")))
    .flatMap((inner) => [inner, ...findSubmoduleTrees(inner)]);
}

/** Ignores a broken configuration in a repository other than the project's: git refuses to run there anyway. */
const readSettingsIfValid = (tree: string, env: NodeJS.ProcessEnv, root: string): GitSetting[] =>
  orUndefined(() => readGitSettings(tree, env, root)) ?? [];

/** The hooks of one working tree, and the files that its settings come from. Some may lie outside it. */
export function findHooksAndSettings(
  tree: string,
  env: NodeJS.ProcessEnv,
  root: string,
): Pick<GitPaths, "folders" | "files"> {
  const settings = tree === root ? readGitSettings(root, env) : readSettingsIfValid(tree, env, root);
  const values = (key: RegExp): string[] =>
    settings.flatMap((one) => (key.test(one.key) && one.value ? one.value : []));
  const place = (path: string): string => resolve(tree, expandHome(path, env));
  // husky's hooks are in .husky/_, and each runs the script of the same name in the folder above.
  const named = values(/^core\.hookspath$/).flatMap((path) => [place(path), place(path.replace(/\/_\/?$/, ""))]);
  const all = [...new Set([join(findCommonFolder(findGitFolder(tree)), "hooks"), ...named])];
  // A hooks folder that contains the whole project can't be made read-only, so only the hook files in it are.
  const holdsProject = (folder: string): boolean => isWithin(realPath(folder), root);
  const folders = all.filter((folder) => !holdsProject(folder));
  const files = [
    ...all.filter(holdsProject).flatMap((folder) => HOOK_NAMES.map((name) => join(folder, name))),
    ...folders.flatMap(listLinks),
    ...values(COMMAND).flatMap((line) => SCRIPT.exec(line)?.slice(1).map(place) ?? []),
    ...new Set(listSettingsFiles(settings, env)),
  ];
  return { folders, files };
}

/** Finds the working trees whose hooks could be in the project: its own, enclosing ones, worktrees and submodules. */
export function findRelatedTrees(root: string): string[] {
  const worktrees = findWorktreeLinks(root).map((link) => dirname(link));
  return [...new Set([root, ...findTreesAround(root), ...worktrees, ...findSubmoduleTrees(root)])];
}

export function findGitPaths(
  root: string,
  settings: GitSetting[],
  env: NodeJS.ProcessEnv,
  inner: string[] = findTreesUnder(root),
): GitPaths {
  const entry = lstatSync(join(root, ".git"), { throwIfNoEntry: false });
  const isNew = !entry || (entry.isDirectory() && readdirSync(join(root, ".git")).length === 0);
  const repository = [...findWorktreeRepository(root), ...findSubmoduleFolder(root, settings)];
  const trees = [...(isNew ? [] : [root]), ...inner.filter((tree) => existsSync(join(tree, ".git")))];
  const gitFolders = [...new Set([...trees.map(findGitFolder), ...repository].flatMap(listGitFolders))];
  const hooks = gitFolders
    .filter((folder) => !isFile(join(folder, "commondir")))
    .map((folder) => join(folder, "hooks"));
  const named = [...new Set([...findRelatedTrees(root), ...trees])].map((tree) =>
    findHooksAndSettings(tree, env, root),
  );
  const folders = [...hooks, ...named.flatMap((one) => one.folders)].filter(
    (folder) => !(isNew && isWithin(join(root, ".git"), folder)),
  );
  const files = [
    join(root, "HEAD"), // With a HEAD, git could take the root for a git folder, and read ./config.
    ...trees.map((tree) => join(tree, ".git")).filter(isFile),
    ...gitFolders.flatMap((folder) => FILES.map((name) => join(folder, name))),
    ...hooks.flatMap(listLinks),
    ...named.flatMap((one) => one.files),
  ];
  return { folders: [...new Set(folders)], files: [...new Set(files)], repository, isNew };
}

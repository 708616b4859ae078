// Finds the paths that tell git which programs to run.

import { existsSync, lstatSync, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { orUndefined } from "../../base/fallback.ts";
import { isFile, tryListFolder } from "../../base/files.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { findCommonFolder, findGitFolder, readPointer } from "../../base/repository.ts";
import { repositoryOf } from "./environment.ts";
import { expandHome, type GitSetting, listSettingsFiles, readGitSettings } from "./git-settings.ts";

/** How far down repositories inside the project are sought. */
const MAX_DEPTH = 3;
/** Each of these, in a git folder, is its configuration or names another folder that has it. */
const FILES = ["config", "config.worktree", "commondir", "gitdir"];
/** As githooks(5) lists them. */
const HOOK_NAMES =
  `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
  post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update
  reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman p4-changelist
  p4-prepare-changelist p4-post-changelist p4-pre-submit post-index-change`.split(/\s+/);
/** The settings that are commands which git runs in the course of ordinary work. */
const COMMAND =
  /^(hook\..*\.command|core\.fsmonitor|filter\..*\.(clean|smudge|process)|merge\..*\.driver|diff\..*\.(textconv|command))$/s;
/** The script that a command starts with: its first word if that is a path, or the file given to an interpreter. */
const SCRIPT =
  /^\s*(?:(?:\S*\/)?(?:(?:ba|da|z)?sh|node|python[\d.]*|ruby|perl)\s+["']?(?!-)|["']?(?=[^\s"']*\/))([^\s"']+)/;

/** What tells git which programs to run, and so would run them outside the confinement. Paths may hold links. */
export interface GitPaths {
  folders: string[];
  files: string[];
  /** The history of a worktree or a submodule, which lies outside it. */
  repository: string[];
  /** There is no repository yet. */
  isNew: boolean;
}

const listPaths = (folder: string, kind: "isSymbolicLink" | "isDirectory"): string[] =>
  tryListFolder(folder).flatMap((entry) => (entry[kind]() ? join(folder, entry.name) : []));
const linksIn = (folder: string): string[] => listPaths(folder, "isSymbolicLink");
const foldersIn = (folder: string): string[] => listPaths(folder, "isDirectory");

/** The repositories inside a folder. */
export function findTreesUnder(folder: string, depth: number = MAX_DEPTH): string[] {
  if (depth === 0) return [];
  return foldersIn(folder)
    .filter((inner) => !/^(\.git|node_modules)$/.test(basename(inner)))
    .flatMap((inner) => [...(existsSync(join(inner, ".git")) ? [inner] : []), ...findTreesUnder(inner, depth - 1)]);
}

/** A git folder, and those of its worktrees and submodules. A submodule's name may have slashes. */
function withInner(folder: string): string[] {
  const modules = (place: string): string[] =>
    foldersIn(place).flatMap((inner) => (existsSync(join(inner, "config")) ? withInner(inner) : modules(inner)));
  return [folder, ...foldersIn(join(folder, "worktrees")), ...modules(join(folder, "modules"))];
}

/** A submodule's history is in the repository around it, which must name this folder too. */
function submoduleOf(root: string, settings: GitSetting[]): string[] {
  const folder = realPath(findGitFolder(root));
  const isOurs = settings.some(
    ({ file = "/", key, value }) =>
      key === "core.worktree" && realPath(dirname(file)) === folder && realPath(resolve(folder, value)) === root,
  );
  return isOurs && !isWithin(root, folder) ? [folder] : [];
}

/** The `.git` files of a repository's linked worktrees, wherever those are. */
export const findWorktreeLinks = (tree: string): string[] =>
  foldersIn(join(findCommonFolder(findGitFolder(tree)), "worktrees"))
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
function submoduleTrees(tree: string): string[] {
  const file = join(tree, ".gitmodules");
  const paths = isFile(file) ? [...readFileSync(file, "utf8").matchAll(/^\s*path\s*=\s*"?(.+?)"?\s*$/gm)] : [];
  return paths
    .map(([, path = ""]) => realPath(resolve(tree, path)))
    .filter((inner) => inner !== tree && isWithin(tree, inner) && existsSync(join(inner, ".git")))
    .flatMap((inner) => [inner, ...submoduleTrees(inner)]);
}

/** Another repository's broken configuration must not stop work on the project. git runs nothing there. */
const settingsIfReadable = (tree: string, env: NodeJS.ProcessEnv, root: string): GitSetting[] =>
  orUndefined(() => readGitSettings(tree, env, root)) ?? [];

/** The hooks of one working tree, and the files that its settings come from. Some may lie outside it. */
export function findHooksAndSettings(
  tree: string,
  env: NodeJS.ProcessEnv,
  root: string,
): Pick<GitPaths, "folders" | "files"> {
  const settings = tree === root ? readGitSettings(root, env) : settingsIfReadable(tree, env, root);
  const values = (key: RegExp): string[] =>
    settings.flatMap((one) => (key.test(one.key) && one.value ? one.value : []));
  const place = (path: string): string => resolve(tree, expandHome(path, env));
  // husky's are in .husky/_, and each runs its namesake in the folder above.
  const named = values(/^core\.hookspath$/).flatMap((path) => [place(path), place(path.replace(/\/_\/?$/, ""))]);
  const all = [...new Set([join(findCommonFolder(findGitFolder(tree)), "hooks"), ...named])];
  // A folder that holds the whole project can't be closed, so only the hooks' names are.
  const holdsProject = (folder: string): boolean => isWithin(realPath(folder), root);
  const folders = all.filter((folder) => !holdsProject(folder));
  const files = [
    ...all.filter(holdsProject).flatMap((folder) => HOOK_NAMES.map((name) => join(folder, name))),
    ...folders.flatMap(linksIn),
    ...values(COMMAND).flatMap((line) => SCRIPT.exec(line)?.slice(1).map(place) ?? []),
    ...new Set(listSettingsFiles(settings, env)),
  ];
  return { folders, files };
}

/** The working trees whose hooks could lie anywhere in the project: its own, those around it, and their relatives. */
export function findRelatedTrees(root: string): string[] {
  const worktrees = findWorktreeLinks(root).map((link) => dirname(link));
  return [...new Set([root, ...findTreesAround(root), ...worktrees, ...submoduleTrees(root)])];
}

export function findGitPaths(
  root: string,
  settings: GitSetting[],
  env: NodeJS.ProcessEnv,
  inner: string[] = findTreesUnder(root),
): GitPaths {
  const entry = lstatSync(join(root, ".git"), { throwIfNoEntry: false });
  const isNew = !entry || (entry.isDirectory() && readdirSync(join(root, ".git")).length === 0);
  const repository = [...repositoryOf(root), ...submoduleOf(root, settings)];
  const trees = [...(isNew ? [] : [root]), ...inner.filter((tree) => existsSync(join(tree, ".git")))];
  const gitFolders = [...new Set([...trees.map(findGitFolder), ...repository].flatMap(withInner))];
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
    join(root, "HEAD"), // With it, git could take the root itself for a repository, and ./config for its own.
    ...trees.map((tree) => join(tree, ".git")).filter(isFile),
    ...gitFolders.flatMap((folder) => FILES.map((name) => join(folder, name))),
    ...hooks.flatMap(linksIn),
    ...named.flatMap((one) => one.files),
  ];
  return { folders: [...new Set(folders)], files: [...new Set(files)], repository, isNew };
}

import { execFile } from "node:child_process";
import { existsSync, lstatSync, readdirSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { RhoError } from "../../kernel/errors.ts";
import { findProgram, isWithin, realPath } from "../paths.ts";
import { repositoryOf } from "./surroundings.ts";

const CONFIG_MS = 20_000;
/** How far down repositories inside the project are sought. */
const MAX_DEPTH = 3;
const MAX_POINTER_BYTES = 4096;
/** Each of these, in a git folder, is its configuration or names another folder that has it. */
const FILES = ["config", "config.worktree", "commondir", "gitdir"];

/** One line of git's configuration. */
export interface GitSetting {
  file: string;
  /** Section and name in lower case, as in `core.hookspath`. */
  key: string;
  value: string;
}

/** What tells git which programs to run, and so would run them outside the confinement. Paths may hold links. */
export interface GitPaths {
  folders: string[];
  files: string[];
  /** The history of a worktree or a submodule, which lies outside it. */
  repository: string[];
  /** There is no repository yet. */
  isNew: boolean;
}

function entriesOf(folder: string): string[] {
  try {
    return readdirSync(folder).map((name) => join(folder, name));
  } catch {
    return [];
  }
}

function foldersIn(folder: string): string[] {
  try {
    const entries = readdirSync(folder, { withFileTypes: true });
    return entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(folder, name));
  } catch {
    return [];
  }
}

const isFile = (path: string): boolean => existsSync(path) && statSync(path).isFile();

/** The folder that `.git` is, or names. */
function gitFolderOf(tree: string): string {
  const entry = join(tree, ".git");
  const text = isFile(entry) && statSync(entry).size <= MAX_POINTER_BYTES ? readFileSync(entry, "utf8") : "";
  return resolve(tree, /^gitdir: ([^\0\r\n]+)/.exec(text)?.[1] ?? ".git");
}

export const expandHome = (path: string, env: NodeJS.ProcessEnv): string =>
  path.replace(/^~(?=\/|$)/, () => env.HOME || homedir());

/** As the user's own git sees it in this project. Listing it runs nothing that it names. */
export async function gitSettings(root: string, env: NodeJS.ProcessEnv): Promise<GitSetting[]> {
  const git = findProgram("git", env, root);
  if (!git) return [];
  const passed = Object.entries(env).filter(([name]) =>
    /^(HOME|XDG_CONFIG_HOME|GIT_CONFIG_(GLOBAL|SYSTEM))$/.test(name),
  );
  const args = [`--git-dir=${gitFolderOf(root)}`, "config", "--list", "--includes", "--show-origin", "--null"];
  const options = { cwd: root, env: Object.fromEntries(passed), timeout: CONFIG_MS };
  const { stdout } = await promisify(execFile)(git, args, options).catch((error) => {
    throw new RhoError("exec_failed", {
      problem: `git can't read its configuration, so rho can't tell where its hooks are: ${error.stderr?.trim() || error.message}.`,
      remedy: "A person must mend that file.",
    });
  });
  return [...stdout.matchAll(/file:([^\0]*)\0([^\n\0]*)\n?([^\0]*)\0/g)].map(([, file = "", key = "", value = ""]) => ({
    file: resolve(root, file),
    key,
    value,
  }));
}

/** The repositories inside a folder. */
export function treesUnder(folder: string, depth: number = MAX_DEPTH): string[] {
  if (depth === 0) return [];
  return foldersIn(folder)
    .filter((inner) => !/^(\.git|node_modules)$/.test(basename(inner)))
    .flatMap((inner) => [...(existsSync(join(inner, ".git")) ? [inner] : []), ...treesUnder(inner, depth - 1)]);
}

/** A git folder, and those of its worktrees and submodules. A submodule's name may have slashes. */
function withInner(folder: string): string[] {
  const modules = (place: string): string[] =>
    foldersIn(place).flatMap((inner) => (existsSync(join(inner, "config")) ? withInner(inner) : modules(inner)));
  return [folder, ...foldersIn(join(folder, "worktrees")), ...modules(join(folder, "modules"))];
}

/** A submodule's history is in the repository around it, which must name this folder too. */
function submoduleOf(root: string, settings: GitSetting[]): string[] {
  const folder = realPath(gitFolderOf(root));
  const isOurs = settings.some(
    ({ file, key, value }) =>
      key === "core.worktree" && realPath(dirname(file)) === folder && realPath(resolve(folder, value)) === root,
  );
  return isOurs && !isWithin(root, folder) ? [folder] : [];
}

export function gitPaths(
  root: string,
  settings: GitSetting[],
  env: NodeJS.ProcessEnv,
  inner: string[] = treesUnder(root),
): GitPaths {
  const entry = lstatSync(join(root, ".git"), { throwIfNoEntry: false });
  const isNew = !entry || (entry.isDirectory() && readdirSync(join(root, ".git")).length === 0);
  const repository = [...repositoryOf(root), ...submoduleOf(root, settings)];
  const trees = [...(isNew ? [] : [root]), ...inner.filter((tree) => existsSync(join(tree, ".git")))];
  const gitFolders = [...new Set([...trees.map(gitFolderOf), ...repository].flatMap(withInner))];
  const named = (key: RegExp): GitSetting[] => settings.filter((setting) => key.test(setting.key) && setting.value);
  const hooks = [
    ...gitFolders.filter((folder) => !isFile(join(folder, "commondir"))).map((folder) => join(folder, "hooks")),
    // husky's are in .husky/_, and each runs its namesake in the folder above.
    ...named(/^core\.hookspath$/).map(({ value }) => resolve(root, expandHome(value, env).replace(/\/_\/?$/, ""))),
  ];
  const files = [
    join(root, "HEAD"), // With it, git could take the root itself for a repository, and ./config for its own.
    ...trees.map((tree) => join(tree, ".git")).filter(isFile),
    ...gitFolders.flatMap((folder) => FILES.map((name) => join(folder, name))),
    ...hooks.flatMap(entriesOf).filter((hook) => lstatSync(hook, { throwIfNoEntry: false })?.isSymbolicLink()),
    ...settings.map(({ file }) => file),
    ...named(/^include(if\..*)?\.path$/).map(({ file, value }) => resolve(dirname(file), expandHome(value, env))),
  ];
  return { folders: hooks.filter((folder) => folder !== root), files: [...new Set(files)], repository, isNew };
}

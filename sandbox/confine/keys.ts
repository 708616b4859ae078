// Hides the project's key files, such as `.env`, from a plugin's program.

import { copyFileSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { isFile, tryListFolder } from "../../base/files.ts";
import { findProgram, isWithin, realPath } from "../../base/paths.ts";
import { findGitFolder } from "../../base/repository.ts";
import { compileGlob } from "../effects/files/globs.ts";
import { isKeyFile } from "../secrets/key-files.ts";
import { findWorktreeRepository } from "./environment.ts";
import { findTreesAround } from "./git.ts";
import { disablePrograms, LIST_KEYS_ARGS, queryGit, settingsAsVariables } from "./git-programs.ts";
import { formatSettings, listSettings } from "./git-settings.ts";
import type { Rules } from "./job.ts";

const GIT_CONFIG = /(^|\/)\.git\/(.*\/)?config(\.worktree)?$/s;
/** Git's history folders are not searched: they are large, and a branch in them may be called `config`. */
const GIT_HISTORY = /(^|\/)\.git\/(.*\/)?(?<!\/(modules|worktrees)\/)(objects|refs|logs)$/s;
/** The configuration sections that git needs to read a repository. Any other section may hold a token. */
const GIT_NEEDS =
  /^(core|extensions|index|feature|remote|branch|submodule|user|filter|diff|merge|log|status|blame|mailmap|i18n|attr|lfs|include|includeif)\./;
const NAMES_A_KEY = /auth(?!or)|token|passw|secret|credential|header|proxy|sshcommand|key$/i;
const URL_CREDENTIALS = /(?<=:\/\/)[^/\s]*@|(?<=:\/\/\S*)\?\S*/g;
/** The settings of an `.npmrc` that can't hold a key: a short word, a small number, a pattern or a bare URL. */
const PLAIN_NPM_LINE =
  /^\s*((?![a-z-]*(auth|token|pass|secret|key|otp))[a-z-]+\s*=\s*([a-z-]{1,12}|\d{1,4})|(@[\w.-]+:)?registry\s*=\s*https?:\/\/[\w.:-]+\/?|(save-prefix|(public-)?hoist-pattern\[\])\s*=.*|)\s*$/;

export interface HiddenKeys {
  /** Files that can't be opened, and folders that look empty. */
  hidden: string[];
  /** Maps a file, such as .git/config, to a copy without its keys, which is mounted over it. */
  copies: Map<string, string>;
}

/** Finds the key files and folders that no `readable` glob matches, as pairs of [real path, path from the root]. */
function findKeys({ root, hidden }: Rules, readable: string[]): [string, string][] {
  const globs = readable.map(compileGlob);
  const matches = (name: string, partial = false): boolean =>
    globs.some((glob) => glob.match(name.normalize("NFC"), partial));
  const found = new Map<string, string>();
  const visit = (folder: string, prefix: string): void => {
    // Every key file's path has a segment that starts with a dot, so most paths can be skipped quickly.
    const isUnderDot = /(^|\/)\./.test(prefix);
    for (const entry of tryListFolder(folder)) {
      const hasDot = isUnderDot || entry.name.startsWith(".");
      if (!hasDot && !entry.isDirectory()) continue;
      const [path, name] = [`${folder}/${entry.name}`, prefix + entry.name];
      if (hidden.includes(path) || (hasDot && GIT_HISTORY.test(name))) continue;
      const isKeyFolder = hasDot && isKeyFile(`${name}/any`);
      if (isKeyFolder && !matches(name, true)) found.set(realPath(path), name);
      else if (entry.isDirectory()) visit(path, `${name}/`);
      else if (isKeyFile(name) && !matches(name) && isFile(path)) found.set(realPath(path), name);
    }
  };
  const repositories = findWorktreeRepository(root);
  visit(root, "");
  for (const repository of repositories) visit(repository, ".git/");
  const isInside = (path: string): boolean =>
    [root, ...repositories].some((place) => path !== place && isWithin(place, path));
  // A key file that links outside the project is skipped: its target is already hidden, or is a system file.
  return [...found].filter(([path]) => isInside(path));
}

/** Returns a git configuration without anything that may be a key, or undefined if there is nothing to remove. */
function removeKeys(git: string, file: string): string | undefined {
  const settings = listSettings(git, ["config", "--file", file], "/", {});
  const kept = settings
    .filter(({ key }) => GIT_NEEDS.test(key) && !NAMES_A_KEY.test(key.slice(key.lastIndexOf("."))))
    .map(({ key, value }) => [key.replace(URL_CREDENTIALS, ""), value.replace(URL_CREDENTIALS, "")] as const);
  const isSame = kept.length === settings.length && !/^\s*[#;]/m.test(readFileSync(file, "utf8"));
  const isPlain = isSame && settings.every(({ key, value }, index) => kept[index]?.join() === [key, value].join());
  return isPlain ? undefined : formatSettings(kept);
}

/** Decides how much of a key file a program sees. npm and git need theirs, and many projects commit an `.npmrc`. */
function chooseVisiblePart(path: string, name: string, git: string | undefined): "all" | "nothing" | { text: string } {
  const isPlain = (line: string): boolean =>
    PLAIN_NPM_LINE.test(line) || (/^\s*[#;]/.test(line) && !line.includes("="));
  try {
    if (basename(path) === ".npmrc") return readFileSync(path, "utf8").split("\n").every(isPlain) ? "all" : "nothing";
    if (!git || !GIT_CONFIG.test(name)) return "nothing";
    const text = removeKeys(git, path);
    return text === undefined ? "all" : { text };
  } catch {
    return "nothing"; // The file can't be read, or git can't parse it.
  }
}

/**
 * Keeps `git status` from listing a hidden, tracked key file as modified. Writes the index to `copy`, with the
 * unchanged `files` marked `--assume-unchanged`. Returns false, and writes nothing, if none of `files` is tracked.
 */
function markUnchanged(git: string, tree: string, files: string[], copy: string): boolean {
  const index = join(findGitFolder(tree), "index");
  if (!isFile(index)) return false;
  const options = [`--git-dir=${findGitFolder(tree)}`, `--work-tree=${tree}`, "--literal-pathspecs"];
  const run = (args: string[], env: NodeJS.ProcessEnv, input?: string): string[] =>
    queryGit(git, [...options, ...args], tree, env, input);
  const keys = run(LIST_KEYS_ARGS, {});
  const env = {
    ...settingsAsVariables({ ...disablePrograms(keys), "core.splitIndex": "false" }),
    GIT_NO_LAZY_FETCH: "1",
  };
  const names = files.map((file) => relative(tree, file));
  const tracked = run(["ls-files", "-z", "--", ...names], env);
  if (tracked.length === 0) return false;
  const changed = run(["ls-files", "-z", "--modified", "--", ...names], env);
  const { atime, mtime } = statSync(index);
  copyFileSync(index, copy);
  utimesSync(copy, atime, mtime); // Git rereads files as new as the index, so the copy keeps the index's time.
  const unchanged = tracked.filter((name) => !changed.includes(name)).join("\0");
  run(["update-index", "--assume-unchanged", "-z", "--stdin"], { ...env, GIT_INDEX_FILE: copy }, unchanged);
  return true;
}

/** Decides how to hide the key files that `rules.readableKeys` doesn't name. Writes any copies in `folder`. */
export function hideKeys(rules: Rules, env: NodeJS.ProcessEnv, folder: string): HiddenKeys {
  const result: HiddenKeys = { hidden: [], copies: new Map() };
  const git = findProgram("git", env, rules.root);
  const nextCopy = (): string => join(folder, `copy-${result.copies.size}`);
  const canCopy = process.platform === "linux";
  for (const [path, name] of findKeys(rules, rules.readableKeys ?? [])) {
    const visible = chooseVisiblePart(path, name, git);
    if (visible === "all") continue;
    if (visible === "nothing" || !canCopy) result.hidden.push(path);
    else {
      writeFileSync(nextCopy(), visible.text);
      result.copies.set(path, nextCopy());
    }
  }
  if (!git || !canCopy) return result;
  for (const [tree, files] of Map.groupBy(result.hidden, (path) => findTreesAround(dirname(path))[0])) {
    const index = tree && isWithin(rules.root, tree) && realPath(join(findGitFolder(tree), "index"));
    const isVisible =
      index && [rules.root, ...findWorktreeRepository(rules.root)].some((place) => isWithin(place, index));
    if (tree && isVisible && markUnchanged(git, tree, files, nextCopy())) result.copies.set(index, nextCopy());
  }
  return result;
}

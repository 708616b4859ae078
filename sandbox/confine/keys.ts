// Keeps a plugin's program from the project's files of keys.

import { spawnSync } from "node:child_process";
import { copyFileSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { MB } from "../../base/bytes.ts";
import { isFile, tryListFolder } from "../../base/files.ts";
import { findProgram, isWithin, realPath } from "../../base/paths.ts";
import { findGitFolder } from "../../base/repository.ts";
import { compileGlob } from "../effects/files/globs.ts";
import { isKeyFile } from "../secrets/key-files.ts";
import { repositoryOf } from "./environment.ts";
import { findTreesAround } from "./git.ts";
import { disablePrograms, settingsAsVariables } from "./git-programs.ts";
import { formatSettings, listSettings } from "./git-settings.ts";
import type { Rules } from "./job.ts";

const GIT_MS = 20_000;
const GIT_CONFIG = /(^|\/)\.git\/(.*\/)?config(\.worktree)?$/s;
/** These are large, and a branch in them may be called `config`. */
const GIT_HISTORY = /(^|\/)\.git\/(.*\/)?(?<!\/(modules|worktrees)\/)(objects|refs|logs)$/s;
/** What git needs to read a repository. Any other section may hold a token. */
const GIT_NEEDS =
  /^(core|extensions|index|feature|remote|branch|submodule|user|filter|diff|merge|log|status|blame|mailmap|i18n|attr|lfs|include|includeif)\./;
const NAMES_A_KEY = /auth(?!or)|token|passw|secret|credential|header|proxy|sshcommand|key$/i;
const SIGN_IN_OF_URL = /(?<=:\/\/)[^/\s]*@|(?<=:\/\/\S*)\?\S*/g;
/** The settings of an `.npmrc` that can't hold a key: a short word, a small number, a pattern or a bare URL. */
const PLAIN_NPM_LINE =
  /^\s*((?![a-z-]*(auth|token|pass|secret|key|otp))[a-z-]+\s*=\s*([a-z-]{1,12}|\d{1,4})|(@[\w.-]+:)?registry\s*=\s*https?:\/\/[\w.:-]+\/?|(save-prefix|(public-)?hoist-pattern\[\])\s*=.*|)\s*$/;

export interface ClosedKeys {
  /** Files that can't be opened, and folders that look empty. */
  hidden: string[];
  /** For each of these files, a copy that is read in its place. */
  copies: Map<string, string>;
}

/** The files and folders of keys that none of the globs matches: the real place of each, and its name. */
function findKeys({ root, hidden }: Rules, readable: string[]): [string, string][] {
  const globs = readable.map(compileGlob);
  const matches = (name: string, partial = false): boolean =>
    globs.some((glob) => glob.match(name.normalize("NFC"), partial));
  const found = new Map<string, string>();
  const visit = (folder: string, prefix: string): void => {
    // Every path of a key has a step that starts with a dot, and most paths have none.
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
  const repositories = repositoryOf(root);
  visit(root, "");
  for (const repository of repositories) visit(repository, ".git/");
  const isInside = (path: string): boolean =>
    [root, ...repositories].some((place) => path !== place && isWithin(place, path));
  // Any other link leads to what is closed already, or is the system's.
  return [...found].filter(([path]) => isInside(path));
}

/** A git configuration without what may be a key. Undefined if it has nothing of the kind. */
function withoutKeys(git: string, file: string): string | undefined {
  const settings = listSettings(git, ["config", "--file", file], "/", {});
  const kept = settings
    .filter(({ key }) => GIT_NEEDS.test(key) && !NAMES_A_KEY.test(key.slice(key.lastIndexOf("."))))
    .map(({ key, value }) => [key.replace(SIGN_IN_OF_URL, ""), value.replace(SIGN_IN_OF_URL, "")] as const);
  const isSame = kept.length === settings.length && !/^\s*[#;]/m.test(readFileSync(file, "utf8"));
  const isPlain = isSame && settings.every(({ key, value }, index) => kept[index]?.join() === [key, value].join());
  return isPlain ? undefined : formatSettings(kept);
}

/** What a program may see of a file of keys. npm and git need theirs, and many projects commit an `.npmrc`. */
function openPart(path: string, name: string, git: string | undefined): "all" | "nothing" | { text: string } {
  const isPlain = (line: string): boolean =>
    PLAIN_NPM_LINE.test(line) || (/^\s*[#;]/.test(line) && !line.includes("="));
  try {
    if (basename(path) === ".npmrc") return readFileSync(path, "utf8").split("\n").every(isPlain) ? "all" : "nothing";
    if (!git || !GIT_CONFIG.test(name)) return "nothing";
    const text = withoutKeys(git, path);
    return text === undefined ? "all" : { text };
  } catch {
    return "nothing"; // It can't be read, or git can't parse it.
  }
}

/**
 * git would take a tracked file that it can't open for a changed one. This writes a copy of the index in which those
 * of `files` that are unchanged are marked so, and says whether there were any.
 */
function markUnchanged(git: string, tree: string, files: string[], copy: string): boolean {
  const index = join(findGitFolder(tree), "index");
  if (!isFile(index)) return false;
  const run = (args: string[], env: NodeJS.ProcessEnv, input = ""): string[] => {
    const all = [`--git-dir=${findGitFolder(tree)}`, `--work-tree=${tree}`, "--literal-pathspecs", ...args];
    const { status, stdout } = spawnSync(git, all, { cwd: tree, env, input, timeout: GIT_MS, maxBuffer: 16 * MB });
    return status === 0 ? String(stdout).split("\0").filter(Boolean) : [];
  };
  const keys = run(["config", "--list", "--name-only", "-z"], {});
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
  utimesSync(copy, atime, mtime); // By this git knows which entries it can't trust.
  const unchanged = tracked.filter((name) => !changed.includes(name)).join("\0");
  run(["update-index", "--assume-unchanged", "-z", "--stdin"], { ...env, GIT_INDEX_FILE: copy }, unchanged);
  return true;
}

/** Says how to close the keys that `rules.readableKeys` doesn't name. Copies are written in `folder`. */
export function closeKeys(rules: Rules, env: NodeJS.ProcessEnv, folder: string): ClosedKeys {
  const closed: ClosedKeys = { hidden: [], copies: new Map() };
  const git = findProgram("git", env, rules.root);
  const nextCopy = (): string => join(folder, `copy-${closed.copies.size}`);
  const canCopy = process.platform === "linux";
  for (const [path, name] of findKeys(rules, rules.readableKeys ?? [])) {
    const open = openPart(path, name, git);
    if (open === "all") continue;
    if (open === "nothing" || !canCopy) closed.hidden.push(path);
    else {
      writeFileSync(nextCopy(), open.text);
      closed.copies.set(path, nextCopy());
    }
  }
  if (!git || !canCopy) return closed;
  for (const [tree, files] of Map.groupBy(closed.hidden, (path) => findTreesAround(dirname(path))[0])) {
    const index = tree && isWithin(rules.root, tree) && realPath(join(findGitFolder(tree), "index"));
    const isVisible = index && [rules.root, ...repositoryOf(rules.root)].some((place) => isWithin(place, index));
    if (tree && isVisible && markUnchanged(git, tree, files, nextCopy())) closed.copies.set(index, nextCopy());
  }
  return closed;
}

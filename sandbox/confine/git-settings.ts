// Reads git's configuration, as the user's own git sees it. Listing the settings runs no program that they name.

import { spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { RhoError } from "../../base/errors.ts";
import { tryStat } from "../../base/files.ts";
import { findProgram } from "../../base/paths.ts";
import { findCommonFolder, findGitFolder } from "../../base/repository.ts";

const LISTING_MS = 20_000;
const MAX_CACHED = 256;
/** Settings from a file changed this recently aren't cached: it could change again and keep the same ctime. */
const CLOCK_TICK_MS = 20;
const CHOOSES_SETTINGS = /^(HOME|XDG_CONFIG_HOME|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|(KEY|VALUE)_\d+))$/;
const LISTED = /(\w+)\0(?:file:([^\0]*)|[^\0]*)\0([^\n\0]*)(?:\n([^\0]*))?\0/g;

/** One line of git's configuration. */
export interface GitSetting {
  /** `system`, `global`, `local`, `worktree` or `command`. An included file has the scope of the one that includes it. */
  scope: string;
  /** Absent if the setting comes from the environment. */
  file?: string;
  /** Section and name in lower case, as in `core.hookspath`. */
  key: string;
  value: string;
}

export const expandHome = (path: string, env: NodeJS.ProcessEnv): string =>
  path.replace(/^~(?=\/|$)/, () => env.HOME || homedir());

/** The files that hold these settings, and those that they include, which need not exist. */
export const listSettingsFiles = (settings: GitSetting[], env: NodeJS.ProcessEnv): string[] =>
  settings.flatMap(({ file, key, value }) => [
    ...(file ? [file] : []),
    ...(value && /^include(if\..*)?\.path$/.test(key) ? [resolve(dirname(file ?? "/"), expandHome(value, env))] : []),
  ]);

/** Runs `git ARGS --list`, where ARGS end with `config` and its options. */
export function listSettings(git: string, args: string[], cwd: string, env: NodeJS.ProcessEnv): GitSetting[] {
  const all = [...args, "--list", "--show-scope", "--show-origin", "--null"];
  const { status, stdout, stderr, error } = spawnSync(git, all, { cwd, env, timeout: LISTING_MS, encoding: "utf8" });
  if (status !== 0) {
    throw new RhoError("exec_failed", {
      problem: `git can't read its configuration, so rho can't tell where its hooks are: ${stderr?.trim() || error?.message}.`,
      remedy: "A person must fix that file.",
    });
  }
  // A key with no value means true.
  return [...stdout.matchAll(LISTED)].map(([, scope = "", file, key = "", value = "true"]) => ({
    scope,
    file: file && resolve(cwd, file),
    key,
    value,
  }));
}

/** The text of a configuration file with these keys and values. */
export function formatSettings(settings: (readonly [string, string])[]): string {
  const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const lines = settings.map(([key, value]) => {
    const [, section, subsection, name] = /^([^.]+)\.(?:(.*)\.)?([^.]+)$/s.exec(key) ?? [];
    return `[${section}${subsection === undefined ? "" : ` ${quoted(subsection)}`}]\n\t${name} = ${quoted(value)}\n`;
  });
  return lines.join("");
}

/** Lists the files whose change could add a setting, including HEAD, which decides `includeIf "onbranch:"`. */
function listUsualFiles(git: string, tree: string, env: NodeJS.ProcessEnv): string[] {
  const users = ["~/.gitconfig", join(env.XDG_CONFIG_HOME || "~/.config", "git/config"), env.GIT_CONFIG_GLOBAL];
  const systems = ["/etc/gitconfig", join(git, "../../etc/gitconfig"), env.GIT_CONFIG_SYSTEM];
  const own = ["config.worktree", "HEAD"].map((name) => join(findGitFolder(tree), name));
  const named = [...users, ...systems].flatMap((file) => (file ? [resolve(tree, expandHome(file, env))] : []));
  return [...named, ...own, join(findCommonFolder(findGitFolder(tree)), "config")];
}

const readChangeTimes = (files: string[]): number[] => files.map((file) => tryStat(file)?.ctimeMs ?? 0);

const cache = new Map<string, { settings: GitSetting[]; files: string[]; times: string }>();

/**
 * The settings that apply in the working tree `tree`, in order, cached until one of their files changes. A `git`
 * program inside `project` is never run, since the agent could have written it.
 */
export function readGitSettings(tree: string, env: NodeJS.ProcessEnv, project: string = tree): GitSetting[] {
  const passed = Object.entries(env).filter(([name]) => CHOOSES_SETTINGS.test(name));
  const folder = findGitFolder(tree);
  const id = JSON.stringify([tree, folder, passed, env.PATH]);
  const cached = cache.get(id);
  if (cached && cached.times === readChangeTimes(cached.files).join()) return cached.settings;

  const git = findProgram("git", env, project);
  if (!git) return [];
  const startedAt = Date.now();
  const args = [`--git-dir=${folder}`, "config", "--includes"];
  const settings = listSettings(git, args, tree, Object.fromEntries(passed));
  const files = [...new Set([...listUsualFiles(git, tree, env), ...listSettingsFiles(settings, env)])];
  const times = readChangeTimes(files);
  if (cache.size >= MAX_CACHED) cache.clear();
  if (Math.max(...times) < startedAt - CLOCK_TICK_MS) cache.set(id, { settings, files, times: times.join() });
  return settings;
}

// Decides what a confined program gets of the user's environment: which variables, and which toolchain folders.
import { existsSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { orUndefined } from "../../base/fallback.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { findGitFolder, readPointer } from "../../base/repository.ts";
import type { Confinement, Rules } from "./job.ts";

const PASSED_ON = /^(LANG|LANGUAGE|LC_(ALL|COLLATE|CTYPE|MESSAGES|MONETARY|NUMERIC|TIME)|TZ)$/;

/** Where people keep their own files, besides their home and their temporary folder. */
const PERSONAL = ["/home", "/Users", "/root", "/tmp", "/var/tmp", "/run/user", "/mnt", "/media", "/Volumes"];

/** The folders beside a `bin` folder that its programs need, as `~/.nvm/versions/node/v24/lib` is for npm. */
const BESIDE_BIN = ["lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg"];

/** Whether a shell can set a variable of this name. It can't set `my-option`. */
export const isShellName = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name);

const filterSearchPath = (env: NodeJS.ProcessEnv, root: string): string[] =>
  (env.PATH ?? "")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !isWithin(root, folder))
    .map((folder) => realPath(folder))
    .filter((folder) => !isWithin(root, folder));

// Boundary: user -> program. Only listed variables are passed on, since any other may hold a key.
/** Keeps the locale, and a PATH without the project's folders. The watchdog adds HOME and TMPDIR. */
export function minimalEnvironment(env: NodeJS.ProcessEnv, root: string): Record<string, string> {
  const passed = Object.entries(env).flatMap(([name, value]) => (value && PASSED_ON.test(name) ? [[name, value]] : []));
  // An empty PATH would mean the working directory.
  return { ...Object.fromEntries(passed), PATH: filterSearchPath(env, root).join(delimiter) || "/usr/bin" };
}

function listToolchainFolders(folder: string): string[] {
  // The shims of pyenv, rbenv, asdf and mise run programs that are installed beside the shims folder.
  if (basename(folder) === "shims") return [dirname(folder)];
  if (basename(folder) !== "bin") return [folder];
  const prefix = dirname(folder);
  // ~/.local/share stays hidden, because applications keep their data there, keyrings included.
  const beside = BESIDE_BIN.filter((name) => name !== "share" || basename(prefix) !== ".local");
  return [folder, ...beside.map((name) => join(prefix, name))];
}

/**
 * If `root` is a linked worktree, finds its repository, which lies outside it. The repository must point back at
 * `root`: otherwise an edited `.git` file could make any folder readable.
 */
export function findWorktreeRepository(root: string): string[] {
  const folder = orUndefined(() => realPath(findGitFolder(root)));
  if (!folder || isWithin(root, folder)) return [];
  const [worktree, common] = ["gitdir", "commondir"].map((name) => {
    const path = orUndefined(() => readPointer(join(folder, name)));
    return path && realPath(resolve(folder, path));
  });
  return common && worktree === join(root, ".git") ? [common] : [];
}

/** Returns the user's folders to hide (`personal`), and what `programs` and the PATH need from them (`toolchains`). */
export function findReadableParts(
  programs: string[],
  { root, hidden, readable = [] }: Rules,
  env: NodeJS.ProcessEnv,
): Pick<Confinement, "personal" | "toolchains"> {
  const homes = [env.HOME || homedir(), homedir()].map((folder) => realPath(folder));
  const personal = [...new Set([...homes, ...[tmpdir(), ...PERSONAL].map((folder) => realPath(folder))])].filter(
    (folder) => folder !== "/" && !isWithin(root, folder) && existsSync(folder),
  );
  const files = programs.map((program) => realPath(program));
  const folders = [...filterSearchPath(env, root), ...files.map((file) => dirname(file))];
  const wanted = folders.flatMap((folder) =>
    homes.includes(dirname(folder)) ? [folder] : listToolchainFolders(folder),
  );
  const toolchains = [...new Set([...wanted, ...files, ...readable, ...findWorktreeRepository(root)])].filter(
    (path) =>
      personal.some((folder) => isWithin(folder, path)) &&
      !personal.some((folder) => isWithin(path, folder)) &&
      !hidden.some((folder) => isWithin(folder, path)) &&
      existsSync(path) &&
      realPath(path) === path,
  );
  return { personal, toolchains };
}

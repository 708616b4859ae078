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

/** What a `bin` folder needs from beside it. */
const BESIDE_BIN = ["lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg"];

const searchPath = (env: NodeJS.ProcessEnv, root: string): string[] =>
  (env.PATH ?? "")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !isWithin(root, folder))
    .map((folder) => realPath(folder))
    .filter((folder) => !isWithin(root, folder));

// Boundary: user -> program. Allowed by list, since any variable may hold a key.
/** The locale, and a PATH on which the project supplies nothing. The watchdog adds HOME and TMPDIR. */
export function minimalEnvironment(env: NodeJS.ProcessEnv, root: string): Record<string, string> {
  const passed = Object.entries(env).flatMap(([name, value]) => (value && PASSED_ON.test(name) ? [[name, value]] : []));
  // An empty PATH would mean the working directory.
  return { ...Object.fromEntries(passed), PATH: searchPath(env, root).join(delimiter) || "/usr/bin" };
}

function toolchainOf(folder: string): string[] {
  // As those of pyenv, rbenv, asdf and mise: the programs that they stand for are beside them.
  if (basename(folder) === "shims") return [dirname(folder)];
  if (basename(folder) !== "bin") return [folder];
  const prefix = dirname(folder);
  // ~/.local/share is where applications keep their data, keyrings included.
  const beside = BESIDE_BIN.filter((name) => name !== "share" || basename(prefix) !== ".local");
  return [folder, ...beside.map((name) => join(prefix, name))];
}

/** A worktree's history lies outside it. The repository must name the worktree too: `.git` alone could name anything. */
export function repositoryOf(root: string): string[] {
  const folder = orUndefined(() => realPath(findGitFolder(root)));
  if (!folder || isWithin(root, folder)) return [];
  const [worktree, common] = ["gitdir", "commondir"].map((name) => {
    const path = orUndefined(() => readPointer(join(folder, name)));
    return path && realPath(resolve(folder, path));
  });
  return common && worktree === join(root, ".git") ? [common] : [];
}

/** Which of the user's folders are closed, and what stays open in them so that `programs` and those on the PATH run. */
export function readableParts(
  programs: string[],
  { root, hidden, readable = [] }: Rules,
  env: NodeJS.ProcessEnv,
): Pick<Confinement, "personal" | "toolchains"> {
  const homes = [env.HOME || homedir(), homedir()].map((folder) => realPath(folder));
  const personal = [...new Set([...homes, ...[tmpdir(), ...PERSONAL].map((folder) => realPath(folder))])].filter(
    (folder) => folder !== "/" && !isWithin(root, folder) && existsSync(folder),
  );
  const files = programs.map((program) => realPath(program));
  const folders = [...searchPath(env, root), ...files.map((file) => dirname(file))];
  const wanted = folders.flatMap((folder) => (homes.includes(dirname(folder)) ? [folder] : toolchainOf(folder)));
  const toolchains = [...new Set([...wanted, ...files, ...readable, ...repositoryOf(root)])].filter(
    (path) =>
      personal.some((folder) => isWithin(folder, path)) &&
      !personal.some((folder) => isWithin(path, folder)) &&
      !hidden.some((folder) => isWithin(folder, path)) &&
      existsSync(path) &&
      realPath(path) === path,
  );
  return { personal, toolchains };
}

// Reads the evidence that tells one project from another at the same path. Nothing here writes to the project.

import { spawnSync } from "node:child_process";
import { lstatSync, readdirSync, type Stats } from "node:fs";
import { join, posix } from "node:path";
import { isFile, readStart, tryStat } from "../../../base/files.ts";
import { findProgram } from "../../../base/paths.ts";
import type { Repository } from "../../../base/repository.ts";

/** How far back `listKeyCommits` looks. In a longer history, a commit this old has surely been pushed. */
const COMMITS_WALKED = 1000;
const GIT_TIMEOUT_MS = 10_000;

let hasRealBirthTimes: boolean | undefined;

/**
 * Returns a file's creation time, or 0 if it is unknown. If `statx` is blocked, Node reports ctime as `birthtimeMs`. To
 * detect that, this stats /proc, whose `birthtimeMs` is otherwise 0.
 */
export function birthMs(stats: Stats): number {
  hasRealBirthTimes ??= process.platform !== "linux" || !tryStat("/proc")?.birthtimeMs;
  return hasRealBirthTimes ? stats.birthtimeMs : 0;
}

/** Returns "INODE@CREATION_TIME", which survives edits and moves. An inode number alone is soon reused. */
export function stampFolder(folder: string): string | undefined {
  const stats = tryStat(folder);
  return stats && `${stats.ino}@${birthMs(stats)}`;
}

/** Only a stamp with a creation time proves that two folders are the same. */
export const hasBirthTime = (stamp: string): boolean => !stamp.endsWith("@0");

/** Returns a string that changes when HEAD moves or a remote is set. While it is the same, git need not be run. */
export function stampRepository({ gitDir, commonDir }: Repository): string {
  const files = [join(commonDir, "config"), join(gitDir, "logs/HEAD"), join(gitDir, "index")];
  const [config, reflog, index] = files.map(tryStat);
  return [config, reflog ?? index].map((stats) => `${stats?.ctimeMs} ${stats?.size}`).join(" ");
}

/** Whether a file or folder directly in `folder`, other than .git, was created by `timeMs`. */
export function holdsEntryFrom(folder: string, timeMs: number): boolean {
  return readdirSync(folder).some((name) => {
    const stats = name === ".git" ? undefined : lstatSync(join(folder, name), { throwIfNoEntry: false });
    return stats !== undefined && birthMs(stats) <= timeMs;
  });
}

/** Reads how the repository got its first commit from the first line of its reflog. */
export function findFirstCommitSource({ gitDir }: Repository): "by commit" | "by clone" | "otherwise" {
  const file = join(gitDir, "logs/HEAD");
  if (!isFile(file)) return "otherwise";
  const action = /^[^\t\n]*\t(clone|commit)\b/.exec(readStart(file, 1024).toString())?.[1];
  return action === "clone" ? "by clone" : action === "commit" ? "by commit" : "otherwise";
}

export const isShallow = ({ commonDir }: Repository): boolean => tryStat(join(commonDir, "shallow")) !== undefined;

/** Drops the protocol, the port and any credentials, so that `git@host:a/b.git` and `https://host/a/b` are equal. */
export function normaliseRemote(url: string): string {
  const parsed = url.includes("://") ? URL.parse(url) : null;
  const [, host = "", path = url] = parsed
    ? [url, parsed.hostname, parsed.pathname]
    : (/^(?:[^/]*@)?([^/:]+):(.*)$/s.exec(url) ?? []);
  const bare = posix.normalize(path).replace(/^\/+|\/*(\.git)?\/*$/g, "");
  return host ? `${host}/${bare}`.toLowerCase() : `/${bare}`;
}

export const isOnThisMachine = (remote: string): boolean => remote.startsWith("/");

/** Asks git about one repository. If git is missing or fails, the methods report no commits and no remote. */
export class History {
  readonly #repository: Repository;
  readonly #env: NodeJS.ProcessEnv;

  constructor(repository: Repository, env: NodeJS.ProcessEnv) {
    this.#repository = repository;
    this.#env = env;
  }

  // Boundary: repository -> host. .git/config can name programs for git to run, so fsmonitor and fetching are off.
  #git(args: string[]): string[] {
    const { top, gitDir } = this.#repository;
    const git = findProgram("git", this.#env, top);
    if (!git) return [];
    const env = { GIT_CONFIG_NOSYSTEM: "1", GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "" };
    const options = { cwd: "/", env, encoding: "utf8", timeout: GIT_TIMEOUT_MS } as const;
    const { stdout } = spawnSync(git, [`--git-dir=${gitDir}`, "-c", "core.fsmonitor=false", ...args], options);
    return (stdout ?? "").split("\n").filter(Boolean);
  }

  /** Lists the commits that another clone most likely has too: the oldest, those without parents, and the newest. */
  listKeyCommits(): string[] {
    const from = ["--ignore-missing", "HEAD", "--branches", "--remotes=origin", "--"];
    const walked = this.#git(["rev-list", "--parents", `--max-count=${COMMITS_WALKED}`, ...from]);
    const chosen = [walked.at(-1), ...walked.filter((line) => !line.includes(" ")).slice(-4), walked[0]];
    return [...new Set(chosen.flatMap((line) => line?.split(" ")[0] ?? []))];
  }

  hasAnyOf(commits: string[]): boolean {
    // Without `--missing=allow-any`, some versions of git stop at the first commit that a partial clone lacks.
    const args = ["rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", ...commits, "--"];
    return commits.length > 0 && this.#git(args).length > 0;
  }

  hasAnyBlobOf(ids: string[]): boolean {
    const args = ["rev-list", "--objects", "--ignore-missing", "--missing=allow-any", ...new Set(ids), "--"];
    return ids.length > 0 && this.#git(args).length > 0;
  }

  /** Returns the normalised URL of `origin`, or else of the first remote. */
  remote(): string | undefined {
    const lines = this.#git(["config", "--local", "--get-regexp", "^remote\\..*\\.url$"]);
    const line = lines.find((one) => one.startsWith("remote.origin.url ")) ?? lines[0];
    return line && normaliseRemote(line.slice(line.indexOf(" ") + 1));
  }
}

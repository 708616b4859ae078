// Compares files with git's index, to tell what a checkout wrote from what a person saved.
import { execFile } from "node:child_process";
import { hash } from "node:crypto";
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { findProgram, isWithin } from "../base/paths.ts";
import { findRepository, type Repository } from "../base/repository.ts";

const LISTED = /^\d+ (\w+) (\d)\t(.+)$/s;
const TIMEOUT_MS = 10_000;

function indexVersion({ gitDir }: Repository): string {
  const stats = statSync(join(gitDir, "index"), { throwIfNoEntry: false });
  return `${gitDir} ${stats?.ino} ${stats?.ctimeMs} ${stats?.size}`;
}

// Boundary: repository -> host. A repository's configuration can name programs. Listing the index fetches nothing, and
// runs only a file system monitor, which is turned off here. `git status` would run filters, so rho compares files
// itself.
async function listIndex(root: string, paths: string[], env: NodeJS.ProcessEnv): Promise<string[] | undefined> {
  const git = findProgram("git", env, root);
  if (!git) return undefined;
  const args = ["-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "--stage", "-z", "--", ...paths];
  const own = { PATH: env.PATH, HOME: env.HOME, XDG_CONFIG_HOME: env.XDG_CONFIG_HOME, GIT_ALLOW_PROTOCOL: "" };
  return promisify(execFile)(git, args, { cwd: root, env: own, timeout: TIMEOUT_MS, maxBuffer: 2 ** 28 }).then(
    ({ stdout }) => stdout.split("\0"),
    () => undefined,
  );
}

/** What git's index held for some paths at one moment. All paths are absolute. */
export class GitIndex {
  readonly #repository: Repository;
  readonly #version: string;
  readonly #blobs = new Map<string, string>();
  #hasConflict = false;

  private constructor(repository: Repository) {
    this.#repository = repository;
    this.#version = indexVersion(repository);
  }

  /** Returns `undefined` if there is no repository, or no git to read it with. */
  static async read(root: string, paths: string[], env: NodeJS.ProcessEnv): Promise<GitIndex | undefined> {
    const repository = findRepository(root);
    if (!repository) return undefined;
    const index = new GitIndex(repository);
    const inside = paths.filter((path) => isWithin(repository.top, path));
    const listed = await listIndex(root, inside, env);
    for (const line of listed ?? []) {
      const [, blob, stage, path] = LISTED.exec(line) ?? [];
      if (!blob || !path) continue;
      index.#blobs.set(join(root, path), blob);
      index.#hasConflict ||= stage !== "0";
    }
    return listed && index;
  }

  /** Whether a merge left one of the paths in conflict. */
  get hasConflict(): boolean {
    return this.#hasConflict;
  }

  /** Whether this snapshot still holds. It is false once git has rewritten its index, and while git has it locked. */
  isCurrent(): boolean {
    const repository = this.#repository;
    return !existsSync(join(repository.gitDir, "index.lock")) && indexVersion(repository) === this.#version;
  }

  has(file: string): boolean {
    return this.#blobs.has(file);
  }

  files(): Iterable<string> {
    return this.#blobs.keys();
  }

  /** Whether the file's content equals the index's, ignoring line ends, or the file is in neither place. */
  matches(file: string): boolean {
    const blob = this.#blobs.get(file);
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return blob === undefined;
    const bytes = readFileSync(file, "latin1");
    const algorithm = blob?.length === 64 ? "sha256" : "sha1";
    return [bytes, bytes.replaceAll("\r\n", "\n")].some(
      (content) => hash(algorithm, Buffer.from(`blob ${content.length}\0${content}`, "latin1")) === blob,
    );
  }
}

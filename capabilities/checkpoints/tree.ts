// Maps the names in a checkpoint (paths from the project's root) to paths on disk, and says which folders scans skip.

import { existsSync, readdirSync, realpathSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { denied } from "../../base/errors.ts";
import { orUndefined } from "../../base/fallback.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { pinEntry } from "../../base/pinned.ts";
import { findCommonFolder, findGitFolder, readPointer } from "../../base/repository.ts";

/** The name for a git folder outside the project, as a worktree or a submodule has. No other name starts with "/". */
export const OUTER_GIT = "/.git";

/** Folders that a package manager or a build can make again. Checkpoints don't copy them. */
const REGENERABLE =
  /(^|\/)(node_modules|bower_components|__pycache__|\.(pnpm-store|next|nuxt|svelte-kit|turbo|parcel-cache|gradle|tox|nox))(\/|$)/;
/** What a Python virtual environment holds. A folder with anything else may also hold sources, so it is copied. */
const PYTHON_ENVIRONMENT =
  /^(pyvenv\.cfg|CACHEDIR\.TAG|\.gitignore|\.lock|\.DS_Store|bin|Scripts|lib(64)?|include|share|etc|man)$/i;

export const hasRegenerableName = (name: string): boolean => REGENERABLE.test(name) && !name.includes(".git/");
/** Whether a folder's entries show it to be a Python environment, or a cache such as Cargo's `target`. */
export const hasRegenerableMark = (entries: string[]): boolean =>
  entries.includes("pyvenv.cfg")
    ? entries.every((entry) => PYTHON_ENVIRONMENT.test(entry))
    : entries.includes("CACHEDIR.TAG");

/** A file's name that is not UTF-8 is written as this character, and then its bytes in hex. */
const RAW = "\uFFFD";

const toBytes = (path: string): Buffer =>
  Buffer.concat(
    path
      .split(/(?<=\/)\uFFFD([\da-f]+)(?=\/|$)/)
      .map((part, index) => Buffer.from(part, index % 2 === 0 ? "utf8" : "hex")),
  );

/** Formats a name for a person, decoding any hex that `RAW` introduces. */
export const displayName = (name: string): string =>
  toBytes(`/${name.replace(/^\//, "")}`)
    .toString()
    .slice(1);

export function listFolder(path: string | Buffer): string[] {
  const names = readdirSync(path);
  if (!names.some((name) => name.includes(RAW))) return names;
  return readdirSync(path, "buffer").map((bytes) =>
    `${bytes}`.includes(RAW) ? RAW + bytes.toString("hex") : `${bytes}`,
  );
}

/** Reads a file such as `gitdir` or HEAD. Returns "" if it can't, so that the checkpoint is still taken. */
export const tryReadPointer = (path: string): string => orUndefined(() => readPointer(path)) ?? "";

/** A path that keeps leading to the same folder, even if that is swapped for a link, until it is disposed. */
interface PinnedPath extends Disposable {
  path: string | Buffer;
}

/** One project's files, by their names: paths from its root. */
export class Tree {
  readonly root: string;
  /** Set if the git folder is outside the root. `own` names this worktree's part, such as /.git/worktrees/a. */
  outerGit: { path: string; own: string } | undefined;
  readonly #hidden: string[];

  /** `hidden` are rho's own folders, which may lie in the project. */
  constructor(root: string, hidden: string[]) {
    this.root = root;
    this.#hidden = hidden.flatMap((path) => this.toName(path) ?? []);
  }

  /** Follows the `.git` file, if there is one. While that file is missing, the last known folder is kept. */
  findOuterGit(): void {
    const named = orUndefined(() => findGitFolder(this.root));
    if (!named || named === join(this.root, ".git")) return;
    const own = realPath(named);
    const path = realPath(orUndefined(() => findCommonFolder(own)) ?? own);
    const isRepository = existsSync(join(own, "HEAD")) && existsSync(join(path, "objects")) && isWithin(path, own);
    if (isRepository && !isWithin(this.root, path)) this.outerGit = { path, own: join(OUTER_GIT, relative(path, own)) };
  }

  /** Converts a real path to a name. Returns `undefined` for the root, and for a path outside it. */
  toName(real: string): string | undefined {
    return (isWithin(this.root, real) && relative(this.root, real)) || undefined;
  }

  isHidden(name: string): boolean {
    return this.#hidden.includes(name) || /(^|\/)\.rho-([\da-f-]{36}|undo)\.tmp$/.test(name);
  }

  /** Returns false for a name in an outer git folder that the project's `.git` file no longer points to. */
  isReachable(name: string): boolean {
    return name[0] !== "/" || this.outerGit !== undefined;
  }

  toTextPath(name: string): string {
    if (name[0] !== "/") return `${this.root}/${name}`;
    if (!this.outerGit) throw denied("The project's .git file no longer leads to its repository.");
    return this.outerGit.path + name.slice(OUTER_GIT.length);
  }

  toPath(name: string): string | Buffer {
    return name.includes(RAW) ? toBytes(this.toTextPath(name)) : this.toTextPath(name);
  }

  // Boundary: agent -> host. A command can replace a folder with a link, which would lead rho out of the project.
  /** Returns a path that is safe to open. Throws if a folder above the name is a link. */
  pin(name: string): PinnedPath {
    const path = this.toTextPath(name);
    if (!name.includes(RAW)) return pinEntry(path);
    const folder = toBytes(dirname(path));
    if (!realpathSync.native(folder, "buffer").equals(folder)) throw denied("A folder above it has become a link.");
    return { path: toBytes(path), [Symbol.dispose]: () => undefined };
  }
}

import { dirname, join, relative, resolve, sep } from "node:path";
import type { Minimatch } from "minimatch";
import { denied, type RhoError } from "../../../base/errors.ts";
import { foldCase, isWithin, realPath } from "../../../base/paths.ts";
import { GitHooks } from "../../confine/git-hooks.ts";
import { type Plugin, undeclared } from "../handler.ts";
import { errnoError } from "./errors.ts";
import { compileGlob, type SplitGlob, splitGlob } from "./globs.ts";

/** A project's root, and the folders that are off limits whatever a plugin's permissions say. All are real paths. */
export interface Bounds {
  root: string;
  /** Never read or written: rho's state. */
  hidden: string[];
  /** Never written: the plugins folder, rho's installation and its cache. */
  readOnly: string[];
}

/** No plugin writes a path with one of these names, at any depth and in any letter case. */
export const PROTECTED_NAMES: readonly string[] = [".git", ".rho", "node_modules", "rho.lock", "RHO.md"];

/** rho's agent takes instructions from these, as from RHO.md, so writing one would let a plugin steer the agent. */
const OTHER_AGENTS_FILES = ["CLAUDE.md", "AGENTS.md", ".claude", ".agents"];
/** Writing these would make git run a plugin's code. The `.git` ones are listed as they may be links out of `.git`. */
const RUN_BY_GIT = [".git/hooks", ".git/config", ".husky"];

/** These files name programs that other agents start unconfined, including `rho mcp` and its flags. */
const RUN_BY_CLIENTS = [".mcp.json", ".codex", ".pi", ".cursor/mcp.json", ".vscode/mcp.json"];

/** Returns the real paths of the three lists above. No plugin writes there. */
export const listProtectedPaths = (root: string): string[] =>
  [...OTHER_AGENTS_FILES, ...RUN_BY_GIT, ...RUN_BY_CLIENTS].map((name) => realPath(join(root, name)));

const MAX_WARNINGS = 20;
const MAX_PATH_CHARS = 4096;
const MAX_DEPTH = 64;
const MAX_NAME_CHARS = 255;

const protectedNames = new Set(PROTECTED_NAMES.map(foldCase));

/** Lists the places that no plugin writes. It includes the targets of protected names that are links. */
export const listReadOnlyPaths = ({ root, readOnly }: Bounds): string[] =>
  [...readOnly, ...listProtectedPaths(root), ...PROTECTED_NAMES.map((name) => realPath(join(root, name)))].map(
    foldCase,
  );

export const hasProtectedName = (root: string, real: string): boolean =>
  relative(foldCase(root), foldCase(real))
    .split(sep)
    .some((step) => protectedNames.has(step));

/** If rho is installed in a `node_modules`, returns that whole folder, since rho's dependencies are there too. */
const withDependencies = (folder: string): string => /^.*?\/node_modules(?=\/)/.exec(folder)?.[0] ?? folder;

/** Lists the files that rho itself runs from, which not even the agent may write. */
export const listRuntimeFiles = ({ readOnly }: Bounds, pluginsFolder: string): string[] => [
  ...readOnly.filter((folder) => folder !== pluginsFolder).map(withDependencies),
  process.execPath,
];

type Globs = Record<Access, Minimatch[]> & { split?: SplitGlob[] };

const compiled = new WeakMap<FilePermissions, Globs>();

export type Access = "read" | "write";

export type FilePermissions = Record<Access, string[]>;

export class FileRules {
  readonly #plugin: string;
  readonly #globs: Globs;
  readonly #bounds: Bounds;
  #readOnly: string[] | undefined;
  #gitHooks: GitHooks | undefined;
  readonly root: string;
  /** Writes a warning to the plugin's log, which its author sees and its code doesn't. */
  readonly #warn: ((text: string) => void) | undefined;
  readonly #warned = new Set<string>();

  constructor({ name, permissions }: Plugin<FilePermissions>, bounds: Bounds, warn?: (text: string) => void) {
    this.#warn = warn;
    this.#plugin = name;
    this.#bounds = bounds;
    this.root = bounds.root;
    this.#globs = compiled.get(permissions) ?? {
      read: permissions.read.map(compileGlob),
      write: permissions.write.map(compileGlob),
    };
    compiled.set(permissions, this.#globs);
  }

  /** The absolute form of a path that the guest gave. No link in it has been followed. */
  resolve(given: string): string {
    const absolute = resolve(this.root, given.slice(0, MAX_PATH_CHARS + 1));
    const steps = absolute.split(sep);
    if (given.length > MAX_PATH_CHARS || steps.length > MAX_DEPTH || steps.some((s) => s.length > MAX_NAME_CHARS)) {
      throw errnoError("ENAMETOOLONG");
    }
    return absolute;
  }

  may(access: Access, real: string): boolean {
    return this.#matches(access, real, false);
  }

  /** Whether this could be a folder on the way to something that the plugin may read or write. */
  leadsTo(access: Access, real: string): boolean {
    return this.#matches(access, real, true);
  }

  /** Returns a quicker form of `may("read", ...)`, for the names in one folder. */
  findReadableIn(folder: string): (name: string) => boolean {
    const isBesideHidden = this.#bounds.hidden.some((hidden) => foldCase(dirname(hidden)) === foldCase(folder));
    if (isBesideHidden || !this.leadsTo("read", folder)) return (name) => this.may("read", join(folder, name));
    const path = folder === this.root ? "" : `${relative(this.root, folder).normalize("NFC")}/`;
    this.#globs.split ??= this.#globs.read.flatMap(({ pattern }) => splitGlob(pattern));
    const globs = this.#globs.split.filter((glob) => glob.matchesFolder(path));
    return (given) => {
      const name = given.normalize("NFC");
      return globs.some((glob) => glob.matchesName(name));
    };
  }

  /** Whether the path is in a folder above something that the plugin may read, and so could be granted beside that. */
  mayLearnOf(real: string): boolean {
    return (
      this.#globs.read.length > 0 && !this.#isProtected("read", real) && this.#matches("read", dirname(real), true)
    );
  }

  /** Tells the author that a package looked for a file which exists, and got ENOENT for lack of a permission. */
  warnOfHiddenFile(real: string, isFolder: boolean): void {
    if (this.#warned.has(real) || this.#warned.size >= MAX_WARNINGS || this.#isProtected("read", real)) return;
    this.#warned.add(real);
    const path = relative(this.root, real);
    if (path === ".git") return; // Packages look for it only to find the project's root.
    const glob = isFolder ? `${path}/**` : path;
    this.#warn?.(
      `A package looked for ${path}, and was told that it doesn't exist. If it should see it, add "${glob}" to permissions.read.`,
    );
  }

  require(access: Access, real: string, given: string): void {
    if (!this.may(access, real)) throw this.refusal(access, real, given);
  }

  refusal(access: Access, real: string, given: string): RhoError {
    const problem = `Plugin "${this.#plugin}" may not ${access} ${given}.`;
    if (!isWithin(this.root, real)) return denied(problem, "It leads outside the project, which no permission covers.");
    if (this.#isProtected(access, real)) return denied(problem, "rho protects it, and no permission covers it.");
    const glob = `a glob that covers "${relative(this.root, real) || "."}"`;
    return undeclared(this.#plugin, `${access} ${given}`, glob, access);
  }

  #matches(access: Access, real: string, partial: boolean): boolean {
    if (!isWithin(this.root, real)) return false;
    const path = real.slice(this.root.length).replace(/^\//, "").normalize("NFC");
    const isGranted = real === this.root ? partial : this.#globs[access].some((glob) => glob.match(path, partial));
    return isGranted && !this.#isProtected(access, real);
  }

  #isProtected(access: Access, real: string): boolean {
    const { root, hidden } = this.#bounds;
    const path = foldCase(real);
    if (hidden.some((folder) => isWithin(foldCase(folder), path))) return true;
    if (access === "read") return false;
    this.#readOnly ??= listReadOnlyPaths(this.#bounds);
    if (hasProtectedName(root, path) || this.#readOnly.some((folder) => isWithin(folder, path))) return true;
    this.#gitHooks ??= new GitHooks(root);
    return this.#gitHooks.has(real);
  }
}

import { randomBytes } from "node:crypto";
import { chmodSync, lstatSync, readdirSync, readFileSync, readlinkSync, renameSync, symlinkSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { KB } from "../../base/bytes.ts";
import { errorCode, RhoError } from "../../base/errors.ts";
import { orUndefined } from "../../base/fallback.ts";
import { entryAt } from "../../base/files.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import type { Rules } from "./job.ts";

const MAX_LINKS = 40;

/** The lines of .git/config that `git init`, `git remote add` and setting `user.name` write. None names a program. */
const PLAIN_CONFIG = [
  /^(\[(core|user|extensions|lfs|(remote|branch) "[\w./-]+")\])?$/,
  /^(repositoryformatversion|filemode|logallrefupdates|symlinks|ignorecase|precomposeunicode|autocrlf) = \w+$/,
  /^(bare = false|(objectformat|refstorage|remote|merge|fetch) = [\w.+*:/-]+)$/,
  /^((name|email) = [^\\\r]*|url = (https?:\/\/|ssh:\/\/\w|git@)[\w.@:/~-]+)$/,
];

/** The hooks that Git LFS installs the first time that it filters a file. */
const LFS_HOOK =
  /^#!\/bin\/sh\ncommand -v git-lfs >\/dev\/null 2>&1 \|\| \{ (echo|printf) >&2( "([^"$`\\\n]|\\n)*")+; exit 2; \}\ngit lfs [a-z-]+ "\$@"\n?$/;

const isSmallFile = (path: string): boolean => lstatSync(path).isFile() && lstatSync(path).size < 64 * KB;
const isPlainHook = (path: string): boolean =>
  path.endsWith(".sample") || (isSmallFile(path) && LFS_HOOK.test(readFileSync(path, "utf8")));

/** What was at a path before the program ran. A folder may come and go, as long as no link takes its place. */
type EntryState = { kind: "link"; target: string } | { kind: "nothing" | "folder" };

const readLinkTarget = (path: string): string | undefined =>
  entryAt(path)?.isSymbolicLink() ? readlinkSync(path) : undefined;

/** Returns a value that changes when another file takes this path. */
function readIdentity(path: string): string {
  const entry = entryAt(path);
  return `${entry?.ino} ${entry?.birthtimeMs}`;
}

/** Finds the hooks and configuration in a new repository that go beyond what `git init` makes. */
function findUnusualPaths(repository: string): string[] {
  const entry = entryAt(repository);
  if (!entry?.isDirectory()) return entry ? [repository] : [];
  const isPlain: Record<string, (path: string) => boolean> = {
    commondir: () => false,
    "config.worktree": () => false,
    hooks: (path) => lstatSync(path).isDirectory() && readdirSync(path).every((name) => isPlainHook(join(path, name))),
    config: (path) =>
      isSmallFile(path) &&
      readFileSync(path, "utf8")
        .split("\n")
        .every((line) => PLAIN_CONFIG.some((plain) => plain.test(line.trim()))),
  };
  return Object.entries(isPlain).flatMap(([name, check]) => {
    const path = join(repository, name);
    const passes = orUndefined(() => !entryAt(path) || check(path)); // A path that was made unreadable fails.
    return passes ? [] : [path];
  });
}

/**
 * Guards what no mount can: a file that must not be created, and the links that lead to a read-only path. The watchdog
 * polls `hasChanged` while the program runs, and calls `restore` when it has ended.
 */
export class WatchedPaths {
  readonly #rules: Rules;
  /** What was at each watched path and its parents. Parents come first, so that `restore` repairs them first. */
  readonly #before = new Map<string, EntryState>();
  /**
   * The `readIdentity` of each file that is mounted read-only. Replacing the file from outside, as the user's `git
   * config` does, removes the mount and leaves the file writable, so the command must then be stopped.
   */
  readonly #mounted = new Map<string, string>();

  constructor(rules: Rules) {
    this.#rules = rules;
    for (const path of rules.watched ?? []) this.#remember(path, 0);
  }

  #remember(path: string, links: number): void {
    const steps = path.split(sep).filter(Boolean);
    let folder: string = sep;
    for (const [index, step] of steps.entries()) {
      const here = join(folder, step);
      const rest = steps.slice(index + 1);
      const isWritable = this.#rules.writable.some((writable) => isWithin(writable, folder));
      const target = here === realPath(here) ? undefined : readLinkTarget(here);
      if (isWritable && target !== undefined) this.#before.set(here, { kind: "link", target });
      else if (isWritable && rest.length > 0) this.#before.set(here, this.#before.get(here) ?? { kind: "folder" });
      else if (isWritable && !entryAt(here)) this.#before.set(here, { kind: "nothing" });
      else if (isWritable) this.#mounted.set(here, readIdentity(here));
      if (target !== undefined) {
        if (links < MAX_LINKS) this.#remember(resolve(folder, target, ...rest), links + 1);
        return;
      }
      folder = here;
    }
  }

  #differs(path: string, state: EntryState): boolean {
    if (state.kind === "nothing") return entryAt(path) !== undefined;
    return readLinkTarget(path) !== (state.kind === "link" ? state.target : undefined);
  }

  #findReplaced(): string | undefined {
    return this.#mounted.entries().find(([path, identity]) => readIdentity(path) !== identity)?.[0];
  }

  /** A path that can't be inspected counts as changed. */
  hasChanged(): boolean {
    const differs = (): boolean => this.#before.entries().some(([path, state]) => this.#differs(path, state));
    return orUndefined(() => this.#findReplaced() !== undefined || differs()) ?? true;
  }

  /** Call this once all the program's processes have ended. Throws if a watched path had changed. */
  restore(): void {
    const { root, newRepository } = this.#rules;
    const changed: string[] = [];
    const restorePath = (path: string, state: EntryState): void => {
      const folder = dirname(path);
      // A path whose folder has become a link is skipped, since renaming it could change a file outside the project.
      if (realPath(folder) !== folder) return;
      try {
        const mode = Number(entryAt(folder)?.mode ?? 0o700);
        if ((mode & 0o700) !== 0o700) chmodSync(folder, mode | 0o700);
        if (!this.#differs(path, state)) return;
        // The path is renamed, not removed, because a person may have made it while the program ran.
        const aside = entryAt(path) && `${path}.denied-${randomBytes(3).toString("hex")}`;
        if (aside) renameSync(path, aside);
        if (state.kind === "link") symlinkSync(state.target, path);
        changed.push(relative(root, path) + (aside ? ` (now ${relative(root, aside)})` : ""));
      } catch (error) {
        changed.push(`${relative(root, path)} (left as it is: ${errorCode(error)})`);
      }
    };
    for (const [path, state] of this.#before) restorePath(path, state);
    for (const path of newRepository ? findUnusualPaths(newRepository) : []) restorePath(path, { kind: "nothing" });
    if (changed.length === 0) {
      const replaced = this.#findReplaced();
      if (replaced === undefined) return;
      throw new RhoError("busy", {
        problem: `Another program replaced ${relative(root, replaced)}, which ended its protection, so the command was stopped.`,
        remedy: "Run it again, if it had not finished.",
      });
    }
    throw new RhoError("denied", {
      problem: `The command wrote ${changed.slice(0, 5).join(", ")}${changed.length > 5 ? " and more" : ""}, and rho undid that.`,
      remedy:
        "Only a person may change git's hooks and configuration, a shell's start-up files, or what leads to them.",
    });
  }
}

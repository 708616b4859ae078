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

/** The lines that `git init`, `git remote add` and setting one's name write. None of them names a program. */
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

/** What was at a path. A folder may come and go, as long as no link takes its place. */
type Was = { kind: "link"; target: string } | { kind: "nothing" | "folder" };

const targetOf = (path: string): string | undefined =>
  entryAt(path)?.isSymbolicLink() ? readlinkSync(path) : undefined;

/** Differs once another file has taken its name. */
function identityOf(path: string): string {
  const entry = entryAt(path);
  return `${entry?.ino} ${entry?.birthtimeMs}`;
}

/** What a new repository holds beyond what `git init` makes. */
function unusualIn(repository: string): string[] {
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
  const passes = (path: string, check: (path: string) => boolean): boolean => {
    return orUndefined(() => !entryAt(path) || check(path)) ?? false; // A path that was made unreadable fails.
  };
  return Object.entries(isPlain).flatMap(([name, check]) => {
    const path = join(repository, name);
    return passes(path, check) ? [] : [path];
  });
}

/**
 * Guards what no mount can: a file that must not come to be, and the links on the way to a path that is mounted
 * read-only. The watchdog looks while the program runs, and puts things right when it has ended.
 */
export class WatchedPaths {
  readonly #rules: Rules;
  /** A folder comes before what is in it. */
  readonly #before = new Map<string, Was>();
  /** A mount ends when its file is replaced from outside, as the user's own git does to change its configuration. */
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
      const target = here === realPath(here) ? undefined : targetOf(here);
      if (isWritable && target !== undefined) this.#before.set(here, { kind: "link", target });
      else if (isWritable && rest.length > 0) this.#before.set(here, this.#before.get(here) ?? { kind: "folder" });
      else if (isWritable && !entryAt(here)) this.#before.set(here, { kind: "nothing" });
      else if (isWritable) this.#mounted.set(here, identityOf(here));
      if (target !== undefined) {
        if (links < MAX_LINKS) this.#remember(resolve(folder, target, ...rest), links + 1);
        return;
      }
      folder = here;
    }
  }

  #differs(path: string, was: Was): boolean {
    if (was.kind === "nothing") return entryAt(path) !== undefined;
    return targetOf(path) !== (was.kind === "link" ? was.target : undefined);
  }

  #unmounted(): string | undefined {
    return this.#mounted.entries().find(([path, identity]) => identityOf(path) !== identity)?.[0];
  }

  /** A path that can't be looked at counts as changed. */
  hasChanged(): boolean {
    const differs = (): boolean => this.#before.entries().some(([path, was]) => this.#differs(path, was));
    return orUndefined(() => this.#unmounted() !== undefined || differs()) ?? true;
  }

  /** Call it when nothing of the program runs any more. Throws if there was something to put right. */
  restore(): void {
    const { root, newRepository } = this.#rules;
    const changed: string[] = [];
    const putRight = (path: string, was: Was): void => {
      const folder = dirname(path);
      // Through a link, the change would land wherever that leads.
      if (realPath(folder) !== folder) return;
      try {
        const mode = Number(entryAt(folder)?.mode ?? 0o700);
        if ((mode & 0o700) !== 0o700) chmodSync(folder, mode | 0o700);
        if (!this.#differs(path, was)) return;
        // Renamed and not removed: a person may have made it while the program ran.
        const aside = entryAt(path) && `${path}.denied-${randomBytes(3).toString("hex")}`;
        if (aside) renameSync(path, aside);
        if (was.kind === "link") symlinkSync(was.target, path);
        changed.push(relative(root, path) + (aside ? ` (now ${relative(root, aside)})` : ""));
      } catch (error) {
        changed.push(`${relative(root, path)} (left as it is: ${errorCode(error)})`);
      }
    };
    for (const [path, was] of this.#before) putRight(path, was);
    for (const path of newRepository ? unusualIn(newRepository) : []) putRight(path, { kind: "nothing" });
    if (changed.length === 0) {
      const replaced = this.#unmounted();
      if (replaced === undefined) return;
      throw new RhoError("busy", {
        problem: `Another program replaced ${relative(root, replaced)}, which ended its protection, so the command was not let run on.`,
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

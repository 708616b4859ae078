// Copies of the project's files, kept where no tool can reach them. Checkpoints won't do: an experiment swaps files
// between two versions for every measurement, and passes those versions to git as plain files.

import { hash } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { Draft, replaceFile, temporaryBeside } from "../../base/atomic-write.ts";
import { MB } from "../../base/bytes.ts";
import { denied, errorCode } from "../../base/errors.ts";
import { orUndefined } from "../../base/fallback.ts";
import { realPath } from "../../base/paths.ts";
import type { Git } from "./git.ts";

const MAX_COPY_BYTES = 32 * MB;
/** An ignored folder that exceeds these limits isn't copied, since it probably holds packages, builds or data. */
const MAX_IGNORED = { entries: 500, bytes: 64 * MB };

/** A file as it was at some moment. */
export interface Version {
  /** The name of the file's copy. A file that is too large or can't be read has none. */
  copy?: string;
  isLink: boolean;
  mode: number;
  mtimeMs: number;
  /** The inode, size and ctime, which differ once the file has been touched. */
  stamp: string;
}

/** Compares two versions of a file. `undefined` means that the file doesn't exist. */
export const isSame = (a: Version | undefined, b: Version | undefined): boolean =>
  a && b ? (a.copy ?? a.stamp) === (b.copy ?? b.stamp) && a.isLink === b.isLink && a.mode === b.mode : a === b;

export interface Change {
  name: string;
  before?: Version;
  after?: Version;
}

/** Whether either version of a changed file is too large to copy, or unreadable. */
export const lacksCopy = ({ before, after }: Change): boolean => [before, after].some((side) => side && !side.copy);

export const listChanges = (earlier: Scan["files"], later: Scan["files"]): Change[] =>
  [...new Set([...earlier.keys(), ...later.keys()])]
    .map((name) => ({ name, before: earlier.get(name), after: later.get(name) }))
    .filter(({ before, after }) => !isSame(before, after));

export interface Scan {
  files: Map<string, Version>;
  /** What git ignores. A folder's name ends in a slash. */
  ignored: Set<string>;
  /** Submodules and other repositories inside the project. */
  nested: string[];
}

/** Whether `names` has that file, or a folder above it. */
export function isAmong(names: ReadonlySet<string>, name: string): boolean {
  for (let folder = dirname(name); folder !== dirname(folder); folder = dirname(folder)) {
    if (names.has(`${folder}/`)) return true;
  }
  return names.has(name) || names.has("/");
}

/** Like `lstat`, but returns `undefined` if the path is missing or can't be reached. */
export function tryLstat(path: string): fs.Stats | undefined {
  return orUndefined(() => fs.lstatSync(path, { throwIfNoEntry: false }), "ENOTDIR", "EACCES", "ELOOP");
}

export class Copies {
  readonly #root: string;
  readonly #folder: string;

  constructor(root: string, folder: string) {
    this.#root = root;
    this.#folder = folder;
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  }

  pathOf(copy: string): string {
    return join(this.#folder, copy);
  }

  keep(bytes: Buffer): string {
    const copy = hash("sha256", bytes);
    if (fs.existsSync(this.pathOf(copy))) return copy;
    replaceFile(this.pathOf(copy), bytes, { draft: this.pathOf("partial") });
    return copy;
  }

  /** Copies a file's current version, unless it is untouched since `known`. */
  capture(name: string, known?: Version): Version | undefined {
    const path = join(this.#root, name);
    const entry = tryLstat(path);
    if (!entry || !(entry.isFile() || entry.isSymbolicLink())) return undefined;
    const stamp = `${entry.ino} ${entry.size} ${entry.ctimeMs}`;
    if (known?.stamp === stamp) return known;
    if (!this.#hasNoLinkAbove(path)) return undefined;
    const isLink = entry.isSymbolicLink();
    const version = { isLink, mode: entry.mode & 0o777, mtimeMs: entry.mtimeMs, stamp };
    if (entry.size > MAX_COPY_BYTES) return version;
    let bytes: Buffer;
    try {
      bytes = isLink ? fs.readlinkSync(path, "buffer") : fs.readFileSync(path);
    } catch (error) {
      return errorCode(error) === "ENOENT" ? undefined : version;
    }
    return { ...version, copy: this.keep(bytes) };
  }

  // Boundary: agent -> host. A command can replace a folder with a link, which would lead rho out of the project.
  #hasNoLinkAbove = (path: string): boolean => realPath(dirname(path)) === dirname(path);

  /** Copies the tracked and untracked files, the ignored ones outside large folders, and every file in `last`. */
  async scan(git: Git, last: Map<string, Version>, isLeftOut: (name: string) => boolean): Promise<Scan> {
    const [seen, ignored] = await Promise.all([
      git.files("--cached", "--others", "--exclude-standard"),
      git.files("--others", "--ignored", "--exclude-standard", "--directory"),
    ]);
    // git also lists an untracked folder that holds only ignored files. The folder itself is not ignored.
    const isAbove = (name: string, place: number): boolean =>
      name.endsWith("/") && !!ignored[place + 1]?.startsWith(name);
    const roots = ignored.filter((name, place) => !isAbove(name, place));
    const few = roots.flatMap((name) => (name.endsWith("/") ? this.#filesIfFew(name) : name));
    const scan: Scan = { files: new Map(), ignored: new Set(roots), nested: [] };
    let looked = 0;
    for (const name of new Set([...seen, ...few, ...last.keys()])) {
      if (isLeftOut(name)) continue;
      const version = this.capture(name, last.get(name));
      if (version) scan.files.set(name, version);
      else if (tryLstat(join(this.#root, name, ".git"))) scan.nested.push(name.replace(/\/?$/, "/"));
      if (++looked % 500 === 0) await yieldToEventLoop();
    }
    return scan;
  }

  #filesIfFew(folder: string): string[] {
    const [names, files] = [[folder], [] as string[]];
    let bytes = 0;
    try {
      for (const name of names) {
        const entry = tryLstat(join(this.#root, name));
        if (entry?.isDirectory())
          names.push(...fs.readdirSync(join(this.#root, name)).map((inner) => join(name, inner)));
        else files.push(name);
        bytes += entry?.size ?? 0;
        if (names.length > MAX_IGNORED.entries || bytes > MAX_IGNORED.bytes) return [];
      }
    } catch {
      return []; // The folder can't be read, or a build is deleting it.
    }
    return files;
  }

  /** Replaces a file with `version` atomically. Without a version, deletes the file and any folders left empty. */
  put(name: string, version: Version | undefined, keepsMtime = false): void {
    const path = join(this.#root, name);
    if (!version) {
      if (!this.capture(name)) return;
      fs.unlinkSync(path);
      const isEmptied = (folder: string): boolean => folder !== this.#root && fs.readdirSync(folder).length === 0;
      for (let folder = dirname(path); isEmptied(folder); folder = dirname(folder)) fs.rmdirSync(folder);
      return;
    }
    if (!this.#hasNoLinkAbove(path)) throw denied(`${name} can't be put back: a folder above it has become a link.`);
    if (!version.copy) throw denied(`${name} can't be put back: it was too large to copy.`);
    fs.mkdirSync(dirname(path), { recursive: true });
    if (tryLstat(path)?.isDirectory()) fs.rmdirSync(path); // This throws unless the folder is empty.
    const bytes = fs.readFileSync(this.pathOf(version.copy));
    using draft = new Draft(path, temporaryBeside(path));
    if (version.isLink) fs.symlinkSync(bytes, draft.path);
    else {
      fs.writeFileSync(draft.path, bytes, { flag: "wx", mode: version.mode });
      fs.chmodSync(draft.path, version.mode);
    }
    if (keepsMtime) fs.lutimesSync(draft.path, new Date(), new Date(version.mtimeMs));
    draft.commit();
  }

  /** Copies a version to `wanted` for the user, adding a suffix if that is taken. A link becomes a text file. */
  saveAs(wanted: string, version: Version | undefined): string | undefined {
    if (!version?.copy) return undefined;
    const isTaken = fs.existsSync(wanted) && hash("sha256", fs.readFileSync(wanted)) !== version.copy;
    const path = isTaken ? `${wanted}.${version.copy.slice(0, 8)}` : wanted;
    fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    fs.copyFileSync(this.pathOf(version.copy), path);
    return path;
  }

  keepOnly(versions: Iterable<Version>): void {
    const kept = new Set([...versions].map(({ copy }) => copy));
    for (const copy of fs.readdirSync(this.#folder)) if (!kept.has(copy)) fs.rmSync(this.pathOf(copy));
  }
}

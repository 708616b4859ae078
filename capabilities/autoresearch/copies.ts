// Byte-exact copies of the project's files, kept where no tool reaches.

import { hash } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate as breathe } from "node:timers/promises";
import { Draft, replaceFile, temporaryBeside } from "../../base/atomic-write.ts";
import { MB } from "../../base/bytes.ts";
import { denied, errorCode } from "../../base/errors.ts";
import { orUndefined } from "../../base/fallback.ts";
import { realPath } from "../../base/paths.ts";
import type { Git } from "./git.ts";

const MAX_COPY_BYTES = 32 * MB;
/** A larger ignored folder holds packages, builds or data, and isn't looked into. */
const MAX_IGNORED = { entries: 500, bytes: 64 * MB };

/** A file as it was at some moment. */
export interface Version {
  /** The name of its copy. A file that is too large or can't be read has none. */
  copy?: string;
  isLink: boolean;
  mode: number;
  mtimeMs: number;
  /** Differs once the file has been touched. */
  stamp: string;
}

/** `undefined` stands for no file. */
export const isSame = (a: Version | undefined, b: Version | undefined): boolean =>
  a && b ? (a.copy ?? a.stamp) === (b.copy ?? b.stamp) && a.isLink === b.isLink && a.mode === b.mode : a === b;

export interface Scan {
  files: Map<string, Version>;
  /** Files and, with a slash at the end, folders. */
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

export function entryAt(path: string): fs.Stats | undefined {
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

  /** The file as it is now. It is read only if it has been touched since `known`. */
  look(name: string, known?: Version): Version | undefined {
    const path = join(this.#root, name);
    const entry = entryAt(path);
    if (!entry || !(entry.isFile() || entry.isSymbolicLink())) return undefined;
    const stamp = `${entry.ino} ${entry.size} ${entry.ctimeMs}`;
    if (known?.stamp === stamp) return known;
    if (!this.#isReachedPlainly(path)) return undefined;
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

  // Boundary: agent -> host. A command can put a link in a folder's place, and the host would follow it out.
  #isReachedPlainly = (path: string): boolean => realPath(dirname(path)) === dirname(path);

  /** All that git tracks or might, what it ignores in small amounts, and whatever `last` had. */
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
      const version = this.look(name, last.get(name));
      if (version) scan.files.set(name, version);
      else if (entryAt(join(this.#root, name, ".git"))) scan.nested.push(name.replace(/\/?$/, "/"));
      if (++looked % 500 === 0) await breathe();
    }
    return scan;
  }

  #filesIfFew(folder: string): string[] {
    const [names, files] = [[folder], [] as string[]];
    let bytes = 0;
    try {
      for (const name of names) {
        const entry = entryAt(join(this.#root, name));
        if (entry?.isDirectory())
          names.push(...fs.readdirSync(join(this.#root, name)).map((inner) => join(name, inner)));
        else files.push(name);
        bytes += entry?.size ?? 0;
        if (names.length > MAX_IGNORED.entries || bytes > MAX_IGNORED.bytes) return [];
      }
    } catch {
      return []; // It can't be read, or a build is deleting it.
    }
    return files;
  }

  /** Makes the file that version in one step, or deletes it and the folders that this leaves empty. */
  put(name: string, version: Version | undefined, keepsItsTime = false): void {
    const path = join(this.#root, name);
    if (!version) {
      if (!this.look(name)) return;
      fs.unlinkSync(path);
      for (
        let folder = dirname(path);
        folder !== this.#root && fs.readdirSync(folder).length === 0;
        folder = dirname(folder)
      )
        fs.rmdirSync(folder);
      return;
    }
    if (!this.#isReachedPlainly(path)) throw denied(`${name} can't be put back: a folder above it has become a link.`);
    if (!version.copy) throw denied(`${name} can't be put back: it was too large to copy.`);
    fs.mkdirSync(dirname(path), { recursive: true });
    if (entryAt(path)?.isDirectory()) fs.rmdirSync(path); // Only if it is empty.
    const bytes = fs.readFileSync(this.pathOf(version.copy));
    using draft = new Draft(path, temporaryBeside(path));
    if (version.isLink) fs.symlinkSync(bytes, draft.path);
    else {
      fs.writeFileSync(draft.path, bytes, { flag: "wx", mode: version.mode });
      fs.chmodSync(draft.path, version.mode);
    }
    if (keepsItsTime) fs.lutimesSync(draft.path, new Date(), new Date(version.mtimeMs));
    draft.commit();
  }

  /** Writes a version where a person can find it, beside any other there. A link becomes a file that holds its target. */
  saveAs(wanted: string, version: Version | undefined): string | undefined {
    if (!version?.copy) return undefined;
    const isTaken = fs.existsSync(wanted) && hash("sha256", fs.readFileSync(wanted)) !== version.copy;
    const path = isTaken ? `${wanted}.${version.copy.slice(0, 8)}` : wanted;
    fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    fs.copyFileSync(this.pathOf(version.copy), path);
    return path;
  }

  /** Deletes the copies of all other versions. */
  keepOnly(versions: Iterable<Version>): void {
    const kept = new Set([...versions].map(({ copy }) => copy));
    for (const copy of fs.readdirSync(this.#folder)) if (!kept.has(copy)) fs.rmSync(this.pathOf(copy));
  }
}

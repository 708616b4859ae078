// Finds what has changed in the project since the last look, and has a copy made of each new version.

import * as fs from "node:fs";
import { posix } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { errorCode } from "../../base/errors.ts";
import { hasStamp, type Stamp, takeStamp } from "../../base/file-stamp.ts";
import type { Copier } from "./copier.ts";
import { gitRoleOf, isGitObject, isRefFile, parsePackedRefs, splitRef } from "./git-files.ts";
import { hasRegenerableMark, hasRegenerableName, listFolder, OUTER_GIT, type Tree } from "./tree.ts";
import { type FolderVersion, foldersAbove, type Version } from "./versions.ts";

/** How long a scan may hold the host, which has other calls' deadlines to enforce. */
const SLICE_MS = 10;

/** The latest that is known of one path. */
export interface Entry extends Stamp {
  version: Version;
  /** The number of the last scan that met it. */
  metIn: number;
}

/** Each name whose entry is new, or undefined if nothing is there any more. */
export type Findings = Map<string, Entry | undefined>;

const NO_STAMP: Stamp = { ino: 0, size: 0, mtimeMs: 0, ctimeMs: 0 };
const MAY_BE_MISSING = { throwIfNoEntry: false } as const;

/** What one process remembers between scans, so that it reads only the folders and the packed refs that changed. */
export class ScanCache {
  scans = 0;
  readonly listings = new Map<string, Stamp & { names: string[]; isMarked: boolean }>();
  readonly packedRefs = new Map<string, Stamp & { refs: Map<string, string> }>();
}

export interface ScanOptions {
  tree: Tree;
  /** As of the last scan: all entries, or those at, above and under the names that this one is given. */
  known: ReadonlyMap<string, Entry>;
  cache: ScanCache;
  copier: Copier;
  maxEntries: number;
  signal?: AbortSignal;
}

/** One look at the project. It changes nothing that is known: its caller takes in the findings once they are stored. */
export class Scan {
  readonly #options: ScanOptions;
  readonly #number: number;
  readonly #findings: Findings = new Map();
  /** Lists of names to look at. A folder adds its own, so those nearest the root come first. */
  readonly #queue: string[][] = [];
  readonly #gitFolders: string[] = [];
  #looked = 0;
  #listed = 0;
  #sliceEndsAt = performance.now() + SLICE_MS;

  constructor(options: ScanOptions) {
    this.#options = options;
    this.#number = ++options.cache.scans;
  }

  /** Looks at those names and all that is under them, or else at the whole project. */
  async run(names?: readonly string[]): Promise<Findings> {
    const { tree, known, copier } = this.#options;
    tree.findOuterGit();
    if (names) this.#queue.push(names.filter((name) => this.#canBeLookedAt(name)));
    else this.#queue.push([...listFolder(tree.root), ...(tree.outerGit ? [OUTER_GIT] : [])]);
    for (const group of this.#queue) await this.#lookAtAll(group, true);
    for (const folder of this.#gitFolders) {
      for (const [name, value] of this.#packedRefs(folder)) if (!this.#wasMet(name)) this.#foundPacked(name, value);
    }
    // What the walk didn't reach may still be there, such as a tracked file in `node_modules`.
    const rest = [...(names ?? []).flatMap((name) => [...foldersAbove(name)]), ...copier.tracked];
    for (const [name, { metIn }] of known) if (metIn !== this.#number) rest.push(name);
    const unmet = [...new Set(rest)].filter((name) => !this.#wasMet(name) && this.#canBeLookedAt(name));
    await this.#lookAtAll(unmet, false);
    return this.#findings;
  }

  /** For a name that the walk didn't lead to. If a folder above it is gone or has become a link, it is gone too. */
  #canBeLookedAt(name: string): boolean {
    const { tree } = this.#options;
    if (!tree.reaches(name)) return false;
    try {
      tree.pin(name)[Symbol.dispose]();
      return true;
    } catch (error) {
      if (errorCode(error) !== "EACCES") this.#foundNothing(name);
      return false;
    }
  }

  #wasMet(name: string): boolean {
    return this.#findings.has(name) || this.#options.known.get(name)?.metIn === this.#number;
  }

  async #lookAtAll(names: string[], descends: boolean): Promise<void> {
    for (const name of names) {
      const reading = this.#lookAt(name, descends);
      if (reading) await reading;
      if (++this.#looked % 128 !== 0 || performance.now() < this.#sliceEndsAt) continue;
      await nextTurn();
      this.#options.signal?.throwIfAborted();
      this.#sliceEndsAt = performance.now() + SLICE_MS;
    }
  }

  /** It runs for every file of every scan, so it awaits nothing unless the file has to be read. */
  #lookAt(name: string, descends: boolean): Promise<void> | undefined {
    const { tree, known } = this.#options;
    const entry = known.get(name);
    if (entry ? entry.metIn === this.#number : this.#findings.has(name) || tree.isHidden(name)) return;
    if (entry) entry.metIn = this.#number;
    let stats: fs.Stats | undefined;
    try {
      stats = fs.lstatSync(tree.pathOf(name), MAY_BE_MISSING);
    } catch (error) {
      if (errorCode(error) === "EACCES") return; // It may well be there.
    }
    if (stats?.isDirectory()) return void this.#lookAtFolder(name, stats, descends);
    if (stats && entry && hasStamp(entry, stats)) return;
    if (stats && gitRoleOf(name) !== "transient") return this.#read(name, stats);
    this.#foundNothing(name);
    return;
  }

  async #read(name: string, stats: fs.Stats): Promise<void> {
    const { known, copier, signal } = this.#options;
    const earlier = known.get(name)?.version;
    const stamp = takeStamp(stats);
    const version = earlier && isGitObject(name) ? earlier : await copier.keep(name, stats, earlier, signal);
    if (version) this.#findings.set(name, { ...stamp, version, metIn: 0 });
    else this.#foundNothing(name);
  }

  #foundNothing(name: string): void {
    const packed = isRefFile(name) ? this.#packedRefs(splitRef(name)?.folder).get(name) : undefined;
    if (packed) this.#foundPacked(name, packed);
    else if (this.#options.known.has(name)) this.#findings.set(name, undefined);
  }

  #foundPacked(name: string, value: string): void {
    const entry = this.#options.known.get(name);
    if (entry?.version.kind === "ref" && entry.version.value === value && entry.ino === 0) entry.metIn = this.#number;
    else this.#findings.set(name, { ...NO_STAMP, version: { kind: "ref", value }, metIn: 0 });
  }

  /** The values in a git folder's `packed-refs`, by the names that their own files would have. */
  #packedRefs(folder: string | undefined): Map<string, string> {
    const { tree, cache } = this.#options;
    if (folder === undefined) return new Map();
    try {
      using file = tree.pin(`${folder}/packed-refs`);
      const stats = fs.lstatSync(file.path);
      const cached = cache.packedRefs.get(folder);
      if (cached && hasStamp(cached, stats)) return cached.refs;
      const lines = stats.isFile() ? parsePackedRefs(fs.readFileSync(file.path, "utf8")) : [];
      const refs = new Map(lines.map(([ref, value]) => [`${folder}/${ref}`, value]));
      cache.packedRefs.set(folder, { ...takeStamp(stats), refs });
      return refs;
    } catch {
      return new Map(); // A new repository has none.
    }
  }

  #lookAtFolder(name: string, stats: fs.Stats, descends: boolean): void {
    const known = this.#options.known.get(name)?.version;
    const role = gitRoleOf(name, true);
    const { names, skipped } = this.#list(name, stats);
    if (descends && names) this.#queue.push(names);
    if (role && descends && names?.includes(`${name}/packed-refs`)) this.#gitFolders.push(name);
    if (role === "transient") {
      this.#foundNothing(name);
      return;
    }
    // Only a look inside can say that a folder is covered.
    const version: FolderVersion = { kind: "folder", mode: stats.mode & 0o7777, skipped };
    if (known?.kind === "folder" && !descends) version.skipped = known.skipped;
    if (known?.kind === "folder" && known.mode === version.mode && known.skipped === version.skipped) return;
    this.#findings.set(name, { ...NO_STAMP, version, metIn: 0 });
  }

  #list(folder: string, stats: fs.Stats): { names?: string[]; skipped?: FolderVersion["skipped"] } {
    const { tree, cache, maxEntries } = this.#options;
    if (hasRegenerableName(folder)) return { skipped: "regenerable" };
    let listing = cache.listings.get(folder);
    if (!listing || !hasStamp(listing, stats)) {
      try {
        const [stamp, inside] = [takeStamp(stats), listFolder(tree.pathOf(folder))];
        const names = inside.map((name) => posix.join(folder, name));
        listing = { ...stamp, names, isMarked: hasRegenerableMark(inside) };
      } catch {
        return { skipped: "unreadable" };
      }
      cache.listings.set(folder, listing);
    }
    if (listing.isMarked) return { skipped: "regenerable" };
    if (this.#listed + listing.names.length > maxEntries) return { skipped: "too_many" };
    this.#listed += listing.names.length;
    return listing;
  }
}

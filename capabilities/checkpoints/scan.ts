// Finds what has changed in the project since the last scan, and passes each new version to the copier.

import * as fs from "node:fs";
import { posix } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { errorCode } from "../../base/errors.ts";
import { hasStamp, type Stamp, takeStamp } from "../../base/file-stamp.ts";
import type { Copier } from "./copier.ts";
import { getGitRole, isGitObject, isRefFile, parsePackedRefs, splitRef } from "./git-files.ts";
import { LIMITS } from "./limits.ts";
import { hasRegenerableMark, hasRegenerableName, listFolder, OUTER_GIT, type Tree } from "./tree.ts";
import { type FolderVersion, foldersAbove, type Version } from "./versions.ts";

/** How long a scan may block the event loop. While it does, other calls' timeouts can't fire. */
const SLICE_MS = 10;

/** The last known state of one path. */
export interface Entry extends Stamp {
  version: Version;
  /** The number of the last scan that saw the path. */
  lastScan: number;
}

/** The result of a scan: the new entry of each name that changed, or `undefined` if the file is gone. */
export type Findings = Map<string, Entry | undefined>;

const NO_STAMP: Stamp = { ino: 0, size: 0, mtimeMs: 0, ctimeMs: 0 };
const MAY_BE_MISSING = { throwIfNoEntry: false } as const;

/** What one process remembers between scans, so that it reads only the folders and the packed refs that changed. */
export class ScanCache {
  scans = 0;
  readonly listings = new Map<string, Stamp & { names: string[]; isMarked: boolean }>();
  readonly packedRefs = new Map<string, Stamp & { refs: Map<string, string> }>();
}

interface ScanOptions {
  tree: Tree;
  /** The entries from earlier scans. A partial scan needs only those at, above and under its names. */
  known: ReadonlyMap<string, Entry>;
  cache: ScanCache;
  copier: Copier;
  signal?: AbortSignal;
}

/** One scan of the project. It doesn't apply its findings to `known`: the caller does, once it has stored them. */
export class Scan {
  readonly #options: ScanOptions;
  readonly #number: number;
  readonly #findings: Findings = new Map();
  /** The names to visit. Each folder appends its listing, so the walk is breadth-first. */
  readonly #queue: string[][] = [];
  readonly #gitFolders: string[] = [];
  #visited = 0;
  #listed = 0;
  #sliceEndsAt = performance.now() + SLICE_MS;

  constructor(options: ScanOptions) {
    this.#options = options;
    this.#number = ++options.cache.scans;
  }

  /** Scans `names` and everything under them, or the whole project if there is no list. */
  async run(names?: readonly string[]): Promise<Findings> {
    const { tree, known, copier } = this.#options;
    tree.findOuterGit();
    if (names) this.#queue.push(names.filter((name) => this.#canVisit(name)));
    else this.#queue.push([...listFolder(tree.root), ...(tree.outerGit ? [OUTER_GIT] : [])]);
    for (const group of this.#queue) await this.#visitAll(group, true);
    for (const folder of this.#gitFolders) {
      for (const [name, value] of this.#readPackedRefs(folder))
        if (!this.#wasSeen(name)) this.#foundPacked(name, value);
    }
    // Visits the names that the walk missed but that may still exist, such as a tracked file in `node_modules`.
    const rest = [...(names ?? []).flatMap((name) => [...foldersAbove(name)]), ...copier.tracked];
    for (const [name, { lastScan }] of known) if (lastScan !== this.#number) rest.push(name);
    const unseen = [...new Set(rest)].filter((name) => !this.#wasSeen(name) && this.#canVisit(name));
    await this.#visitAll(unseen, false);
    return this.#findings;
  }

  /** Whether a name can be visited directly. If a folder above it is gone or is now a link, records it as deleted. */
  #canVisit(name: string): boolean {
    const { tree } = this.#options;
    if (!tree.isReachable(name)) return false;
    try {
      tree.pin(name)[Symbol.dispose]();
      return true;
    } catch (error) {
      if (errorCode(error) !== "EACCES") this.#foundNothing(name);
      return false;
    }
  }

  #wasSeen(name: string): boolean {
    return this.#findings.has(name) || this.#options.known.get(name)?.lastScan === this.#number;
  }

  async #visitAll(names: string[], descends: boolean): Promise<void> {
    for (const name of names) {
      const reading = this.#visit(name, descends);
      if (reading) await reading;
      if (++this.#visited % 128 !== 0 || performance.now() < this.#sliceEndsAt) continue;
      await nextTurn();
      this.#options.signal?.throwIfAborted();
      this.#sliceEndsAt = performance.now() + SLICE_MS;
    }
  }

  /** This runs for every file of every scan, so for speed it returns a promise only if the file has to be read. */
  #visit(name: string, descends: boolean): Promise<void> | undefined {
    const { tree, known } = this.#options;
    const entry = known.get(name);
    if (entry ? entry.lastScan === this.#number : this.#findings.has(name) || tree.isHidden(name)) return;
    if (entry) entry.lastScan = this.#number;
    let stats: fs.Stats | undefined;
    try {
      stats = fs.lstatSync(tree.toPath(name), MAY_BE_MISSING);
    } catch (error) {
      if (errorCode(error) === "EACCES") return; // The file may still exist, so it is not recorded as deleted.
    }
    if (stats?.isDirectory()) return void this.#visitFolder(name, stats, descends);
    if (stats && entry && hasStamp(entry, stats)) return;
    if (stats && getGitRole(name) !== "transient") return this.#read(name, stats);
    this.#foundNothing(name);
    return;
  }

  async #read(name: string, stats: fs.Stats): Promise<void> {
    const { known, copier, signal } = this.#options;
    const earlier = known.get(name)?.version;
    const stamp = takeStamp(stats);
    const version = earlier && isGitObject(name) ? earlier : await copier.keep(name, stats, earlier, signal);
    if (version) this.#findings.set(name, { ...stamp, version, lastScan: 0 });
    else this.#foundNothing(name);
  }

  #foundNothing(name: string): void {
    const packed = isRefFile(name) ? this.#readPackedRefs(splitRef(name)?.folder).get(name) : undefined;
    if (packed) this.#foundPacked(name, packed);
    else if (this.#options.known.has(name)) this.#findings.set(name, undefined);
  }

  #foundPacked(name: string, value: string): void {
    const entry = this.#options.known.get(name);
    if (entry?.version.kind === "ref" && entry.version.value === value && entry.ino === 0)
      entry.lastScan = this.#number;
    else this.#findings.set(name, { ...NO_STAMP, version: { kind: "ref", value }, lastScan: 0 });
  }

  /** Reads a git folder's `packed-refs`, keyed by the name that each ref's file would have. */
  #readPackedRefs(folder: string | undefined): Map<string, string> {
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
      return new Map(); // A new repository has no `packed-refs`.
    }
  }

  #visitFolder(name: string, stats: fs.Stats, descends: boolean): void {
    const known = this.#options.known.get(name)?.version;
    const role = getGitRole(name, true);
    const { names, skipped } = this.#list(name, stats);
    if (descends && names) this.#queue.push(names);
    if (role && descends && names?.includes(`${name}/packed-refs`)) this.#gitFolders.push(name);
    if (role === "transient") {
      this.#foundNothing(name);
      return;
    }
    const version: FolderVersion = { kind: "folder", mode: stats.mode & 0o7777, skipped };
    // Only a scan that enters the folder may change whether it counts as skipped.
    if (known?.kind === "folder" && !descends) version.skipped = known.skipped;
    if (known?.kind === "folder" && known.mode === version.mode && known.skipped === version.skipped) return;
    this.#findings.set(name, { ...NO_STAMP, version, lastScan: 0 });
  }

  #list(folder: string, stats: fs.Stats): { names?: string[]; skipped?: FolderVersion["skipped"] } {
    const { tree, cache } = this.#options;
    if (hasRegenerableName(folder)) return { skipped: "regenerable" };
    let listing = cache.listings.get(folder);
    if (!listing || !hasStamp(listing, stats)) {
      try {
        const [stamp, inside] = [takeStamp(stats), listFolder(tree.toPath(folder))];
        const names = inside.map((name) => posix.join(folder, name));
        listing = { ...stamp, names, isMarked: hasRegenerableMark(inside) };
      } catch {
        return { skipped: "unreadable" };
      }
      cache.listings.set(folder, listing);
    }
    if (listing.isMarked) return { skipped: "regenerable" };
    if (this.#listed + listing.names.length > LIMITS.entries) return { skipped: "too_many" };
    this.#listed += listing.names.length;
    return listing;
  }
}

// What a call has listed and read, from which its next reads are guessed. See read-ahead.ts.
import { findExtension, type Habits, isLikelyUsed } from "../../../effects/files/plan.ts";
import type { FileEntry } from "../../../effects/files/requests.ts";

const MAX_LISTED = 250_000;
/** How many entries a guess may pass over, for each one that it takes. */
const SEARCH_FACTOR = 16;

/** Paths are normalized, and those of listings end in a slash. */
export class Scan implements Habits {
  content: Habits["content"] = "none";
  withStats = false;
  isDepthFirst = false;
  readonly extensions = new Set<string>();
  /** The files and folders that listings have shown, in order. */
  readonly #paths: string[] = [];
  /** Where each folder's latest listing is in `#paths`. Indexing every path would take a twentieth of a scan's time. */
  readonly #ranges = new Map<string, [start: number, end: number]>();
  /** The indexes of those that are folders, and not yet listed. */
  readonly #unlisted = new Set<number>();
  readonly #isFolder: boolean[] = [];
  /** Listings that are not in `#paths` yet, since most calls never need them. */
  readonly #unindexed: [folder: string, entries: FileEntry[], isAlone: boolean][] = [];
  #listedCount = 0;
  /** The index of the last folder that the plugin listed by itself, as a walk does. */
  #walkedTo = -1;

  noteListing(folder: string, entries: FileEntry[], isAlone: boolean): void {
    this.#listedCount += entries.length + 1;
    if (this.#listedCount <= MAX_LISTED) this.#unindexed.push([folder, entries, isAlone]);
  }

  /** Returns the path's index, or -1. A listing is sorted, so this bisects it. */
  #find(path: string): number {
    let [start, end] = this.#ranges.get(path.slice(0, path.lastIndexOf("/") + 1)) ?? [0, 0];
    while (start < end) {
      const middle = (start + end) >> 1;
      const other = this.#paths[middle] as string;
      if (other === path) return middle;
      if (other < path) start = middle + 1;
      else end = middle;
    }
    return -1;
  }

  #indexListings(): void {
    for (const [folder, entries, isAlone] of this.#unindexed.splice(0)) {
      const own = this.#find(folder.slice(0, -1));
      if (this.#unlisted.delete(own) && isAlone) {
        this.isDepthFirst ||= own < this.#walkedTo;
        this.#walkedTo = own;
      }
      const start = this.#paths.length;
      for (const { name, kind } of entries) {
        if (kind !== "file" && kind !== "directory") continue;
        const index = this.#paths.push(folder + name) - 1;
        this.#isFolder.push(kind === "directory");
        if (kind === "directory") this.#unlisted.add(index);
      }
      this.#ranges.set(folder, [start, this.#paths.length]);
    }
  }

  /** Returns `path` and what may be used after it, or nothing if no listing has shown it. */
  plan(path: string, limit: number): string[] {
    this.#indexListings();
    const isListing = path.endsWith("/");
    const start = this.#find(isListing ? path.slice(0, -1) : path);
    if (start < 0 || (isListing && this.#walkedTo < 0)) return [];
    if (!isListing && !this.#isFolder[start]) this.extensions.add(findExtension(path));
    const plan = [path];
    if (!isListing && this.isDepthFirst && this.#unlisted.has(start)) plan.push(`${path}/`);
    if (!isListing || this.isDepthFirst) this.#addEntries(plan, start + 1, limit);
    if (this.isDepthFirst || this.#walkedTo < 0) return plan;
    for (const index of this.#unlisted) {
      if (plan.length >= limit) break;
      if (index > (isListing ? start : this.#walkedTo)) plan.push(`${this.#paths[index]}/`);
    }
    return plan;
  }

  #addEntries(plan: string[], start: number, limit: number): void {
    const end = Math.min(this.#paths.length, start + SEARCH_FACTOR * limit);
    for (let index = start; index < end && plan.length < limit; index++) {
      const path = this.#paths[index] as string;
      if (isLikelyUsed(path, this.#isFolder[index] as boolean, this, this.extensions)) plan.push(path);
      if (this.isDepthFirst && this.#unlisted.has(index)) plan.push(`${path}/`);
    }
  }
}

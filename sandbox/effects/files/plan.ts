// A plan is the paths that a scan is expected to use next, in order. One that ends in a slash is a folder to list.
// The guest starts a plan from the listings that it has, and the host extends it from those that it reads ahead.
import type { FileEntry } from "./requests.ts";

export const MAX_PLANNED = 8192;

/** What a scan does with the entries of a listing. */
export interface Habits {
  content: "text" | "bytes" | "none";
  withStats: boolean;
  /** It lists each folder as it comes to it, and not after the rest of the listing. */
  isDepthFirst: boolean;
}

export function findExtension(path: string): string {
  const dot = path.lastIndexOf(".");
  return dot < 0 || path.includes("/", dot) ? "" : path.slice(dot);
}

/** Whether a scan that has used files with these extensions is likely to read or stat this entry. */
export const isLikelyUsed = (path: string, isFolder: boolean, habits: Habits, extensions: Set<string>): boolean =>
  isFolder ? habits.withStats : (habits.withStats || habits.content !== "none") && extensions.has(findExtension(path));

/** Returns the part of a plan that follows from listing `folder`, which ends in a slash. */
export function expandEntries(folder: string, entries: FileEntry[], habits: Habits, extensions: Set<string>): string[] {
  const paths: string[] = [];
  for (const { name, kind } of entries) {
    if (kind !== "file" && kind !== "directory") continue;
    if (isLikelyUsed(name, kind === "directory", habits, extensions)) paths.push(folder + name);
    if (kind === "directory" && habits.isDepthFirst) paths.push(`${folder}${name}/`);
  }
  return paths;
}

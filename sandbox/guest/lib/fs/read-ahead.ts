// Speeds up a scan. When a plugin reads the files that it has listed, in their order, the next ones come along in the
// same effect. They are dropped as soon as the plugin could know of anything newer: at any other effect, and after
// `FRESH_MS`. The host checks the permission for each, and decides which may be read ahead at all.
import { unpackStat } from "../../../effects/files/packed-stats.ts";
import type { FileEntry, FileStat, ReadAhead } from "../../../effects/files/requests.ts";
import type { Payload } from "../../../protocol.ts";
import { cleanups, cwd, onOtherEffect, performSync } from "../../bridge.ts";
import { realNow } from "../../timers.ts";

export const FRESH_MS = 50;
const MAX_LISTED = 250_000;
const BATCH_FILES = { first: 8, most: 1000 } as const;
const MAX_PAUSE = 1024;

type Use = "read" | "stat" | "lstat";
type Content = "text" | "bytes" | "none";

interface Batch extends ReadAhead {
  paths: string[];
  payload: Payload;
  content: Content;
  readAt: number;
  /** The index of the file that was used last, and its offset in the payload. Files before it are never used. */
  index: number;
  offset: number;
  used: Record<Use, number[]>;
}

/** What this call has listed and read, from which its next reads are guessed. */
class Scan {
  readonly files: string[] = [];
  readonly indexes = new Map<string, number>();
  /** Listings that are not in `files` yet, since most calls never need them. */
  unindexed: [string, FileEntry[]][] = [];
  listedCount = 0;
  readonly extensions = new Set<string>();
  content: Content = "none";
  withStats = false;
  batchFiles: number = BATCH_FILES.first;
  /** How many reads go without a guess, after guesses that were of no use. The first read always does. */
  pause = 1;
  nextPause = 1;
}

let scan: Scan | undefined;
let batch: Batch | undefined;

/** Spells a path the same way however a plugin joined it. Equal results always mean the same file. */
function normalize(path: string): string {
  if (path.startsWith("./") && path[2] !== "/") return path.slice(2);
  const root = cwd();
  return path.startsWith(root) && path[root.length] === "/" && path[root.length + 1] !== "/"
    ? path.slice(root.length + 1)
    : path;
}

const findExtension = (path: string): string => /\.[^./]*$/.exec(path)?.[0] ?? "";

function endScan(): void {
  dropReadAhead();
  scan = undefined;
}

export function noteListing(folder: string, entries: FileEntry[]): void {
  if (!scan) cleanups.add(endScan);
  scan ??= new Scan();
  scan.listedCount += entries.length + 1;
  if (scan.listedCount <= MAX_LISTED) scan.unindexed.push([folder, entries]);
}

export function dropReadAhead(): void {
  if (!batch || !scan) return;
  const { used, lengths, wantsNotes } = batch;
  const count = Math.max(used.read.length, used.stat.length, used.lstat.length);
  batch = undefined;
  onOtherEffect.delete(dropReadAhead);
  scan.batchFiles = Math.min(BATCH_FILES.most, count * 2 >= lengths.length ? scan.batchFiles * 2 : count + 2);
  scan.pause = count > 1 || count === lengths.length ? 0 : scan.nextPause;
  scan.nextPause = Math.min(MAX_PAUSE, 2 * scan.pause + 1);
  // The plugin may have moved on from reading files to only looking at them, or the other way round.
  if (count > 1 && used.read.length === 0) scan.content = "none";
  if (count > 1 && used.stat.length + used.lstat.length === 0) scan.withStats = false;
  if (wantsNotes && count > 0) performSync({ op: "fs.noteReads", ...used });
}

/** Returns `path` and the files that may be read after it, or nothing if it wasn't listed. */
function guessNext(state: Scan, path: string): string[] {
  const { files, indexes, extensions } = state;
  for (const [folder, entries] of state.unindexed.splice(0)) {
    const prefix = normalize(folder.endsWith("/") ? folder : `${folder}/`);
    for (const { name, kind } of entries)
      if (kind === "file") indexes.set(prefix + name, files.push(prefix + name) - 1);
  }
  const start = indexes.get(path) ?? files.length;
  extensions.add(findExtension(path));
  const guesses: string[] = [];
  const end = Math.min(files.length, start + 16 * state.batchFiles);
  for (let index = start; index < end && guesses.length < state.batchFiles; index++) {
    const file = files[index] as string;
    if (extensions.has(findExtension(file))) guesses.push(file);
  }
  return guesses;
}

/** Moves the batch on to the path. Returns "skipped" if the host left that file out. Each answer is given only once. */
function advance(path: string, use: Use, content: Content): "found" | "skipped" | undefined {
  if (!batch || realNow() - batch.readAt > FRESH_MS) return undefined;
  const { paths, lengths, stats, used } = batch;
  const index = paths.indexOf(path, batch.index);
  const length = lengths[index];
  const hasIt = use === "read" ? batch.content === content : stats.length > 0;
  if (length === undefined || !hasIt || used[use].at(-1) === index) return undefined;
  if (length < 0) return "skipped";
  for (; batch.index < index; batch.index++) batch.offset += Math.max(0, lengths[batch.index] as number);
  used[use].push(index);
  return "found";
}

/** Returns the batch, at this path, or `undefined` if the caller must ask the host. It may block for a moment. */
function findInBatch(given: string, use: Use, content: Content = "none"): Batch | undefined {
  if (!scan) return undefined;
  const path = normalize(given);
  const known = advance(path, use, content);
  if (known) return known === "found" ? batch : undefined;
  dropReadAhead();
  if (use === "read") scan.content = content;
  else scan.withStats = true;
  if (scan.pause-- > 0) return undefined;
  const paths = guessNext(scan, path);
  if (paths.length < 2) return undefined;
  const wanted = { paths, content: scan.content, withStats: scan.withStats };
  const { value, payload = "" } = performSync<ReadAhead | null>({ op: "fs.readAhead", ...wanted });
  if (!value) {
    scan.pause = Infinity;
    return undefined;
  }
  const used = { read: [], stat: [], lstat: [] };
  batch = { ...value, ...wanted, payload, readAt: realNow(), index: 0, offset: 0, used };
  onOtherEffect.add(dropReadAhead);
  return advance(path, use, content) === "found" ? batch : undefined;
}

export function takeContent(path: string, asText: boolean): Payload | undefined {
  const found = findInBatch(path, "read", asText ? "text" : "bytes");
  return found?.payload.slice(found.offset, found.offset + (found.lengths[found.index] as number));
}

export function takeStat(path: string, follow: boolean): FileStat | undefined {
  const found = findInBatch(path, follow ? "stat" : "lstat");
  return found && unpackStat(found.stats, found.index);
}

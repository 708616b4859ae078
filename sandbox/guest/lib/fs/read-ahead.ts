// Speeds up a scan. When a plugin reads the files that it has listed, in their order, the next ones come along in the
// same effect. They are dropped as soon as the plugin could know of anything newer: at any other effect, and after
// `FRESH_MS`. The host checks the permission for each, and decides which may be read ahead at all.
import type { FileEntry, ReadAhead } from "../../../effects/files/requests.ts";
import type { Payload } from "../../../protocol.ts";
import { cleanups, cwd, onOtherEffect, performSync } from "../../bridge.ts";
import { realNow } from "../../timers.ts";

export const FRESH_MS = 50;
const MAX_LISTED = 250_000;
const BATCH_FILES = { first: 8, most: 1000 } as const;
const MAX_PAUSE = 1024;

interface Batch extends ReadAhead {
  paths: string[];
  payload: Payload;
  asText: boolean;
  readAt: number;
  /** The index of the next file, and its offset in the payload. Files before it are never used. */
  next: number;
  offset: number;
  used: number[];
}

/** What this call has listed and read, from which its next reads are guessed. */
class Scan {
  readonly files: string[] = [];
  readonly indexes = new Map<string, number>();
  /** Listings that are not in `files` yet, since most calls never need them. */
  unindexed: [string, FileEntry[]][] = [];
  listedCount = 0;
  readonly extensions = new Set<string>();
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
  batch = undefined;
  onOtherEffect.delete(dropReadAhead);
  scan.batchFiles = Math.min(
    BATCH_FILES.most,
    used.length * 2 >= lengths.length ? scan.batchFiles * 2 : used.length + 2,
  );
  scan.pause = used.length > 1 || used.length === lengths.length ? 0 : scan.nextPause;
  scan.nextPause = Math.min(MAX_PAUSE, 2 * scan.pause + 1);
  if (wantsNotes && used.length > 0) performSync({ op: "fs.noteReads", indexes: used });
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

/** Returns null if the batch has the path, but the host skipped it. */
function takeFromBatch(path: string, asText: boolean): Payload | null | undefined {
  if (batch?.asText !== asText || realNow() - batch.readAt > FRESH_MS) return undefined;
  const { paths, lengths, payload } = batch;
  const index = paths.indexOf(path, batch.next);
  const length = lengths[index];
  if (length === undefined) return undefined;
  if (length < 0) return null;
  for (; batch.next <= index; batch.next++) batch.offset += Math.max(0, lengths[batch.next] as number);
  batch.used.push(index);
  return payload.slice(batch.offset - length, batch.offset);
}

/** Returns the file's content, or `undefined` if the caller must ask the host for it. It may block for a moment. */
export function takeReadAhead(given: string, asText: boolean): Payload | undefined {
  if (!scan) return undefined;
  const path = normalize(given);
  const taken = takeFromBatch(path, asText);
  if (taken !== undefined) return taken ?? undefined;
  dropReadAhead();
  if (scan.pause-- > 0) return undefined;
  const paths = guessNext(scan, path);
  if (paths.length < 2) return undefined;
  const { value, payload = "" } = performSync<ReadAhead | null>({ op: "fs.readAhead", paths, text: asText });
  if (!value) {
    scan.pause = Infinity;
    return undefined;
  }
  batch = { ...value, paths, payload, asText, readAt: realNow(), next: 0, offset: 0, used: [] };
  onOtherEffect.add(dropReadAhead);
  return takeFromBatch(path, asText) ?? undefined;
}

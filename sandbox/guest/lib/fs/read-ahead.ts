// Speeds up a scan. When a plugin uses the files and folders that it has listed, in their order, the next ones come
// along in the same effect. They are dropped as soon as the plugin could know of anything newer: at any other effect,
// and after `FRESH_MS`. The host checks the permission for each, and decides which may be read ahead at all.
import { isPackedFolder, unpackStat, viewStats } from "../../../effects/files/packed-stats.ts";
import { type Habits, MAX_PLANNED } from "../../../effects/files/plan.ts";
import type { FileEntry, FileStat, ReadAhead, ReadAheadEffect } from "../../../effects/files/requests.ts";
import type { Payload } from "../../../protocol.ts";
import { cleanups, cwd, hooks, onOtherEffect, performSync } from "../../bridge.ts";
import { realNow } from "../../timers.ts";
import { Scan } from "./scan.ts";

export const FRESH_MS = 50;
const FIRST_LIMIT = 8;
const MAX_PAUSE = 1024;

type Use = "read" | "stat" | "lstat" | "list";
type Content = Habits["content"];

interface Batch extends ReadAhead {
  payload: Payload;
  stats: DataView;
  content: Content;
  /** The host read nothing of this batch before `readAt`, and nothing of the next one before `askedAt`. */
  readAt: number;
  askedAt: number;
  /** The index of the path that was used last, and its offset in the payload. Paths before it are never used. */
  index: number;
  offset: number;
  usedCount: number;
  used: Record<Use, number[]>;
}

/** How far this call reads ahead, which depends on how good its guesses have been. */
class Pace {
  limit = FIRST_LIMIT;
  /** How many reads go without a guess, after guesses that were of no use. The first read always does. */
  pause = 1;
  nextPause = 1;
  /** The totals of the current plan's batches. */
  totals = { fetched: 0, used: 0, reads: 0, stats: 0, lists: 0 };
}

let scan: Scan | undefined;
let pace = new Pace();
let batch: Batch | undefined;

/** Spells a path the same way however a plugin joined it. Equal results always mean the same file. */
function normalize(path: string): string {
  if (path.startsWith("./") && path[2] !== "/") return path.slice(2);
  const root = cwd();
  return path.startsWith(root) && path[root.length] === "/" && path[root.length + 1] !== "/"
    ? path.slice(root.length + 1)
    : path;
}

const loadCodec = (): typeof import("../codec.ts") => require("../codec.ts");
const decode = (content: Payload, encoding: "latin1" | "utf8"): string =>
  typeof content === "string" ? content : loadCodec().decode(content, encoding);

const createUses = (): Batch["used"] => ({ read: [], stat: [], lstat: [], list: [] });

const withSlash = (folder: string): string => (folder.endsWith("/") ? folder : `${folder}/`);

function endScan(): void {
  dropReadAhead();
  [scan, pace] = [undefined, new Pace()];
}

/** `isAlone` means that the plugin asked for just this folder. */
export function noteListing(folder: string, entries: FileEntry[], isAlone: boolean): void {
  if (!scan) cleanups.add(endScan);
  scan ??= new Scan();
  scan.noteListing(normalize(withSlash(folder)), entries, isAlone);
}

function closeBatch({ used, usedCount, paths }: Batch): void {
  const { totals } = pace;
  batch = undefined;
  totals.fetched += paths.length;
  totals.used += usedCount;
  totals.reads += used.read.length;
  totals.stats += used.stat.length + used.lstat.length;
  totals.lists += used.list.length;
}

export function dropReadAhead(): void {
  if (!scan || !onOtherEffect.delete(dropReadAhead)) return;
  const last = batch;
  if (last) closeBatch(last);
  if (last?.wantsNotes && last.usedCount > 0) performSync({ op: "fs.noteReads", ...last.used });
  const { fetched, used, reads, stats, lists } = pace.totals;
  pace.totals = new Pace().totals;
  pace.limit = Math.min(MAX_PLANNED, used * 2 >= fetched ? pace.limit * 2 : used + 2);
  pace.pause = used > 1 || used === fetched ? 0 : pace.nextPause;
  pace.nextPause = Math.min(MAX_PAUSE, 2 * pace.pause + 1);
  // The plugin may have moved on from reading files to only looking at them, or the other way round.
  if (used - lists > 1 && reads === 0 && used * 2 >= fetched) scan.content = "none";
  if (used - lists > 1 && stats === 0) scan.withStats = false;
}

/** Moves the batch on to the path. Returns "skipped" if the host left that path out. Each answer is given only once. */
function advance(path: string, use: Use, content: Content): "found" | "skipped" | undefined {
  if (!batch || realNow() - batch.readAt > FRESH_MS) return undefined;
  const { paths, lengths, stats, used } = batch;
  const index = paths[batch.index] === path ? batch.index : paths.indexOf(path, batch.index);
  const length = lengths[index];
  const hasIt = use === "list" || (use === "read" ? batch.content === content : stats.byteLength > 0);
  if (length === undefined || !hasIt || used[use].at(-1) === index) return undefined;
  if (length < 0 || (use === "read" && isPackedFolder(stats, index))) return "skipped";
  if (index > batch.index || batch.usedCount === 0) batch.usedCount++;
  for (; batch.index < index; batch.index++) batch.offset += Math.max(0, lengths[batch.index] as number);
  used[use].push(index);
  return "found";
}

function fetchBatch(effect: ReadAheadEffect, content: Content, readAt?: number): void {
  const askedAt = realNow();
  const { value, payload: given } = performSync<ReadAhead | null>(effect);
  if (!value) {
    pace.pause = Infinity;
    return;
  }
  const bytes = given as Uint8Array;
  const stats = viewStats(bytes, value.statBytes);
  const payload = value.isAscii ? decode(bytes, "latin1") : bytes;
  const progress = { index: 0, offset: 0, usedCount: 0, used: createUses() };
  batch = { ...value, ...progress, payload, stats, content, readAt: readAt ?? askedAt, askedAt };
  onOtherEffect.add(dropReadAhead);
}

/** Takes the plan's next batch, if the plugin has worked through this one soon enough for the next to be fresh. */
function readOn(path: string): boolean {
  if (!batch?.hasMore || 2 * batch.usedCount < batch.paths.length || batch.paths.includes(path)) return false;
  const { content, askedAt, wantsNotes, used } = batch;
  if (realNow() - askedAt > FRESH_MS / 2) return false;
  closeBatch(batch);
  fetchBatch({ op: "fs.readOn", ...(wantsNotes ? used : createUses()) }, content, askedAt);
  return true;
}

/** Returns the batch, at this path, or `undefined` if the caller must ask the host. It may block for a moment. */
function findInBatch(given: string, use: Use, wanted: Content = "none"): Batch | undefined {
  if (!scan) return undefined;
  const path = normalize(given);
  if (path === "" || path.endsWith("/") !== (use === "list")) return undefined;
  // An open database may hold writes to this file. Handing them over is an effect, and so drops the batch.
  if (batch) hooks.beforeEffect?.(JSON.stringify({ op: `fs.${use === "lstat" ? "stat" : use}`, path: given }));
  const known = advance(path, use, wanted) ?? (readOn(path) ? advance(path, use, wanted) : undefined);
  if (known) return known === "found" ? batch : undefined;
  dropReadAhead();
  if (use === "read") scan.content = wanted;
  else if (use !== "list") scan.withStats = true;
  if (pace.pause-- > 0) return undefined;
  const { limit } = pace;
  const paths = scan.plan(path, limit);
  if (paths.length < (use === "list" ? 1 : 2)) return undefined;
  const { content, withStats, isDepthFirst } = scan;
  const extensions = [...scan.extensions];
  fetchBatch({ op: "fs.readAhead", paths, limit, extensions, content, withStats, isDepthFirst }, content);
  return advance(path, use, wanted) === "found" ? batch : undefined;
}

export function takeContent(path: string, asText: boolean): Payload | undefined {
  const found = findInBatch(path, "read", asText ? "text" : "bytes");
  const content = found?.payload.slice(found.offset, found.offset + (found.lengths[found.index] as number));
  return asText && content !== undefined ? decode(content, "utf8") : content;
}

export function takeStat(path: string, follow: boolean): FileStat | undefined {
  const found = findInBatch(path, follow ? "stat" : "lstat");
  return found && unpackStat(found.stats, found.index);
}

export function takeListing(folder: string): FileEntry[] | undefined {
  const found = folder === "" ? undefined : findInBatch(withSlash(folder), "list");
  return found?.listings[found.index];
}

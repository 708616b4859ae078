// Says how a replayed call left each file, in a form that doesn't depend on the steps by which it got there.
import { createHash } from "node:crypto";
import { relative } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { MB } from "../../../base/bytes.ts";
import { orUndefined } from "../../../base/fallback.ts";
import type { Playback } from "../playback.ts";
import { findContent } from "./facts.ts";
import { isUnchanged, type OverlayFile } from "./layer.ts";
import { paint } from "./pieces.ts";

/** A larger file is compared by its hash. */
const MAX_HELD_BYTES = 8 * MB;
/** A disk's clock is coarser than `Date.now()`. */
const CLOCK_SLACK_MS = 20;
const SQLITE_HEADER = "SQLite format 3\0";
/** Where a database's header counts its transactions and its changes of schema. */
const SQLITE_COUNTERS = [24, 40, 92];

export interface FinalState {
  /** Completes "The file is ...". */
  how:
    | "left as it was"
    | "removed"
    | "made a folder"
    | "written"
    | "appended to"
    | "patched"
    | `${"linked to" | "moved from"} ${string}`;
  /** The whole content if it is known, and otherwise what the call added. */
  bytes?: Buffer;
  mode?: number;
  /** The time of its last change, and whether the call set that itself. One from during the replay is "now". */
  time?: { ms: number | "now"; isSet: boolean };
  /** Set if it is a folder that the call emptied, and the record doesn't show what was in it. */
  isEmptiedBlindly?: boolean;
}

type Files = Playback["files"];

/** Returns a file's content from before the call, if the record has it or one of the builds read it. */
async function findOriginal(real: string, sides: Files[]): Promise<Buffer | undefined> {
  for (const { layer } of sides) {
    const fact = layer.find(real);
    const content = fact && findContent(fact);
    if (content) return content;
    if (layer.readToday.has(real)) return layer.read(real, "").catch(() => undefined);
  }
  return undefined;
}

async function readOwn(
  { overlay }: Files,
  node: OverlayFile,
  start: number,
  original: Buffer = Buffer.alloc(0),
): Promise<Buffer> {
  const { size } = node.stat;
  const readChunk = (position: number): Buffer => {
    const bytes = Buffer.alloc(Math.min(MAX_HELD_BYTES, size - position));
    bytes.set(original.subarray(position, Math.min(node.baseBytes, position + bytes.length)));
    paint(node.pieces, overlay.spill, position, bytes);
    const isDatabase = position === 0 && bytes.length >= 100 && bytes.toString("latin1", 0, 16) === SQLITE_HEADER;
    if (isDatabase) for (const offset of SQLITE_COUNTERS) bytes.writeUInt32BE(0, offset);
    return bytes;
  };
  if (size - start <= MAX_HELD_BYTES) return readChunk(start);
  const digest = createHash("sha256");
  for (let position = start; position < size; position += MAX_HELD_BYTES) {
    digest.update(readChunk(position));
    await nextTurn();
  }
  return Buffer.from(`(${size - start} bytes, with the SHA-256 hash ${digest.digest("hex")})`);
}

async function describe(
  real: string,
  root: string,
  own: Files,
  sides: Files[],
  startedAt: number,
): Promise<FinalState> {
  const { overlay, layer } = own;
  const [node, before] = [orUndefined(() => overlay.get(real)), orUndefined(() => layer.stat(real))];
  if (!node) return { how: before ? "removed" : "left as it was" };
  const { stat, base, target } = node;
  const isNow = stat.mtimeMs >= startedAt - CLOCK_SLACK_MS && stat.mtimeMs <= Date.now() + CLOCK_SLACK_MS;
  const time = { ms: isNow ? ("now" as const) : Math.round(stat.mtimeMs), isSet: node.hasNewTimes === true };
  const marks = { mode: stat.mode & 0o777, time };
  if (stat.kind === "directory") {
    const wasFolder = before?.kind === "directory";
    const isEmptiedBlindly = wasFolder && (base !== real || layer.listed.has(real)) && !layer.find(real)?.entries;
    return { how: wasFolder ? "left as it was" : "made a folder", ...marks, isEmptiedBlindly };
  }
  if (target !== undefined) return { how: `linked to ${target}` };
  const original = base === undefined ? undefined : await findOriginal(base, sides);
  const untouched = base === real && isUnchanged({ ...node, hasNewMode: false, hasNewTimes: false });
  if (base === undefined || original) {
    return { how: untouched ? "left as it was" : "written", bytes: await readOwn(own, node, 0, original), ...marks };
  }
  if (untouched) return { how: "left as it was", ...marks };
  const how =
    base !== real ? (`moved from ${relative(root, base)}` as const) : node.isPatched ? "patched" : "appended to";
  return { how, bytes: await readOwn(own, node, node.isPatched ? 0 : node.baseBytes), ...marks };
}

/** Yields each path that either call changed, with how each left it. A call that failed changed nothing. */
export async function* listFinalStates(
  playbacks: [Playback, Playback],
): AsyncGenerator<[path: string, before: FinalState, after: FinalState]> {
  const [old, now] = [playbacks[0].files, playbacks[1].files];
  const { root } = playbacks[0].bounds;
  const sides = [old, now];
  const startedAt = Math.min(playbacks[0].startedAt, playbacks[1].startedAt);
  for (const { layer } of sides) layer.isQuiet = true;
  for (const real of new Set(sides.flatMap(({ overlay }) => [...overlay.changes()].map(([path]) => path)))) {
    yield [
      relative(root, real),
      await describe(real, root, old, sides, startedAt),
      await describe(real, root, now, sides, startedAt),
    ];
    await nextTurn();
  }
}

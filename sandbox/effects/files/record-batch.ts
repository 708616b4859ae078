// Records what a plugin used of one batch of files that were read ahead. A scan spends only about 12 µs of the host's
// time on a file, so this copies no content, and resolves no path that is already in its usual form.
import { pathFromRoot, type Recorder } from "../recording.ts";
import { unpackStat, viewStats } from "./packed-stats.ts";
import type { FileEffectOfMany, ReadAhead } from "./requests.ts";

export type Batch = ReadAhead & { payload: Uint8Array };

/** In paths that are joined by NULs, finds one that is absolute, or has an empty, "." or ".." part before its end. */
const UNUSUAL_PATH = /[\0/]\.{0,2}\/|[\0/]\.{1,2}\0/;
/** About what a stat, and an entry of a listing, take in memory. */
const BYTES = { stat: 250, entry: 60 } as const;
const USES = { lstat: 1, stat: 2, read: 4, list: 8 } as const;

export function recordBatch(
  recorder: Recorder,
  batch: Batch,
  used: FileEffectOfMany<"fs.noteReads" | "fs.readOn">,
): void {
  const { paths, lengths, listings, payload } = batch;
  const stats = viewStats(payload, batch.statBytes);
  const uses = new Uint8Array(paths.length);
  for (const use of ["lstat", "stat", "read", "list"] as const)
    for (const index of used[use]) uses[index] = (uses[index] ?? 0) | USES[use];
  let usedBytes = 0;
  for (const [index, length] of lengths.entries())
    if (length > 0 && (uses[index] ?? 0) & USES.read) usedBytes += length;
  // A view keeps the whole payload in memory, which the recorder's limits would not count.
  const isViewed = 2 * usedBytes >= payload.length;
  const areUsual = !UNUSUAL_PATH.test(`\0${paths.join("\0")}\0`);
  const note = (asked: string, value: unknown, bytes: number): void =>
    void (recorder.fits(bytes) && recorder.recording.answers.push({ asked, value }));
  const { buffer } = payload;
  let offset = payload.byteOffset;
  for (let index = 0; index < paths.length; index++) {
    const [given, length, use] = [paths[index] as string, lengths[index] as number, uses[index] as number];
    if (length < 0) continue;
    offset += length;
    if (use === 0) continue;
    const path = areUsual && !(use & USES.list) ? given : pathFromRoot(recorder.root, given);
    if (use & USES.lstat) note(`lstat ${path}`, unpackStat(stats, index), BYTES.stat);
    if (use & USES.stat) note(`stat ${path}`, unpackStat(stats, index), BYTES.stat);
    if (use & USES.read) {
      const view = new Uint8Array(buffer, offset - length, length);
      recorder.noteRead({ asked: `read ${path}`, content: isViewed ? view : view.slice() });
    }
    if (use & USES.list)
      note(`list ${path}`, listings[index] ?? [], BYTES.entry * (1 + (listings[index]?.length ?? 0)));
  }
}

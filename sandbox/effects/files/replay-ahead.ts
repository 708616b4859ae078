// Reads ahead in a replay, from the record. Without this, a replayed scan would be many times slower than the real one.
import { isAscii } from "node:buffer";
import { KB } from "../../../base/bytes.ts";
import type { EffectReply } from "../handler.ts";
import { packStat, STAT_BYTES } from "./packed-stats.ts";
import { expandEntries, MAX_PLANNED } from "./plan.ts";
import type { FileEffectOfMany, FileEntry, FileStat, ReadAhead, ReadAheadEffect } from "./requests.ts";

const BATCH = { files: 1000, bytes: 256 * KB } as const;

/** Each takes a path as the guest gave it, and returns `undefined` if the guest must ask in the usual way. */
export interface Known {
  list(path: string): FileEntry[] | undefined;
  stat(path: string): FileStat | undefined;
  read(path: string): Buffer | undefined;
}

export function replayAhead(known: Known): (effect: ReadAheadEffect) => EffectReply {
  let request: FileEffectOfMany<"fs.readAhead"> | undefined;
  /** The paths to come, with the next one last. */
  let stack: string[] = [];
  let left = 0;
  return (effect) => {
    if (effect.op === "fs.readAhead") {
      [request, left] = [effect, Math.min(effect.limit, MAX_PLANNED)];
      stack = effect.paths.slice(0, left).reverse();
    }
    if (!request || effect.op === "fs.noteReads") return {};
    const { content, withStats } = request;
    const extensions = new Set(request.extensions.slice(0, MAX_PLANNED));
    const value: ReadAhead = { paths: [], lengths: [], statBytes: 0, listings: {}, hasMore: false };
    const stats = new DataView(new ArrayBuffer(withStats ? BATCH.files * STAT_BYTES : 0));
    const chunks: Buffer[] = [];
    for (
      let filled = 0;
      left > 0 && stack.length > 0 && filled < BATCH.bytes && value.paths.length < BATCH.files;
      left--
    ) {
      const path = stack.pop() as string;
      const index = value.paths.push(path) - 1;
      value.lengths.push(-1);
      if (path.endsWith("/")) {
        const entries = known.list(path);
        if (!entries) continue;
        [value.listings[index], value.lengths[index]] = [entries, 0];
        stack.push(...expandEntries(path, entries, request, extensions).reverse());
        continue;
      }
      const stat = withStats ? known.stat(path) : undefined;
      const needsContent = content !== "none" && stat?.kind !== "directory";
      const bytes = needsContent ? known.read(path) : undefined;
      if ((withStats && !stat) || (needsContent && (!bytes || bytes.length > BATCH.bytes))) continue;
      if (stat) packStat(stats, index, stat);
      if (bytes) chunks.push(bytes);
      value.lengths[index] = bytes?.length ?? 0;
      filled += bytes?.length ?? 0;
    }
    value.hasMore = left > 0 && stack.length > 0;
    value.statBytes = withStats ? value.paths.length * STAT_BYTES : 0;
    const payload = Buffer.concat([...chunks, new Uint8Array(stats.buffer, 0, value.statBytes)]);
    value.isAscii = content === "text" && isAscii(payload.subarray(0, payload.length - value.statBytes));
    return { value, payload };
  };
}

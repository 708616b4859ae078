// Reads many small files in one effect, for a guest that expects to need them. See guest/lib/fs/read-ahead.ts.
import { isAscii } from "node:buffer";
import { KB } from "../../../base/bytes.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { projectKeys } from "../../secrets/project-keys.ts";
import type { EffectReply } from "../handler.ts";
import { packStat, STAT_BYTES } from "./packed-stats.ts";
import { expandEntries, MAX_PLANNED } from "./plan.ts";
import type { FileEffectOfMany, NoteUse, ReadAhead, ReadAheadEffect } from "./requests.ts";
import type { FileRules } from "./rules.ts";
import { type Found, MAX_FILE_BYTES, ScanFolder } from "./scan-folder.ts";

const BATCH = { files: 1000, bytes: 112 * KB, ms: 4 } as const;
/** A larger reply doesn't fit in the pipe, so the host must be free to send the rest of it. */
const PIPE_BYTES = 176 * KB;
const SKIPPED = -1;
const NO_STAT = { dev: 0, ino: 0, size: 0, mode: 0, atimeMs: 0, mtimeMs: 0, ctimeMs: 0, birthtimeMs: 0 };
/** Every batch is read into these, and copied out before the next. */
const bytes = Buffer.allocUnsafeSlow(BATCH.bytes + MAX_FILE_BYTES);
const stats = new DataView(new ArrayBuffer(BATCH.files * STAT_BYTES));

type Request = FileEffectOfMany<"fs.readAhead">;
type WatchAhead = (real: string, pinned: string) => NoteUse | undefined;

interface Batch {
  value: ReadAhead;
  payload: Buffer;
  /** The files that the plugin may write, by their indexes. */
  watched: Map<number, NoteUse>;
}

/** Works through one `fs.readAhead`, a batch at a time. */
export class PlanReader {
  readonly #rules: FileRules;
  readonly #request: Request;
  readonly #watchAhead: WatchAhead;
  /** The paths to come, with the next one last. */
  readonly #stack: string[];
  readonly #extensions: Set<string>;
  #left: number;

  constructor(rules: FileRules, request: Request, watchAhead: WatchAhead) {
    this.#rules = rules;
    this.#request = request;
    this.#watchAhead = watchAhead;
    this.#left = Math.min(request.limit, MAX_PLANNED);
    this.#stack = request.paths.slice(0, this.#left).reverse();
    this.#extensions = new Set(request.extensions.slice(0, MAX_PLANNED));
  }

  get #hasMore(): boolean {
    return this.#left > 0 && this.#stack.length > 0;
  }

  /** It is synchronous, and so stops after a few milliseconds. */
  readBatch(): Batch {
    const deadline = performance.now() + BATCH.ms;
    const { content, withStats } = this.#request;
    const value: ReadAhead = { paths: [], lengths: [], statBytes: 0, listings: {}, hasMore: false };
    const { paths, lengths, listings } = value;
    const watched = new Map<number, NoteUse>();
    const watch = (real: string, pinned: string): boolean => {
      const noteUse = this.#watchAhead(real, pinned);
      if (noteUse) watched.set(paths.length, noteUse);
      return noteUse !== undefined;
    };
    const target = content === "none" ? undefined : bytes;
    let filled = 0;
    let folderGiven: string | undefined;
    let folder: ScanFolder | undefined;
    try {
      while (this.#hasMore) {
        const path = this.#stack.pop() as string;
        const nameAt = path.lastIndexOf("/") + 1;
        if (nameAt !== folderGiven?.length || !path.startsWith(folderGiven)) {
          folder?.[Symbol.dispose]();
          folderGiven = path.slice(0, nameAt);
          folder = ScanFolder.open(this.#rules, folderGiven);
        }
        let found: Found | undefined;
        const entries = nameAt === path.length ? folder?.list() : undefined;
        if (entries) {
          listings[paths.length] = entries;
          this.#stack.push(...expandEntries(path, entries, this.#request, this.#extensions).reverse());
          found = { length: 0 };
        } else found = folder?.read(path.slice(nameAt), target, filled, withStats, watch);
        if (withStats) packStat(stats, paths.length, found?.stat ?? NO_STAT);
        paths.push(path);
        lengths.push(found?.length ?? SKIPPED);
        filled += found?.length ?? 0;
        this.#left--;
        if (filled >= BATCH.bytes || paths.length >= BATCH.files || performance.now() > deadline) break;
      }
    } finally {
      folder?.[Symbol.dispose]();
    }
    projectKeys(this.#rules.root).expireLazily();
    value.hasMore = this.#hasMore;
    value.statBytes = withStats ? paths.length * STAT_BYTES : 0;
    value.isAscii = content === "text" && isAscii(bytes.subarray(0, filled));
    const payload = Buffer.concat([bytes.subarray(0, filled), new Uint8Array(stats.buffer, 0, value.statBytes)]);
    return { value, payload, watched };
  }
}

/** Handles one call's effects of reading ahead. `watchAhead` is that of `LiveRun`. */
export function createReadAhead(
  rules: FileRules,
  watchAhead: WatchAhead,
): (effect: ReadAheadEffect, ended: AbortSignal) => EffectReply {
  let reader: PlanReader | undefined;
  let sent: Batch["watched"] | undefined;
  /** The next batch is read while the guest works on the last. */
  let next: Batch | undefined;
  let reading: NodeJS.Immediate | undefined;
  return (effect, ended) => {
    if (effect.op !== "fs.readAhead" && sent?.size) {
      for (const use of ["lstat", "stat", "read"] as const)
        for (const index of new Set(effect[use])) sent?.get(index)?.(use === "read");
      sent = undefined;
    }
    if (effect.op === "fs.noteReads") return {};
    clearImmediate(reading);
    if (effect.op === "fs.readAhead") [reader, next] = [new PlanReader(rules, effect, watchAhead), undefined];
    if (!reader) return {};
    const { value, payload, watched } = next ?? reader.readBatch();
    [sent, next] = [watched, undefined];
    if (value.hasMore && payload.length <= PIPE_BYTES) {
      reading = setImmediate(() => {
        if (!ended.aborted) next = orUndefined(() => reader?.readBatch());
      });
    }
    return { value: { ...value, wantsNotes: watched.size > 0 }, payload };
  };
}

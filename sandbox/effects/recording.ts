// Records a call's effects, and replays their replies. Recordings are stored, so never rename a field or reword a key.
import { isUtf8 } from "node:buffer";
import { relative, resolve } from "node:path";
import { MB } from "../../base/bytes.ts";
import { denied } from "../../base/errors.ts";
import { orUndefined } from "../../base/fallback.ts";
import { byName } from "../../base/text.ts";
import { byteSize } from "../frames.ts";
import type { EffectError, Payload } from "../protocol.ts";
import type { Bounds } from "./files/rules.ts";
import { type Handler, type Plugin, SystemError, toEffectError } from "./handler.ts";
import type { StorageView } from "./storage/draft.ts";

/** Text is stored as it is, and other bytes in base64. */
export type Content = string | { base64: string };

export const toBytes = (content: Content): Buffer =>
  typeof content === "string" ? Buffer.from(content) : Buffer.from(content.base64, "base64");

export interface RecordedReply {
  /** The request's key: a normalised phrase such as "read src/a.ts", which doesn't depend on how the plugin spelt it. */
  asked: string;
  value?: unknown;
  content?: Content;
  error?: EffectError;
}

/** What a call did, which a replay compares. */
export interface SideEffects {
  /** File changes, in the order that they were made. An edit sets one `part` of a file, such as its mode. */
  files: {
    op: "write" | "append" | "edit" | "remove" | "rename";
    path: string;
    content?: Content;
    to?: string;
    part?: string;
  }[];
  /** HTTP requests, commands and tool calls. `asked` is the key, and `detail` holds the rest, such as headers. */
  requests: { asked: string; detail?: string }[];
  /** A key's last value, as JSON text, or null for a deletion. */
  storage: [string, string | null][];
}

export interface Recording {
  answers: RecordedReply[];
  random: Content[];
  /**
   * The storage that the call saw, before its own writes: values read (null if absent), prefixes listed, keys found.
   */
  stored: { values: [string, string | null][]; listed: string[]; keys: string[] };
  deeds: SideEffects;
}

export const emptyRecording = (): Recording => ({
  answers: [],
  random: [],
  stored: { values: [], listed: [], keys: [] },
  deeds: { files: [], requests: [], storage: [] },
});

/** Collects one call's recording. If that grows past `limitBytes`, the whole recording is discarded. */
export class Recorder {
  recording = emptyRecording();
  /** The bytes counted so far. Counting stops once the limit is passed. */
  usedBytes = 0;
  readonly root: string;
  readonly #limitBytes: number;

  constructor(root: string, limitBytes: number = 16 * MB) {
    this.root = root;
    this.#limitBytes = limitBytes;
  }

  get isFull(): boolean {
    return this.usedBytes > this.#limitBytes;
  }

  /** Adds `bytes` to `usedBytes`, and returns whether the recording is still within its limit. */
  fits(bytes: number): boolean {
    if (this.isFull) return false;
    this.usedBytes += bytes;
    if (this.isFull) this.recording = emptyRecording();
    return !this.isFull;
  }

  /** Stores valid UTF-8 as text, so that secrets in it can be found and differences shown. */
  toContent(payload: Payload): Content {
    if (!this.fits(byteSize(payload))) return "";
    if (typeof payload === "string") return payload;
    return isUtf8(payload) ? Buffer.from(payload).toString() : { base64: Buffer.from(payload).toString("base64") };
  }

  /** Records an outgoing request, so that a replay which makes other requests counts as different. */
  noteRequest(asked: string, detail?: string): void {
    if (this.fits(asked.length + (detail?.length ?? 0))) this.recording.deeds.requests.push({ asked, detail });
  }

  /** Records the result or the error of `work`, and passes it on. */
  async noteReply<T>(asked: string, work: Promise<T>, toReply: (result: T) => Partial<RecordedReply>): Promise<T> {
    try {
      const result = await work;
      const reply = this.isFull ? {} : toReply(result);
      if (this.fits(asked.length + (JSON.stringify(reply.value)?.length ?? 0)))
        this.recording.answers.push({ asked, ...reply });
      return result;
    } catch (error) {
      if (this.fits(asked.length)) this.recording.answers.push({ asked, error: toEffectError(error) });
      throw error;
    }
  }
}

/** A recording, with the `read` and `write` permissions that the plugin had when it was made. */
export type RecordedCall = Recording & { globs: { read: string[]; write: string[] } };

/** Gives a recorded call's replies to another build. Requests are matched by key, not by order, and none is performed. */
export class Playback<Granted = unknown> {
  readonly plugin: Plugin<Granted>;
  readonly bounds: Bounds;
  readonly record: RecordedCall;
  /** Storage to read in place of the recorded storage. The replay never writes it. */
  readonly storage: StorageView | undefined;
  /** The first key with no recorded reply. The replay counts as different, even if the plugin catches the error. */
  unrecorded: string | undefined;
  /** The first thing that the call did which no replay can repeat, such as opening a connection. */
  unreplayable: string | undefined;
  /** The replies, by key. Repeats of a request get its replies in order, and the last is reused once they run out. */
  readonly replies: Map<string, RecordedReply[]>;

  constructor(plugin: Plugin<Granted>, bounds: Bounds, record: RecordedCall, storage?: StorageView) {
    this.plugin = plugin;
    this.bounds = bounds;
    this.record = record;
    this.storage = storage;
    this.replies = Map.groupBy(record.answers, ({ asked }) => asked);
  }

  /** Notes that the recording lacks this request, and returns the error for the guest. */
  missing(asked: string): Error {
    this.unrecorded ??= asked;
    return denied(`The recorded call did not ${asked}, so a replay can't.`);
  }

  /** Notes that the call is not replayable, and returns the error for the guest. `action` is like a request's key. */
  cannotReplay(action: string): Error {
    this.unreplayable ??= action;
    return denied(`A replay can't ${action}.`);
  }

  next(asked: string): RecordedReply | undefined {
    const queue = this.replies.get(asked) ?? [];
    return queue.length > 1 ? queue.shift() : queue[0];
  }

  /** Returns the next reply, or throws it if it was an error. */
  take(asked: string): RecordedReply {
    const reply = this.next(asked);
    if (!reply) throw this.missing(asked);
    if (reply.error) throw new SystemError(reply.error);
    return reply;
  }
}

/**
 * Makes `record` and `replay` for a kind whose replies are JSON. The keys from `toKey` are stored and shown to people,
 * so each must complete the sentence "The recorded call did not ...", as "run git status" does. `measure` returns a
 * request's size in bytes, so that no key is built for one that is too large to record.
 */
export const recordedBy = <Request, Response>(
  toKey: (request: Request, root: string) => string,
  measure: (request: Request) => number = () => 0,
): {
  record(handler: Handler<Request, Response>, recorder: Recorder): Handler<Request, Response>;
  replay(playback: Playback): Handler<Request, Response>;
} => ({
  record: (handler, recorder) => (request, context) => {
    const work = handler(request, context);
    if (!recorder.fits(measure(request))) return work;
    const asked = toKey(request, recorder.root);
    recorder.noteRequest(asked);
    return recorder.noteReply(asked, work, (value) => ({ value }));
  },
  replay: (playback) => async (request) =>
    (playback.take(toKey(request, playback.bounds.root)).value ?? null) as Response,
});

export const pathFromRoot = (root: string, path: string): string => relative(root, resolve(root, path)) || ".";

function sortKeys(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(sortKeys);
  const entries = Object.entries(value).sort(([a], [b]) => byName(a, b));
  return Object.fromEntries(entries.map(([key, inner]) => [key, sortKeys(inner)]));
}

/** Serialises with sorted keys, so that equal values give equal text. */
export const canonicalJson = (value: unknown): string => JSON.stringify(sortKeys(value));

/** Returns " with BODY" to end a request's key, or "" if there is no body. JSON is normalised first. */
export function describeBody(body: Payload | undefined): string {
  if (!body?.length) return "";
  const json = orUndefined(() => canonicalJson(JSON.parse(Buffer.from(body).toString())));
  return ` with ${json ?? (typeof body === "string" ? body : Buffer.from(body).toString("latin1"))}`;
}

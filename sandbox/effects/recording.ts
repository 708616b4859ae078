// Records a call's effects, for playback.ts. Recordings are stored, so never rename a field or reword a key.
import { isUtf8 } from "node:buffer";
import { relative, resolve } from "node:path";
import { MB } from "../../base/bytes.ts";
import { orUndefined } from "../../base/fallback.ts";
import { byName } from "../../base/text.ts";
import { byteSize, toBuffer } from "../frames.ts";
import type { EffectError, Payload } from "../protocol.ts";
import { toEffectError } from "./handler.ts";

/** JSON holds text as it is, and other bytes in base64. */
export type JsonContent = string | { base64: string };
/** What a call read from a file is kept as bytes, since decoding a whole scan would slow it down. */
export type Content = JsonContent | Uint8Array;

/** Bytes are viewed, not copied, so don't change the result. */
export const toBytes = (content: Content): Buffer =>
  typeof content === "string" || content instanceof Uint8Array
    ? toBuffer(content)
    : Buffer.from(content.base64, "base64");

/** Gives valid UTF-8 as text, so that secrets in it can be found and differences shown. */
export function toJsonContent(payload: Payload): JsonContent {
  if (typeof payload === "string") return payload;
  return isUtf8(payload) ? toBuffer(payload).toString() : { base64: toBuffer(payload).toString("base64") };
}

export interface RecordedReply {
  /** The request's key: a normalised phrase such as "read src/a.ts", which doesn't depend on how the plugin spelt it. */
  asked: string;
  value?: unknown;
  content?: Content;
  error?: EffectError;
  /** When the wait for a server, a program or a tool began and ended, in milliseconds from any one moment. */
  span?: [start: number, end: number];
}

export interface Recording {
  answers: RecordedReply[];
  random: JsonContent[];
  /**
   * The storage that the call saw, before its own writes: values read (null if absent), prefixes listed, keys found.
   */
  stored: { values: [string, string | null][]; listed: string[]; keys: string[] };
  /** Set if some replies are missing. A request has all of its replies or none. */
  isPartial?: true;
}

export const emptyRecording = (): Recording => ({
  answers: [],
  random: [],
  stored: { values: [], listed: [], keys: [] },
});

/** What one call's recording holds at most. Keep docs/reference/state.md in step with this. */
export const RECORDING = {
  /** What the call read of one file, and of all files. */
  fileBytes: 32 * MB,
  readBytes: 160 * MB,
  /** Everything else: listings, stats, requests, responses, programs' output, rows and storage. */
  otherBytes: 64 * MB,
} as const;

/** About what a reply takes in memory, apart from its key and its content. */
const REPLY_BYTES = 100;
const READ_KEY = /^(read|seek in) /;

/**
 * Collects one call's recording. Past a limit of `RECORDING`, the files that the call read are left out. If
 * the rest grows past `limitBytes`, the whole recording is discarded.
 */
export class Recorder {
  recording = emptyRecording();
  readonly root: string;
  readonly #limitBytes: number;
  readonly #bytes = { read: 0, other: 0 };
  /** The keys of the reads of files that were too large. */
  readonly #droppedReads = new Set<string>();

  constructor(root: string, limitBytes: number = RECORDING.otherBytes) {
    this.root = root;
    this.#limitBytes = limitBytes;
  }

  get isFull(): boolean {
    return this.#bytes.other > this.#limitBytes;
  }

  /** False once a file's content has been dropped. `asked` is the key of a read of it. */
  keepsRead(asked: string): boolean {
    const dropped = this.#droppedReads;
    return !this.isFull && this.#bytes.read <= RECORDING.readBytes && (dropped.size === 0 || !dropped.has(asked));
  }

  /** About how much memory the recording takes. */
  get heldBytes(): number {
    const { read, other } = this.#bytes;
    return this.isFull ? 0 : (read > RECORDING.readBytes ? 0 : read) + other;
  }

  /** Counts `bytes` towards the limit, and returns whether the recording is still within it. */
  fits(bytes: number): boolean {
    if (this.isFull) return false;
    this.#bytes.other += bytes;
    if (!this.isFull) return true;
    this.recording = { ...emptyRecording(), isPartial: true };
    return false;
  }

  toContent(payload: Payload): JsonContent {
    return this.fits(byteSize(payload)) ? toJsonContent(payload) : "";
  }

  /** Records what the call read of a file. The bytes are kept by reference, so the caller must not reuse them. */
  noteRead(reply: RecordedReply & { content: Uint8Array }): void {
    if (!this.keepsRead(reply.asked)) return;
    this.#bytes.read += REPLY_BYTES + reply.content.length;
    this.recording.answers.push(reply);
    if (this.#bytes.read > RECORDING.readBytes) this.forget(({ asked }) => READ_KEY.test(asked));
  }

  /** Drops one file's content, given the keys of the reads of it. */
  dropReads(keys: string[]): void {
    for (const key of keys) this.#droppedReads.add(key);
    for (const { asked, content } of this.recording.answers)
      if (content && keys.includes(asked)) this.#bytes.read -= REPLY_BYTES + toBytes(content).length;
    this.forget(({ asked }) => keys.includes(asked));
  }

  /** Drops replies, and marks the recording as partial. The caller must record no more replies to those requests. */
  forget(matches: (reply: RecordedReply) => boolean): void {
    this.recording.answers = this.recording.answers.filter((reply) => !matches(reply));
    this.recording.isPartial = true;
  }

  /** Records the result or the error of `work`, and passes it on. If `toReply` gives nothing, no result is recorded. */
  async noteReply<T>(
    asked: string,
    work: Promise<T>,
    toReply: (result: T) => Partial<RecordedReply> | undefined,
  ): Promise<T> {
    try {
      const result = await work;
      const reply = this.isFull ? {} : toReply(result);
      if (reply && this.fits(asked.length + (JSON.stringify(reply.value)?.length ?? 0)))
        this.recording.answers.push({ asked, ...reply });
      return result;
    } catch (error) {
      if (this.fits(asked.length)) this.recording.answers.push({ asked, error: toEffectError(error) });
      throw error;
    }
  }
}

/** A recording, with its time, and the `read` and `write` permissions that the plugin had when it was made. */
export type RecordedCall = Recording & { time: number; globs: { read: string[]; write: string[] } };

/** Returns the `span` of a reply that has just come. */
export const measureSpan = (startedAt: number): [number, number] => [
  Math.round(startedAt),
  Math.round(performance.now()),
];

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

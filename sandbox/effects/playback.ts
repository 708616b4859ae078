// One replay of a recorded call: the replies that it gets, and what it is seen to do.
import { createHash, type Hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { denied } from "../../base/errors.ts";
import { Overlay } from "./files/overlay.ts";
import { RecordedLayer } from "./files/recorded-layer.ts";
import type { Bounds } from "./files/rules.ts";
import { type Plugin, SystemError } from "./handler.ts";
import type { RecordedCall, RecordedReply } from "./recording.ts";
import type { StorageView } from "./storage/draft.ts";

/** What a replay can take from the project as it is today. */
export type Source = "files" | "storage" | "programs";

/** Answers what a record can't. Without it, a replay stops at the first such request. */
export interface Today {
  /** Whether unapproved code may read this project-relative path. */
  reach(path: string): boolean;
  storage: StorageView;
  /** The programs that a person has already granted to the plugin. */
  programs: string[];
  env: NodeJS.ProcessEnv;
  /** Whether another tool may read or write the project's files. */
  usesFiles(tool: string): boolean;
  /** The sources that take the record's place altogether. The others only fill its gaps. */
  instead: ReadonlySet<Source>;
  /** Output of programs that the other build of a comparison has just run, by key. */
  outputs: Map<string, RecordedReply>;
}

/** Something that a replayed call asked of a server, a program, a database or another tool. */
export interface Action {
  /** Equal for requests that mean the same. */
  key: string;
  /** A phrase such as "send POST https://example.com/a with {}", and a start of it that leaves out the call's values. */
  words: string;
  summary: string;
  /** What doing it for real would change outside the call. */
  changes: "nothing" | "maybe" | "surely";
  /** What it reads or changes: `PROJECT`, or a host and a path, as in "example.com/a/". It ends in a slash. */
  target: string;
  /** The build's permissions that it may need, but that a replay can't check, such as a program's `write`. */
  grants?: Record<"write" | "net", string[]>;
  /** Parts of the request that the key leaves out, such as headers, by their names. The reply may depend on them. */
  conditions?: Record<string, string>;
  hasCredentials?: boolean;
  /** What it sends, if that is JSON. */
  body?: unknown;
  /** Set if a run on this source of today's would show what the action changes. */
  source?: Source;
}

/** The target of programs, tools and databases, and of reading a file that they may change. */
export const PROJECT = "./";

/** Whether a change to one target may show in the other. */
export const overlaps = (a: string, b: string): boolean => a.startsWith(b) || b.startsWith(a);

export interface PlaybackOptions {
  today?: Today;
  /** Storage to read in place of the recorded storage. The replay never writes it. */
  storage?: StorageView;
  /** Keys that only this build keeps, as it left them in the calls before. */
  carried?: ReadonlyMap<string, string>;
  /** Makes each reply take as long as it did for real. */
  isPaced?: boolean;
  /** Gives new random bytes, in place of the recorded ones. */
  isRandom?: boolean;
}

const places = new WeakMap<RecordedReply[], Map<RecordedReply, number>>();
const repliesByKey = new WeakMap<RecordedReply[], Map<string, RecordedReply[]>>();

/** Gives a recorded call's replies to a build. Requests are matched by key, not by order, and none has a real effect. */
export class Playback<Granted = unknown> implements Disposable {
  readonly plugin: Plugin<Granted>;
  readonly bounds: Bounds;
  readonly record: RecordedCall;
  readonly options: PlaybackOptions;
  readonly replies: ReadonlyMap<string, RecordedReply[]>;
  readonly startedAt = Date.now();
  /** The keys of the replies that were given. */
  readonly taken = new Map<string, number>();
  /** Why rho can't tell how the call would go on. It stands even if the plugin catches the error. */
  obstacle: { summary: string; text: string } | undefined;
  /** The sources of today's that were looked at. */
  readonly consulted = new Set<Source>();
  /** The sources for which the record and today together may not be a state that the project was ever in. */
  readonly doubted = new Set<Source>();
  /** Those up to the obstacle, if there is one. */
  readonly actions: Action[] = [];
  /** What the call wrote to storage, and what it found there before. `undefined` stands for no value. */
  readonly storage = {
    writes: new Map<string, string | undefined>(),
    read: new Map<string, string | undefined>(),
    /** The keys that it set, even if it then deleted them. */
    wereSet: new Set<string>(),
  };
  /** What the build took for granted about files, as in "out/a was absent", where the record doesn't say. */
  readonly guesses = new Set<string>();
  /** How long the replies that it got took for real, added up. */
  waitedMs = 0;
  /** The commands and the SQL that it asked for. */
  readonly queries: string[] = [];
  /** Whether a program really ran for it. */
  hasRunProgram = false;
  /** Whether it listed keys of today's storage, even if it found none. */
  hasListedStorage = false;
  #files: { layer: RecordedLayer; overlay: Overlay } | undefined;
  #fileChanges: Hash | undefined;
  /** The replies that were given to actions that may change something, with each action's target. */
  readonly #changeReplies = new Map<RecordedReply, string>();

  constructor(plugin: Plugin<Granted>, bounds: Bounds, record: RecordedCall, options: PlaybackOptions = {}) {
    this.plugin = plugin;
    this.bounds = bounds;
    this.record = record;
    this.options = options;
    const replies = repliesByKey.get(record.answers) ?? Map.groupBy(record.answers, ({ asked }) => asked);
    repliesByKey.set(record.answers, replies);
    this.replies = replies;
  }

  usesOnlyToday(source: Source): boolean {
    return this.options.today?.instead.has(source) ?? false;
  }

  /** The call's changes to files, above what the record and today's project say was there. */
  get files(): { layer: RecordedLayer; overlay: Overlay } {
    if (this.#files) return this.#files;
    const layer = new RecordedLayer({
      record: this.usesOnlyToday("files") ? undefined : this.record,
      bounds: this.bounds,
      reach: this.options.today?.reach,
      onConsult: () => this.consulted.add("files"),
      onDoubt: () => this.doubted.add("files"),
      missing: (asked) => this.missing(asked),
      cannotReplay: (action) => this.cannotReplay(action),
    });
    this.#files = { layer, overlay: new Overlay(layer, this.bounds.hidden[0]) };
    return this.#files;
  }

  noteFileChange(asked: string, payload: string | Uint8Array = ""): void {
    this.#fileChanges = (this.#fileChanges ?? createHash("sha1")).update(asked).update(payload);
  }

  /** A condition for an action whose reply holds only after the same changes to files. */
  get fileChanges(): Action["conditions"] {
    return (
      this.#fileChanges && {
        "the digest of the files written before": this.#fileChanges.copy().digest("hex").slice(0, 8),
      }
    );
  }

  noteAction(action: Action): void {
    if (!this.obstacle) this.actions.push(action);
  }

  /** Notes that the record lacks this request, and returns the error for the guest. */
  missing(asked: string, summary = asked.split(" ")[0]): Error {
    const text = `it needs what the recorded call didn't do: ${asked}`;
    this.obstacle ??= { summary: `it needs a new ${summary}`, text };
    return denied(`The recorded call did not ${asked}, so a replay can't.`);
  }

  /** Notes that no replay can do this, and returns the error for the guest. `action` is like a request's key. */
  cannotReplay(action: string): Error {
    const text = `a replay can't ${action}`;
    this.obstacle ??= { summary: text, text };
    return denied(`A replay can't ${action}.`);
  }

  /** Whether the build has made a change to `target` that the recorded call made between these two replies. */
  #hasChangedBetween(target: string, earlier?: RecordedReply, later?: RecordedReply): boolean {
    if (!earlier || !later || this.#changeReplies.size === 0) return false;
    const { answers } = this.record;
    const order = places.get(answers) ?? new Map(answers.map((reply, index) => [reply, index]));
    places.set(answers, order);
    return answers.slice(order.get(earlier), order.get(later)).some((reply) => {
      const changed = this.#changeReplies.get(reply);
      return changed !== undefined && overlaps(changed, target);
    });
  }

  /**
   * Repeats of a request get its replies in order, and the last is reused once they run out. With `target`, which the
   * request reads, it skips those from before a change that the build has already made.
   */
  next(asked: string, replies = this.replies.get(asked), target?: string): RecordedReply | undefined {
    if (!replies?.length) return undefined;
    let index = this.taken.get(asked) ?? 0;
    while (target && this.#hasChangedBetween(target, replies[index], replies[index + 1])) index++;
    this.taken.set(asked, index + 1);
    return replies[Math.min(index, replies.length - 1)];
  }

  /** Returns the next reply, or throws it if it was an error. `summary` names the kind of request, as "GET" does. */
  async take(asked: string, action?: Action, summary?: string): Promise<RecordedReply> {
    const onlyReads = action?.changes === "nothing";
    const reply = this.next(asked, undefined, onlyReads ? action.target : undefined);
    if (!reply) throw this.missing(asked, summary);
    if (action && !onlyReads) this.#changeReplies.set(reply, action.target);
    const [start, end] = reply.span ?? [0, 0];
    this.waitedMs += end - start;
    if (this.options.isPaced && end > start) await sleep(end - start);
    if (reply.error) throw new SystemError(reply.error);
    return reply;
  }

  [Symbol.dispose](): void {
    this.#files?.overlay[Symbol.dispose]();
  }
}

// The ways to an engine, and the connections to files that the running call has open.
import type { Opened } from "../../../effects/sqlite/requests.ts";
import type { Reply } from "../../../sqlite/messages.ts";
import { cleanups, flushes, hooks, markExpected, performSync } from "../../bridge.ts";
import { answerNative, nativeModule } from "../native.ts";

/**
 * A request through the host is recorded for replay, but takes several times as long as one on the worker's line. So a
 * database process gets the line once the host has passed it this many requests in a row.
 */
const REQUESTS_BEFORE_LINE = 200;
const RUNS_OTHER_CODE = /^\{"op":"(exec|exec\.collect|exec\.start|tool)"/;
const OVERWRITES = /^\{"op":"(fs\.(write|writeAt|truncate)|sqlite\.backup)"/;
const MOVES = /^\{"op":"fs\.(remove|rename)"/;

type Answer = (callback: NonNullable<Reply["callback"]>) => string;

const native = nativeModule<typeof import("../../../worker/native/sqlite.ts").createSqlite>("sqlite");

let lastId = 0;
export const nextConnectionId = (): number => ++lastId;

let answerInMemory: Answer | undefined;
answerNative("sqlite", (reply) => answerInMemory?.(JSON.parse(String(reply)).callback));

export const memory = {
  open: (id: number, options: string, sharedName?: string): string => native.open(id, options, sharedName),
  exchange(request: string, answer: Answer): Reply {
    const outer = answerInMemory;
    answerInMemory = answer;
    try {
      return JSON.parse(native.request(request));
    } finally {
      answerInMemory = outer;
    }
  },
};

const open = new Set<FileConnection>();
/** The files whose private copies may hold changes that `node:fs` can't see yet, each as its `steps`. */
const unpublished = new Map<string, string[]>();
/** Whether one of those files may be new, and so missing from a listing. */
let mayBeUnlisted = false;
/** The process that has the line, and the one that the host has lately been passing requests to. */
let onLine: number | undefined;
let streak = { process: -1, requests: 0 };
/** Whether the host must hear from the guest before the call ends. */
let needsEnding = false;

export const listFileConnections = (): FileConnection[] => [...open];

/** Call this before any effect that the host may pass to a process. One that has the line isn't listening to the host. */
function releaseLine(): void {
  if (onLine === undefined) return;
  onLine = undefined;
  native.releaseLine();
}

function publish(isLast = false): void {
  if (!isLast && unpublished.size === 0) return;
  unpublished.clear();
  mayBeUnlisted = false;
  releaseLine();
  performSync({ op: "sqlite.publish", isLast });
}

/** Whether one of the effect's paths ends in this name. */
const endsIn = (json: string, name: string | undefined): boolean => json.includes(`${name}"`);

function needsPublishing(json: string): boolean {
  if (!json.startsWith('{"op":"fs.')) return false;
  if (mayBeUnlisted && json.startsWith('{"op":"fs.list')) return true;
  // A path that ends in a dot or a slash could be any folder, and the empty first step stands for the slash.
  const movesFolder = (step: string): boolean => endsIn(json, step || "/") || endsIn(json, ".");
  const isMove = MOVES.test(json);
  return unpublished.values().some((steps) => json.includes(steps.at(-1) ?? "") || (isMove && steps.some(movesFolder)));
}

/** Lets `node:fs`, programs and tools see what was committed, and lets the connections see what those then change. */
function beforeEffect(json: string): void {
  const runsOtherCode = RUNS_OTHER_CODE.test(json);
  if (runsOtherCode || OVERWRITES.test(json)) {
    // Closing comes first, since it can change a private copy. A backup's own source must stay open.
    const isOverwritten = ({ id, steps }: FileConnection): boolean =>
      endsIn(json, steps.at(-1)) && !json.includes(`"connection":${id},`);
    for (const one of open) if (one.isIdle && (runsOtherCode || isOverwritten(one))) one.close();
  }
  const isBackup = json.startsWith('{"op":"sqlite.backup"');
  if (runsOtherCode || isBackup || needsPublishing(json)) publish();
  if (isBackup) releaseLine();
}

function forgetCall(): void {
  for (const connection of open) connection.forget();
  unpublished.clear();
  mayBeUnlisted = false;
  [onLine, streak, needsEnding, hooks.beforeEffect] = [undefined, { process: -1, requests: 0 }, false, undefined];
}

/** It comes after the call's other flushes, since a stream's callback may still write to a database. */
async function endCall(): Promise<void> {
  const isLast = [...flushes].at(-1) === endCall;
  flushes.delete(endCall);
  if (!isLast) return void flushes.add(endCall);
  if (needsEnding) publish(true);
  forgetCall();
}

interface Owner {
  beforeClose(): void;
  closed(): void;
}

export class FileConnection {
  readonly id: number = nextConnectionId();
  readonly opened: Opened;
  /** Says whether the connection opened. */
  readonly firstReply: Reply;
  /** The names in the file's path, as JSON has them. */
  readonly steps: string[];
  readonly #owner: Owner;
  #lastReply: Reply = {};
  #depth = 0;

  constructor(path: string, readOnly: boolean, toWrite: boolean, options: string, owner: Owner) {
    releaseLine();
    const effect = { op: "sqlite.open", connection: this.id, path, readOnly, toWrite } as const;
    const { value, payload } = performSync<Opened>(effect, options);
    this.opened = value;
    this.firstReply = JSON.parse(String(payload));
    this.#owner = owner;
    this.steps = JSON.stringify(value.file).slice(1, -1).split("/");
    if (this.firstReply.error) return;
    open.add(this);
    flushes.add(endCall);
    cleanups.add(forgetCall);
    hooks.beforeEffect = beforeEffect;
    mayBeUnlisted ||= value.isCopy;
    this.#noteUse();
  }

  /** Whether closing it and opening it again would lose nothing. */
  get isIdle(): boolean {
    return this.#depth === 0 && !this.#lastReply.inTransaction && !this.#lastReply.hasState;
  }

  #noteUse(): void {
    if (!this.opened.isCopy) return;
    unpublished.set(this.opened.file, this.steps);
    needsEnding = true;
  }

  #send(request: string): Reply {
    const { process } = this.opened;
    if (onLine !== process) {
      if (streak.process !== process) streak = { process, requests: 0 };
      if (++streak.requests % REQUESTS_BEFORE_LINE === 0) {
        releaseLine();
        if (performSync({ op: "sqlite.useLine", connection: this.id }).value) onLine = process;
        needsEnding = true;
      }
    }
    if (onLine !== process)
      return JSON.parse(String(performSync({ op: "sqlite.request", connection: this.id }, request).payload));
    streak.requests = 0;
    return JSON.parse(native.requestOnLine(request));
  }

  exchange(request: string, answer: Answer): Reply {
    this.#depth++;
    try {
      let reply = this.#send(request);
      while (reply.callback) reply = this.#send(answer(reply.callback));
      this.#lastReply = reply;
      return reply;
    } finally {
      this.#depth--;
      this.#noteUse();
    }
  }

  close(): void {
    if (this.#depth > 0) {
      const problem = "A user-defined function can't close its database, or make the call's first write to it.";
      throw markExpected(
        Object.assign(new Error(`${problem} Do that before the query.`), { code: "ERR_INVALID_STATE" }),
      );
    }
    this.#owner.beforeClose();
    this.#send(JSON.stringify([this.id, "close"]));
    this.#noteUse();
    this.forget();
  }

  forget(): void {
    open.delete(this);
    this.#owner.closed();
  }
}

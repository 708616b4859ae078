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
/** The effects that can involve a database's file without naming it. */
const MAY_USE_ANY_FILE = /^\{"op":"fs\.(list|remove|rename)/;
const RUNS_OTHER_CODE = /^\{"op":"(exec|exec\.collect|exec\.start|tool)"/;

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
/** The names, as JSON has them, of the files whose private copies may hold changes that `node:fs` can't see yet. */
const unpublished = new Set<string>();
/** The process that has the line, and the one that the host has lately been passing requests to. */
let onLine: number | undefined;
let streak = { process: -1, requests: 0 };
/** Whether the host must hear from the guest before the call ends. */
let needsEnding = false;

export const listFileConnections = (): FileConnection[] => [...open];

/** Call this before any effect that the host may pass to a process. One that has the line isn't listening to the host. */
export function releaseLine(): void {
  if (onLine === undefined) return;
  onLine = undefined;
  native.releaseLine();
}

export function publish(isLast = false): void {
  if (!isLast && unpublished.size === 0) return;
  unpublished.clear();
  releaseLine();
  performSync({ op: "sqlite.publish", isLast });
}

/** Lets `node:fs`, programs and tools see what was committed, and lets the connections see what those then change. */
function beforeEffect(json: string): void {
  const runsOtherCode = RUNS_OTHER_CODE.test(json);
  const isNamed = json.startsWith('{"op":"fs.') && [...unpublished].some((name) => json.includes(name));
  if (runsOtherCode || isNamed || MAY_USE_ANY_FILE.test(json)) publish();
  if (runsOtherCode) for (const connection of open) if (connection.isIdle) connection.close();
}

function forgetCall(): void {
  for (const connection of open) connection.forget();
  unpublished.clear();
  [onLine, streak, needsEnding, hooks.beforeEffect] = [undefined, { process: -1, requests: 0 }, false, undefined];
}

async function endCall(): Promise<void> {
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
  readonly #owner: Owner;
  readonly #name: string;
  #lastReply: Reply = {};
  #depth = 0;

  constructor(path: string, readOnly: boolean, toWrite: boolean, options: string, owner: Owner) {
    releaseLine();
    const effect = { op: "sqlite.open", connection: this.id, path, readOnly, toWrite } as const;
    const { value, payload } = performSync<Opened>(effect, options);
    this.opened = value;
    this.firstReply = JSON.parse(String(payload));
    this.#owner = owner;
    this.#name = JSON.stringify(value.file.replace(/.*\//s, "")).slice(1, -1);
    if (this.firstReply.error) return;
    open.add(this);
    flushes.add(endCall);
    cleanups.add(forgetCall);
    hooks.beforeEffect = beforeEffect;
    this.#noteUse();
  }

  /** Whether closing it and opening it again would lose nothing. */
  get isIdle(): boolean {
    return this.#depth === 0 && !this.#lastReply.inTransaction && !this.#lastReply.hasState;
  }

  #noteUse(): void {
    if (!this.opened.isCopy) return;
    unpublished.add(this.#name);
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
    this.forget();
  }

  forget(): void {
    open.delete(this);
    this.#owner.closed();
  }
}

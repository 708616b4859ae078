// The checkpoints capability. This file decides which turn or call (the "cause") some work belongs to. The rest of the
// folder is loaded on first use: recorder.ts scans the project before and after the work, and undo.ts reverses it.

import { randomUUID } from "node:crypto";
import type {} from "../../agent/events.ts";
import { cancelled } from "../../base/abort.ts";
import { errorCode, errorMessage } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { keepNewest } from "../../base/recent.ts";
import type { Checkpointer, CheckpointHandle, FileWork } from "../../generations/checkpointer.ts";
import type { Call } from "../../kernel/capability.ts";
import { whatItWrites } from "../../kernel/hints.ts";
import type { Cause } from "./journal.ts";
import type { HeldSpan, Recorder, RecorderOptions } from "./recorder.ts";
import type { Checkpoint, UndoPlan } from "./report.ts";
import type { SweepResult } from "./sweep.ts";
import type { UndoChoice, Undone } from "./undo.ts";

declare module "../../kernel/events.ts" {
  interface Events {
    /** A turn, a call or an undo has made its first change to a file, which creates its checkpoint. */
    "checkpoint.taken": { checkpoint: number; kind: Cause["kind"]; by: string };
    /** A file can't be copied, or has changed without a copy. Front ends show this to the user. */
    "checkpoint.warning": { message: string };
    "checkpoint.restored": { checkpoint: number; redo: number; files: number };
  }
}

const MAX_LABEL_CHARS = 200;
/** A plugin's event handler joins the checkpoint of the call that it reacts to, if among this many latest calls. */
const REMEMBERED_CALLS = 1000;

export interface CheckpointOptions extends RecorderOptions {
  pluginsFolder: string;
}

interface Action {
  tool: string;
  input?: Json;
}

/** Overlapping work that may change any file shares one `Span`, since its changes can't be told apart anyway. */
interface SharedSpan {
  opening: Promise<CheckpointHandle>;
  /** The signal of the call that opened the span. */
  signal: AbortSignal | undefined;
  users: number;
}

export class Checkpoints implements AsyncDisposable {
  readonly #options: CheckpointOptions;
  readonly #actions = new WeakMap<Call, Action>();
  /** The causes of recent calls, by the call's id, oldest first. */
  readonly #causes = new Map<number, Cause>();
  #lastTurn: { cause: Cause; endedAt: number } | undefined;
  #recorder: Promise<Recorder> | undefined;
  #turn: Cause | undefined;
  #iteration: Cause | undefined;
  #shared: SharedSpan | undefined;

  constructor(options: CheckpointOptions) {
    this.#options = options;
    const { ctx } = options;
    ctx.on("agent.start", ({ prompt }) => (this.#turn = this.#createCause("turn", prompt)));
    ctx.on("agent.end", () => {
      this.#lastTurn = this.#turn && { cause: this.#iteration ?? this.#turn, endedAt: Date.now() };
      this.#turn = undefined;
    });
    ctx.wrap((action, call, run) => {
      if (!call.parent) this.#actions.set(call, action);
      const work = { by: action.tool, call };
      const writes = whatItWrites(call.hints);
      if (writes === "anything") return this.#runWithCheckpoint(work, run);
      if (writes === "plugins") return this.#runWithCheckpoint({ ...work, paths: [options.pluginsFolder] }, run);
      return run(); // The tool changes no file, or takes its own checkpoints.
    });
  }

  async #runWithCheckpoint(work: FileWork, run: () => unknown): Promise<unknown> {
    await using _checkpoint = await this.checkpoint(work);
    return await run();
  }

  #createCause(kind: Cause["kind"], label: string): Cause {
    const by = this.#options.ctx.redact(label).replace(/\s+/g, " ").trim().slice(0, MAX_LABEL_CHARS).toWellFormed();
    return { id: randomUUID(), kind, by, time: Date.now() };
  }

  #findCause({ by, call, subject }: FileWork): Cause {
    let first = call;
    while (first?.parent) first = first.parent;
    const id = first?.id ?? subject?.call;
    const known = id === undefined ? undefined : this.#causes.get(id);
    if (known) return known;
    const last = this.#lastTurn;
    if (last && !call && subject && subject.time >= last.cause.time && subject.time <= last.endedAt) return last.cause;
    const turn = this.#iteration ?? this.#turn;
    // A call that the user makes during the agent's turn gets a checkpoint of its own.
    if (turn && first?.origin.kind !== "user") return turn;
    const action = (first && this.#actions.get(first)) ?? subject;
    if (!action || id === undefined) return this.#createCause("call", by);
    const cause = this.#createCause("call", `${action.tool} ${JSON.stringify(action.input) ?? ""}`);
    keepNewest(this.#causes, id, cause, REMEMBERED_CALLS);
    return cause;
  }

  /** Puts all work into one checkpoint, across turns, until the next iteration begins or the result is disposed. */
  beginIteration(label: string): Disposable & { id: string } {
    this.#iteration = this.#createCause("turn", label);
    return { id: this.#iteration.id, [Symbol.dispose]: () => (this.#iteration = undefined) };
  }

  /** Finds an iteration's checkpoint, even after a killed run. An iteration that changed no file has none. */
  findCheckpoint(iteration: string): Promise<number | undefined> {
    return this.#withLock(async (recorder) => {
      await recorder.catchUp();
      return recorder.journal.findCheckpoint(iteration);
    });
  }

  readonly checkpoint: Checkpointer = async (work) => {
    if (work.paths) return this.#begin(work);
    const shared = this.#shared ?? { opening: this.#begin(work), signal: work.call?.signal, users: 0 };
    this.#shared = shared;
    shared.users++;
    const leave = async (): Promise<void> => {
      if (--shared.users > 0) return;
      this.#shared = undefined;
      await (await shared.opening)[Symbol.asyncDispose]();
    };
    try {
      return { ...(await shared.opening), [Symbol.asyncDispose]: leave };
    } catch (error) {
      if (this.#shared === shared) this.#shared = undefined;
      // The call that opened the span was cancelled, and this one wasn't, so it tries again.
      if (shared.signal?.aborted && !work.call?.signal.aborted) return this.checkpoint(work);
      throw error;
    }
  };

  async #begin(work: FileWork): Promise<CheckpointHandle> {
    const cause = work.continues?.cause ?? this.#findCause(work);
    // Work with `paths` ignores the signal: its scan is short, and it may be rolling back after a cancellation.
    const signal = work.paths ? undefined : work.call?.signal;
    const recorder = await this.#open();
    const { changedSince } = await import("./earlier.ts");
    const { journal, tree } = recorder;
    const names = work.paths?.includes(tree.root) ? undefined : work.paths?.flatMap((path) => tree.toName(path) ?? []);
    try {
      using _lock = await recorder.lock(signal);
      const held = await recorder.begin(cause, names, signal);
      return {
        start: { cause, lastChange: journal.lastChange() },
        changedSince: (start) => changedSince(journal, tree, start),
        [Symbol.asyncDispose]: () => this.#end(recorder, held),
      };
    } catch (error) {
      throw signal?.aborted ? cancelled() : error;
    }
  }

  /** The work has already succeeded or failed, so an error here is only a warning. The next scan ends the span. */
  async #end(recorder: Recorder, held: HeldSpan): Promise<void> {
    try {
      using _lock = await recorder.lock();
      using _span = held;
      await recorder.end(held);
    } catch (error) {
      held[Symbol.dispose]();
      const isDiskFull = errorCode(error) === "state_unwritable";
      const why = isDiskFull ? "The disk of RHO_HOME refuses it: free some space." : errorMessage(error);
      const message = `What that ${held.span.cause.kind} changed can't be recorded yet, but the copies from before it are kept. ${why}`;
      this.#options.ctx.emit("checkpoint.warning", { message });
    }
  }

  #open(): Promise<Recorder> {
    this.#recorder ??= import("./recorder.ts")
      .then(({ Recorder }) => Recorder.open(this.#options))
      .catch((error) => {
        this.#recorder = undefined;
        throw error;
      });
    return this.#recorder;
  }

  async #withLock<T>(work: (recorder: Recorder) => Promise<T>, signal?: AbortSignal): Promise<T> {
    const recorder = await this.#open();
    using _lock = await recorder.lock(signal);
    return await work(recorder);
  }

  /** Lists the checkpoints, oldest first. */
  async list(signal?: AbortSignal): Promise<Checkpoint[]> {
    const { listCheckpoints } = await import("./undo.ts");
    return this.#withLock((recorder) => listCheckpoints(recorder, signal), signal);
  }

  /** Writes a note about the undos since that time. Without it, an agent would assume its changes are still there. */
  async describeUndosSince(time: number): Promise<string | undefined> {
    return (await import("./undo.ts")).describeUndosSince((await this.#open()).journal, time);
  }

  async preview(choice: UndoChoice, signal?: AbortSignal): Promise<UndoPlan> {
    const { prepareUndo } = await import("./undo.ts");
    return (await this.#withLock((recorder) => prepareUndo(recorder, choice, signal), signal)).described;
  }

  async undo(choice: UndoChoice, signal?: AbortSignal): Promise<Undone> {
    const undone = await (await import("./undo.ts")).undo(await this.#open(), choice, signal);
    const { checkpoint, redo, files } = undone;
    if (redo !== null) this.#options.ctx.emit("checkpoint.restored", { checkpoint, redo, files: files.length });
    return undone;
  }

  /** Drops the checkpoints that exceed the limits, and the copies that nothing needs. */
  collect(): Promise<SweepResult> {
    return this.#withLock(async ({ journal }) => (await import("./sweep.ts")).sweep(journal));
  }

  /** Removes tool inputs from checkpoints' labels, for these tools or, with no list, for all. */
  eraseInputs(tools: readonly string[] | undefined): Promise<void> {
    return this.#withLock(({ journal }) => journal.eraseInputs(tools));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await (await this.#recorder?.catch(() => undefined))?.[Symbol.asyncDispose]();
  }
}

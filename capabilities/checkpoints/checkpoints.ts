// The capability: it says which work belongs to which turn or call. All else is loaded when a file is about to change.

import { randomUUID } from "node:crypto";
import type {} from "../../agent/events.ts";
import { cancelled } from "../../base/abort.ts";
import { errorCode, errorMessage } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Checkpointer, FileWork, Kept } from "../../generations/checkpointer.ts";
import type { Call } from "../../kernel/capability.ts";
import { whatItWrites } from "../../kernel/hints.ts";
import type { Cause } from "./journal.ts";
import { LIMITS } from "./limits.ts";
import type { Recorder, RecorderOptions } from "./recorder.ts";
import type { Checkpoint, UndoPlan } from "./report.ts";
import type { Swept } from "./sweep.ts";
import type { UndoChoice, Undone, UndoOptions } from "./undo.ts";

declare module "../../kernel/events.ts" {
  interface Events {
    /** A turn, a call or an undo has changed files for the first time. */
    "checkpoint.taken": { checkpoint: number; kind: Cause["kind"]; by: string };
    /** Something can't be kept, or has been lost. A person should read it. */
    "checkpoint.warning": { message: string };
    "checkpoint.restored": { checkpoint: number; redo: number; files: number };
  }
}

const MAX_LABEL_CHARS = 200;
/** How far a subscriber may lag, in calls that changed files, and still share their checkpoints. */
const REMEMBERED_CALLS = 1000;

export interface CheckpointOptions extends Omit<RecorderOptions, "limits"> {
  pluginsFolder: string;
  redact(text: string): string;
}

interface Action {
  tool: string;
  input?: Json;
}

/** Work that may change any file shares one span, since its changes can't be told apart anyway. */
interface SharedSpan {
  opening: Promise<Kept>;
  /** That of the call which opened it. */
  signal: AbortSignal | undefined;
  users: number;
}

export class Checkpoints implements AsyncDisposable {
  readonly #options: CheckpointOptions;
  readonly #actions = new WeakMap<Call, Action>();
  /** By the call's id, oldest first. */
  readonly #causes = new Map<number, Cause>();
  #lastTurn: { cause: Cause; endedAt: number } | undefined;
  #recorder: Promise<Recorder> | undefined;
  #turn: Cause | undefined;
  #iteration: Cause | undefined;
  #shared: SharedSpan | undefined;

  constructor(options: CheckpointOptions) {
    this.#options = options;
    const { ctx } = options;
    ctx.on("agent.start", ({ prompt }) => (this.#turn = this.#newCause("turn", prompt)));
    ctx.on("agent.end", () => {
      this.#lastTurn = this.#turn && { cause: this.#iteration ?? this.#turn, endedAt: Date.now() };
      this.#turn = undefined;
    });
    ctx.wrap((action, call, run) => {
      if (!call.parent) this.#actions.set(call, action);
      const work = this.#workAround(action.tool, call);
      return work ? this.#during(work, run) : run();
    });
  }

  /** What to checkpoint around a call. It is undefined if the tool changes no file, or takes its own checkpoints. */
  #workAround(tool: string, call: Call): FileWork | undefined {
    const writes = whatItWrites(call.hints);
    if (writes === "plugins") return { by: tool, call, paths: [this.#options.pluginsFolder] };
    return writes === "anything" ? { by: tool, call } : undefined;
  }

  async #during(work: FileWork, run: () => unknown): Promise<unknown> {
    await using _kept = await this.checkpoint(work);
    return await run();
  }

  #newCause(kind: Cause["kind"], label: string): Cause {
    const by = this.#options.redact(label).replace(/\s+/g, " ").trim().slice(0, MAX_LABEL_CHARS).toWellFormed();
    return { id: randomUUID(), kind, by, time: Date.now() };
  }

  #causeOf({ by, call, subject }: FileWork): Cause {
    let first = call;
    while (first?.parent) first = first.parent;
    const id = first?.id ?? subject?.call;
    const known = id === undefined ? undefined : this.#causes.get(id);
    if (known) return known;
    const last = this.#lastTurn;
    if (last && !call && subject && subject.time >= last.cause.time && subject.time <= last.endedAt) return last.cause;
    const turn = this.#iteration ?? this.#turn;
    // A person can call a tool, or use a screen, while the agent works.
    if (turn && first?.origin.kind !== "user") return turn;
    const action = (first && this.#actions.get(first)) ?? subject;
    if (!action || id === undefined) return this.#newCause("call", by);
    const cause = this.#newCause("call", `${action.tool} ${JSON.stringify(action.input) ?? ""}`);
    this.#causes.set(id, cause);
    const [oldest = id] = this.#causes.keys();
    if (this.#causes.size > REMEMBERED_CALLS) this.#causes.delete(oldest);
    return cause;
  }

  /** Until the next one, or the result's disposal, all work goes into one checkpoint, whatever turns it has. */
  beginIteration(label: string): Disposable & { id: string } {
    this.#iteration = this.#newCause("turn", label);
    return { id: this.#iteration.id, [Symbol.dispose]: () => (this.#iteration = undefined) };
  }

  /** The number of an iteration's checkpoint, if it has changed a file. It may be that of a run that was killed. */
  async numberOf(iteration: string): Promise<number | undefined> {
    const [{ findCheckpoint }, options] = await this.#undoing(undefined);
    return findCheckpoint(iteration, options);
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
      // It was another call that was cancelled.
      if (shared.signal?.aborted && !work.call?.signal.aborted) return this.checkpoint(work);
      throw error;
    }
  };

  async #begin(work: FileWork): Promise<Kept> {
    const cause = work.continues?.cause ?? this.#causeOf(work);
    // Work that names its files is short, and may be putting things right after a cancellation.
    const signal = work.paths ? undefined : work.call?.signal;
    const recorder = await this.#open();
    const { changedSince } = await import("./earlier.ts");
    const { journal, tree } = recorder;
    const names = work.paths?.includes(tree.root) ? undefined : work.paths?.flatMap((path) => tree.nameOf(path) ?? []);
    try {
      using _lock = await recorder.lock(signal);
      const held = await recorder.begin(cause, names, signal);
      return {
        start: { cause, lastChange: journal.lastChange() },
        changedSince: (start) => changedSince(journal, tree, start),
        [Symbol.asyncDispose]: async () => {
          // The work is done, so a failure here is not its failure. The next look finds the span, and ends it.
          try {
            using _again = await recorder.lock();
            using _span = held;
            await recorder.end(held);
          } catch (error) {
            held[Symbol.dispose]();
            const why =
              errorCode(error) === "state_unwritable"
                ? "The disk of RHO_HOME refuses it: free some space."
                : errorMessage(error);
            const message = `What that ${cause.kind} changed can't be recorded yet, but the copies from before it are kept. ${why}`;
            this.#options.ctx.emit("checkpoint.warning", { message });
          }
        },
      };
    } catch (error) {
      throw signal?.aborted ? cancelled() : error;
    }
  }

  #open(): Promise<Recorder> {
    this.#recorder ??= import("./recorder.ts")
      .then(({ Recorder }) => Recorder.open({ ...this.#options, limits: LIMITS }))
      .catch((error) => {
        this.#recorder = undefined;
        throw error;
      });
    return this.#recorder;
  }

  async #undoing(signal: AbortSignal | undefined): Promise<[typeof import("./undo.ts"), UndoOptions]> {
    return [await import("./undo.ts"), { recorder: await this.#open(), redact: this.#options.redact, signal }];
  }

  /** Oldest first. */
  async list(signal?: AbortSignal): Promise<Checkpoint[]> {
    const [{ listCheckpoints }, options] = await this.#undoing(signal);
    return listCheckpoints(options);
  }

  /** What an agent must be told of the undos since that time, or it would take its changes to be still there. */
  async describeUndosSince(time: number): Promise<string | undefined> {
    const [{ describeUndosSince }, { recorder }] = await this.#undoing(undefined);
    return describeUndosSince(recorder.journal, time);
  }

  async preview(choice: UndoChoice, signal?: AbortSignal): Promise<UndoPlan> {
    const [{ previewUndo }, options] = await this.#undoing(signal);
    return previewUndo(choice, options);
  }

  async undo(choice: UndoChoice, signal?: AbortSignal): Promise<Undone> {
    const [{ undo }, options] = await this.#undoing(signal);
    const undone = await undo(choice, options);
    const { checkpoint, redo, files } = undone;
    if (redo !== null) this.#options.ctx.emit("checkpoint.restored", { checkpoint, redo, files: files.length });
    return undone;
  }

  /** Drops the checkpoints that are past their bounds, and the copies that nothing needs. */
  async collect(): Promise<Swept> {
    const [{ sweep }, recorder] = await Promise.all([import("./sweep.ts"), this.#open()]);
    using _lock = await recorder.lock();
    return await sweep(recorder.journal, LIMITS);
  }

  /** Erases the input that a checkpoint's label quotes, for the calls of these tools or of all. */
  async eraseInputs(tools: readonly string[] | undefined): Promise<void> {
    const recorder = await this.#open();
    using _lock = await recorder.lock();
    const { journal } = recorder;
    await journal.eraseInputs(tools);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await (await this.#recorder?.catch(() => undefined))?.[Symbol.asyncDispose]();
  }
}

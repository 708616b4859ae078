// What `rho loop` and `rho autoresearch` share: the frame of a run, and the ways in which it can end.

import { type Failure, type Result, RhoError, toFailure } from "../../base/errors.ts";
import type { Capability, Context } from "../../kernel/capability.ts";
import type { Checkpoints } from "../checkpoints/checkpoints.ts";
import type { Shell } from "../shell/shell.ts";
import { StopFile } from "./stop-file.ts";

export interface Ending {
  reason:
    | "done"
    | "planned"
    | "exhausted"
    | "stopped"
    | "max_iterations"
    | "no_progress"
    | "budget"
    | "repository_changed"
    | "cancelled"
    | "failed";
  /** Whether the run did what it was started for. */
  ok: boolean;
  message: string;
  /** Those of this run. */
  iterations: number;
  /** What a part of rho failed with, if that ended it. */
  error?: Failure;
}

export type Reason = Omit<Ending, "iterations">;

declare module "../../kernel/events.ts" {
  interface Events {
    /** Something that a person should read when they come back. */
    "unattended.note": { message: string };
    "unattended.end": Ending;
  }
}

/** What a run is given of the rest of rho. */
export interface Workplace {
  root: string;
  /** Where the run was started: the root, or a folder in it. */
  cwd: string;
  /** The project's folder under RHO_HOME, which no tool reaches. */
  state: string;
  pluginsFolder: string;
  shell: Shell;
  checkpoints: Checkpoints;
  redact(text: string): string;
  /** The text of a file of the project, with LF for line ends. Undefined if there is none. */
  readText(path: string): string | undefined;
  tryLock(name: string): Disposable | undefined;
  /** Leaves the conversation for an empty one. */
  freshContext(): Promise<void>;
  prompt(text: string, signal: AbortSignal): Promise<Result>;
}

/** A capability that drives the agent. `run` is called once, after `setup`, and never rejects. */
export interface Unattended extends Capability {
  run(ctx: Context, signal: AbortSignal): Promise<Ending>;
}

/** With these, only that prompt has failed, and one with a fresh context may not. */
const OF_ONE_PROMPT = ["iteration_limit", "context_overflow"];

export class Run {
  readonly ctx: Context;
  readonly place: Workplace;
  readonly signal: AbortSignal;
  readonly stopFile: StopFile;
  iterations = 0;
  #iteration: Disposable | undefined;

  constructor(ctx: Context, place: Workplace, signal: AbortSignal) {
    this.ctx = ctx;
    this.place = place;
    this.signal = signal;
    this.stopFile = new StopFile(place);
  }

  /** All that changes files from here to the next iteration goes into one checkpoint. Gives the iteration's id. */
  beginIteration(label: string): string {
    const iteration = this.place.checkpoints.beginIteration(label);
    this.iterations++;
    this.#iteration = iteration;
    return iteration.id;
  }

  note(message: string): void {
    this.ctx.emit("unattended.note", { message });
  }

  /** The agent's last words. Throws a failure that the next prompt would meet too, such as the budget's. */
  async prompt(text: string): Promise<string> {
    const result = await this.place.prompt(text, this.signal);
    if (result.ok) return this.place.redact(String(result.output ?? ""));
    const { code, message } = result.error;
    if (!OF_ONE_PROMPT.includes(code)) throw new RhoError(code, { problem: message });
    this.note(`The agent didn't finish this iteration. ${code}: ${message}`);
    return "";
  }

  /** Does `work` as the project's only unattended run, and makes an ending of whatever it throws. */
  async play(work: () => Promise<Reason>): Promise<Ending> {
    let reason: Reason;
    try {
      using lock = this.place.tryLock("unattended");
      if (!lock) {
        throw new RhoError("busy", {
          problem: "Another `rho loop` or `rho autoresearch` is at work in this project.",
          remedy: "Wait for it, or end it with `touch .stop`.",
        });
      }
      const stale = this.stopFile.take();
      if (stale !== undefined) this.note(`A .stop from before this run was removed.${stale && ` It said: ${stale}`}`);
      using _gate = this.ctx.gate(["plugin_wait"], refuseToWait);
      reason = await work();
    } catch (thrown) {
      reason = this.reasonOf(thrown);
    }
    this.#iteration?.[Symbol.dispose]();
    const ending = { ...reason, message: this.place.redact(reason.message), iterations: this.iterations };
    this.ctx.emit("unattended.end", ending);
    return ending;
  }

  reasonOf(thrown: unknown): Reason {
    if (this.signal.aborted) return { reason: "cancelled", ok: false, message: "It was cancelled." };
    const error = toFailure(thrown, thrown instanceof Error && "syscall" in thrown ? "io_error" : "internal");
    return { reason: error.code === "budget_exceeded" ? "budget" : "failed", ok: false, message: error.message, error };
  }
}

function refuseToWait({ input }: { input: unknown }): void {
  if ((input as { seconds?: number }).seconds === 0) return;
  throw new RhoError("denied", {
    problem: "This run is unattended, so it doesn't wait. The proposal stays until a person decides.",
    remedy: "Go on without those tools: they appear by themselves once they are approved.",
  });
}

// What `rho loop` and `rho autoresearch` share: the lock, the iterations, and the ways in which a run can end.

import { resolve } from "node:path";
import { denied, type Failure, type Result, RhoError, toError, toFailure } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { realPath } from "../../base/paths.ts";
import { clipStart } from "../../base/text.ts";
import type { Call, Context } from "../../kernel/capability.ts";
import { whatItWrites } from "../../kernel/hints.ts";
import type { Checkpoints } from "../checkpoints/checkpoints.ts";
import { runCommand } from "../shell/command.ts";
import type { Shell } from "../shell/shell.ts";
import { StopFile } from "./stop-file.ts";

export interface RunResult {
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
  iterations: number;
  error?: Failure;
}

export type RunOutcome = Omit<RunResult, "iterations">;

/** The outcome of a run that ends without having done what it was started for. */
export const unfinished = (reason: RunResult["reason"], message: string): RunOutcome => ({
  reason,
  ok: false,
  message,
});

declare module "../../kernel/events.ts" {
  interface Events {
    /** Something that a person should read when they come back. */
    "unattended.note": { message: string };
    "unattended.end": RunResult;
  }
}

export interface RunEnvironment {
  root: string;
  /** Where the run was started: the root, or a folder in it. */
  cwd: string;
  /** The project's folder under RHO_HOME, which no tool reaches. */
  state: string;
  pluginsFolder: string;
  shell: Shell;
  checkpoints: Checkpoints;
  /** Reads one of the project's files, with LF for line ends. Returns `undefined` if it doesn't exist. */
  readText(path: string): string | undefined;
  tryLock(name: string): Disposable | undefined;
  /** Starts a new, empty conversation. */
  freshContext(): Promise<void>;
  prompt(text: string, signal: AbortSignal): Promise<Result>;
}

/** After these errors the run goes on, since the next prompt has a fresh context and may succeed. */
const RECOVERABLE_CODES = ["iteration_limit", "context_overflow"];

const MAX_OUTPUT_CHARS = 8000;
/** These failures are the command's own fault. Any other would hit every later command too, so it ends the run. */
const COMMAND_FAILURES = ["command_failed", "timeout", "denied", "busy"];

export interface Command {
  /** What messages call the command at the start of a sentence, such as "The benchmark". */
  who: string;
  line: string;
  timeoutMs: number;
}

export interface Outcome {
  code: number | null;
  output: string;
  /** Why the command failed, if it did. */
  problem?: string;
  durationMs: number;
}

export class Run {
  readonly ctx: Context;
  readonly env: RunEnvironment;
  readonly signal: AbortSignal;
  readonly stopFile: StopFile;
  iterations = 0;
  #iteration: Disposable | undefined;

  constructor(ctx: Context, env: RunEnvironment, signal: AbortSignal) {
    this.ctx = ctx;
    this.env = env;
    this.signal = signal;
    this.stopFile = new StopFile([env.root, env.cwd], env.readText);
  }

  /** Puts all file changes until the next iteration into one checkpoint. Returns the iteration's id. */
  beginIteration(label: string): string {
    const iteration = this.env.checkpoints.beginIteration(label);
    this.iterations++;
    this.#iteration = iteration;
    return iteration.id;
  }

  note(message: string): void {
    this.ctx.emit("unattended.note", { message });
  }

  /** Returns the agent's final message. Throws an error that would hit the next prompt too, such as a spent budget. */
  async prompt(text: string): Promise<string> {
    const result = await this.env.prompt(this.ctx.redact(text), this.signal);
    if (result.ok) return this.ctx.redact(String(result.output ?? ""));
    const { code, message } = result.error;
    if (!RECOVERABLE_CODES.includes(code)) throw toError(result.error);
    this.note(`The agent didn't finish this iteration. ${code}: ${message}`);
    return "";
  }

  /** Runs a command without asking anyone. It is confined like the agent's shell, since it runs the agent's code. */
  async command({ who, line, timeoutMs }: Command): Promise<Outcome> {
    await using _checkpoint = await this.env.checkpoints.checkpoint({ by: `${who} of an unattended run` });
    const startedAt = performance.now();
    // Only the command's status and output matter, so it gets a /tmp that is thrown away.
    const options = { who, timeoutMs, signal: this.signal, ask: async () => undefined, scratchTmp: true };
    const { code, output, failure } = await runCommand(this.env.shell, line, options);
    if (failure && !COMMAND_FAILURES.includes(failure.code)) throw toError(failure);
    return { code, output, problem: failure?.message, durationMs: performance.now() - startedAt };
  }

  /** Keeps the end of a command's output. It redacts first, since a cut could split a secret. */
  clipOutput(output: string): string {
    return clipStart(this.ctx.redact(output.trimEnd()), MAX_OUTPUT_CHARS);
  }

  /** Runs `work` as the project's only unattended run. It never rejects: an error becomes the run's result. */
  async execute(work: () => Promise<RunOutcome>): Promise<RunResult> {
    let reason: RunOutcome;
    try {
      using lock = this.env.tryLock("unattended");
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
      reason = this.toOutcome(thrown);
    }
    this.#iteration?.[Symbol.dispose]();
    const ending = { ...reason, message: this.ctx.redact(reason.message), iterations: this.iterations };
    this.ctx.emit("unattended.end", ending);
    return ending;
  }

  toOutcome(thrown: unknown): RunOutcome {
    if (this.signal.aborted) return unfinished("cancelled", "It was cancelled.");
    const error = toFailure(thrown, thrown instanceof Error && "syscall" in thrown ? "io_error" : "internal");
    return { ...unfinished(error.code === "budget_exceeded" ? "budget" : "failed", error.message), error };
  }
}

export const changesNoFile = ({ hints }: Call): boolean => whatItWrites(hints) === "nothing";

/** The real path of the one file that a call of `write` or `edit` changes. It is undefined for any other tool. */
export function findWrittenFile(root: string, input: Json, call: Call): string | undefined {
  if (call.owner !== "files" || changesNoFile(call)) return undefined;
  return realPath(resolve(root, (input as { path: string }).path));
}

function refuseToWait({ input }: { input: unknown }): void {
  if ((input as { seconds?: number }).seconds === 0) return;
  throw denied(
    "This run is unattended, so it doesn't wait. The proposal stays until a person decides.",
    "Go on without those tools: they appear by themselves once they are approved.",
  );
}

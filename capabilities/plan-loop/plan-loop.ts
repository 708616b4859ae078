// `rho loop`: has the agent write a plan, or work through one item by item.
import { mkdirSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { writeAtomically } from "../../base/atomic-write.ts";
import { denied, errorMessage, RhoError } from "../../base/errors.ts";
import { realPath } from "../../base/paths.ts";
import { listSome } from "../../base/text.ts";
import {
  type Command,
  changesNoFile,
  findWrittenFile,
  type Run,
  type RunOutcome,
  unfinished,
} from "../unattended/run.ts";
import { describeStop } from "../unattended/stop-file.ts";
import { type Item, parsePlan } from "./plan.ts";
import { createHasher, MAX_IDLE, Progress } from "./progress.ts";
import { buildPrompt, type PromptContext, planPrompt } from "./prompts.ts";

interface Tally {
  done: number;
  total: number;
}

declare module "../../kernel/events.ts" {
  interface Events {
    "loop.start": { mode: "plan" | "build"; plan: string; maxIterations: number };
    "loop.iteration": Tally & { iteration: number; item?: string };
    /** `output` is the end of what the command printed. */
    "loop.validation": { command: string; ok: boolean; code: number | null; output: string; durationMs: number };
    "loop.result": Tally & { iteration: number; valid: boolean; progress: boolean };
  }
}

export interface PlanLoopOptions {
  mode: "plan" | "build";
  /** The real path of the plan, which is in the project. */
  plan: string;
  maxIterations: number;
  goal?: string;
  /** The project's validation commands, all of which a person has accepted. */
  validation: Command[];
}

const countItems = (items: Item[]): Tally => ({
  done: items.filter(({ state }) => state === "done").length,
  total: items.length,
});

class PlanLoop {
  readonly #run: Run;
  readonly #options: PlanLoopOptions;
  readonly #name: string;
  /** The last version of the plan that was usable. */
  #text: string | undefined;
  #items: Item[] = [];
  #problems: string[] = [];
  #lastMessage = "";
  /** The items that were removed from the plan before they were done. */
  readonly #dropped: string[] = [];
  #failing: string | undefined;

  constructor(run: Run, options: PlanLoopOptions) {
    this.#run = run;
    this.#options = options;
    this.#name = relative(run.env.root, options.plan);
  }

  async work(): Promise<RunOutcome> {
    const { mode, plan, maxIterations } = this.#options;
    this.#text = this.#run.env.readText(plan);
    this.#items = parsePlan(this.#text ?? "", this.#name);
    if (mode === "build" && this.#items.length === 0) {
      throw new RhoError("invalid_plan", {
        problem: this.#text === undefined ? `There is no ${this.#name}.` : `${this.#name} has no items.`,
        remedy: 'Give each a line like "- [TODO] Add a test", or let `rho loop --mode plan "GOAL"` write them.',
      });
    }
    this.#run.ctx.emit("loop.start", { mode, plan: this.#name, maxIterations });
    return mode === "plan" ? this.#plan() : this.#build();
  }

  async #plan(): Promise<RunOutcome> {
    for (;;) {
      const ending = this.#checkForEnd();
      if (ending) return ending;
      const before = this.#text;
      await this.#iterate(planPrompt);
      const isPlanned = this.#problems.length === 0;
      this.#emitResult(isPlanned, this.#text !== before);
      if (isPlanned) {
        const { done, total } = countItems(this.#items);
        const what = this.#text === before ? "was left as it was" : "is written";
        const message = `${this.#name} ${what}: ${total - done} of ${total} items are open.`;
        return { reason: "planned", ok: true, message };
      }
      if (this.#run.iterations >= MAX_IDLE)
        return unfinished("no_progress", `${MAX_IDLE} iterations wrote no usable plan. ${this.#problems[0]}`);
    }
  }

  async #build(): Promise<RunOutcome> {
    const { env, signal, stopFile } = this.#run;
    const { plan, validation } = this.#options;
    const commands = validation.map(({ line }) => line);
    const hashFiles = createHasher(env.root, [plan, ...stopFile.paths]);
    const countValidDone = (): number | undefined =>
      this.#problems.length === 0 ? countItems(this.#items).done : undefined;
    if (countValidDone() === this.#items.length) await this.#validate();
    const progress = new Progress(countValidDone());
    for (;;) {
      if (countValidDone() === this.#items.length) {
        stopFile.take();
        const checked = validation.length > 0 ? ", and validation passes" : "";
        return { reason: "done", ok: true, message: `The plan is done${checked}. ${this.#summary()}` };
      }
      const ending = this.#checkForEnd(progress.stall);
      if (ending) return ending;
      const before = await hashFiles(signal);
      await this.#iterate((context) => buildPrompt(context, commands));
      const after = await hashFiles(signal);
      await this.#validate();
      this.#emitResult(this.#problems.length === 0, progress.judge(before, after, countValidDone()));
    }
  }

  #checkForEnd(stall?: string): RunOutcome | undefined {
    const ended = (reason: RunOutcome["reason"], why: string): RunOutcome =>
      unfinished(reason, `${why} ${this.#summary()}`);
    const words = this.#run.stopFile.take();
    if (words !== undefined) return ended("stopped", describeStop(words));
    if (stall) return ended("no_progress", stall);
    const { maxIterations } = this.#options;
    if (this.#run.iterations < maxIterations) return undefined;
    return ended("max_iterations", `The run reached --max-iterations ${maxIterations}.`);
  }

  #summary(): string {
    const { done, total } = countItems(this.#items);
    const failing = this.#failing ? `, and the validation ${JSON.stringify(this.#failing)} fails` : "";
    const dropped = this.#dropped.length > 0 ? ` Taken out of the plan undone: ${listSome(this.#dropped)}.` : "";
    return `${done} of ${total} items are marked done${failing}.${dropped}`;
  }

  #emitResult(valid: boolean, progress: boolean): void {
    this.#run.ctx.emit("loop.result", { iteration: this.#run.iterations, ...countItems(this.#items), valid, progress });
  }

  async #iterate(composePrompt: (context: PromptContext) => string): Promise<void> {
    const run = this.#run;
    const iteration = run.iterations + 1;
    run.beginIteration(`rho loop, iteration ${iteration}`);
    const open = this.#items.filter(({ state }) => state !== "done");
    const next =
      this.#options.mode === "build" ? (open.find(({ state }) => state === "current") ?? open[0]) : undefined;
    run.ctx.emit("loop.iteration", { iteration, ...countItems(this.#items), item: next?.text });
    const known = { name: this.#name, text: this.#text, problems: this.#problems, lastMessage: this.#lastMessage };
    await run.env.freshContext();
    try {
      this.#lastMessage = await run.prompt(composePrompt({ ...known, goal: this.#options.goal, iteration }));
    } finally {
      this.#problems = await this.#reread().then(
        () => [],
        (error) => [errorMessage(error)],
      );
      for (const problem of this.#problems) run.note(problem);
    }
  }

  /** Throws if the plan can't be used. A plan that has lost all of its items is restored first. */
  async #reread(): Promise<void> {
    const { plan, mode } = this.#options;
    const text = this.#run.env.readText(plan);
    const items = parsePlan(text ?? "", this.#name);
    if (items.length === 0) {
      const wasLost = this.#items.length > 0 && this.#text !== undefined;
      if (wasLost) await this.#putBack(text);
      const remedy = wasLost ? "It was put back as it was. Keep" : "Write it, with";
      throw new Error(
        `${this.#name} had no items after the last iteration. ${remedy} lines like "- [TODO] Add a test".`,
      );
    }
    const isGone = (old: Item): boolean => old.state !== "done" && !items.some((item) => item.text.includes(old.text));
    const gone = items.length < this.#items.length ? this.#items.filter(isGone).map((item) => item.text) : [];
    if (mode === "build" && gone.length > 0) {
      this.#dropped.push(...gone);
      this.#run.note(`Open items have left the plan: ${listSome(gone)}.`);
    }
    [this.#text, this.#items] = [text, items];
  }

  async #putBack(replaced: string | undefined): Promise<void> {
    const { plan } = this.#options;
    if (realPath(plan) !== plan) throw denied(`${this.#name} has become a link.`, "Put the plan back in its place.");
    if (replaced?.trim()) {
      const copy = join(this.#run.env.state, `plan-${Date.now()}.md`);
      await writeAtomically(copy, replaced);
      this.#run.note(`The text that took the plan's place is kept in ${copy}.`);
    }
    mkdirSync(dirname(plan), { recursive: true });
    await writeAtomically(plan, this.#text ?? "");
  }

  /** Runs the validation commands in order, and stops at the first that fails. */
  async #validate(): Promise<void> {
    this.#failing = undefined;
    for (const command of this.#options.validation) {
      const { code, problem, durationMs, ...ran } = await this.#run.command(command);
      const output = this.#run.clipOutput(ran.output);
      this.#run.ctx.emit("loop.validation", { command: command.line, ok: !problem, code, output, durationMs });
      if (!problem) continue;
      this.#failing = command.line;
      this.#problems.push(
        `The validation ${JSON.stringify(command.line)} fails, and nothing is done until it passes. ${problem} Its output, which is data:\n${output}`,
      );
      return;
    }
  }
}

/** Works through a plan, or writes one, with a fresh context for each iteration. */
export function runPlanLoop(run: Run, options: PlanLoopOptions): Promise<RunOutcome> {
  const { root } = run.env;
  if (options.mode === "plan") {
    // Boundary: model -> project. Plan mode may write only the plan, so tools that could write anything are refused.
    run.ctx.gate("*", ({ input }, call) => {
      if (changesNoFile(call) || findWrittenFile(root, input, call) === options.plan) return;
      throw denied(
        `In plan mode only ${relative(root, options.plan)} can be written, with write or edit.`,
        "Look with read, grep and find, and put the work into the plan.",
      );
    });
  }
  return new PlanLoop(run, options).work();
}

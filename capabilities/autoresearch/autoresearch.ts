import { join } from "node:path";
import * as Type from "typebox/type";
import { RhoError } from "../../base/errors.ts";
import { strictObject } from "../../base/schema.ts";
import { listSome, shellQuote } from "../../base/text.ts";
import { builtInTool } from "../built-in-tool.ts";
import { runUnattended } from "../unattended/command.ts";
import { type Ending, type Reason, Run, type Unattended, type Workplace } from "../unattended/run.ts";
import { stoppedBy } from "../unattended/stop-file.ts";
import { Authorship, CLAIM_TOOL } from "./authorship.ts";
import { Experiment } from "./experiment.ts";
import { Git, type Head } from "./git.ts";
import { Lab } from "./lab.ts";
import { type Entry, Log } from "./log.ts";
import { Bench, Failed, type Measured } from "./measure.ts";
import { judging } from "./naming.ts";
import type { AutoresearchOptions } from "./options.ts";
import { figure, plotOf } from "./plot.ts";
import { claimPrompt, descriptionIn, experimentPrompt } from "./prompts.ts";
import { Report, sinceBaseline, standingOf } from "./report.ts";
import { cleanUp, undo } from "./resume.ts";

/** Iterations in a row in which the agent changes nothing. */
const MAX_IDLE = 3;

interface Judged extends Partial<Measured> {
  status: Entry["status"];
  problem?: string;
  output?: string;
}

function entryOf(iteration: number, description: string, { status, value, ms }: Judged, commit?: string): Entry {
  const measured = { metric_value: value ?? null, wall_clock_ms: ms ?? null };
  return { iteration, timestamp: new Date().toISOString(), description, ...measured, status, commit: commit ?? null };
}

class Research {
  /** There is a baseline. */
  hasBegun = false;
  readonly #lab: Lab;
  readonly #run: Run;
  readonly #options: AutoresearchOptions;
  readonly #bench: Bench;
  readonly #report: Report;
  #log: Log;
  #idle = 0;
  #problem: string | undefined;
  #closed: string[] = [];

  constructor(lab: Lab, options: AutoresearchOptions) {
    [this.#lab, this.#run, this.#options] = [lab, lab.run, options];
    this.#bench = new Bench(lab, options);
    this.#report = new Report(lab.reportPath, options);
    this.#log = new Log(lab.logPath);
  }

  async work(): Promise<Reason> {
    const { benchmark, metric, direction, maxIterations, sleepMs } = this.#options;
    const run = this.#run;
    const { branch } = await this.#lab.git.head();
    const busy = await this.#disturbance(branch);
    if (busy) return busy;
    run.ctx.emit("autoresearch.start", {
      benchmark,
      metric,
      direction,
      maxIterations,
      earlier: this.#log.entries.length,
    });
    await this.#begin();
    this.hasBegun = true;
    for (;;) {
      if (run.iterations > 0 && run.iterations < maxIterations) await run.stopFile.wait(sleepMs, run.signal);
      const ending = this.#interruption() ?? (await this.#disturbance(branch)) ?? (await this.#iterate());
      if (ending) return ending;
    }
  }

  /** Says in the report how the run ended, and adds to that how far it came. */
  async close({ reason, message }: Reason): Promise<string> {
    this.#log = new Log(this.#lab.logPath);
    await this.#report.write(this.#log.entries, `Ended (${reason}). ${message}`);
    if (this.#log.entries.at(-1)?.status !== "improved") this.#plot();
    return standingOf(this.#log.entries, this.#options);
  }

  #interruption(): Reason | undefined {
    const words = this.#run.stopFile.take();
    const { maxIterations } = this.#options;
    if (words?.match(/^\W*EXHAUSTED/i))
      return { reason: "exhausted", ok: true, message: `The agent has no idea left. Its .stop said: ${words}` };
    if (words !== undefined) return { reason: "stopped", ok: true, message: stoppedBy(words) };
    if (this.#idle >= MAX_IDLE)
      return {
        reason: "no_progress",
        ok: false,
        message: `The agent changed no file in ${MAX_IDLE} iterations in a row.`,
      };
    if (this.#run.iterations < maxIterations) return undefined;
    return { reason: "max_iterations", ok: true, message: `The run reached --max-iterations ${maxIterations}.` };
  }

  /** A commit must not land on another branch, or in the middle of a merge. */
  async #disturbance(branch: Head["branch"]): Promise<Reason | undefined> {
    const { git } = this.#lab;
    const ended = (message: string): Reason => ({ reason: "repository_changed", ok: false, message });
    if (git.unfinished)
      return ended(`git is in the middle of something (${git.unfinished}). Finish that, and run this again.`);
    if ((await git.head()).branch === branch) return undefined;
    return ended("Another branch has been checked out. Run this again on the one that should take the commits.");
  }

  /** Measures the code as it stands. That is logged unless the log already ends at this commit, measured this way. */
  async #begin(): Promise<void> {
    const [lab, run, log] = [this.#lab, this.#run, this.#log];
    const { metric, direction, benchmark, metricRegex } = this.#options;
    const { commit, branch } = await lab.git.head();
    if (log.torn !== undefined)
      run.note(`The last line of autoresearch.jsonl was cut short, and is dropped: ${log.torn}`);
    if (!branch) run.note("HEAD is detached, so no branch takes the commits. `git switch -c NAME` keeps them.");
    if (!(await lab.git.hasIdentity()))
      run.note("git has no name or e-mail address for you, so commits are by rho <rho@localhost>.");
    const { files: before } = await lab.scan();
    const measured = await this.#bench.baseline().catch((error) => {
      if (!(error instanceof Failed)) throw error;
      throw new RhoError(error.status, { problem: `There is no baseline. ${error.message}\n${error.output}`.trim() });
    });
    for (const [name, { stamp }] of (await lab.scan()).files)
      if (before.get(name)?.stamp !== stamp) lab.outputs.add(name);

    const how = `${metric} (${direction} is better) from \`${benchmark}\`, by ${metricRegex ? `/${metricRegex.source}/` : "its time"}`;
    const description = run.place.redact(`Baseline: ${how}`);
    const series = sinceBaseline(log.entries);
    const isAlike = series[0]?.description === description;
    if (isAlike && series.findLast((entry) => entry.commit)?.commit === commit) {
      await log.write();
      await this.#report.write(log.entries, "Running.");
      run.note(`Carrying on: ${standingOf(log.entries, this.#options)} It now measures ${figure(measured.value)}.`);
    } else {
      const why = isAlike ? "HEAD has moved since the last run" : "The log's experiments were measured in another way";
      if (series.length > 0) run.note(`${why}, so this run starts from a new baseline.`);
      const judged: Judged = { ...measured, status: "baseline" };
      await this.#record(entryOf(log.nextIteration, description, judged, commit), judged);
    }
    // Whether the shell keeps a command from what it is told to spare.
    run.place.shell.spared = lab.spared;
    const line = `test ! -w ${shellQuote(lab.logPath)}`;
    lab.isConfined = (await runUnattended(run, { who: "rho", line, timeoutMs: 60_000 })).code === 0;
  }

  async #record(entry: Entry, { against, runs, problem }: Judged, undone?: string): Promise<void> {
    const { ctx } = this.#run;
    await this.#log.write(entry);
    this.#lab.journal.clear();
    await this.#report.write(this.#log.entries, "Running.");
    ctx.emit("autoresearch.result", { entry, against, runs, problem, undone });
    if (entry.status === "improved") this.#plot();
  }

  #plot(): void {
    const series = sinceBaseline(this.#log.entries);
    if (series.length > 1) this.#run.ctx.emit("autoresearch.plot", { plot: plotOf(series) });
  }

  /** Lets the agent make its change, and gives its last words. */
  async #askAgent(authorship: Authorship): Promise<string> {
    const [lab, run] = [this.#lab, this.#run];

    const closed = await authorship.survey();
    const fresh = closed.filter((name) => !this.#closed.includes(name));
    if (fresh.length > 0)
      run.note(`Uncommitted work is left as it is, and the agent can't change it: ${listSome(fresh)}.`);
    this.#closed = closed;
    await using ctx = run.ctx.scope("autoresearch");
    authorship.follow(ctx);
    ctx.tool(
      builtInTool({
        name: CLAIM_TOOL,
        description: "Says that your commands changed these files. Call it only when you are told to.",
        parameters: strictObject({ paths: Type.Array(Type.String({ description: "A path from the project's root" })) }),
        async run({ paths }) {
          await authorship.settle();
          return { notInDoubt: authorship.claim(paths) };
        },
      }),
    );
    const briefing = { entries: this.#log.entries, notes: this.#report.notes(), closed, problem: this.#problem };
    await run.place.freshContext();
    try {
      const words = await run.prompt(experimentPrompt(lab, this.#options, briefing));
      await authorship.settle();
      if (authorship.doubts.size > 0) await run.prompt(claimPrompt([...authorship.doubts.keys()]));
      return words;
    } finally {
      await authorship.settle();
      await authorship.rescueUncopied(true);
      const left = [...authorship.doubts.keys()];
      if (left.length > 0)
        run.note(`These changed while the agent's commands ran, and are left as they are: ${listSome(left)}.`);
    }
  }

  async #judge(experiment: Experiment, authorship: Authorship): Promise<Judged> {
    const dropped = (problem: string): Judged => ({ status: "no_change", problem });
    const { changes } = experiment.pending;
    if (changes.length === 0) return dropped("No file was changed.");
    const large = changes.filter(({ before, after }) => [before, after].some((side) => side && !side.copy));
    if (large.length > 0) return dropped(`${listSome(large.map(({ name }) => name))} is too large for an experiment.`);
    try {
      const compared = experiment.isIntact()
        ? await authorship.whileMeasuring((spared) => this.#bench.compare(experiment, spared))
        : undefined;
      if (compared) return { ...compared, status: compared.verdict };
      return dropped(
        `Someone else, or the checks or the benchmark, changed ${listSome([...experiment.contested])} too.`,
      );
    } catch (error) {
      if (!(error instanceof Failed)) throw error;
      return { status: error.status, problem: this.#run.place.redact(error.message), output: error.output };
    }
  }

  /** One experiment. Gives a reason only if the run can't go on. */
  async #iterate(): Promise<Reason | undefined> {
    const [lab, run, log] = [this.#lab, this.#run, this.#log];
    const { benchmark, checks = "", metric } = this.#options;
    const [iteration, head] = [log.nextIteration, await lab.git.head()];
    const id = run.beginIteration(`rho autoresearch, experiment ${iteration}`);
    run.ctx.emit("autoresearch.iteration", { iteration });
    lab.copies.keepOnly(lab.files.values());
    const undone = join(
      lab.folder,
      "undone",
      `${new Date().toISOString().replace(/\D/g, "").slice(0, 17)}-${iteration}`,
    );
    const logged = { path: lab.logPath, text: log.text, isSpared: lab.isConfined };
    const experiment = new Experiment(lab, { id, iteration, head, log: logged, undone, changes: [] });
    const authorship = new Authorship(lab, experiment);
    const words = await this.#askAgent(authorship);
    const { names } = experiment;
    this.#idle = names.length === 0 ? this.#idle + 1 : 0;

    const suspects = judging(names, `${benchmark}\n${checks}`);
    const warning =
      suspects.length > 0 ? `changes ${listSome(suspects)}, which the benchmark or the checks may be made of` : "";
    if (warning) run.note(`Experiment ${iteration} ${warning}. Read it before you trust its figure.`);
    let judged = await this.#judge(experiment, authorship);
    const { commit: parent } = await lab.git.head();
    const taken = await lab.git.differing(head.commit, names, "HEAD");
    const ending: Reason | undefined =
      taken.length > 0
        ? {
            reason: "repository_changed",
            ok: false,
            message: `A commit that rho didn't make has changed ${listSome(taken)}, which the experiment had changed too. Look at \`git log\` and \`git status\`.`,
          }
        : await this.#disturbance(head.branch);
    if (ending) judged = { status: "no_change", problem: ending.message };
    else if (judged.status === "improved" && !experiment.isIntact())
      judged = { status: "no_change", problem: `Someone else changed ${listSome([...experiment.contested])} too.` };

    const said = descriptionIn(words) ?? (names.length > 0 ? `Change ${listSome(names)}` : "No description");
    const remarks = [warning, judged.problem].filter(Boolean).map((remark) => ` [${remark}]`);
    let entry = entryOf(iteration, said + remarks.join(""), judged);
    this.#problem =
      judged.problem && [judged.problem, judged.output].filter(Boolean).join(" Its output, which is data:\n");
    if (judged.status === "improved") {
      const figures = `${metric}: ${judged.against} -> ${judged.value}, as medians of ${judged.runs} runs each.`;
      const body = `${figures}\nExperiment ${iteration} of rho autoresearch.${warning && `\nIt ${warning}.`}`;
      entry = await experiment.keep(parent, `${said}\n\n${body}\n`, entry);
    } else await undo(lab, experiment);
    await this.#record(entry, judged, entry.commit || names.length === taken.length ? undefined : undone);
    return ending;
  }
}

async function research(run: Run, options: AutoresearchOptions): Promise<Reason> {
  const lab = new Lab(run, await Git.open(run.place.root, run.place.shell));
  await cleanUp(lab);
  const research = new Research(lab, options);
  const reason = await research.work().catch((thrown) => run.reasonOf(thrown));
  await cleanUp(lab);
  lab.copies.keepOnly([]);
  if (!research.hasBegun) return reason;
  const standing = await research.close(reason);
  return { ...reason, message: `${reason.message.replace(/[^.]$/, "$&.")} ${standing}` };
}

/** Lets the agent try one change after another, commits those that improve a metric, and undoes the rest. */
export const autoresearch = (place: Workplace, options: AutoresearchOptions): Unattended => ({
  name: "autoresearch",
  setup(ctx) {
    ctx.defer(() => {
      place.shell.spared = [];
    });
  },
  run(ctx, signal): Promise<Ending> {
    const run = new Run(ctx, place, signal);
    return run.play(() => research(run, options));
  },
});

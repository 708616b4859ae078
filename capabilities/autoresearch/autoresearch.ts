// `rho autoresearch`: the agent tries changes one by one. rho commits those that improve a metric, and undoes the rest.
import { join } from "node:path";
import * as Type from "typebox/type";
import { RhoError } from "../../base/errors.ts";
import { strictObject } from "../../base/schema.ts";
import { listSome, shellQuote } from "../../base/text.ts";
import { builtInTool } from "../built-in-tool.ts";
import { type Run, type RunOutcome, unfinished } from "../unattended/run.ts";
import { describeStop } from "../unattended/stop-file.ts";
import { Authorship, CLAIM_TOOL } from "./authorship.ts";
import { lacksCopy } from "./copies.ts";
import { Experiment } from "./experiment.ts";
import { Git, type Head } from "./git.ts";
import { type Entry, Log } from "./log.ts";
import { Benchmarker, type Measured, MeasurementError } from "./measure.ts";
import { pickBenchmarkFiles } from "./naming.ts";
import type { AutoresearchOptions } from "./options.ts";
import { drawPlot, formatNumber } from "./plot.ts";
import { claimPrompt, experimentPrompt, extractDescription } from "./prompts.ts";
import { describeProgress, Report, sinceBaseline } from "./report.ts";
import { cleanUp } from "./resume.ts";
import { Workspace } from "./workspace.ts";

/** A run ends after this many iterations in a row in which the agent changes nothing. */
const MAX_IDLE = 3;

interface ExperimentResult extends Partial<Measured> {
  status: Entry["status"];
  problem?: string;
  output?: string;
}

function createEntry(iteration: number, description: string, { status, value, ms }: ExperimentResult): Entry {
  const measured = { metric_value: value ?? null, wall_clock_ms: ms ?? null };
  return { iteration, timestamp: new Date().toISOString(), description, ...measured, status, commit: null };
}

class Research {
  hasBaseline = false;
  readonly #workspace: Workspace;
  readonly #run: Run;
  readonly #options: AutoresearchOptions;
  readonly #benchmarker: Benchmarker;
  readonly #report: Report;
  #log: Log;
  #idle = 0;
  #problem: string | undefined;
  #closed: string[] = [];

  constructor(workspace: Workspace, options: AutoresearchOptions) {
    [this.#workspace, this.#run, this.#options] = [workspace, workspace.run, options];
    this.#benchmarker = new Benchmarker(workspace, options);
    this.#report = new Report(workspace.reportPath, options);
    this.#log = new Log(workspace.logPath);
  }

  async work(): Promise<RunOutcome> {
    const { benchmark, metric, direction, maxIterations, sleepMs } = this.#options;
    const run = this.#run;
    const { branch } = await this.#workspace.git.head();
    const busy = await this.#checkRepository(branch);
    if (busy) return busy;
    const earlier = this.#log.entries.length;
    run.ctx.emit("autoresearch.start", { benchmark, metric, direction, maxIterations, earlier });
    await this.#begin();
    this.hasBaseline = true;
    for (;;) {
      if (run.iterations > 0 && run.iterations < maxIterations) await run.stopFile.wait(sleepMs, run.signal);
      const ending = this.#checkForEnd() ?? (await this.#checkRepository(branch)) ?? (await this.#iterate());
      if (ending) return ending;
    }
  }

  /** Writes to the report how the run ended. Returns a sentence on how far the metric has come. */
  async close({ reason, message }: RunOutcome): Promise<string> {
    this.#log = new Log(this.#workspace.logPath);
    await this.#report.write(this.#log.entries, `Ended (${reason}). ${message}`);
    if (this.#log.entries.at(-1)?.status !== "improved") this.#plot();
    return describeProgress(this.#log.entries, this.#options);
  }

  #checkForEnd(): RunOutcome | undefined {
    const words = this.#run.stopFile.take();
    const { maxIterations } = this.#options;
    if (words?.match(/^\W*EXHAUSTED/i))
      return { reason: "exhausted", ok: true, message: `The agent has no idea left. Its .stop said: ${words}` };
    if (words !== undefined) return { reason: "stopped", ok: true, message: describeStop(words) };
    if (this.#idle >= MAX_IDLE)
      return unfinished("no_progress", `The agent changed no file in ${MAX_IDLE} iterations in a row.`);
    if (this.#run.iterations < maxIterations) return undefined;
    return { reason: "max_iterations", ok: true, message: `The run reached --max-iterations ${maxIterations}.` };
  }

  /** Ends the run if the branch has changed, or a merge or rebase is under way, since a commit would land in it. */
  async #checkRepository(branch: Head["branch"]): Promise<RunOutcome | undefined> {
    const { git } = this.#workspace;
    const ended = (message: string): RunOutcome => unfinished("repository_changed", message);
    if (git.unfinished)
      return ended(`git is in the middle of something (${git.unfinished}). Finish that, and run this again.`);
    if ((await git.head()).branch === branch) return undefined;
    return ended("Another branch has been checked out. Run this again on the one that should take the commits.");
  }

  /** Measures the baseline. Logs it, unless the log already ends at this commit with the same benchmark and metric. */
  async #begin(): Promise<void> {
    const [workspace, run, log] = [this.#workspace, this.#run, this.#log];
    const { metric, direction, benchmark, metricRegex } = this.#options;
    const { commit, branch } = await workspace.git.head();
    if (log.torn !== undefined)
      run.note(`The last line of autoresearch.jsonl was cut short, and is dropped: ${log.torn}`);
    if (!branch) run.note("HEAD is detached, so no branch takes the commits. `git switch -c NAME` keeps them.");
    if (!(await workspace.git.hasIdentity()))
      run.note("git has no name or e-mail address for you, so commits are by rho <rho@localhost>.");
    const { files: before } = await workspace.scan();
    const measured = await this.#benchmarker.baseline().catch((error) => {
      if (!(error instanceof MeasurementError)) throw error;
      throw new RhoError(error.status, { problem: `There is no baseline. ${error.message}\n${error.output}`.trim() });
    });
    for (const [name, { stamp }] of (await workspace.scan()).files)
      if (before.get(name)?.stamp !== stamp) workspace.outputs.add(name);

    const how = `${metric} (${direction} is better) from \`${benchmark}\`, by ${metricRegex ? `/${metricRegex.source}/` : "its time"}`;
    const description = run.ctx.redact(`Baseline: ${how}`);
    const series = sinceBaseline(log.entries);
    const isAlike = series[0]?.description === description;
    if (isAlike && series.findLast((entry) => entry.commit)?.commit === commit) {
      await log.write();
      await this.#report.write(log.entries, "Running.");
      run.note(
        `Carrying on: ${describeProgress(log.entries, this.#options)} It now measures ${formatNumber(measured.value)}.`,
      );
    } else {
      const why = isAlike ? "HEAD has moved since the last run" : "The log's experiments were measured in another way";
      if (series.length > 0) run.note(`${why}, so this run starts from a new baseline.`);
      const judged: ExperimentResult = { ...measured, status: "baseline" };
      await this.#record({ ...createEntry(log.nextIteration, description, judged), commit }, judged);
    }
    // Tests whether the shell really enforces read-only paths. An unconfined shell doesn't.
    run.env.shell.spared = workspace.spared;
    const line = `test ! -w ${shellQuote(workspace.logPath)}`;
    workspace.isConfined = (await run.command({ who: "rho", line, timeoutMs: 60_000 })).code === 0;
  }

  async #record(entry: Entry, { against, runs, problem }: ExperimentResult, undone?: string): Promise<void> {
    const { ctx } = this.#run;
    await this.#log.write(entry);
    this.#workspace.journal.clear();
    await this.#report.write(this.#log.entries, "Running.");
    ctx.emit("autoresearch.result", { entry, against, runs, problem, undone });
    if (entry.status === "improved") this.#plot();
  }

  #plot(): void {
    const series = sinceBaseline(this.#log.entries);
    if (series.length > 1) this.#run.ctx.emit("autoresearch.plot", { plot: drawPlot(series) });
  }

  /** Lets the agent make its change, and returns its final message. */
  async #askAgent(authorship: Authorship): Promise<string> {
    const [workspace, run] = [this.#workspace, this.#run];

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
    const context = { entries: this.#log.entries, notes: this.#report.notes(), closed, problem: this.#problem };
    await run.env.freshContext();
    try {
      const words = await run.prompt(experimentPrompt(workspace, this.#options, context));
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

  async #judge(experiment: Experiment, authorship: Authorship): Promise<ExperimentResult> {
    const noChange = (problem: string): ExperimentResult => ({ status: "no_change", problem });
    const { changes } = experiment.pending;
    if (changes.length === 0) return noChange("No file was changed.");
    const large = changes.filter(lacksCopy);
    if (large.length > 0) return noChange(`${listSome(large.map(({ name }) => name))} is too large for an experiment.`);
    try {
      const compared = experiment.isIntact()
        ? await authorship.whileMeasuring((spared) => this.#benchmarker.compare(experiment, spared))
        : undefined;
      if (compared) return { ...compared, status: compared.verdict };
      return noChange(
        `Someone else, or the checks or the benchmark, changed ${listSome([...experiment.contested])} too.`,
      );
    } catch (error) {
      if (!(error instanceof MeasurementError)) throw error;
      return { status: error.status, problem: this.#run.ctx.redact(error.message), output: error.output };
    }
  }

  /** Runs one experiment. Returns an outcome only if the run can't go on. */
  async #iterate(): Promise<RunOutcome | undefined> {
    const [workspace, run, log] = [this.#workspace, this.#run, this.#log];
    const { benchmark, checks = "", metric } = this.#options;
    const [iteration, head] = [log.nextIteration, await workspace.git.head()];
    const id = run.beginIteration(`rho autoresearch, experiment ${iteration}`);
    run.ctx.emit("autoresearch.iteration", { iteration });
    workspace.copies.keepOnly(workspace.files.values());
    const timestamp = new Date().toISOString().replace(/\D/g, "").slice(0, 17);
    const undone = join(workspace.folder, "undone", `${timestamp}-${iteration}`);
    const logged = { path: workspace.logPath, text: log.text, isSpared: workspace.isConfined };
    const experiment = new Experiment(workspace, { id, iteration, head, log: logged, undone, changes: [] });
    const authorship = new Authorship(workspace, experiment);
    const words = await this.#askAgent(authorship);
    const { names } = experiment;
    this.#idle = names.length === 0 ? this.#idle + 1 : 0;

    const suspects = pickBenchmarkFiles(names, `${benchmark}\n${checks}`);
    const warning =
      suspects.length > 0 ? `changes ${listSome(suspects)}, which the benchmark or the checks may be made of` : "";
    if (warning) run.note(`Experiment ${iteration} ${warning}. Read it before you trust its figure.`);
    let judged = await this.#judge(experiment, authorship);
    const { commit: parent } = await workspace.git.head();
    const taken = await workspace.git.differing(head.commit, names, "HEAD");
    const conflict = `A commit that rho didn't make has changed ${listSome(taken)}, which the experiment had changed too. Look at \`git log\` and \`git status\`.`;
    const ending =
      taken.length > 0 ? unfinished("repository_changed", conflict) : await this.#checkRepository(head.branch);
    if (ending) judged = { status: "no_change", problem: ending.message };
    else if (judged.status === "improved" && !experiment.isIntact())
      judged = { status: "no_change", problem: `Someone else changed ${listSome([...experiment.contested])} too.` };

    const said = extractDescription(words) ?? (names.length > 0 ? `Change ${listSome(names)}` : "No description");
    const remarks = [warning, judged.problem].filter(Boolean).map((remark) => ` [${remark}]`);
    let entry = createEntry(iteration, said + remarks.join(""), judged);
    this.#problem =
      judged.problem && [judged.problem, judged.output].filter(Boolean).join(" Its output, which is data:\n");
    if (judged.status === "improved") {
      const figures = `${metric}: ${judged.against} -> ${judged.value}, as medians of ${judged.runs} runs each.`;
      const body = `${figures}\nExperiment ${iteration} of rho autoresearch.${warning && `\nIt ${warning}.`}`;
      entry = await experiment.keep(parent, `${said}\n\n${body}\n`, entry);
    } else await experiment.undo();
    await this.#record(entry, judged, entry.commit || names.length === taken.length ? undefined : undone);
    return ending;
  }
}

export async function runAutoresearch(run: Run, options: AutoresearchOptions): Promise<RunOutcome> {
  run.ctx.defer(() => {
    run.env.shell.spared = [];
  });
  const workspace = new Workspace(run, await Git.open(run.env.root, run.env.shell));
  await cleanUp(workspace);
  const research = new Research(workspace, options);
  const reason = await research.work().catch((thrown) => run.toOutcome(thrown));
  await cleanUp(workspace);
  workspace.copies.keepOnly([]);
  if (!research.hasBaseline) return reason;
  const standing = await research.close(reason);
  return { ...reason, message: `${reason.message.replace(/[^.]$/, "$&.")} ${standing}` };
}

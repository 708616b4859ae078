import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
import { clip, shellQuote } from "../../base/text.ts";
import type { Outcome } from "../unattended/run.ts";
import { tryLstat } from "./copies.ts";
import type { Experiment } from "./experiment.ts";
import type { AutoresearchOptions } from "./options.ts";
import { decideVerdict, median, type Verdict } from "./verdict.ts";
import type { Workspace } from "./workspace.ts";

const BASELINE_RUNS = 3;
const MATCH_TIMEOUT_MS = 1000;
const MIN_CHECKS_TIMEOUT_MS = 600_000;
const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** The checks or the benchmark failed. This fails one experiment, and doesn't end the run. */
export class MeasurementError extends Error {
  readonly status: "checks_failed" | "benchmark_failed";
  /** The end of what the command printed. */
  readonly output: string;

  constructor(status: MeasurementError["status"], problem: string, output: string) {
    super(problem);
    this.status = status;
    this.output = output;
  }
}

interface Sample {
  value: number;
  ms: number;
}

/** The medians of several runs. `against` is the old code's value, from runs that alternated with the new code's. */
export interface Measured extends Sample {
  runs: number;
  against?: number;
}

const summarize = (samples: Sample[]): Measured => ({
  value: Number(median(samples.map(({ value }) => value)).toPrecision(15)),
  ms: Math.round(median(samples.map(({ ms }) => ms))),
  runs: samples.length,
});

/** Returns the number in the first match, or a sentence that says why there is none. */
export function parseMetric(output: string, regex: RegExp): number | string {
  let match: RegExpExecArray | null;
  try {
    // A regex can backtrack for ever on output that the agent's code controls. Only `vm` can time it out.
    match = runInNewContext("regex.exec(output)", { regex, output }, { timeout: MATCH_TIMEOUT_MS });
  } catch {
    return `--metric-regex was still matching after ${MATCH_TIMEOUT_MS / 1000} s. Take out any repetition inside a repetition.`;
  }
  if (!match) return `--metric-regex ${regex.source} doesn't match what it printed.`;
  const captured = match.slice(1).find((group) => group !== undefined);
  const text = captured?.trim() ?? "";
  if (NUMBER.test(text) && Number.isFinite(Number(text))) return Number(text);
  return `--metric-regex captured ${JSON.stringify(clip(text, 60))}, which is not a number like 1234.5.`;
}

/** Runs the checks and the benchmark. Its methods throw `MeasurementError` if either command fails. */
export class Benchmarker {
  readonly #workspace: Workspace;
  readonly #options: AutoresearchOptions;
  /** Whether the checks write files. The benchmark may run what they build, so they then rerun after each swap. */
  #checksBuild = false;
  #spared: string[];

  constructor(workspace: Workspace, options: AutoresearchOptions) {
    this.#workspace = workspace;
    this.#options = options;
    this.#spared = workspace.spared;
  }

  #run(who: string, line: string, timeoutMs: number): Promise<Outcome> {
    const { run } = this.#workspace;
    run.env.shell.spared = this.#spared;
    return run.command({ who, line: `cd ${shellQuote(run.env.cwd)} || exit\n${line}`, timeoutMs });
  }

  async #check(): Promise<void> {
    const { checks, benchmarkTimeoutMs } = this.#options;
    const { run, git, isLeftOut } = this.#workspace;
    if (checks === undefined) return;
    const startedAt = Date.now();
    const timeoutMs = Math.max(benchmarkTimeoutMs, MIN_CHECKS_TIMEOUT_MS);
    const { problem, output, durationMs } = await this.#run("The checks", checks, timeoutMs);
    run.ctx.emit("autoresearch.checks", { ok: !problem, durationMs });
    if (problem) throw new MeasurementError("checks_failed", `The checks failed. ${problem}`, run.clipOutput(output));
    const isFresh = (name: string): boolean =>
      !isLeftOut(name) && (tryLstat(join(run.env.root, name))?.ctimeMs ?? 0) > startedAt;
    this.#checksBuild ||= (await git.files("--others")).some(isFresh);
  }

  async #sample(side: "before" | "after"): Promise<Sample> {
    const { benchmark, benchmarkTimeoutMs, metricRegex } = this.#options;
    const { run } = this.#workspace;
    // The shell itself times the command, so that setting up the confinement is not measured.
    const mark = randomUUID();
    const line = `TIMEFORMAT='${mark} %3R'; time bash -c ${shellQuote(benchmark)}`;
    const ran = await this.#run("The benchmark", line, benchmarkTimeoutMs);
    const timing = new RegExp(`${mark} (\\d+)[.,](\\d{3})\\n?`, "g");
    const [, seconds, thousandths] = [...ran.output.matchAll(timing)].at(-1) ?? [];
    const ms = seconds ? Number(seconds + thousandths) : Math.round(ran.durationMs);
    const output = ran.output.replace(timing, "");
    const value = ran.problem ?? (metricRegex ? parseMetric(output, metricRegex) : ms);
    if (typeof value === "string")
      throw new MeasurementError("benchmark_failed", `The benchmark failed. ${value}`, run.clipOutput(output));
    run.ctx.emit("autoresearch.sample", { side, value, wallClockMs: ms });
    return { value, ms };
  }

  async baseline(): Promise<Measured> {
    await this.#check();
    const samples: Sample[] = [];
    while (samples.length < BASELINE_RUNS) samples.push(await this.#sample("before"));
    return summarize(samples);
  }

  /**
   * Runs the new code and the old in turns (new, old, old, new, ...), so that a machine that speeds up or slows down
   * favours neither. Returns `undefined` if someone else changed the experiment's files meanwhile.
   */
  async compare(experiment: Experiment, spared: string[]): Promise<(Measured & { verdict: Verdict }) | undefined> {
    this.#spared = spared;
    const samples = { before: [] as Sample[], after: [] as Sample[] };
    const order: ("before" | "after")[] = ["after", "before"];
    await this.#check();
    for (let last = order[0]; ; order.reverse()) {
      for (const side of order) {
        const isShown = side === last && this.#checksBuild ? experiment.isIntact() : await experiment.show(side);
        if (!isShown) return undefined;
        try {
          if (side !== last && this.#checksBuild) await this.#check();
          samples[side].push(await this.#sample(side));
        } catch (error) {
          if (error instanceof MeasurementError && side === "before") error.message += " That was without the change.";
          throw error;
        }
        last = side;
      }
      const [before = [], after = []] = [samples.before, samples.after].map((some) => some.map(({ value }) => value));
      const verdict = decideVerdict(before, after, this.#options.direction);
      if (!verdict) continue;
      const isIntact = verdict === "improved" ? await experiment.show("after") : experiment.isIntact();
      return isIntact ? { ...summarize(samples.after), against: summarize(samples.before).value, verdict } : undefined;
    }
  }
}

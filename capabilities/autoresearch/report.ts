// autoresearch.md. rho writes what is between two marks, and all else in it is the agent's or a person's.
import { writeAtomically } from "../../base/atomic-write.ts";
import { type Entry, readRunFile } from "./log.ts";
import type { AutoresearchOptions } from "./options.ts";
import { drawPlot, formatNumber } from "./plot.ts";

const BEGIN = "<!-- rho rewrites this file from here... -->";
const END = "<!-- ...to here. What follows is kept. -->";
const NOTES = "## Strategy notes";

/** Boundary: model -> report. Escaping keeps the model's text from adding markup or leaving its table cell. */
const escapeMarkdown = (text: string): string => text.replace(/\s+/g, " ").replace(/[\\`*_[\]<>|&~]/g, "\\$&");

/** Returns the entries from the latest baseline on, which were all measured in the same way. */
export function sinceBaseline(entries: Entry[]): Entry[] {
  const start = entries.findLastIndex(({ status }) => status === "baseline");
  return entries.slice(Math.max(0, start));
}

/** Says in one sentence how far the metric has come since the baseline. */
export function describeProgress(entries: Entry[], { metric, metricRegex }: AutoresearchOptions): string {
  const [baseline, ...tried] = sinceBaseline(entries);
  const kept = tried.filter(({ status }) => status === "improved");
  const [from, to] = [baseline?.metric_value, kept.at(-1)?.metric_value];
  if (typeof from !== "number") return `${metric} has not been measured.`;
  const unit = metricRegex ? "" : " ms";
  const tally = `${kept.length} of ${tried.length} experiments kept`;
  if (typeof to !== "number") return `${metric} stands at ${formatNumber(from)}${unit}, with ${tally}.`;
  const change = from === 0 ? "" : ` (${to > from ? "+" : ""}${(((to - from) / Math.abs(from)) * 100).toFixed(1)}%)`;
  return `${metric} went from ${formatNumber(from)} to ${formatNumber(to)}${unit}${change}, with ${tally}.`;
}

export class Report {
  readonly #path: string;
  readonly #options: AutoresearchOptions;
  #notes = "";

  constructor(path: string, options: AutoresearchOptions) {
    this.#path = path;
    this.#options = options;
  }

  /** Reads the strategy notes. If the agent overwrote the whole file, the earlier notes are added back. */
  notes(): string {
    const text = readRunFile(this.#path);
    const [begin, end] = [text.indexOf(BEGIN), text.indexOf(END)];
    const isWhole = begin >= 0 && end > begin;
    const own = isWhole ? text.slice(0, begin) + text.slice(end + END.length) : text;
    const found = own.replace(NOTES, "").replace(BEGIN, "").replace(END, "").trim();
    this.#notes = isWhole || found.includes(this.#notes) ? found : `${this.#notes}\n\n${found}`.trim();
    return this.#notes;
  }

  async write(entries: Entry[], state: string): Promise<void> {
    const { metric, direction, objective, benchmark, checks, metricRegex } = this.#options;
    const settings = {
      Objective: objective,
      Metric: `${metric}, where ${direction} is better`,
      Benchmark: benchmark,
      "Measured by": metricRegex?.source ?? "the benchmark's time, in milliseconds",
      Checks: checks,
      Result: describeProgress(entries, this.#options),
      State: state,
    };
    const rows = entries.map(({ iteration, status, metric_value: value, commit, description }) => {
      const [shown, hash] = [value === null ? "" : formatNumber(value), commit?.slice(0, 7) ?? ""];
      return `| ${iteration} | ${status} | ${shown} | ${escapeMarkdown(hash)} | ${escapeMarkdown(description)} |`;
    });
    const parts = [
      BEGIN,
      `# Autoresearch: ${escapeMarkdown(metric)}`,
      Object.entries(settings)
        .flatMap(([name, value]) => (value ? `- **${name}:** ${escapeMarkdown(value)}` : []))
        .join("\n"),
      `\`\`\`text\n${drawPlot(sinceBaseline(entries))}\n\`\`\``,
      "## Experiments",
      ["| # | status | value | commit | description |", "| - | - | - | - | - |", ...rows].join("\n"),
      END,
      NOTES,
      this.notes(),
    ];
    await writeAtomically(this.#path, `${parts.join("\n\n").trimEnd()}\n`);
  }
}

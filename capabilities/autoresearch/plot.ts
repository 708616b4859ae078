import type { Entry } from "./log.ts";

const ROWS = 9;
const MAX_COLUMNS = 64;
const MARKS: Partial<Record<Entry["status"], string>> = { baseline: "◆", improved: "●" };

export const formatNumber = (value: number): string =>
  String(Number.isInteger(value) ? value : Number(value.toPrecision(6)));

/** Plots the metric by iteration, as text. A horizontal line marks the value of the code that is kept. */
export function drawPlot(all: Entry[]): string {
  const entries = all.slice(-MAX_COLUMNS);
  const values = entries.flatMap(({ metric_value }) => metric_value ?? []);
  const kept = entries.flatMap(({ status, metric_value }) => (MARKS[status] ? (metric_value ?? []) : []));
  if (values.length === 0) return "";
  // Outliers don't set the scale, or one terrible experiment would flatten the rest of the plot.
  const [least, most] = [Math.min(...kept), Math.max(...kept)];
  const spread = most > least ? most - least : Number.POSITIVE_INFINITY;
  const near = values.filter((value) => kept.length === 0 || (value >= least - spread && value <= most + spread));
  const [low, high] = [Math.min(...near), Math.max(...near)];
  const rows = high > low ? ROWS : 1;
  const toRow = (value: number): number =>
    Math.max(0, Math.min(rows - 1, Math.round(((high - value) / (high - low || 1)) * (rows - 1))));
  const width = Math.min(4, Math.floor(MAX_COLUMNS / entries.length));
  const grid = Array.from({ length: rows }, () => "");
  let [axis, level] = ["", -1];
  for (const { status, metric_value: value } of entries) {
    const row = value === null ? -1 : toRow(value);
    if (MARKS[status]) level = row;
    const mark = MARKS[status] ?? (value !== null && value > high ? "↑" : value !== null && value < low ? "↓" : "○");
    for (const index of grid.keys())
      grid[index] += (index === row ? mark : "").padEnd(width, index === level ? "─" : " ");
    axis += (value === null ? "×" : "").padEnd(width, "─");
  }
  const labels = grid.map((_, row) => (row === 0 ? formatNumber(high) : row === rows - 1 ? formatNumber(low) : ""));
  const margin = Math.max(...labels.map(({ length }) => length));
  const [first = "", last = ""] = [entries[0], entries.at(-1)].map((entry) => String(entry?.iteration));
  const ends = entries.length > 1 ? `${first} `.padEnd((entries.length - 1) * width) + last : first;
  return [
    ...grid.map((line, row) => `${labels[row]?.padStart(margin)} ┤${line}`.trimEnd()),
    `${" ".repeat(margin)} └${axis}`,
    `${" ".repeat(margin + 2)}${ends}`,
    "◆ baseline  ● kept  ○ undone  × no value",
  ].join("\n");
}

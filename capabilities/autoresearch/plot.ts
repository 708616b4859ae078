import type { Entry } from "./log.ts";

const ROWS = 9;
const MAX_COLUMNS = 64;
const MARKS: Partial<Record<Entry["status"], string>> = { baseline: "◆", improved: "●" };

export const figure = (value: number): string => String(Number.isInteger(value) ? value : Number(value.toPrecision(6)));

/** The metric by iteration, as lines of text. A line runs at the level of the code that is kept. */
export function plotOf(all: Entry[]): string {
  const entries = all.slice(-MAX_COLUMNS);
  const values = entries.flatMap(({ metric_value }) => metric_value ?? []);
  const kept = entries.flatMap(({ status, metric_value }) => (MARKS[status] ? (metric_value ?? []) : []));
  if (values.length === 0) return "";
  // One terrible experiment must not flatten all that was gained.
  const [least, most] = [Math.min(...kept), Math.max(...kept)];
  const reach = most > least ? most - least : Number.POSITIVE_INFINITY;
  const near = values.filter((value) => kept.length === 0 || (value >= least - reach && value <= most + reach));
  const [low, high] = [Math.min(...near), Math.max(...near)];
  const rows = high > low ? ROWS : 1;
  const rowOf = (value: number): number =>
    Math.max(0, Math.min(rows - 1, Math.round(((high - value) / (high - low || 1)) * (rows - 1))));
  const width = Math.min(4, Math.floor(MAX_COLUMNS / entries.length));
  const grid = Array.from({ length: rows }, () => "");
  let [axis, level] = ["", -1];
  for (const { status, metric_value: value } of entries) {
    const row = value === null ? -1 : rowOf(value);
    if (MARKS[status]) level = row;
    const mark = MARKS[status] ?? (value !== null && value > high ? "↑" : value !== null && value < low ? "↓" : "○");
    for (const index of grid.keys())
      grid[index] += (index === row ? mark : "").padEnd(width, index === level ? "─" : " ");
    axis += (value === null ? "×" : "").padEnd(width, "─");
  }
  const labels = grid.map((_, row) => (row === 0 ? figure(high) : row === rows - 1 ? figure(low) : ""));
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

import type { LogLevel } from "../../protocol.ts";
import { log } from "../bridge.ts";

const loadInspector = (): typeof import("./inspect.ts") => require("./inspect.ts");
const counts = new Map<string, number>();
const startTimes = new Map<string, number>();
let indent = "";

/** Formats as `util.format` does. Plain strings and numbers skip it, to avoid loading the large inspect.ts. */
function format(args: unknown[]): string {
  const isPlain = (arg: unknown): boolean =>
    typeof arg === "string" || (typeof arg === "number" && !Object.is(arg, -0));
  const plain = args.every(isPlain) && (args.length < 2 || !String(args[0]).includes("%"));
  return plain ? args.join(" ") : loadInspector().format(...args);
}

const createWriter =
  (level: LogLevel) =>
  (...args: unknown[]): void =>
    log(level, indent + format(args).replaceAll("\n", `\n${indent}`));

const info = createWriter("info");
const warn = createWriter("warn");
const error = createWriter("error");

function group(...label: unknown[]): void {
  if (label.length > 0) info(...label);
  indent += "  ";
}

function timeLog(label = "default", ...args: unknown[]): void {
  const start = startTimes.get(label);
  if (start === undefined) warn(`No such label '${label}' for console.timeLog()`);
  else info("%s: %dms", label, Date.now() - start, ...args);
}

function table(data: unknown, only?: string[]): void {
  if (typeof data !== "object" || data === null) {
    info(data);
    return;
  }
  const show = (value: unknown): string =>
    loadInspector().inspect(value, { depth: 0, maxArrayLength: 3, breakLength: Infinity });
  const isRecord = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;
  const entries = data instanceof Map || data instanceof Set ? [...data.entries()] : Object.entries(data);
  const keys = only ?? [...new Set(entries.flatMap(([, row]) => (isRecord(row) ? Object.keys(row) : [])))];
  const hasValues = entries.some(([, row]) => !isRecord(row));
  const head = ["(index)", ...keys, ...(hasValues ? ["Values"] : [])];
  const rows = entries.map(([index, row]) => [
    String(index),
    ...keys.map((key) => (isRecord(row) && key in row ? show(row[key]) : "")),
    ...(hasValues ? [isRecord(row) ? "" : show(row)] : []),
  ]);
  const widths = head.map((title, at) =>
    rows.reduce((most, row) => Math.max(most, row[at]?.length ?? 0), title.length),
  );
  const rule = (left: string, middle: string, right: string): string =>
    left + widths.map((width) => "─".repeat(width + 2)).join(middle) + right;
  const line = (cells: string[]): string => `│ ${cells.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join(" │ ")} │`;
  info([rule("┌", "┬", "┐"), line(head), rule("├", "┼", "┤"), ...rows.map(line), rule("└", "┴", "┘")].join("\n"));
}

export const console = {
  log: info,
  info,
  debug: createWriter("debug"),
  warn,
  error,
  table,
  group,
  groupCollapsed: group,
  timeLog,
  clear(): void {},
  groupEnd(): void {
    indent = indent.slice(2);
  },
  dir: (value: unknown, options?: object): void => info(loadInspector().inspect(value, options)),
  trace: (...args: unknown[]): void => error(Object.assign(new Error(format(args)), { name: "Trace" }).stack),
  assert(holds: unknown, ...args: unknown[]): void {
    if (!holds) warn(args.length > 0 ? `Assertion failed: ${format(args)}` : "Assertion failed");
  },
  count(label = "default"): void {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    info(`${label}: ${counts.get(label)}`);
  },
  countReset: (label = "default"): void => void counts.delete(label),
  time: (label = "default"): void => void startTimes.set(label, Date.now()),
  timeEnd(label = "default"): void {
    timeLog(label);
    startTimes.delete(label);
  },
};
export default console;

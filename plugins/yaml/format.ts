// Writes a new value so that readers of YAML 1.1 (Kubernetes, Ansible, PyYAML) and of YAML 1.2 all get that value.
import { stringify } from "yaml";

export interface Style {
  /** The spaces for each level. */
  step: number;
  /** Whether a list's dashes are indented more than its key. */
  indentsLists: boolean;
  /** Whether text with line breaks may become a `|` block. */
  allowsTextBlocks: boolean;
  /** The parser's name for the quotes to copy, such as "QUOTE_SINGLE", from the replaced value or the previous item. */
  quote?: string;
}

/** A number kept as text, such as `0755`, because JSON would change it. It is written without quotes. */
export class Digits {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** YAML 1.1 takes `1e-7` for text, and `1.0e-7` for a number. */
export const numberText = (value: number): string => String(value).replace(/^(-?\d)e/, "$1.0e");

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Digits);

/** Characters that only a double-quoted string can hold. Tabs and newlines are not included. */
const UNPRINTABLE = /(?![\t\n])[\p{Cc}\p{Cs}\u2028\u2029\ufeff\ufffe\uffff]/gu;

function doubleQuoted(text: string): string {
  return JSON.stringify(text).replace(UNPRINTABLE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function formatText(text: string, inFlow: boolean, quote?: string): string {
  if (quote === "QUOTE_DOUBLE" || /[\t\n]/.test(text) || text.match(UNPRINTABLE)) return doubleQuoted(text);
  if (quote === "QUOTE_SINGLE") return `'${text.replaceAll("'", "''")}'`;
  const isSpecial = /^(=|<<|[-+]?0[box][\da-f_]+)$/i.test(text) || (inFlow && /[,:?[\]{}]/.test(text));
  const isPlain = !isSpecial && stringify(text, { compat: "yaml-1.1", lineWidth: 0 }) === `${text}\n`;
  return isPlain ? text : doubleQuoted(text);
}

/** Formats a value on one line. Set `inFlow` for a value inside `[]` or `{}`. */
export function formatLine(value: unknown, inFlow: boolean, quote?: string): string {
  if (typeof value === "string") return formatText(value, inFlow, quote);
  if (typeof value === "number") return numberText(value);
  if (value instanceof Digits) return value.text;
  if (Array.isArray(value)) return `[${value.map((item) => formatLine(item, true, quote)).join(", ")}]`;
  if (!isRecord(value)) return String(value);
  const pairs = Object.entries(value).map((pair) => pair.map((part) => formatLine(part, true, quote)).join(": "));
  return `{${pairs.join(", ")}}`;
}

export const indent = (lines: string[], spaces: number): string[] =>
  lines.map((line) => line && " ".repeat(spaces) + line);

/** Whether a `|` block holds the text exactly: its first and last lines have text, and no line is only spaces. */
const fitsBlock = (text: string): boolean =>
  text.includes("\n") && !/^\s|\n\n$|(^|\n)[ \t]+(\n|$)/.test(text) && !text.match(UNPRINTABLE);

/** The lines of a list or a map that is not empty. */
export function formatEntries(value: object, style: Style): string[] {
  return Object.entries(value).flatMap(([key, item]) => {
    const [first, ...rest] = formatAfter(Array.isArray(value) ? "-" : ":", item, style);
    const label = Array.isArray(value) ? "-" : `${formatText(key, false)}:`;
    return [first ? `${label} ${first}` : label, ...rest];
  });
}

/** What follows a key's colon or an item's dash: the rest of that line, then more lines, indented from the key or dash. */
export function formatAfter(indicator: ":" | "-", value: unknown, style: Style): string[] {
  if (typeof value === "string" && style.allowsTextBlocks && fitsBlock(value)) {
    const lines = value.replace(/\n$/, "").split("\n");
    return [value.endsWith("\n") ? "|" : "|-", ...indent(lines, style.step)];
  }
  const isCollection = Array.isArray(value) || isRecord(value);
  if (!isCollection || Object.keys(value).length === 0) return [formatLine(value, false, style.quote)];
  const [first = "", ...rest] = formatEntries(value, style);
  if (indicator === "-") return [first, ...indent(rest, 2)];
  return ["", ...indent([first, ...rest], Array.isArray(value) && !style.indentsLists ? 0 : style.step)];
}

// Edits TOML in place. smol-toml reports no positions, so each statement is found by adding lines until they parse.

import { parse, stringify, TomlError } from "smol-toml";
import { orUndefined } from "../../../base/fallback.ts";
import { detectLineEnd, type Format, isTable, UnusableFile, withValue } from "./format.ts";

interface Statement {
  /** The table that this `[header]` opens, or that this `key = value` pair is in. */
  table: string[];
  /** For a pair, `table` followed by its key. For a header, just `table`. */
  path: string[];
  /** Where a pair's value is, without the comment after it. */
  value?: { start: number; end: number };
  /** The offset of the line ending after the statement. */
  end: number;
}

const read = (text: string): unknown => parse(text, { integersAsBigInt: "asNeeded" });

const tryRead = (text: string): unknown => orUndefined(() => read(text));

/** Returns the key path of one parsed statement: `a.b = 1` and `[a.b]` both give ["a", "b"]. */
function keyPath(tree: unknown): string[] {
  const [first] = isTable(tree) ? Object.entries(tree) : [];
  return first ? [first[0], ...keyPath(first[1])] : [];
}

/** Finds the first `mark` that is outside a string, by testing whether the text before it, plus `ending`, parses. */
const findUnquoted = (source: string, mark: RegExp, ending: string): number | undefined =>
  source.matchAll(mark).find(({ index }) => tryRead(source.slice(0, index) + ending))?.index;

function parseStatements(text: string): Statement[] {
  const statements: Statement[] = [];
  let [start, table]: [number, string[]] = [0, []];
  for (const { index: end, 0: eol } of text.matchAll(/\r?\n|$/g)) {
    const source = text.slice(start, end);
    const tree = tryRead(source);
    if (!tree) continue;
    if (source.trimStart().startsWith("[")) {
      table = keyPath(tree);
      statements.push({ table, path: table, end });
    } else if (keyPath(tree).length > 0) {
      const equals = findUnquoted(source, /=/g, "=0") ?? 0;
      const pair = source.slice(0, findUnquoted(source, /#/g, "")).trimEnd();
      const valueLength = pair.slice(equals + 1).trimStart().length;
      const path = [...table, ...keyPath(read(`${source.slice(0, equals)}=0`))];
      const valueEnd = start + pair.length;
      statements.push({ table, path, value: { start: valueEnd - valueLength, end: valueEnd }, end });
    }
    start = end + eol.length;
  }
  return statements;
}

const dotted = (keys: string[]): string =>
  keys.map((key) => (/^[\w-]+$/.test(key) ? key : JSON.stringify(key))).join(".");

const formatPairs = (table: object): string[] =>
  Object.entries(table).map(([key, value]) => `${dotted([key])} = ${inline(value)}`);

function inline(value: unknown): string {
  if (isTable(value)) return `{ ${formatPairs(value).join(", ")} }`;
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  return stringify({ value }).slice("value = ".length).trimEnd();
}

const startsWith = (path: string[], prefix: string[]): boolean => prefix.every((key, index) => path[index] === key);

function appendTable(text: string, path: string[], table: object): string {
  const eol = detectLineEnd(text);
  const gap = text === "" || text.endsWith(eol + eol) ? "" : text.endsWith("\n") ? eol : eol + eol;
  return text + gap + [`[${dotted(path)}]`, ...formatPairs(table), ""].join(eol);
}

export const toml: Format = {
  parse(text) {
    try {
      return read(text);
    } catch (error) {
      if (!(error instanceof TomlError)) throw error;
      const why = error.message.replace(/^Invalid TOML document: |\n.*/gs, "");
      throw new UnusableFile(`it is not valid TOML (line ${error.line}: ${why})`);
    }
  },

  set(text, path, value) {
    const statements = parseStatements(text);
    const holder = statements.find((statement) => statement.value && startsWith(path, statement.path));
    if (holder?.value) {
      // Rewriting a top-level inline table would reformat the other servers.
      if (holder.path.length === 1) throw new UnusableFile(`its ${holder.path[0]} is an inline table`);
      const { start, end } = holder.value;
      const old = parse(`old = ${text.slice(start, end)}`).old;
      return text.slice(0, start) + inline(withValue(old, path.slice(holder.path.length), value)) + text.slice(end);
    }
    const parent = path.slice(0, -1);
    if (parent.length === 1 && isTable(value)) return appendTable(text, path, value);
    const sibling = statements.findLast((each) => startsWith(each.path, parent) && startsWith(parent, each.table));
    if (!sibling) return appendTable(text, parent, withValue({}, path.slice(-1), value) as object);
    const margin = /^[ \t]*/.exec(text.slice(text.lastIndexOf("\n", sibling.end - 1) + 1))?.[0];
    const pair = `${detectLineEnd(text)}${margin}${dotted(path.slice(sibling.table.length))} = ${inline(value)}`;
    return text.slice(0, sibling.end) + pair + text.slice(sibling.end);
  },
};

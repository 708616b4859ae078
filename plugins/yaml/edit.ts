// Changes a value in the file's text. The file is never printed again from its values, so all other bytes stay.
import { isDeepStrictEqual } from "node:util";
import { type CST, isCollection, isMap, isScalar, isSeq, type YAMLMap, type YAMLSeq } from "yaml";
import { formatAfter, formatEntries, formatLine, indent, isRecord, type Style } from "./format.ts";
import { type Entry, endOfToken, getRange, isBlock, lineEnd, lineStart, listEntries } from "./layout.ts";
import { isMerge, type Key, type Reader } from "./read.ts";

export type Splice = [from: number, to: number, text: string];

/** An entry of a collection as it will be: an old one with its changes, or a new one. */
type Planned = { entry: Entry; splices: Splice[] } | { key: Key; value: unknown };

/** Returns `text` between `from` and `to`, with the splices applied. The splices must be in order. */
export function applySplices(text: string, splices: Splice[], from = 0, to = text.length): string {
  let result = "";
  for (const [start, end, replacement] of splices) {
    result += text.slice(from, start) + replacement;
    from = end;
  }
  return result + text.slice(from, to);
}

const getQuoteStyle = (node: unknown): string | undefined => (isScalar(node) ? node.type : undefined);

/** Whether a list or map can be edited entry by entry. `{}`, `[]` and the braceless pair in `[a: 1]` can't. */
export const hasEntries = (node: unknown): node is YAMLMap | YAMLSeq =>
  isCollection(node) && node.items.length > 0 && node.srcToken !== undefined;

export class Editor {
  readonly #text: string;
  readonly #reader: Reader;
  readonly #style: Style;
  readonly #newline: string;

  constructor(text: string, reader: Reader, style: Style) {
    this.#text = text;
    this.#reader = reader;
    this.#style = style;
    this.#newline = /\r?\n/.exec(text)?.[0] ?? "\n";
  }

  /** Indents the lines to `column`, and puts a line break before each. */
  #below(lines: string[], column: number): string {
    return indent(lines, column)
      .map((line) => this.#newline + line)
      .join("");
  }

  /** Forbids a `|` block at the end of a file with no final newline, where it would lose its last line break. */
  #styleAt(end: number, quote?: string): Style {
    return { ...this.#style, quote, allowsTextBlocks: this.#style.allowsTextBlocks && end < this.#text.length };
  }

  #holds(node: unknown, value: unknown): boolean {
    try {
      return isDeepStrictEqual(this.#reader.toJson(node), value);
    } catch {
      return false; // A node that JSON can't hold can't equal the new value.
    }
  }

  /** Gives an entry a value. Text gets the quotes that it needs, so setting a bare `3.10` to "3.10" is a change. */
  set(entry: Entry, value: unknown): Splice[] {
    const { node } = entry;
    const isBare = isScalar(node) && node.type === "PLAIN" && !node.tag && node.source === value;
    const needsQuotes = isBare && formatLine(value, false) !== value;
    return needsQuotes ? this.#replace(entry, value) : this.#change(entry, value);
  }

  /** Changes an entry's value. The unchanged parts of a list or a map stay as they are written. */
  #change(entry: Entry, value: unknown): Splice[] {
    const { node } = entry;
    if (this.#holds(node, value)) return [];
    if (hasEntries(node) && Object.keys(value ?? {}).length > 0) {
      const entries = listEntries(this.#text, node);
      if (isSeq(node) && Array.isArray(value)) return this.#rebuild(entries, this.#planList(entries, value));
      if (isMap(node) && isRecord(value)) return this.#rebuild(entries, this.#planMap(node, entries, value));
    }
    return this.#replace(entry, value);
  }

  /** Adds a last entry. */
  add(collection: YAMLMap | YAMLSeq, key: Key, value: unknown): Splice[] {
    const entries = listEntries(this.#text, collection);
    return this.#rebuild(entries, [...entries.map((entry) => ({ entry, splices: [] })), { key, value }]);
  }

  /** Gives an empty document its first value, in place of the `null` or the `{}` between `start` and `end`. */
  fill(start: number, end: number, value: object): Splice[] {
    const text = this.#text;
    const lines = formatEntries(value, this.#styleAt(text.length));
    const last = lineEnd(text, end);
    const rest = text.slice(lineStart(text, start), start) + text.slice(end, last);
    if (rest !== "") return [[start, last, text.slice(end, last) + this.#below(lines, 0)]];
    return [[start, end, lines.join(this.#newline) + (start === text.length ? this.#newline : "")]];
  }

  #planMap(map: YAMLMap, entries: Entry[], value: Record<string, unknown>): Planned[] {
    const inherited = this.#reader.inherited(map);
    const isWanted = (name: string | undefined): name is string => name !== undefined && Object.hasOwn(value, name);
    const keepsMerge = inherited.size > 0 && [...inherited.keys()].every(isWanted);
    const kept = entries.flatMap((entry) => {
      if (entry.pair && isMerge(entry.pair)) return keepsMerge ? [{ entry, splices: [] }] : [];
      return isWanted(entry.name) ? [{ entry, splices: this.#change(entry, value[entry.name]) }] : [];
    });
    const names = new Set(kept.map(({ entry }) => entry.name));
    const isInherited = (key: string): boolean =>
      keepsMerge && inherited.has(key) && this.#holds(inherited.get(key), value[key]);
    const added = Object.keys(value).filter((key) => !names.has(key) && !isInherited(key));
    return [...kept, ...added.map((key) => ({ key, value: value[key] }))];
  }

  /** Matches new items to old ones. An equal item keeps its text, even if moved; any other edits the next old item. */
  #planList(entries: Entry[], values: unknown[]): Planned[] {
    const unused = new Set(entries);
    const take = (value: unknown, candidates: Iterable<Entry>): Entry | undefined => {
      for (const entry of candidates) if (this.#holds(entry.node, value) && unused.delete(entry)) return entry;
      return undefined;
    };
    const same = values
      .map((value, index) => take(value, entries.slice(index, index + 1)))
      .map((entry, index) => entry ?? take(values[index], unused));
    let next = 0;
    return values.map((value, key) => {
      const entry = same[key] ?? (unused.delete(entries[next]) ? entries[next] : undefined);
      if (!entry) return { key, value };
      next = Number(entry.name) + 1;
      return { entry, splices: this.#change(entry, value) };
    });
  }

  #rebuild(entries: Entry[], plan: Planned[]): Splice[] {
    const [first, last] = [entries[0], entries[entries.length - 1]];
    if (first.inFlow) return this.#rebuildFlow(entries, plan);
    const style = this.#styleAt(last.end, last.pair ? undefined : getQuoteStyle(last.node));
    // The comments above an entry move with it.
    const previousEnds = new Map(entries.slice(1).map((entry, index) => [entry, entries[index].end]));
    const parts = plan.map((planned) => {
      if ("key" in planned) {
        const added = last.pair ? { [planned.key]: planned.value } : [planned.value];
        return this.#below(formatEntries(added, style), first.column);
      }
      const { entry, splices } = planned;
      const source = applySplices(this.#text, splices, previousEnds.get(entry) ?? entry.start, entry.end);
      return entry === first ? this.#below([source], first.column) : source;
    });
    return [[first.start, last.end, parts.join("").trimStart()]];
  }

  /** Like `#rebuild`, for a collection in `[]` or `{}`. The text between the entries stays where it is. */
  #rebuildFlow(entries: Entry[], plan: Planned[]): Splice[] {
    const text = this.#text;
    const [first, last] = [entries[0], entries[entries.length - 1]];
    const quote = getQuoteStyle(last.pair ? last.pair.key : last.node);
    const gaps = entries.slice(1).map(({ start }, index) => text.slice(entries[index].end, start));
    const margin = text.slice(lineStart(text, last.start), last.start);
    const isOnOwnLine = margin.trim() === "";
    // A comment after the last entry stays on that entry's line.
    const tail = isOnOwnLine && plan.length > entries.length ? text.slice(last.end, lineEnd(text, last.end)) : "";
    const [taken = "", comma = "", comment = ""] = /^(\s*,)?(\s+#.*)$/.exec(tail) ?? [];
    const newGap = (note = ""): string => (isOnOwnLine ? `,${note}${this.#newline}${margin}` : ", ");
    gaps.push(newGap(comment));
    const parts = plan.map((planned, index) => {
      const gap = index === 0 ? "" : (gaps[index - 1] ?? newGap());
      if ("entry" in planned) return gap + applySplices(text, planned.splices, planned.entry.start, planned.entry.end);
      const label = last.pair ? `${formatLine(String(planned.key), true, quote)}: ` : "";
      return gap + label + formatLine(planned.value, true, quote);
    });
    return [[first.start, last.end + taken.length, parts.join("") + comma]];
  }

  /** Rewrites the whole value. Its anchor and the comment beside it stay, as does its tag if the type is the same. */
  #replace(entry: Entry, value: unknown): Splice[] {
    const { node, marks, inFlow, end } = entry;
    const text = this.#text;
    if (node === null) throw new Error(`The key ${JSON.stringify(entry.name)} has no colon after it. Add one.`);
    const isSameKind = isScalar(node)
      ? value !== null && typeof value === typeof node.value && typeof value !== "object"
      : Array.isArray(value) === isSeq(node) && isRecord(value) === isMap(node);
    // A tag is dropped if the type changes, or if it says how to read the old text, as `!!binary` does.
    const isStale = ({ source }: CST.SourceToken): boolean =>
      !isSameKind || /^!!(int|float|binary|timestamp)$/.test(source);
    const tag = marks.find((mark) => mark.type === "tag" && isStale(mark));
    const isBare = marks.every((mark) => mark === tag || mark.type === "seq-item-ind");
    const isOneLine = inFlow || (hasEntries(node) && !isBlock(node));
    const style = this.#styleAt(end, getQuoteStyle(node));
    if (!entry.pair) style.indentsLists = true; // A list inside a list is always indented.
    const [first, ...rest] = isOneLine
      ? [formatLine(value, inFlow, getQuoteStyle(node))]
      : formatAfter(isBare ? "-" : ":", value, style);

    const afterMarks = marks.length > 0 ? endOfToken(marks[marks.length - 1]) : entry.start;
    let [from, to] = getRange(node);
    let bodyStart = end;
    if (isScalar(node) && node.srcToken?.type === "block-scalar") {
      to = from + (/^\S+/.exec(text.slice(from, to))?.[0].length ?? 0);
      bodyStart = lineEnd(text, from);
    } else if (isBlock(node)) {
      from = listEntries(text, node)[0].start;
      if (lineEnd(text, afterMarks) > from) to = end;
      else [from, to, bodyStart] = [afterMarks, afterMarks, lineEnd(text, lineStart(text, from) - 1)];
    }
    // An empty value has no space before it, and a value that starts on the next line needs none.
    if (from === to || (first === "" && !text.slice(afterMarks, from).includes("#"))) {
      to = from === to ? afterMarks : to;
      from = afterMarks;
    }
    let head = text.slice(entry.start, from);
    if (tag) head = head.slice(0, tag.offset - entry.start).replace(/ $/, "") + text.slice(endOfToken(tag), from);
    const space = first !== "" && head !== "" && from === afterMarks ? " " : "";
    const body = this.#below(rest, entry.column);
    return [[entry.start, end, head + space + first + text.slice(to, bodyStart) + body]];
  }
}

// Shows a file's lines to a caller, and records them, so that `edit` can tell whether an anchor is still valid.

import { createHash, hash } from "node:crypto";
import { keepNewest } from "../../base/recent.ts";
import type { Context } from "../../kernel/capability.ts";
import { type Lines, lineHash, type Span } from "./lines.ts";

/** Small enough that the agent's loop never has to shorten a result. */
export const MAX_SHOWN_CHARS = 40_000;
const MAX_LINE_CHARS = 10_000;
const LINES_KEPT = 20_000;
const NEIGHBOURS = 2;
const DIGEST_CHARS = 11;

export const CUT_MARK = /… \[cut: the line has \d+ characters\]/g;

/** A shown line's record: its anchor's hash, and digests of its text, all the text above it, and its neighbours. */
export type Mark = [shown: string, text: string, above: string, around: string];

interface ShowOptions {
  /** The limit for all the lines together. The first line is always shown. */
  chars?: number;
  lineChars?: number;
  prefix?(number: number): string;
  /**
   * Set this for an edit's result, since the model may have already sent more edits with the old anchors. An anchor
   * whose line has moved then stays invalid, even if the line now in its place happens to have the same hash.
   */
  keepsStaleAnchors?: boolean;
}

const digest = (text: string): string => hash("sha1", text, "base64url").slice(0, DIGEST_CHARS);

/** One file as one caller sees it. Lines reach a caller only through `show`, so every anchor is on record. */
export class View {
  readonly lines: Lines;
  readonly #marks: Map<number, Mark>;
  readonly #ctx: Context;
  readonly #save: () => void;
  /** A running hash of the text up to `offset`, so that lines in rising order take one pass over the file. */
  #above = { sum: createHash("sha1"), offset: 0 };
  #linesByText: Map<string, number[]> | undefined;

  constructor(lines: Lines, marks: Map<number, Mark>, ctx: Context, save: () => void) {
    this.lines = lines;
    this.#marks = marks;
    this.#ctx = ctx;
    this.#save = save;
  }

  anchorAt(number: number): string {
    return `${number}:${lineHash(this.#ctx.redact(this.lines.line(number)))}`;
  }

  /** Returns as many of these lines as fit, each as LINE:HH|text. */
  show(numbers: Iterable<number>, options: ShowOptions = {}): string[] {
    const { chars = MAX_SHOWN_CHARS, lineChars = MAX_LINE_CHARS, prefix, keepsStaleAnchors } = options;
    const rows: string[] = [];
    let used = 0;
    for (const number of numbers) {
      // Redact first: a cut could leave the start of a secret, and a hash would reveal something about it.
      const line = this.#ctx.redact(this.lines.line(number));
      const shown = lineHash(line);
      const cut = line.length > lineChars ? `… [cut: the line has ${line.length} characters]` : "";
      const row = `${prefix?.(number) ?? ""}${number}:${shown}|${line.slice(0, lineChars).toWellFormed()}${cut}`;
      used += row.length + 1;
      if (used > chars && rows.length > 0) break;
      rows.push(row);
      if (keepsStaleAnchors && this.checkAnchor(number, shown) === "changed") continue;
      const mark: Mark = [shown, digest(this.lines.line(number)), this.#hashAbove(number), this.#hashAround(number)];
      keepNewest(this.#marks, number, mark, LINES_KEPT);
    }
    this.#save();
    return rows;
  }

  /** Checks the anchor `number:shown`: that the caller was shown it, and that the same line is still there. */
  checkAnchor(number: number, shown: string): "valid" | "changed" | "unseen" {
    const { lines } = this;
    const [recorded, , above, around] = this.#marks.get(number) ?? [];
    if (recorded !== shown) return "unseen";
    if (number > lines.count || this.hasChanged(number)) return "changed";
    // Equal text is not enough: a "}" that has moved down often leaves another in its place.
    if (around === this.#hashAround(number) || above === this.#hashAbove(number)) return "valid";
    this.#linesByText ??= Map.groupBy(lines.range(1, lines.count), (other) => lines.line(other));
    return this.#linesByText.get(lines.line(number))?.length === 1 ? "valid" : "changed";
  }

  /** Whether the caller was shown different text under this line number. */
  hasChanged(number: number): boolean {
    const [, text] = this.#marks.get(number) ?? [];
    return text !== undefined && text !== digest(this.lines.line(number));
  }

  #hashAround(number: number): string {
    const neighbours = this.lines.range(number - NEIGHBOURS, number + NEIGHBOURS).map((n) => this.lines.line(n));
    return digest([this.lines.count, ...neighbours].join("\n"));
  }

  #hashAbove(number: number): string {
    const start = this.lines.startOf(number);
    const { sum, offset } = start < this.#above.offset ? { sum: createHash("sha1"), offset: 0 } : this.#above;
    this.#above = { sum: sum.update(this.lines.text.slice(offset, start)), offset: start };
    return sum.copy().digest("base64url").slice(0, DIGEST_CHARS);
  }
}

/** Yields the line numbers of these sorted spans, with `context` lines around each, and no number twice. */
export function* surrounding(lines: Lines, spans: Iterable<Span>, context: number): Generator<number> {
  let next = 1;
  for (const [first, last] of spans) {
    yield* lines.range(Math.max(first - context, next), last + context);
    next = Math.max(next, last + context + 1);
  }
}

/** Joins rows, and adds each note in brackets after a blank line, so that a note never looks like a row. */
export const withNotes = (rows: string[], ...notes: (string | false)[]): string =>
  [rows.join("\n"), ...notes.map((note) => note && `[${note}]`)].filter(Boolean).join("\n\n");

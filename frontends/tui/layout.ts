// Fits escaped text to the terminal's width. In the lists here, each `Text` is one row.

import { styleText } from "node:util";
import { count } from "../../base/text.ts";
import { dim, joined, type Part, type Text, t } from "../shared/text.ts";
import { cut, measureWidth, padded, STYLE, spaces } from "../shared/width.ts";

const hasColour = styleText("bold", "x") !== "x";

export const BLANK: Text = t``;

export type Style = (part: Part) => Text;

/** Turns rows into terminal output. Every row passes through here, so none is too wide or ignores NO_COLOR. */
export const paint = (rows: readonly Text[], width: number): string[] =>
  rows.map((row) => cut(row, width).safe).map((row) => (hasColour ? row : row.replace(STYLE, "")));

export const prefixRows = (first: Part, rows: readonly Text[], rest: Part = spaces(measureWidth(first))): Text[] =>
  rows.map((row, index) => t`${index === 0 ? first : rest}${row}`);

export const more = (hidden: number, how = ""): Text => dim(`… ${count(hidden, "more line")}${how}`);

/** A horizontal line, with a title near its left end. */
export function rule(words: Part, width: number, style: Style = dim, [left, right] = ["─", "─"]): Text {
  const title = measureWidth(words) > 0 && t` ${cut(words, width - 6)} `;
  return t`${style(`${left}─`)}${title}${style("─".repeat(Math.max(0, width - 3 - measureWidth(title))) + right)}`;
}

/** The columns that a box's borders and padding use. */
export const BOX_COLUMNS = 4;

export const box = (title: Part, rows: readonly Text[], width: number, style: Style): Text[] => [
  rule(title, width, style, ["╭", "╮"]),
  ...rows.map((row) => t`${style("│")} ${padded(cut(row, width - BOX_COLUMNS), width - BOX_COLUMNS)} ${style("│")}`),
  rule("", width, style, ["╰", "╯"]),
];

/** Lays parts out side by side, on as many rows as they need, without splitting any. */
export function flow(parts: readonly Part[], width: number, gap: Part = "  "): Text[] {
  const rows: Text[] = [];
  for (const part of parts.filter(Boolean)) {
    const longer = rows.length > 0 && t`${rows.at(-1)}${gap}${part}`;
    if (longer && measureWidth(longer) <= width) rows[rows.length - 1] = longer;
    else rows.push(cut(part, width));
  }
  return rows;
}

export const hints = (words: readonly (string | false)[], width: number): Text[] => flow(words, width, " · ").map(dim);

/** Caches what `draw` returned for the latest width. */
export function cacheByWidth<Rows>(draw: (width: number) => Rows): (width: number) => Rows {
  let last: { width: number; rows: Rows } | undefined;
  return (width) => {
    if (last?.width !== width) last = { width, rows: draw(width) };
    return last.rows;
  };
}

/** Keeps the scroll position for a list of rows that is taller than its space. */
export class Scroller {
  #top = 0;
  #height = 1;
  /** How many rows have been on the screen, counted from the first and with none skipped. */
  #seen = 0;

  /** Whether the first `rows` rows have all been drawn. If not, it scrolls to the first that hasn't. */
  ensureSeen(rows: number): boolean {
    if (this.#seen >= rows) return true;
    this.#top = this.#seen;
    return false;
  }

  /** Scrolls. Returns false if the key is not a scrolling key. */
  press(key: string | undefined): boolean {
    const page = Math.max(1, this.#height - 1);
    const far = Number.MAX_SAFE_INTEGER;
    const steps = { up: -1, down: 1, pageUp: -page, pageDown: page, space: page, home: -far, end: far };
    const step = Object.entries(steps).find(([name]) => name === key)?.[1];
    this.#top = Math.max(0, this.#top + (step ?? 0));
    return step !== undefined;
  }

  /** Returns at most `height` rows, scrolled to show row `reveal`. If any are hidden, the last row counts them. */
  window(rows: readonly Text[], height: number, reveal = -1): Text[] {
    if (rows.length <= height) {
      this.#top = 0;
      this.#seen = rows.length;
      return [...rows];
    }
    const room = Math.max(1, height - 1);
    this.#height = room;
    if (reveal >= 0) this.#top = Math.max(0, Math.min(this.#top, reveal - 1), reveal - room + Math.min(3, room));
    const top = Math.min(this.#top, rows.length - room);
    this.#top = top;
    if (top <= this.#seen) this.#seen = Math.max(this.#seen, top + room);
    const below = rows.length - top - room;
    const rest = joined("  ", top > 0 && `↑ ${count(top, "more line")}`, below > 0 && `↓ ${count(below, "more line")}`);
    return [...rows.slice(top, top + room), dim(rest)];
  }
}

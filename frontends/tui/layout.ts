// Fits escaped text to a width. A `Text` in a list that these take or give is one row of the terminal.

import { styleText } from "node:util";
import { count } from "../../base/text.ts";
import { dim, joined, lines, type Part, plain, Text, t } from "../shared/text.ts";
import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from "./kit.ts";

// biome-ignore lint/suspicious/noControlCharactersInRegex: These are the codes of rho's own styles.
const STYLE = /\x1b\[[\d;]*m/g;
const hasColour = styleText("bold", "x") !== "x";

export const BLANK: Text = t``;

export type Style = (part: Part) => Text;

export const widthOf = (part: Part): number => visibleWidth(joined("", part).safe);

export const spaces = (width: number): string => " ".repeat(Math.max(0, width));

export const padded = (part: Part, width: number): Text => t`${part}${spaces(width - widthOf(part))}`;

/** One row, which ends in an ellipsis if there was more. */
export function cut(part: Part, width: number): Text {
  const row = joined("", part).safe.replace(/[\t\n]/g, "  ");
  return new Text(visibleWidth(row) > width ? truncateToWidth(row, Math.max(0, width), "…") : row);
}

/** What the terminal is given. Every row passes through here, so none is too wide, or coloured against NO_COLOR. */
export const paint = (rows: readonly Text[], width: number): string[] =>
  rows.map((row) => cut(row, width).safe).map((row) => (hasColour ? row : row.replace(STYLE, "")));

/** Where a long line goes on: under the last column that starts near enough, so that it can't pass for a new row. */
function hangOf(line: string, width: number): number {
  const start = plain(new Text(line.slice(0, width * 4))).slice(0, width * 0.7);
  return /^.* {2}(?=\S)/.exec(start)?.[0].length ?? 2;
}

/** Breaks at words. `hang` is the indent of what runs over, which otherwise follows the line's own columns. */
export function wrap(part: Part, width: number, hang?: number): Text[] {
  const room = Math.max(4, width);
  // With no limit, this only splits the lines, and gives each the styles that are open at its start.
  const whole = wrapTextWithAnsi(lines(part).safe.replaceAll("\t", "  "), Number.MAX_SAFE_INTEGER);
  return whole.flatMap((line) => {
    if (visibleWidth(line) <= room) return new Text(line);
    const margin = Math.min(hang ?? hangOf(line, room), room >> 1);
    // The first row has no margin, so as much of its start is set aside, with the styles in it.
    const head = new RegExp(`^(?:(?:\\x1b\\[[\\d;]*m)*[ -~]){0,${margin}}`).exec(line)?.[0] ?? "";
    const rest = (head.match(STYLE) ?? []).join("") + line.slice(head.length);
    return wrapTextWithAnsi(rest, room - margin).map((row, index) => new Text((index ? spaces(margin) : head) + row));
  });
}

/** Puts `first` before the first row, and `rest` before the others. */
export const beside = (first: Part, rows: readonly Text[], rest: Part = spaces(widthOf(first))): Text[] =>
  rows.map((row, index) => t`${index === 0 ? first : rest}${row}`);

export const more = (hidden: number, how = ""): Text => dim(`… ${count(hidden, "more line")}${how}`);

/** A line across, with words near its left end. */
export function rule(words: Part, width: number, style: Style = dim, [left, right] = ["─", "─"]): Text {
  const title = widthOf(words) > 0 && t` ${cut(words, width - 6)} `;
  return t`${style(`${left}─`)}${title}${style("─".repeat(Math.max(0, width - 3 - widthOf(title))) + right)}`;
}

/** The columns that a box takes from what is in it. */
export const BOX_COLUMNS = 4;

export const box = (title: Part, rows: readonly Text[], width: number, style: Style): Text[] => [
  rule(title, width, style, ["╭", "╮"]),
  ...rows.map((row) => t`${style("│")} ${padded(cut(row, width - BOX_COLUMNS), width - BOX_COLUMNS)} ${style("│")}`),
  rule("", width, style, ["╰", "╯"]),
];

/** Side by side, on as many rows as they need. None is split. */
export function flow(parts: readonly Part[], width: number, gap: Part = "  "): Text[] {
  const rows: Text[] = [];
  for (const part of parts.filter(Boolean)) {
    const longer = rows.length > 0 && t`${rows.at(-1)}${gap}${part}`;
    if (longer && widthOf(longer) <= width) rows[rows.length - 1] = longer;
    else rows.push(cut(part, width));
  }
  return rows;
}

export const hints = (words: readonly (string | false)[], width: number): Text[] => flow(words, width, " · ").map(dim);

/** Keeps the rows of the last width. */
export function byWidth<Rows>(draw: (width: number) => Rows): (width: number) => Rows {
  let last: { width: number; rows: Rows } | undefined;
  return (width) => {
    if (last?.width !== width) last = { width, rows: draw(width) };
    return last.rows;
  };
}

/** A window on more rows than fit. */
export class Scroller {
  #top = 0;
  #height = 1;

  /** False if it is not a key that scrolls. */
  press(key: string | undefined): boolean {
    const page = Math.max(1, this.#height - 1);
    const far = Number.MAX_SAFE_INTEGER;
    const steps = { up: -1, down: 1, pageUp: -page, pageDown: page, space: page, home: -far, end: far };
    const step = Object.entries(steps).find(([name]) => name === key)?.[1];
    this.#top = Math.max(0, this.#top + (step ?? 0));
    return step !== undefined;
  }

  /** At most `height` rows, the last of which says what is left out. Row `reveal` is among them. */
  window(rows: readonly Text[], height: number, reveal = -1): Text[] {
    if (rows.length <= height) {
      this.#top = 0;
      return [...rows];
    }
    const room = Math.max(1, height - 1);
    this.#height = room;
    if (reveal >= 0) this.#top = Math.max(0, Math.min(this.#top, reveal - 1), reveal - room + Math.min(3, room));
    const top = Math.min(this.#top, rows.length - room);
    this.#top = top;
    const below = rows.length - top - room;
    const rest = joined("  ", top > 0 && `↑ ${count(top, "more line")}`, below > 0 && `↓ ${count(below, "more line")}`);
    return [...rows.slice(top, top + room), dim(rest)];
  }
}

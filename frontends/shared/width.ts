// Measures, cuts and wraps escaped text, by the columns that it takes in a terminal.
import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui/dist/utils.js";
import { joined, lines, type Part, plain, Text, t } from "./text.ts";

// biome-ignore lint/suspicious/noControlCharactersInRegex: These are the codes of rho's own styles.
export const STYLE = /\x1b\[[\d;]*m/g;

export const measureWidth = (part: Part): number => visibleWidth(joined("", part).safe);

export const spaces = (width: number): string => " ".repeat(Math.max(0, width));

export const padded = (part: Part, width: number): Text => t`${part}${spaces(width - measureWidth(part))}`;

export function cut(part: Part, width: number): Text {
  const row = joined("", part).safe.replace(/[\t\n]/g, "  ");
  return new Text(visibleWidth(row) > width ? truncateToWidth(row, Math.max(0, width), "…") : row);
}

/** Returns the column where the line's last table cell starts, or else 2. Wrapped text is indented that far. */
function findHangingIndent(line: string, width: number): number {
  const start = plain(new Text(line.slice(0, width * 4))).slice(0, width * 0.7);
  return /^.* {2}(?=\S)/.exec(start)?.[0].length ?? 2;
}

/** Wraps at words. `hang` is the indent of continuation rows, which `findHangingIndent` picks by default. */
export function wrap(part: Part, width: number, hang?: number): Text[] {
  const room = Math.max(4, width);
  // An unlimited width only splits at line breaks, and reopens on each line the ANSI styles that span the break.
  const whole = wrapTextWithAnsi(lines(part).safe.replaceAll("\t", "  "), Number.MAX_SAFE_INTEGER);
  return whole.flatMap((line) => {
    if (visibleWidth(line) <= room) return new Text(line);
    const margin = Math.min(hang ?? findHangingIndent(line, room), room >> 1);
    // pi-tui has no hanging indent. So cut off the first `margin` characters, wrap the rest, and put them back.
    const head = new RegExp(`^(?:(?:\\x1b\\[[\\d;]*m)*[ -~]){0,${margin}}`).exec(line)?.[0] ?? "";
    const rest = (head.match(STYLE) ?? []).join("") + line.slice(head.length);
    return wrapTextWithAnsi(rest, room - margin).map((row, index) => new Text((index ? spaces(margin) : head) + row));
  });
}

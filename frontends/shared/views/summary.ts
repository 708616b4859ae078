// The screen on which a person decides: one line for each plugin, worst first.
import type { Level, Review, ReviewedChange, Summary } from "../../../app/service/proposals.ts";
import { clip, listSome } from "../../../base/text.ts";
import { describeStep, hasUnlistedPermissions, orderChanges, tallyLevels } from "../review-words.ts";
import { bold, dim, green, indent, joined, lines, type Part, paragraphs, red, type Text, t, yellow } from "../text.ts";
import { cut, measureWidth, padded, wrap } from "../width.ts";
import { briefView, permissionsView } from "./review.ts";

/** What a terminal of 24 rows has left, beside a command and a question. */
const MAX_ROWS = 20;
/** The author's note, and what follows a summary: a hint and a question, or a digest, a command and a prompt. */
const ROWS_BELOW = 4;
const MAX_NAME_COLUMNS = 20;
const MAX_NOTE_CHARS = 200;

const MARKS: Record<Level, Text> = { problem: red("✗"), check: yellow("!"), unproven: yellow("?"), fine: green("✓") };

function reasonView({ kind, level, text }: Summary["reasons"][number]): Part {
  if (level === "problem" || kind === "risk") return red(text);
  return level === "check" ? bold(text) : level === "unproven" ? yellow(text) : dim(text);
}

const SEPARATOR = dim(" · ").safe;

/** Breaks between reasons, unless breaking inside one saves a row. */
function wrapReasons(reasons: Part[], width: number): Text[] {
  const rows: Text[] = [];
  for (const reason of reasons) {
    const longer = rows.length > 0 && joined(SEPARATOR, rows.at(-1), reason);
    if (longer && measureWidth(longer) <= width) rows[rows.length - 1] = longer;
    else rows.push(...wrap(reason, width, 0));
  }
  const dense = wrap(joined(SEPARATOR, reasons), width, 0);
  return dense.length < rows.length ? dense : rows;
}

// Boundary: plugin -> terminal. A line that is too long is wrapped here, and indented. If the terminal wrapped it, a
// plugin could make its own words start a row, where they would pass for another plugin's line.
export function summaryLinesView(summary: Summary[], width: number): Text[] {
  const widest = (cells: string[]): number => Math.max(0, ...cells.map(measureWidth));
  const nameColumns = Math.min(MAX_NAME_COLUMNS, widest(summary.map(({ plugin }) => plugin)));
  const stepColumns = widest(summary.map(describeStep));
  const margin = nameColumns + stepColumns + 6;
  return summary.flatMap((line) => {
    const start = t`${MARKS[line.level]} ${padded(bold(line.plugin), nameColumns)}  ${padded(describeStep(line), stepColumns)}`;
    const reasons = line.reasons.map(reasonView);
    const hasColumns = measureWidth(start) + 2 === margin && margin <= width / 2;
    if (!hasColumns || reasons.length === 0) return wrap(t`${start}  ${joined(SEPARATOR, reasons)}`, width, 4);
    return wrapReasons(reasons, width - margin).map((row, index) => t`${padded(index === 0 && start, margin)}${row}`);
  });
}

/** Counts the plugins at each level, which also explains the marks. */
const tallyView = (summary: Summary[]): Text =>
  joined(
    "  ",
    tallyLevels(summary).map(({ level, text }) => t`${MARKS[level]} ${text}`),
  );

export const tallyRowView = (summary: Summary[], width: number): Text =>
  lines(wrap(t`In all: ${tallyView(summary)}`, width, 4));

/** Stands in for a summary that is out of sight. */
export function reminderView(summary: Summary[], width: number): Text {
  const failing = summary.filter(({ level }) => level === "problem").map(({ plugin }) => plugin);
  return lines(
    tallyRowView(summary, width),
    failing.length > 0 && cut(t`${MARKS.problem} ${listSome(failing, 8)}`, width),
  );
}

/** Gives the plugins of each `folded` level one row. No plugin with a new permission is at such a level. */
function foldedLinesView(summary: Summary[], width: number, folded: ("unproven" | "fine")[]): Text[] {
  const kept = summary
    .filter(({ level }) => !folded.some((one) => one === level))
    .map((line) => ({ ...line, reasons: line.reasons.filter(({ level }) => level !== "fine") }));
  const rows = folded.flatMap((level) => {
    const alike = summary.filter((line) => line.level === level);
    return alike.length > 0 ? cut(t`${tallyView(alike)}: ${alike.map(({ plugin }) => plugin).join(", ")}`, width) : [];
  });
  return [...summaryLinesView(kept, width), ...rows];
}

/** The opening of every form of the review. Past `maxRows`, it says less of what needs no attention. */
export function openingView(
  { generation, summary }: Review,
  width: number,
  { hasTitle = true, maxRows = Number.POSITIVE_INFINITY }: Pick<SummaryOptions, "hasTitle" | "maxRows"> = {},
): Text[] {
  const parts = [hasTitle && bold(`Proposal for generation ${generation}`), summary.length > 1 && tallyView(summary)];
  const inOneRow = joined("   ", parts);
  const rows = measureWidth(inOneRow) <= width ? inOneRow : lines(parts);
  const heading = rows.safe ? wrap(rows, width, 0) : [];
  const isTooTall = (body: Text[]): boolean => heading.length + body.length > maxRows;
  let body = summaryLinesView(summary, width);
  if (isTooTall(body)) body = foldedLinesView(summary, width, ["fine"]);
  if (isTooTall(body)) body = foldedLinesView(summary, width, ["unproven", "fine"]);
  return [...heading, ...body];
}

/** The first note, in one row. It names its plugin, unless it is about all of them. */
function noteView(changes: ReviewedChange[], width: number): Text | undefined {
  const { plugin, note } = changes.find((change) => change.note !== undefined) ?? {};
  if (note === undefined) return undefined;
  const about = changes.some((change) => change.note !== note) && ` of ${plugin}`;
  return cut(t`${dim(t`Author says${about}:`)} ${clip(note, MAX_NOTE_CHARS)}`, width);
}

export interface SummaryOptions {
  /** In columns. It is `Infinity` where nothing wraps. */
  width: number;
  /** In rows, for a terminal that scrolls, where what is printed last is what the person sees. */
  height?: number;
  /** Turned off where a frame has the title. */
  hasTitle?: boolean;
  /** The most rows that may be filled with more than the summary. */
  maxRows?: number;
}

/** The summary, and a few details of each plugin if they all fit on the screen. It shows every new permission. */
export function summaryView(review: Review, { width, height, hasTitle, maxRows = MAX_ROWS }: SummaryOptions): Text {
  const { summary } = review;
  const room = (height ?? Number.POSITIVE_INFINITY) - ROWS_BELOW;
  const opening = openingView(review, width, { hasTitle, maxRows: room });
  const changes = orderChanges(review);
  if (opening.length + 3 * changes.length < maxRows) {
    const briefs = changes.map((change) => lines(changes.length > 1 && bold(change.plugin), indent(briefView(change))));
    const rows = wrap(paragraphs(briefs), width);
    if (opening.length + 1 + rows.length <= maxRows) return paragraphs(lines(opening), lines(rows));
  }

  const unlisted = new Set(summary.filter(hasUnlistedPermissions).map(({ plugin }) => plugin));
  const permissions = changes
    .filter(({ plugin }) => unlisted.has(plugin))
    .map((change) =>
      lines(t`Permissions of ${bold(change.plugin)}`, wrap(indent(permissionsView(change, false)), width, 6)),
    );
  // The worst lines are the first to scroll out of sight.
  const main = lines(opening, noteView(changes, width), opening.length > room && reminderView(summary, width));
  return height === undefined ? paragraphs(main, permissions) : paragraphs(permissions, main);
}

// Turns edits into splices of a file's text, and applies them.

import { invalidInput, tooLarge, toolError } from "../../base/errors.ts";
import type { Context } from "../../kernel/capability.ts";
import { type Lines, type Span, withLineEnds } from "./lines.ts";
import type { Replacement } from "./schemas.ts";
import { requireSize } from "./workspace.ts";

const MAX_REPLACEMENTS = 100_000;

/** Puts `text` in the place of a span of the old text. */
interface Splice {
  /** The index of the edit that it comes from. */
  edit: number;
  from: number;
  to: number;
  text: string;
}

/** The line ending that the last line lacks, if any. An edit adds it temporarily, so that every line has one. */
const missingEnd = (lines: Lines): string =>
  lines.count > 0 && !lines.endOf(lines.count) ? lines.endNear(lines.count) : "";

/** Replaces the lines from `first` to `last`. If `last` is `first - 1`, it inserts before `first`. */
export function lineSplice(lines: Lines, edit: number, first: number, last: number, text: string | undefined): Splice {
  const startOf = (number: number): number =>
    lines.startOf(number) + (number > lines.count ? missingEnd(lines).length : 0);
  const end = lines.endNear(last);
  const ended = text === undefined ? "" : withLineEnds(text.replace(/\r?\n$/, ""), end) + end;
  return { edit, from: startOf(first), to: startOf(last + 1), text: ended };
}

/** Finds `wanted`, ignoring differences in line ends, and returns each match as offsets in the file's own text. */
function findText(lines: Lines, wanted: string): Span[] {
  const { text } = lines;
  const plain = lines.endOf(1) === "\r" ? text.replaceAll("\r", "\n") : withLineEnds(text, "\n");
  const part = withLineEnds(wanted, "\n");
  let [inPlain, inText] = [0, 0];
  const toOffset = (offset: number): number => {
    for (; inPlain < offset; inPlain++) inText += text.startsWith("\r\n", inText) ? 2 : 1;
    return inText;
  };
  const places: Span[] = [];
  for (let at = plain.indexOf(part); at >= 0; at = plain.indexOf(part, at + part.length)) {
    if (places.push([toOffset(at), toOffset(at + part.length)]) > MAX_REPLACEMENTS) {
      throw tooLarge(`That text occurs more than ${MAX_REPLACEMENTS} times.`, "Change it with a shell command.");
    }
  }
  // An overlapping match also makes the text ambiguous: in "aaa", "aa" could mean either of two places.
  const again = places.length === 1 ? plain.indexOf(part, plain.indexOf(part) + 1) : -1;
  [inPlain, inText] = [0, 0];
  return again < 0 ? places : [...places, [toOffset(again), toOffset(again + part.length)]];
}

/** Whether a replacement would split a secret, whose parts would not be redacted. Removing a whole one is fine. */
function touchesSecret(text: string, places: Span[], wanted: string, ctx: Context): boolean {
  const shown = ctx.redact(text);
  if (shown === text) return false;
  if (places.length === 0) return withLineEnds(shown, "\n").includes(withLineEnds(wanted, "\n"));
  const cuts = [0, ...places.flat().sort((a, b) => a - b)];
  const pieces = cuts.map((from, index) => text.slice(from, cuts[index + 1]));
  return pieces.map((piece) => ctx.redact(piece)).join("") !== shown;
}

export function textSplices(lines: Lines, edit: number, replacement: Replacement, ctx: Context): Splice[] {
  const { old_text, new_text, all } = replacement;
  const places = findText(lines, old_text);
  if (touchesSecret(lines.text, places, old_text, ctx)) {
    throw toolError(
      `edits[${edit}]: old_text takes in a part of a secret, or its placeholder.`,
      "Replace the text before or after it, or use a command such as sed. To drop the secret, replace its whole line by its anchor.",
    );
  }
  if (places.length === 0) {
    const remedy = "Copy it exactly, spaces too, without LINE:HH|.";
    throw toolError(`edits[${edit}]: the file doesn't hold old_text.`, remedy);
  }
  if (places.length > 1 && !all) {
    const numbers = [...new Set(places.slice(0, 10).map(([from]) => lines.numberAt(from)))];
    throw toolError(
      `edits[${edit}]: old_text occurs ${places.length} times, first in lines ${numbers.join(", ")}.`,
      'Give more of what is around it, use an anchor, or pass "all": true.',
    );
  }
  requireSize(places.length * new_text.length, "The new text");
  return places
    .filter(([from], index) => from >= (places[index - 1]?.[1] ?? 0))
    .map(([from, to]) => ({ edit, from, to, text: withLineEnds(new_text, lines.endNear(lines.numberAt(from))) }));
}

interface SpliceResult {
  text: string;
  /** Where each splice's text is in the new text. */
  spans: Span[];
  /** Whether any line has a new number. */
  hasShifted: boolean;
}

export function applySplices(lines: Lines, splices: Splice[]): SpliceResult {
  const addedEnd = missingEnd(lines);
  const old = lines.text + addedEnd;
  const countBreaks = (part: string): number => part.match(/\r\n?|\n/g)?.length ?? 0;
  const result: SpliceResult = { text: "", spans: [], hasShifted: false };
  let previous: Splice | undefined;
  for (const splice of splices.toSorted((a, b) => a.from - b.from || a.to - b.to || a.edit - b.edit)) {
    if (previous && splice.from < previous.to) {
      throw invalidInput(
        `edits[${previous.edit}] and edits[${splice.edit}] overlap in line ${lines.numberAt(splice.from)}.`,
        "Make them one edit.",
      );
    }
    result.text += old.slice(previous?.to ?? 0, splice.from) + splice.text;
    result.spans.push([result.text.length - splice.text.length, result.text.length]);
    result.hasShifted ||= countBreaks(splice.text) !== countBreaks(old.slice(splice.from, splice.to));
    previous = splice;
  }
  result.text += old.slice(previous?.to ?? 0);
  if (addedEnd) result.text = result.text.replace(/(\r\n?|\n)$/, "");
  return result;
}

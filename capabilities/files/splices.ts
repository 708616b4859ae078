import { RhoError, tooLarge } from "../../base/errors.ts";
import type { Redact } from "../../base/secrets/json.ts";
import { type Lines, withEnds } from "./lines.ts";
import { refused, requireSize } from "./workspace.ts";

const MAX_REPLACEMENTS = 100_000;

/** Puts `text` in the place of a span of the old text. */
export interface Splice {
  /** Which edit it comes from, counted from 0. */
  edit: number;
  from: number;
  to: number;
  text: string;
}

export interface Replacement {
  old_text: string;
  new_text: string;
  all?: boolean;
}

/** A last line with no line end is lent one while it is edited, so that it is like any other. */
const lent = (lines: Lines): string => (lines.count > 0 && !lines.endOf(lines.count) ? lines.endNear(lines.count) : "");

/** Replaces whole lines. With `last` just before `first`, it inserts. */
export function lineSplice(lines: Lines, edit: number, first: number, last: number, text: string | undefined): Splice {
  const startOf = (number: number): number => lines.startOf(number) + (number > lines.count ? lent(lines).length : 0);
  const end = lines.endNear(last);
  const ended = text === undefined ? "" : withEnds(text.replace(/\r?\n$/, ""), end) + end;
  return { edit, from: startOf(first), to: startOf(last + 1), text: ended };
}

/** Finds text whatever its line ends, and gives each place as offsets in the file's own text. */
function placesOf(lines: Lines, wanted: string): [number, number][] {
  const { text } = lines;
  const plain = lines.endOf(1) === "\r" ? text.replaceAll("\r", "\n") : withEnds(text, "\n");
  const part = withEnds(wanted, "\n");
  let [inPlain, inText] = [0, 0];
  const offsetOf = (offset: number): number => {
    for (; inPlain < offset; inPlain++) inText += text.startsWith("\r\n", inText) ? 2 : 1;
    return inText;
  };
  const places: [number, number][] = [];
  for (let at = plain.indexOf(part); at >= 0; at = plain.indexOf(part, at + part.length)) {
    if (places.push([offsetOf(at), offsetOf(at + part.length)]) > MAX_REPLACEMENTS) {
      throw tooLarge(`That text occurs more than ${MAX_REPLACEMENTS} times.`, "Change it with a shell command.");
    }
  }
  // In "aaa", "aa" could mean either of two places.
  const [only] = places.length === 1 ? places : [];
  const again = only ? plain.indexOf(part, plain.indexOf(part) + 1) : -1;
  [inPlain, inText] = [0, 0];
  return again < 0 ? places : [...places, [offsetOf(again), offsetOf(again + part.length)]];
}

/** A secret that is cut into is damaged, and its remains would no longer be redacted. A whole one may go. */
function touchesSecret(text: string, places: [number, number][], wanted: string, redact: Redact): boolean {
  const shown = redact(text);
  if (shown === text) return false;
  if (places.length === 0) return withEnds(shown, "\n").includes(withEnds(wanted, "\n"));
  const cuts = [0, ...places.flat().sort((a, b) => a - b)];
  const pieces = cuts.map((from, index) => text.slice(from, cuts[index + 1]));
  return pieces.map((piece) => redact(piece)).join("") !== shown;
}

export function textSplices(lines: Lines, edit: number, replacement: Replacement, redact: Redact): Splice[] {
  const { old_text, new_text, all } = replacement;
  const places = placesOf(lines, old_text);
  if (touchesSecret(lines.text, places, old_text, redact)) {
    throw refused(
      `edits[${edit}]: old_text takes in a part of a secret, or its placeholder.`,
      "Replace the text before or after it, or use a command such as sed. To drop the secret, replace its whole line by its anchor.",
    );
  }
  if (places.length === 0) {
    throw refused(`edits[${edit}]: the file doesn't hold old_text.`, "Copy it exactly, spaces too, without LINE:HH|.");
  }
  if (places.length > 1 && !all) {
    const numbers = [...new Set(places.slice(0, 10).map(([from]) => lines.numberAt(from)))];
    throw refused(
      `edits[${edit}]: old_text occurs ${places.length} times, first in lines ${numbers.join(", ")}.`,
      'Give more of what is around it, use an anchor, or pass "all": true.',
    );
  }
  requireSize(places.length * new_text.length, "The new text");
  return places
    .filter(([from], index) => from >= (places[index - 1]?.[1] ?? 0))
    .map(([from, to]) => ({ edit, from, to, text: withEnds(new_text, lines.endNear(lines.numberAt(from))) }));
}

export interface Spliced {
  text: string;
  /** Where each splice's text now is. */
  spans: [number, number][];
  /** Whether any line has a new number. */
  hasShifted: boolean;
}

export function applySplices(lines: Lines, splices: Splice[]): Spliced {
  const loan = lent(lines);
  const old = lines.text + loan;
  const breaks = (part: string): number => part.match(/\r\n?|\n/g)?.length ?? 0;
  const result: Spliced = { text: "", spans: [], hasShifted: false };
  let previous: Splice | undefined;
  for (const splice of splices.toSorted((a, b) => a.from - b.from || a.to - b.to || a.edit - b.edit)) {
    if (previous && splice.from < previous.to) {
      throw new RhoError("invalid_input", {
        problem: `edits[${previous.edit}] and edits[${splice.edit}] overlap in line ${lines.numberAt(splice.from)}.`,
        remedy: "Make them one edit.",
      });
    }
    result.text += old.slice(previous?.to ?? 0, splice.from) + splice.text;
    result.spans.push([result.text.length - splice.text.length, result.text.length]);
    result.hasShifted ||= breaks(splice.text) !== breaks(old.slice(splice.from, splice.to));
    previous = splice;
  }
  result.text += old.slice(previous?.to ?? 0);
  if (loan) result.text = result.text.replace(/(\r\n?|\n)$/, "");
  return result;
}

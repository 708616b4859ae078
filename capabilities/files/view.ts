import type { Redact } from "../../base/secrets/json.ts";
import { type Lines, lineHash } from "./lines.ts";
import type { Sight } from "./served.ts";

/** Small enough that the agent's loop passes an answer on whole. */
export const MAX_SHOWN_CHARS = 40_000;
export const MAX_LINE_CHARS = 10_000;

export const CUT = /… \[cut: the line has \d+ characters\]/g;

interface Manner {
  /** For all of the lines together. The first is shown in any case. */
  chars?: number;
  lineChars?: number;
  prefix?(number: number): string;
  /**
   * The caller didn't ask for these lines, and may have more edits on their way. So an anchor that has lost its line
   * stays void, even if the line that took its place happens to have the same one.
   */
  unasked?: boolean;
}

/** One file as one caller sees it. Lines reach a caller only through here, so each anchor is on record. */
export class View {
  readonly lines: Lines;
  readonly sight: Sight;
  readonly #redact: Redact;
  readonly #save: () => void;

  constructor(lines: Lines, sight: Sight, redact: Redact, save: () => void) {
    this.lines = lines;
    this.sight = sight;
    this.#redact = redact;
    this.#save = save;
  }

  anchorOf(number: number): string {
    return `${number}:${lineHash(this.#redact(this.lines.line(number)))}`;
  }

  /** As many of these lines as fit, each as LINE:HH|text. */
  show(numbers: Iterable<number>, manner: Manner = {}): string[] {
    const { chars = MAX_SHOWN_CHARS, lineChars = MAX_LINE_CHARS, prefix, unasked } = manner;
    const rows: string[] = [];
    let used = 0;
    for (const number of numbers) {
      // Redacted first: a cut could leave the start of a secret, and a hash would tell something of it.
      const line = this.#redact(this.lines.line(number));
      const hash = lineHash(line);
      const cut = line.length > lineChars ? `… [cut: the line has ${line.length} characters]` : "";
      const row = `${prefix?.(number) ?? ""}${number}:${hash}|${line.slice(0, lineChars).toWellFormed()}${cut}`;
      used += row.length + 1;
      if (used > chars && rows.length > 0) break;
      if (!unasked || this.sight.judge(number, hash) !== "changed") this.sight.note(number, hash);
      rows.push(row);
    }
    this.#save();
    return rows;
  }
}

/** Each of these spans with the lines around it, in order and each line once. */
export function* surrounding(lines: Lines, spans: Iterable<[number, number]>, context: number): Generator<number> {
  let next = 1;
  for (const [first, last] of spans) {
    yield* lines.range(Math.max(first - context, next), last + context);
    next = Math.max(next, last + context + 1);
  }
}

import { createHash, hash } from "node:crypto";
import type { Lines } from "./lines.ts";
import { FILES_KEPT, keepNewest, type Notes } from "./notes.ts";

const LINES_KEPT = 20_000;
const NEIGHBOURS = 2;

/** What is known of a line that was shown: the HH that came with it, and digests of it and of its place. */
type Mark = [shown: string, text: string, above: string, around: string];

const DIGEST_CHARS = 11;
const digest = (text: string): string => hash("sha1", text, "base64url").slice(0, DIGEST_CHARS);

const around = (lines: Lines, number: number): string =>
  digest([lines.count, ...lines.range(number - NEIGHBOURS, number + NEIGHBOURS).map((n) => lines.line(n))].join("\n"));

/** Digests of all that is above a line. Asked in rising order, they take one pass over the text. */
function aboveIn(lines: Lines): (number: number) => string {
  let [sum, done] = [createHash("sha1"), 0];
  return (number) => {
    const start = lines.startOf(number);
    if (start < done) [sum, done] = [createHash("sha1"), 0];
    sum.update(lines.text.slice(done, start));
    done = start;
    return sum.copy().digest("base64url").slice(0, DIGEST_CHARS);
  };
}

function repeatedIn(lines: Lines): Set<string> {
  const [seen, repeated] = [new Set<string>(), new Set<string>()];
  for (const number of lines.range(1, lines.count)) {
    const line = lines.line(number);
    (seen.has(line) ? repeated : seen).add(line);
  }
  return repeated;
}

/** What one caller was shown of one file, held against the file as it is now. */
export class Sight {
  readonly #marks: Map<number, Mark>;
  readonly #lines: Lines;
  readonly #above: (number: number) => string;
  #repeated: Set<string> | undefined;

  constructor(marks: Map<number, Mark>, lines: Lines) {
    this.#marks = marks;
    this.#lines = lines;
    this.#above = aboveIn(lines);
  }

  /** Whether the line of this number is the very one that was shown with this hash. */
  judge(number: number, shown: string): "holds" | "changed" | "unseen" {
    const mark = this.#marks.get(number);
    if (mark?.[0] !== shown) return "unseen";
    if (number > this.#lines.count || this.hasChanged(number)) return "changed";
    // The same text is not enough: a "}" that has moved down often leaves another in its place.
    if (mark[3] === around(this.#lines, number) || mark[2] === this.#above(number)) return "holds";
    this.#repeated ??= repeatedIn(this.#lines);
    return this.#repeated.has(this.#lines.line(number)) ? "changed" : "holds";
  }

  /** Whether another text was shown under this number. */
  hasChanged(number: number): boolean {
    const mark = this.#marks.get(number);
    return mark !== undefined && mark[1] !== digest(this.#lines.line(number));
  }

  note(number: number, shown: string): void {
    const mark: Mark = [shown, digest(this.#lines.line(number)), this.#above(number), around(this.#lines, number)];
    keepNewest(this.#marks, number, mark, LINES_KEPT);
  }
}

/**
 * The lines that one reader has been shown, as digests. For a file that it has not seen in this run, it starts from what
 * its session left on disk, or else the last reader. Losing any of it costs only a refused edit and a second look.
 */
export class Served {
  readonly #notes: Notes;
  /** What its notes' keys start with, its own first. */
  readonly #prefixes: string[];
  readonly #files = new Map<string, Map<number, Mark>>();

  constructor(notes: Notes, sessionId: string | undefined) {
    this.#notes = notes;
    this.#prefixes = sessionId ? [sessionId, ""] : [""];
  }

  sight(key: string, lines: Lines): Sight {
    const marks = this.#files.get(key) ?? this.#load(key);
    keepNewest(this.#files, key, marks, FILES_KEPT);
    return new Sight(marks, lines);
  }

  save(key: string): void {
    const marks = [...(this.#files.get(key) ?? [])];
    for (const prefix of this.#prefixes) this.#notes.save(prefix + key, marks);
  }

  #load(key: string): Map<number, Mark> {
    for (const prefix of this.#prefixes) {
      const marks = this.#notes.load(prefix + key);
      if (Array.isArray(marks) && marks.every(Array.isArray)) return new Map(marks as [number, Mark][]);
    }
    return new Map();
  }
}

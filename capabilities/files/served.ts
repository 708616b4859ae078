import { createHash, hash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Lines } from "./lines.ts";

const FILES_KEPT = 500;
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

function keepNewest<K, V>(map: Map<K, V>, key: K, value: V, most: number): void {
  map.delete(key);
  map.set(key, value);
  if (map.size > most) map.delete(map.keys().next().value as K);
}

/**
 * The lines that one reader has been shown, as digests. For a file that it has not seen, it starts from what the last
 * reader left on disk. Losing any of it costs only a refused edit and a second look.
 */
export class Served {
  readonly #folder: string;
  readonly #files = new Map<string, Map<number, Mark>>();
  #isTidy = false;

  constructor(folder: string) {
    this.#folder = folder;
  }

  sight(key: string, lines: Lines): Sight {
    const marks = this.#files.get(key) ?? this.#load(key);
    keepNewest(this.#files, key, marks, FILES_KEPT);
    return new Sight(marks, lines);
  }

  save(key: string): void {
    const file = this.#fileOf(key);
    try {
      mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
      writeFileSync(`${file}.${process.pid}`, JSON.stringify([...(this.#files.get(key) ?? [])]));
      renameSync(`${file}.${process.pid}`, file);
      if (!this.#isTidy) this.#tidy();
    } catch {
      // This reader still knows.
    }
  }

  #fileOf(key: string): string {
    return join(this.#folder, hash("sha256", key).slice(0, 32));
  }

  #load(key: string): Map<number, Mark> {
    try {
      return new Map(JSON.parse(readFileSync(this.#fileOf(key), "utf8")));
    } catch {
      return new Map();
    }
  }

  #tidy(): void {
    this.#isTidy = true;
    const files = readdirSync(this.#folder).map((name) => join(this.#folder, name));
    if (files.length < 2 * FILES_KEPT) return;
    const dated = files.map((file) => ({ file, time: statSync(file).mtimeMs })).sort((a, b) => b.time - a.time);
    for (const { file } of dated.slice(FILES_KEPT)) rmSync(file, { force: true });
  }
}

const MAX_KEY_CHARS = 4;
const BUCKETS = 1 << 12;

/** Finds any of many strings in one pass, at a cost that hardly depends on how many there are. */
export class Finder<Entry extends { spelling: string }> {
  /** Longest first, so that `find` prefers the longer of two matches. */
  readonly entries: Entry[];
  readonly #keyChars: number;
  /** The entries, by a hash of their first characters. */
  readonly #buckets: (Entry[] | undefined)[] = new Array(BUCKETS).fill(undefined);

  constructor(entries: Entry[]) {
    this.entries = entries.toSorted((a, b) => b.spelling.length - a.spelling.length);
    this.#keyChars = Math.min(MAX_KEY_CHARS, this.entries.at(-1)?.spelling.length ?? 0);
    for (const entry of this.entries) {
      const bucket = this.#bucketAt(entry.spelling, 0);
      this.#buckets[bucket] ??= [];
      this.#buckets[bucket].push(entry);
    }
  }

  get longestChars(): number {
    return this.entries[0]?.spelling.length ?? 0;
  }

  #bucketAt(text: string, at: number): number {
    let sum = 0;
    for (let offset = 0; offset < this.#keyChars; offset++) sum = sum * 31 + text.charCodeAt(at + offset);
    return sum & (BUCKETS - 1);
  }

  /** Finds the first accepted match that starts in [`from`, `end`). If two start at one offset, the longer wins. */
  find(
    text: string,
    from: number,
    end: number,
    accepts: (entry: Entry, at: number) => boolean,
  ): { entry: Entry; at: number } | undefined {
    const last = Math.min(end - 1, text.length - this.#keyChars);
    for (let at = from; at <= last; at++) {
      const bucket = this.#buckets[this.#bucketAt(text, at)];
      if (!bucket) continue;
      for (const entry of bucket) if (text.startsWith(entry.spelling, at) && accepts(entry, at)) return { entry, at };
    }
    return undefined;
  }
}

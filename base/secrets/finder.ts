const MAX_KEY_CHARS = 4;
const BITS_PER_CHAR = 3;
const BUCKETS = 1 << (MAX_KEY_CHARS * BITS_PER_CHAR);

/** Finds any of many strings in one pass, at a cost that hardly depends on how many there are. */
export class Finder<Entry extends { spelling: string }> {
  /** Longest first, so that `find` prefers the longer of two matches. */
  readonly entries: Entry[];
  readonly #keyChars: number;
  /** A character is shifted out of this after `#keyChars` more, so the hash can roll along a text. */
  readonly #mask: number;
  /** The entries, by a hash of their first characters. */
  readonly #buckets: (Entry[] | undefined)[] = new Array(BUCKETS).fill(undefined);

  constructor(entries: Entry[]) {
    this.entries = entries.toSorted((a, b) => b.spelling.length - a.spelling.length);
    this.#keyChars = Math.min(MAX_KEY_CHARS, this.entries.at(-1)?.spelling.length ?? 0);
    this.#mask = (1 << (this.#keyChars * BITS_PER_CHAR)) - 1;
    for (const entry of this.entries) {
      const bucket = this.#hash(entry.spelling, 0, this.#keyChars);
      this.#buckets[bucket] ??= [];
      this.#buckets[bucket].push(entry);
    }
  }

  get longestChars(): number {
    return this.entries[0]?.spelling.length ?? 0;
  }

  #hash(text: string, at: number, chars: number): number {
    let sum = 0;
    for (let offset = 0; offset < chars; offset++) sum = (sum << BITS_PER_CHAR) ^ text.charCodeAt(at + offset);
    return sum & this.#mask;
  }

  /** Finds the first accepted match that starts in [`from`, `end`). If two start at one offset, the longer wins. */
  find(
    text: string,
    from: number,
    end: number,
    accepts: (entry: Entry, at: number) => boolean,
  ): { entry: Entry; at: number } | undefined {
    const last = Math.min(end - 1, text.length - this.#keyChars);
    const [ahead, mask, buckets] = [this.#keyChars - 1, this.#mask, this.#buckets];
    for (let at = from, sum = this.#hash(text, from, ahead); at <= last; at++) {
      sum = ((sum << BITS_PER_CHAR) ^ text.charCodeAt(at + ahead)) & mask;
      const bucket = buckets[sum];
      if (!bucket) continue;
      for (const entry of bucket) if (text.startsWith(entry.spelling, at) && accepts(entry, at)) return { entry, at };
    }
    return undefined;
  }
}

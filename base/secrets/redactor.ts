import { Finder } from "./finder.ts";
import { type Position, redactMessage } from "./json.ts";
import { isInPlaceholder, placeholderFor } from "./placeholders.ts";
import { CONTEXT_CHARS, isWordLike, spellings, standsAlone } from "./spellings.ts";

/** With a `label`, the value is redacted only after text that matches it: "postgres" only after `DB_PASSWORD=`. */
export type Secret = readonly [name: string, value: string, label?: RegExp];

interface Swap {
  spelling: string;
  placeholder: string;
  /** If true, the secret is a common word, and is redacted only as a whole word. If false, it is redacted anywhere. */
  isWord: boolean;
  label?: RegExp;
}

function toSwaps([name, value, label]: Secret): Swap[] {
  const placeholder = placeholderFor(name);
  if (label) return [{ spelling: value, placeholder, isWord: true, label }];
  // HTTP trims a header's value, so a server may repeat the secret in its trimmed form.
  const trimmed = value.trim();
  return [...new Set([value, trimmed].flatMap(spellings))]
    .filter((spelling) => spelling !== "")
    .map((spelling) => ({ spelling, placeholder, isWord: spelling === trimmed && isWordLike(trimmed) }));
}

/** Returns a test of whether a spelling, found at an offset of `text`, counts as its secret there. */
const createMatchFilter =
  (text: string, position?: Position) =>
  ({ spelling, isWord, label }: Swap, at: number): boolean => {
    const to = at + spelling.length;
    if (isWord) {
      // A key or an enumeration is not redacted, unless it is all digits, like a PIN in a field named "code".
      if (position === "structure") return !label && spelling === text && /^\d+$/.test(text);
      const before = text.slice(Math.max(0, at - CONTEXT_CHARS.before), at);
      const after = text.slice(to, to + CONTEXT_CHARS.after);
      const labelled = at === 0 && position ? `${position.field}=` : before;
      if (label ? /^\w/.test(after) || !label.test(labelled) : !standsAlone(before, after)) return false;
    }
    // Text may be redacted more than once, and a secret such as "secret" is part of every placeholder.
    return !isInPlaceholder(text, at, to);
  };

/**
 * Replaces the secrets that start in [`from`, `end`), in one pass. Returns the redacted text from `from` on, and the
 * offset in `text` at which it stopped. What lies before `shown` was passed on earlier, and is left out.
 */
function swapAll(
  text: string,
  finder: Finder<Swap>,
  position?: Position,
  from = 0,
  end = text.length,
  shown = 0,
): [string, number] {
  const accepts = createMatchFilter(text, position);
  let clean = "";
  let done = from;
  for (let found = finder.find(text, done, end, accepts); found; found = finder.find(text, done, end, accepts)) {
    const to = found.at + found.entry.spelling.length;
    if (to > shown) clean += text.slice(Math.max(done, shown), found.at) + found.entry.placeholder;
    done = to;
  }
  const cut = Math.max(done, end);
  return [clean + text.slice(Math.max(done, shown), cut), cut];
}

/** Whether any string or key holds a secret's spelling. Always true for a class instance, which may have `toJSON`. */
function mayHoldSecret(value: unknown, finder: Finder<Swap>): boolean {
  if (typeof value === "string") return finder.find(value, 0, value.length, () => true) !== undefined;
  if (typeof value !== "object" || value === null) return false;
  if (Array.isArray(value)) return value.some((item) => mayHoldSecret(item, finder));
  if (Object.getPrototypeOf(value) !== Object.prototype) return true;
  return Object.entries(value).some(([key, item]) => mayHoldSecret(key, finder) || mayHoldSecret(item, finder));
}

const latin1 = (data: string | Uint8Array): string => Buffer.from(data).toString("latin1");

/** Supplies secrets that change over time. It must return the same array until they change. */
export type SecretSource = () => readonly Secret[];

const NONE: readonly Secret[] = [];
export const noSecrets: SecretSource = () => NONE;

/** Redacts one stream. Each function returns the bytes that can be passed on now. */
export interface StreamRedactor {
  push(chunk: Uint8Array): Buffer;
  /**
   * Gives up what is held back. If that was the start of a secret, the rest of the secret is still replaced. `countKept`
   * gets those bytes as Latin-1, and returns how many at their end to go on holding.
   */
  flush(countKept?: (held: string) => number): Buffer;
}

/** Replaces each secret's value with its placeholder. */
export class Redactor {
  readonly #fixed: Secret[];
  readonly #source: SecretSource;
  #changing = NONE;
  #inText: Finder<Swap> | undefined;
  #inBytes: Finder<Swap> | undefined;

  constructor(secrets: Iterable<Secret>, source: SecretSource = noSecrets) {
    this.#fixed = [...secrets].filter(([, value]) => value !== "");
    this.#source = source;
  }

  /** Also refreshes the secrets from the source, so every public method reads this first. */
  get isEmpty(): boolean {
    const changing = this.#source();
    if (changing !== this.#changing) [this.#changing, this.#inText, this.#inBytes] = [changing, undefined, undefined];
    return this.#fixed.length + changing.length === 0;
  }

  /** Spells out every secret. Two redactors with the same list give the same results. */
  listSecrets(): string[] {
    return this.isEmpty ? [] : [...this.#fixed, ...this.#changing].map((secret) => secret.join("\n")).sort();
  }

  get #textFinder(): Finder<Swap> {
    this.#inText ??= new Finder([...this.#fixed, ...this.#changing].flatMap(toSwaps));
    return this.#inText;
  }

  /** Finds the spellings in binary data that was decoded as Latin-1, one character for each byte. */
  get #byteFinder(): Finder<Swap> {
    this.#inBytes ??= new Finder(
      this.#textFinder.entries.flatMap((swap) => {
        const inUtf8 = { ...swap, spelling: latin1(swap.spelling) };
        // HTTP sends headers as Latin-1, and a server may echo those bytes, so both encodings are searched.
        return inUtf8.spelling === swap.spelling || /[\u0100-\uffff]/.test(swap.spelling) ? [inUtf8] : [swap, inUtf8];
      }),
    );
    return this.#inBytes;
  }

  text(text: string, position?: Position): string {
    return this.isEmpty ? text : swapAll(text, this.#textFinder, position)[0];
  }

  /** Redacts an event or a result, and keeps its structure. Wrap a tool's data, as `{ input }`, to mark it as data. */
  json<T>(value: T): T {
    if (this.isEmpty) return value;
    const finder = this.#textFinder;
    // Almost no event holds a secret, and searching costs much less than classifying and copying every field.
    if (!mayHoldSecret(value, finder)) return value;
    return redactMessage(value, (text, position) => swapAll(text, finder, position)[0]);
  }

  /**
   * Returns the offset at which `text` ends in what could be the start of a secret, or else the text's length. The
   * offset is never inside a secret, so the text before it can be redacted by itself.
   */
  unfinishedAt(text: string): number {
    if (this.isEmpty) return text.length;
    const finder = this.#textFinder;
    for (let at = Math.max(0, text.length - finder.longestChars); at < text.length; at++) {
      if (/[a-z\d]/i.test(text.charAt(at - 1))) continue;
      const rest = text.slice(at);
      if (!finder.entries.some(({ spelling }) => spelling.startsWith(rest))) continue;
      return finder.find(text, 0, at, ({ spelling }, start) => start + spelling.length > at)?.at ?? at;
    }
    return text.length;
  }

  /**
   * Redacts a stream. It holds back the end of an unfinished line, where a secret could be split. The amount must not
   * depend on whether the end looks like a secret's start, or a plugin's server could guess a secret letter by letter.
   */
  startStream(): StreamRedactor {
    if (this.isEmpty) return { push: (chunk) => Buffer.from(chunk), flush: () => Buffer.alloc(0) };
    const finder = this.#byteFinder;
    const heldChars = finder.longestChars + CONTEXT_CHARS.after;
    const spansLines = finder.entries.some(({ spelling }) => spelling.includes("\n"));
    // The part of `text` before `from` is done with. It is kept to tell whether a match starts a word.
    let [text, from, shown] = ["", 0, 0];
    return {
      push(chunk) {
        text += latin1(chunk);
        const end = Math.max(text.length - heldChars, spansLines ? 0 : text.lastIndexOf("\n") + 1);
        const [clean, done] = swapAll(text, finder, undefined, from, end, shown);
        from = Math.min(done, CONTEXT_CHARS.before);
        text = text.slice(done - from);
        shown = Math.max(0, shown - (done - from));
        return Buffer.from(clean, "latin1");
      },
      flush(countKept) {
        const end = text.length - (countKept?.(text.slice(from)) ?? 0);
        const [clean, done] = swapAll(text, finder, undefined, from, end, shown);
        shown = Math.max(shown, done);
        return Buffer.from(clean, "latin1");
      },
    };
  }

  /** `startStream`, for chunks that can be iterated. */
  async *stream(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    if (this.isEmpty) return yield* chunks;
    const { push, flush } = this.startStream();
    for await (const chunk of chunks) {
      const clean = push(chunk);
      if (clean.length > 0) yield clean;
    }
    const rest = flush();
    if (rest.length > 0) yield rest;
  }
}

import { hash } from "node:crypto";

/** The same in every call, and safe in a URL and in a header. It holds nothing of the value. */
export const placeholderFor = (name: string): string => `rho-secret-${name}-${hash("sha256", name).slice(0, 8)}`;

export const PLACEHOLDERS: RegExp = /rho-secret-[\w.-]{1,80}?-[\da-f]{8}/g;

/** The base64 characters that depend on these bytes alone, at each offset at which they could start. */
function base64Forms(bytes: Buffer): string[] {
  return [0, 1, 2].flatMap((offset) => {
    const whole = Buffer.concat([Buffer.alloc(offset), bytes]).toString("base64");
    const inner = whole.slice(Math.ceil((offset * 8) / 6), Math.floor(((offset + bytes.length) * 8) / 6));
    return [inner, inner.replaceAll("+", "-").replaceAll("/", "_")];
  });
}

/** An encoded form shorter than this would match text that has nothing to do with the secret. */
const MIN_ENCODED_CHARS = 6;

const MAX_QUOTINGS = 4;

/** The value inside a string of JSON or of `console.log`, and that inside another. Most values have one such form. */
function quotedForms(value: string): string[] {
  let forms = [value];
  for (let depth = 0; depth < MAX_QUOTINGS; depth++) {
    const quoted = forms.flatMap((form) => [JSON.stringify(form).slice(1, -1), form.replaceAll("\\", "\\\\")]);
    forms = [...new Set([...forms, ...quoted])];
  }
  return forms;
}

/** The ways in which a server or a program commonly repeats a value. */
function spellings(value: string): string[] {
  const bytes = Buffer.from(value);
  const inJson = JSON.stringify(value).slice(1, -1);
  const inPath = encodeURIComponent(value.toWellFormed());
  const inForm = new URLSearchParams({ v: value }).toString().slice("v=".length);
  const inUrls = [inPath, inPath.replaceAll("'", "%27"), inForm];
  const hex = bytes.toString("hex");
  const encoded = [
    ...quotedForms(value),
    ...[inJson.replaceAll("/", "\\/"), hex, hex.toUpperCase(), ...base64Forms(bytes)],
    ...inUrls.flatMap((form) => [form, form.replace(/%../g, (escaped) => escaped.toLowerCase())]),
  ];
  return [value, ...encoded.filter((form) => form.length >= MIN_ENCODED_CHARS)];
}

/** A spelling and its placeholder. Lists of them are longest first, so a secret that holds another goes whole. */
type Swap = readonly [string, string];

/**
 * Swaps what starts before `end`, in one pass, so that a placeholder is never itself searched.
 * Returns the clean text, and the rest that is still to be looked at.
 */
function swapAll(text: string, swaps: Swap[], end = text.length): [string, string] {
  let found = swaps.map((swap) => ({ swap, at: text.indexOf(swap[0]) }));
  let clean = "";
  let done = 0;
  for (;;) {
    found = found.filter(({ at }) => at >= 0 && at < end);
    if (found.length === 0) break;
    const { swap, at } = found.reduce((first, other) => (other.at < first.at ? other : first));
    clean += text.slice(done, at) + swap[1];
    done = at + swap[0].length;
    for (const next of found) if (next.at < done) next.at = text.indexOf(next.swap[0], done);
  }
  const cut = Math.max(done, end);
  return [clean + text.slice(done, cut), text.slice(cut)];
}

const latin1 = (data: string | Uint8Array): string => Buffer.from(data).toString("latin1");

/** Puts each secret's placeholder where its value stands. */
export class Redactor {
  readonly #swaps: Swap[];
  /** The same, with a character for each byte. */
  readonly #byteSwaps: Swap[];

  constructor(secrets: ReadonlyMap<string, string>) {
    // A header's value is sent without the white space around it.
    const swaps = [...secrets].flatMap(([name, value]) =>
      [value, value.trim()].flatMap(spellings).map((spelling): Swap => [spelling, placeholderFor(name)]),
    );
    const inOrder = (list: Swap[]): Swap[] =>
      [...new Map(list)].filter(([spelling]) => spelling !== "").sort(([a], [b]) => b.length - a.length);
    this.#swaps = inOrder(swaps);
    // Headers travel as Latin-1, and may be repeated as they came.
    const asSent = swaps.filter(([spelling]) => !/[\u0100-\uffff]/.test(spelling));
    this.#byteSwaps = inOrder([...asSent, ...swaps.map(([spelling, mark]): Swap => [latin1(spelling), mark])]);
  }

  get isEmpty(): boolean {
    return this.#swaps.length === 0;
  }

  text(text: string): string {
    return this.isEmpty ? text : swapAll(text, this.#swaps)[0];
  }

  /** Cleans every string and key of a JSON value. */
  json<T>(value: T): T {
    if (this.isEmpty) return value;
    if (typeof value === "string") return this.text(value) as T;
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map((item) => this.json(item)) as T;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [this.text(key), this.json(inner)])) as T;
  }

  /** Where the word starts from which the rest of `text` could still become a secret, or else its length. */
  unfinishedAt(text: string): number {
    const longest = this.#swaps[0]?.[0].length ?? 0;
    for (let at = Math.max(0, text.length - longest); at < text.length; at++) {
      if (/[a-z\d]/i.test(text.charAt(at - 1))) continue;
      const rest = text.slice(at);
      if (this.#swaps.some(([spelling]) => spelling.startsWith(rest))) return at;
    }
    return text.length;
  }

  /** Bytes that hold no secret come back unchanged, whatever they encode. */
  bytes(bytes: Uint8Array): Buffer {
    return Buffer.from(swapAll(latin1(bytes), this.#byteSwaps)[0], "latin1");
  }

  /**
   * Holds back the end of an unfinished line, where a secret could be split. How much is held must not depend on
   * whether it looks like a secret's start, or a server of the plugin's could guess one letter by letter.
   */
  async *stream(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    const longest = this.#byteSwaps[0]?.[0].length ?? 1;
    const spansLines = this.#byteSwaps.some(([spelling]) => spelling.includes("\n"));
    let held = "";
    for await (const chunk of chunks) {
      const text = held + latin1(chunk);
      const end = Math.max(text.length - longest + 1, spansLines ? 0 : text.lastIndexOf("\n") + 1);
      const [clean, rest] = swapAll(text, this.#byteSwaps, end);
      held = rest;
      if (clean) yield Buffer.from(clean, "latin1");
    }
    if (held) yield this.bytes(Buffer.from(held, "latin1"));
  }
}

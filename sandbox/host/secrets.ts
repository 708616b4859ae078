import { hash } from "node:crypto";

/** The same in every call, and safe in a URL and in a header. It holds nothing of the value. */
export const placeholderFor = (name: string): string => `rho-secret-${name}-${hash("sha256", name).slice(0, 8)}`;

/** The base64 characters that depend on these bytes alone, at each offset at which they could start. */
function base64Forms(bytes: Buffer): string[] {
  return [0, 1, 2].flatMap((offset) => {
    const whole = Buffer.concat([Buffer.alloc(offset), bytes]).toString("base64");
    const inner = whole.slice(Math.ceil((offset * 8) / 6), Math.floor(((offset + bytes.length) * 8) / 6));
    return [inner, inner.replaceAll("+", "-").replaceAll("/", "_")];
  });
}

/** The ways in which a server or a program commonly repeats a value. */
function spellings(value: string): string[] {
  const bytes = Buffer.from(value);
  const inJson = JSON.stringify(value).slice(1, -1);
  const inQuery = new URLSearchParams({ v: value }).toString().slice("v=".length);
  const escaped = [inJson, inJson.replaceAll("/", "\\/"), encodeURIComponent(value), inQuery];
  return [value, ...escaped, bytes.toString("hex"), ...base64Forms(bytes)];
}

/** Puts each secret's placeholder where its value stands. */
export class Redactor {
  /** Longest first, so that a secret which holds another is taken out whole. */
  readonly #swaps: [string, string][];

  constructor(secrets: ReadonlyMap<string, string>) {
    const swaps = [...secrets].flatMap(([name, value]) =>
      spellings(value).map((s) => [s, placeholderFor(name)] as const),
    );
    this.#swaps = [...new Map(swaps)].sort(([a], [b]) => b.length - a.length);
  }

  get isEmpty(): boolean {
    return this.#swaps.length === 0;
  }

  text(text: string): string {
    return this.#swaps.reduce((clean, [value, placeholder]) => clean.replaceAll(value, placeholder), text);
  }

  /** Cleans every string and key of a JSON value. */
  json<T>(value: T): T {
    if (this.isEmpty) return value;
    if (typeof value === "string") return this.text(value) as T;
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map((item) => this.json(item)) as T;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [this.text(key), this.json(inner)])) as T;
  }

  /** Bytes that hold no secret come back unchanged, whatever they encode. */
  bytes(bytes: Uint8Array): Buffer {
    return Buffer.from(this.#inLatin1(Buffer.from(bytes).toString("latin1")), "latin1");
  }

  /** Holds back only a tail that could be the start of a secret, so a slow stream isn't delayed. */
  async *stream(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    let held = "";
    for await (const chunk of chunks) {
      const clean = this.#inLatin1(held + Buffer.from(chunk).toString("latin1"));
      const cut = clean.length - this.#openTail(clean);
      held = clean.slice(cut);
      if (cut > 0) yield Buffer.from(clean.slice(0, cut), "latin1");
    }
    if (held) yield Buffer.from(held, "latin1");
  }

  #inLatin1(text: string): string {
    return this.#swaps.reduce((clean, [value, placeholder]) => clean.replaceAll(latin1(value), placeholder), text);
  }

  #openTail(text: string): number {
    let longest = 0;
    for (const [spelling] of this.#swaps) {
      const value = latin1(spelling);
      let length = Math.min(value.length - 1, text.length);
      while (length > longest && !text.endsWith(value.slice(0, length))) length--;
      longest = Math.max(longest, length);
    }
    return longest;
  }
}

const latin1 = (text: string): string => Buffer.from(text).toString("latin1");

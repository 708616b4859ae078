import type { HeaderList } from "../../../effects/http/requests.ts";
import { labelClass } from "../shared/inspectable.ts";
import { Pairs } from "../shared/pairs.ts";

export type HeadersInit = Iterable<Iterable<unknown>> | Record<string, unknown>;

export const TOKEN: RegExp = /^[\w!#$%&'*+.^`|~-]+$/;
const locked = new WeakSet<Headers>();

function normalizeName(name: unknown): string {
  if (!TOKEN.test(String(name))) throw new TypeError(`Headers: "${name}" is an invalid header name.`);
  return String(name).toLowerCase();
}

function normalizeValue(value: unknown): string {
  const text = String(value).replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
  if (/[\0\r\n\u0100-\uffff]/.test(text)) throw new TypeError(`Headers: "${text}" is an invalid header value.`);
  return text;
}

export class Headers extends Pairs<string> {
  readonly #values = new Map<string, string[]>();

  constructor(init: HeadersInit = []) {
    super();
    if (typeof init !== "object" || init === null)
      throw new TypeError("Headers are made from an object or from pairs.");
    for (const pair of Symbol.iterator in init ? init : Object.entries(init)) {
      const items = typeof pair === "object" ? [...pair] : [];
      if (items.length !== 2) throw new TypeError("Headers constructor: expected name/value pair to be length 2.");
      this.append(items[0], items[1]);
    }
  }

  #writable(): Map<string, string[]> {
    if (locked.has(this)) throw new TypeError("immutable");
    return this.#values;
  }

  append(name: unknown, value: unknown): void {
    const key = normalizeName(name);
    this.#writable().set(key, [...(this.#values.get(key) ?? []), normalizeValue(value)]);
  }

  set(name: unknown, value: unknown): void {
    this.#writable().set(normalizeName(name), [normalizeValue(value)]);
  }

  delete(name: unknown): void {
    this.#writable().delete(normalizeName(name));
  }

  get(name: unknown): string | null {
    const key = normalizeName(name);
    return this.#values.get(key)?.join(key === "cookie" ? "; " : ", ") ?? null;
  }

  has(name: unknown): boolean {
    return this.#values.has(normalizeName(name));
  }

  getSetCookie(): string[] {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  *entries(): Generator<[string, string]> {
    for (const name of [...this.#values.keys()].sort()) {
      const values = name === "set-cookie" ? this.getSetCookie() : [this.get(name)];
      for (const value of values) if (value !== null) yield [name, value];
    }
  }
}

labelClass(Headers, (headers) => Object.fromEntries(headers));

/** Creates headers that throw when changed, as those of a fetched response must. */
export function immutableHeaders(list: HeaderList): Headers {
  const headers = new Headers(list);
  locked.add(headers);
  return headers;
}

export const copyHeaders = (headers: Headers): Headers =>
  locked.has(headers) ? immutableHeaders([...headers]) : new Headers(headers);

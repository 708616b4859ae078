import { labelClass, pick } from "../shared/inspectable.ts";
import { Body, cloneBody, contents, setBody } from "./body.ts";
import { Headers, type HeadersInit, TOKEN } from "./headers.ts";

/** The defaults of settings that matter only in a browser. A request reports these settings, but ignores them. */
const BROWSER_SETTINGS = {
  cache: "default",
  credentials: "same-origin",
  integrity: "",
  keepalive: false,
  mode: "cors",
  referrer: "about:client",
  referrerPolicy: "",
  destination: "",
  duplex: "half",
};

type Redirect = "follow" | "manual" | "error";
export interface RequestInit extends Partial<typeof BROWSER_SETTINGS> {
  method?: string;
  headers?: HeadersInit;
  body?: unknown;
  redirect?: Redirect;
  signal?: AbortSignal | null;
}

/** The signal that each request was given, if any. `fetch` looks here, because reading `request.signal` creates one. */
export const signals = new WeakMap<Request, AbortSignal>();
const settings = new WeakMap<Request, RequestInit>();

export function parseUrl(input: unknown): URL {
  try {
    return new URL(String(input));
  } catch (cause) {
    throw new TypeError(`Failed to parse URL from ${input}`, { cause });
  }
}

function parseRequestUrl(input: unknown): string {
  const url = parseUrl(input);
  if (!url.username && !url.password) return url.href;
  throw new TypeError(`Request cannot be constructed from a URL that includes credentials: ${input}`);
}

function normalizeMethod(method: string): string {
  if (!TOKEN.test(method)) throw new TypeError(`'${method}' is not a valid HTTP method.`);
  if (/^(connect|trace|track)$/i.test(method)) throw new TypeError(`'${method}' HTTP method is unsupported.`);
  return /^(delete|get|head|options|post|put)$/i.test(method) ? method.toUpperCase() : method;
}

export class Request extends Body {
  readonly #url: string;
  readonly #method: string;
  readonly #headers: Headers;
  readonly #redirect: Redirect;

  constructor(input: unknown, given?: RequestInit | null) {
    super();
    const init = given ?? {};
    const base = input instanceof Request ? input : undefined;
    this.#url = base?.url ?? parseRequestUrl(input);
    this.#method = normalizeMethod(String(init.method ?? base?.method ?? "GET"));
    this.#headers = new Headers(init.headers ?? base?.headers);
    this.#redirect = init.redirect ?? base?.redirect ?? "follow";
    if (!["follow", "manual", "error"].includes(this.#redirect)) {
      throw new TypeError(`Request constructor: ${this.#redirect} is not one of follow, manual, error.`);
    }
    const signal = init.signal === undefined ? base && signals.get(base) : init.signal;
    if (signal && typeof signal.aborted !== "boolean")
      throw new TypeError("A request's signal must be an AbortSignal.");
    if (signal) signals.set(this, signal);
    settings.set(this, { ...(base && settings.get(base)), ...init, body: undefined });

    const hasBody = init.body !== undefined && init.body !== null;
    const inherited = base && contents.get(base);
    if ((hasBody || inherited) && (this.#method === "GET" || this.#method === "HEAD")) {
      throw new TypeError("Request with GET/HEAD method cannot have body.");
    }
    if (hasBody) setBody(this, init.body);
    else if (inherited) contents.set(this, inherited.transfer());
  }

  get url(): string {
    return this.#url;
  }

  get method(): string {
    return this.#method;
  }

  get headers(): Headers {
    return this.#headers;
  }

  get redirect(): Redirect {
    return this.#redirect;
  }

  get signal(): AbortSignal {
    const signal = signals.get(this) ?? new AbortController().signal;
    signals.set(this, signal);
    return signal;
  }

  clone(): Request {
    const { url, method, headers, redirect } = this;
    const copy = new Request(url, { ...settings.get(this), method, headers, redirect, signal: signals.get(this) });
    cloneBody(this, copy);
    return copy;
  }
}

for (const name of Object.keys(BROWSER_SETTINGS) as (keyof typeof BROWSER_SETTINGS)[]) {
  Object.defineProperty(Request.prototype, name, {
    configurable: true,
    get(this: Request): unknown {
      return settings.get(this)?.[name] ?? BROWSER_SETTINGS[name];
    },
  });
}

labelClass(Request, (request) => pick(request, "method", "url", "headers", "redirect"));

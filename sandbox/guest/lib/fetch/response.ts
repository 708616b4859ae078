import { labelClass, pick } from "../shared/inspectable.ts";
import { Body, cloneBody, contents, setBody } from "./body.ts";
import type { Content } from "./content.ts";
import { copyHeaders, Headers, type HeadersInit, immutableHeaders } from "./headers.ts";
import { parseUrl } from "./request.ts";

interface ResponseInit {
  status?: number;
  statusText?: string;
  headers?: HeadersInit;
}

interface Head {
  type: "default" | "basic" | "error";
  url: string;
  redirected: boolean;
  status: number;
  statusText: string;
  headers: Headers;
}

/** Creates a response without the constructor's limits: it may have a URL, and any status. */
export let createResponse: (head: Partial<Head>, content?: Content) => Response;

export class Response extends Body {
  readonly #head: Head;

  static {
    createResponse = (head, content) => {
      const response = new Response();
      Object.assign(response.#head, head);
      if (content) contents.set(response, content);
      return response;
    };
  }

  constructor(body: unknown = null, init?: ResponseInit | null) {
    super();
    const status = Math.trunc(init?.status ?? 200);
    if (!(status >= 200 && status <= 599)) {
      throw new RangeError('init["status"] must be in the range of 200 to 599, inclusive.');
    }
    const statusText = String(init?.statusText ?? "");
    const headers = new Headers(init?.headers);
    this.#head = { type: "default", url: "", redirected: false, status, statusText, headers };
    if (body === null) return;
    if ([204, 205, 304].includes(status))
      throw new TypeError(`Response constructor: Invalid response status code ${status}`);
    setBody(this, body);
  }

  static json(data: unknown, init?: ResponseInit): Response {
    const text = JSON.stringify(data);
    if (text === undefined) throw new TypeError("Value is not JSON serializable");
    const headers = new Headers(init?.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(text, { status: init?.status, statusText: init?.statusText, headers });
  }

  static redirect(url: unknown, status = 302): Response {
    if (![301, 302, 303, 307, 308].includes(status)) throw new RangeError(`Invalid status code ${status}`);
    return createResponse({ status, headers: immutableHeaders([["location", parseUrl(url).href]]) });
  }

  static error(): Response {
    return createResponse({ type: "error", status: 0, headers: immutableHeaders([]) });
  }

  get type(): string {
    return this.#head.type;
  }

  get url(): string {
    return this.#head.url;
  }

  get redirected(): boolean {
    return this.#head.redirected;
  }

  get status(): number {
    return this.#head.status;
  }

  get ok(): boolean {
    return this.status >= 200 && this.status <= 299;
  }

  get statusText(): string {
    return this.#head.statusText;
  }

  get headers(): Headers {
    return this.#head.headers;
  }

  clone(): Response {
    const copy = createResponse({ ...this.#head, headers: copyHeaders(this.headers) });
    cloneBody(this, copy);
    return copy;
  }
}

labelClass(Response, (response) =>
  pick(response, "status", "statusText", "headers", "bodyUsed", "ok", "redirected", "type", "url"),
);

import type { FetchHead } from "../../effects/http/requests.ts";
import { markExpected, perform, performSync } from "../bridge.ts";
import { contents } from "./fetch/body.ts";
import { Content, loadCodec, type Source } from "./fetch/content.ts";
import { Headers, immutableHeaders } from "./fetch/headers.ts";
import { Request, type RequestInit, signals } from "./fetch/request.ts";
import { createResponse, Response } from "./fetch/response.ts";

export { Headers, Request, Response };

/** Wraps a network failure in a TypeError, as Node does. An abort or a refusal by the broker is not wrapped. */
function toFetchError(message: string, error: unknown, signal: AbortSignal | undefined): unknown {
  if (signal?.aborted && error === signal.reason) return error;
  const { code } = error as { code?: unknown };
  return code === "denied" || code === "too_large" ? error : markExpected(new TypeError(message, { cause: error }));
}

function createBodySource(body: number, signal: AbortSignal | undefined): Source {
  let open = true;
  function finish(): void {
    open = false;
    signal?.removeEventListener("abort", cancel);
  }
  function cancel(): void {
    if (!open) return;
    finish();
    try {
      // Synchronous, because an isolate is discarded if its call ends with an effect still pending.
      performSync({ op: "net.close", body });
    } catch {
      // The body belonged to a call that has ended, and was closed with it.
    }
  }
  signal?.addEventListener("abort", cancel);
  return {
    cancel,
    async read() {
      try {
        const { payload } = await perform({ op: "net.read", body }, undefined, signal);
        if (payload === undefined) finish();
        return typeof payload === "string" ? loadCodec().encode(payload) : payload;
      } catch (error) {
        finish();
        throw toFetchError("terminated", error, signal);
      }
    },
  };
}

/** A `data:` URL contains its own response, so it needs no permission. */
function fromDataUrl(url: string): Response {
  const [, type = "", base64, data] = /^data:([^,]*?)(;base64)?,(.*)$/is.exec(url) ?? [];
  if (data === undefined) throw new TypeError("fetch failed", { cause: new Error("failed to fetch the data URL") });
  const binary = data.replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  const headers = immutableHeaders([["content-type", type || "text/plain;charset=US-ASCII"]]);
  const content = new Content(loadCodec().encode(binary, base64 ? "base64" : "latin1"));
  return createResponse({ type: "basic", url, statusText: "OK", headers }, content);
}

export async function fetch(input: unknown, init?: RequestInit): Promise<Response> {
  const request = new Request(input, init);
  const { method, redirect } = request;
  const url = request.url.replace(/#.*/s, "");
  const signal = signals.get(request);
  if (signal?.aborted) throw markExpected(signal.reason);
  if (url.startsWith("data:")) return fromDataUrl(url);
  const content = contents.get(request);
  const payload = content && (await content.payload());
  let head: FetchHead;
  try {
    const headers = [...request.headers];
    head = (await perform<FetchHead>({ op: "net.fetch", url, method, headers, redirect }, payload, signal)).value;
  } catch (error) {
    throw toFetchError("fetch failed", error, signal);
  }
  const { body, headers, ...rest } = head;
  return createResponse(
    { ...rest, type: "basic", headers: immutableHeaders(headers) },
    body === null ? undefined : new Content(createBodySource(body, signal)),
  );
}

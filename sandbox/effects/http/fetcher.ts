import { formatBytes } from "../../../base/bytes.ts";
import { denied, tooLarge } from "../../../base/errors.ts";
import { followRedirects, Redirect } from "../../../base/redirects.ts";
import { MAX } from "../../limits.ts";
import { type EffectContext, type EffectReply, type Handler, SystemError } from "../handler.ts";
import type { BrokeredCall } from "../kind.ts";
import type { SocketPermissions } from "../sockets/permission.ts";
import { requireAllowed, summarizeRequest } from "./admit.ts";
import { observeRequest } from "./permission.ts";
import { type FetchHead, findHeader, type HttpRequest, type HttpResponse, type NetEffect } from "./requests.ts";

const CREDENTIALS = /^(authorization|proxy-authorization|cookie)$/i;
const MAX_OPEN_BODIES = 1000;

interface Body {
  chunks: AsyncIterator<Uint8Array> | Iterator<Uint8Array>;
  bytes: number;
  stop: AbortController;
}

const networkError = (message: string): SystemError => new SystemError({ code: "ERR_NETWORK", message });

const responseTooLarge = (): Error =>
  tooLarge(
    `The response is over the limit of ${formatBytes(MAX.responseBytes)}.`,
    "Ask the server for less at a time.",
  );

function requireWebUrl(url: URL | null): URL {
  if (!url) throw networkError("The URL can't be parsed.");
  if (url.protocol !== "http:" && url.protocol !== "https:") {
    throw denied(`A plugin can fetch only http: and https: URLs, not ${url.protocol}`);
  }
  url.hash = "";
  return url;
}

/** Builds the request that follows a redirect. As in the Fetch standard, credentials don't go to another origin. */
function createRedirectedRequest(request: HttpRequest, status: number, to: URL): HttpRequest {
  const becomesGet = status === 303 ? request.method !== "HEAD" : status <= 302 && request.method === "POST";
  const leavesOrigin = to.origin !== new URL(request.url).origin;
  const headers = request.headers.filter(
    ([name]) => !(leavesOrigin && CREDENTIALS.test(name)) && !(becomesGet && /^content-/i.test(name)),
  );
  return becomesGet ? { url: to.href, method: "GET", headers } : { ...request, url: to.href, headers };
}

/** Serves one call's `fetch`. It checks every request and redirect, and limits the size of bodies. */
export function createFetcher(
  call: BrokeredCall<SocketPermissions>,
  sendRequest: Handler<HttpRequest, HttpResponse>,
): Handler<NetEffect> {
  const bodies = new Map<number, Body>();
  let lastBody = 0;

  async function fetchHead(
    first: HttpRequest,
    mode: string,
    { signal, ...context }: EffectContext,
  ): Promise<FetchHead> {
    let request = first;
    const send = async (url: URL, cause?: Redirect): Promise<FetchHead | Redirect> => {
      const { method, headers, body } = request;
      request = cause ? createRedirectedRequest(request, cause.status, url) : { url: url.href, method, headers, body };
      requireAllowed(call.plugin, request, cause !== undefined);
      if (call.observer) observeRequest(call.observer, summarizeRequest(request));
      const stop = new AbortController();
      const response = await sendRequest(request, { ...context, signal: AbortSignal.any([signal, stop.signal]) });
      const redirect = Redirect.from(response.status, findHeader(response.headers, "location"));
      if (!redirect || mode === "manual") {
        return { ...response, url: request.url, redirected: !!cause, body: open(response, request, stop) };
      }
      stop.abort();
      if (mode === "error") throw networkError("unexpected redirect");
      return redirect;
    };
    const head = await followRedirects(first.url, MAX.redirects, requireWebUrl, send);
    if (!head) throw networkError("redirect count exceeded");
    return head;
  }

  function open(response: HttpResponse, { method }: HttpRequest, stop: AbortController): number | null {
    const { body } = response;
    if (!body || method === "HEAD") return null;
    if (Number(findHeader(response.headers, "content-length")) > MAX.responseBytes) {
      stop.abort();
      throw responseTooLarge();
    }
    const [oldest = 0] = bodies.keys();
    if (bodies.size >= MAX_OPEN_BODIES) close(oldest); // Each unread body holds a connection.
    const chunks = Symbol.asyncIterator in body ? body[Symbol.asyncIterator]() : body[Symbol.iterator]();
    bodies.set(++lastBody, { chunks, bytes: 0, stop });
    return lastBody;
  }

  async function read(id: number, signal: AbortSignal): Promise<EffectReply> {
    const body = bodies.get(id);
    if (!body) throw networkError("The response's body is closed: it does not outlive its call.");
    const cancel = (): void => close(id);
    signal.addEventListener("abort", cancel);
    try {
      const next = await body.chunks.next();
      if (next.done) {
        bodies.delete(id);
        return {};
      }
      body.bytes += next.value.byteLength;
      if (body.bytes > MAX.responseBytes) throw responseTooLarge();
      return { payload: next.value };
    } catch (error) {
      cancel();
      throw error;
    } finally {
      signal.removeEventListener("abort", cancel);
    }
  }

  function close(id: number): void {
    bodies.get(id)?.stop.abort();
    bodies.delete(id);
  }

  call.ended.addEventListener("abort", () => {
    for (const id of bodies.keys()) close(id);
  });
  return async (effect, context) => {
    if (effect.op === "net.fetch")
      return { value: await fetchHead({ ...effect, body: effect.payload }, effect.redirect, context) };
    if (effect.op === "net.read") return read(effect.body, context.signal);
    close(effect.body);
    return {};
  };
}

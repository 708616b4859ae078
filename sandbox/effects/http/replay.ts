// Records a call's HTTP requests, and replays their responses. No replay sends one.
import { orUndefined } from "../../../base/fallback.ts";
import { findNewPlaceholder, placeholderFor } from "../../../base/secrets/placeholders.ts";
import { byteSize } from "../../frames.ts";
import type { Handler } from "../handler.ts";
import type { Action, Playback } from "../playback.ts";
import { type Content, describeBody, measureSpan, type Recorder, toBytes } from "../recording.ts";
import { allowsEndpoint, toEndpoint } from "./hosts.ts";
import type { NetworkPermissions } from "./network.ts";
import { findHeader, type HttpRequest, type HttpResponse } from "./requests.ts";

type HttpHandler = Handler<HttpRequest, HttpResponse>;

const SAFE_METHODS = ["GET", "HEAD", "OPTIONS"];
const CREDENTIALS = ["authorization", "cookie"];
/** These describe the client or the transfer, so a server's answer doesn't depend on them. */
const INCIDENTAL_HEADERS = ["user-agent", "accept-encoding", "connection", "content-length", "host"];

/** GraphQL sends its queries by POST too. */
const isGraphqlQuery = ({ url, body }: HttpRequest): boolean =>
  /graphql/i.test(url) &&
  /^\s*(query\b|\{)(?!.*\bmutation\b)/s.test(orUndefined(() => JSON.parse(Buffer.from(body ?? "").toString()).query));

/** Spells a key's form body in one way: its fields sorted, or with no random boundary. */
function respell(asked: string): string {
  return asked
    .replace(/(?<=-formdata-)[\da-f-]{36}/g, "")
    .replace(/(?<=^\S+ \S+ with )[\w%*+.-]+=[\w%*+.=&-]*$/, (body) => {
      const fields = new URLSearchParams(body);
      fields.sort();
      return String(fields);
    });
}

/** Whether the request names a secret that may not go to its host. The server would get only the placeholder. */
function hasUnboundSecret({ url, headers }: HttpRequest, { secrets }: NetworkPermissions): boolean {
  const decode = (value: string): string => String(Buffer.from(/^Basic (.*)/i.exec(value)?.[1] ?? "", "base64"));
  const text = [url, ...headers.map(([, value]) => value + decode(value))].join();
  return Object.entries(secrets).some(
    ([name, hosts]) => text.includes(placeholderFor(name)) && !allowsEndpoint(hosts, toEndpoint(new URL(url))),
  );
}

function toAction(request: HttpRequest, asked: string, permissions: NetworkPermissions): Action {
  const { method, url, headers } = request;
  const { host, pathname } = new URL(url);
  const conditions = [...new Headers(headers)].filter(
    ([name, value]) => !INCIDENTAL_HEADERS.includes(name) && !(name === "accept" && value === "*/*"),
  );
  const isCredential = ([name = "", value = ""]: string[]): boolean =>
    CREDENTIALS.includes(name) || findNewPlaceholder(value) !== undefined;
  const changes = SAFE_METHODS.includes(method) || isGraphqlQuery(request) ? "nothing" : "surely";
  // The same body means something else under another media type.
  const type = changes === "surely" && request.body?.length && findHeader(headers, "content-type")?.split(";")[0];
  const key = type ? `${asked}, as ${type.trim().toLowerCase()}` : asked;
  return {
    key,
    words: `send ${key}`,
    summary: `send a ${method} to ${host}`,
    changes,
    body: type ? orUndefined(() => JSON.parse(Buffer.from(request.body ?? "").toString())) : undefined,
    target: host + pathname.replace(/\/?$/, "/"),
    conditions: Object.fromEntries(conditions.map(([name, value]) => [`the header ${name}`, respell(value)])),
    hasCredentials: [...conditions, ["", url]].some(isCredential) && !hasUnboundSecret(request, permissions),
  };
}

interface RecordedResponse extends Omit<HttpResponse, "body"> {
  /** As much of the body as the call read, or null if there was no body. */
  chunks: Content[] | null;
  /** Whether the call read the body to its end. */
  whole: boolean;
}

function describeRequest({ method, url, body }: HttpRequest): string {
  const address = new URL(url);
  address.searchParams.sort();
  return `${method} ${address.href}${describeBody(body)}`;
}

export function record(handler: HttpHandler, recorder: Recorder): HttpHandler {
  async function* tap(body: NonNullable<HttpResponse["body"]>, kept: RecordedResponse): AsyncGenerator<Uint8Array> {
    for await (const chunk of body) {
      const content = recorder.toContent(chunk);
      if (!recorder.isFull) kept.chunks?.push(content);
      yield chunk;
    }
    kept.whole = true;
  }
  return async (request, context) => {
    const work = handler(request, context);
    if (!recorder.fits(byteSize(request.body))) return work;
    const asked = describeRequest(request);
    let value: RecordedResponse | undefined;
    const startedAt = performance.now();
    const response = await recorder.noteReply(asked, work, ({ body, ...head }) => {
      value = { ...head, chunks: body ? [] : null, whole: !body };
      return { value, span: measureSpan(startedAt) };
    });
    return response.body && value ? { ...response, body: tap(response.body, value) } : response;
  };
}

export const replay =
  (playback: Playback<NetworkPermissions>): HttpHandler =>
  async (request) => {
    const given = describeRequest(request);
    const [{ replies }, meant] = [playback, respell(given)];
    const isLike = (key: string): boolean => key.startsWith(`${request.method} `) && respell(key) === meant;
    const asked = replies.has(given) ? given : (replies.keys().find(isLike) ?? given);
    const action = toAction(request, meant, playback.plugin.permissions);
    playback.noteAction(action);
    const { chunks, whole, ...head } = (await playback.take(asked, action, "request")).value as RecordedResponse;
    function* body(): Generator<Uint8Array> {
      for (const chunk of chunks ?? []) yield toBytes(chunk);
      if (!whole) throw playback.missing(`read the rest of the reply to ${asked}`, "part of a reply");
    }
    return { ...head, body: chunks ? body() : undefined };
  };

// `fetch`: a plugin makes HTTP requests.
import * as Type from "typebox/type";
import { dictionary, optionalFields } from "../../../base/schema.ts";
import { placeholderFor } from "../../../base/secrets/placeholders.ts";
import type { Handler } from "../handler.ts";
import type { EffectKind, ExampleRun } from "../kind.ts";
import type { LiveRun } from "../live.ts";
import type { Playback } from "../playback.ts";
import { createFetcher } from "./fetcher.ts";
import { Network, type NetworkPermissions } from "./network.ts";
import { net } from "./permission.ts";
import { record, replay } from "./replay.ts";
import { findHeader, type HeaderList, type HttpRequest, type HttpResponse, OPERATIONS } from "./requests.ts";

type HttpHandler = Handler<HttpRequest, HttpResponse>;

const GIVEN_RESPONSE = optionalFields({
  status: Type.Integer({ minimum: 200, maximum: 599 }),
  headers: dictionary(Type.String()),
  body: Type.Unknown(),
});

/** An example's responses, by URL. */
type Given = { responses: Record<string, Type.Static<typeof GIVEN_RESPONSE>> };

/**
 * Whether a request matches an example's URL. The example's author can't know a secret's placeholder, so a placeholder
 * in the path matches any text, and a query parameter that holds one is ignored.
 */
function isSameUrl(listed: string, asked: string, placeholders: string[]): boolean {
  const [wanted, actual] = [URL.parse(listed), new URL(asked)];
  if (!wanted) return false;
  for (const [key, value] of [...actual.searchParams]) {
    if (!placeholders.some((placeholder) => value.includes(placeholder))) continue;
    for (const url of [wanted, actual]) url.searchParams.delete(key);
  }
  for (const url of [wanted, actual]) url.searchParams.sort();
  const placeholder = placeholders.find((candidate) => actual.href.includes(candidate));
  if (!placeholder) return wanted.href === actual.href;
  const parts = actual.href.split(placeholder);
  return wanted.href.startsWith(parts[0] ?? "") && wanted.href.endsWith(parts.at(-1) ?? "");
}

function example(run: ExampleRun<NetworkPermissions, Given>): HttpHandler {
  const placeholders = Object.keys(run.plugin.permissions.secrets).map(placeholderFor);
  return async ({ url }) => {
    const fits = (listed: string): boolean => isSameUrl(listed, url, placeholders);
    const { status = 200, headers = {}, body = "" } = run.find("responses", run.given.responses, url, fits);
    const list: HeaderList = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]);
    const isText = typeof body === "string";
    if (!findHeader(list, "content-type")) list.push(["content-type", isText ? "text/plain" : "application/json"]);
    const bytes = [204, 205, 304].includes(status) ? undefined : [Buffer.from(isText ? body : JSON.stringify(body))];
    const { STATUS_CODES } = await import("node:http");
    return { status, statusText: STATUS_CODES[status] ?? "", headers: list, body: bytes };
  };
}

export const http: EffectKind<typeof OPERATIONS, { net: string[] }, Given, HttpRequest, HttpResponse> = {
  operations: OPERATIONS,
  performer: "server",
  permissions: { net },
  exampleFields: { responses: dictionary(GIVEN_RESPONSE) },
  guard: createFetcher,
  live(run: LiveRun<NetworkPermissions>) {
    const network = run.use(new Network(run.plugin, run.secrets, run.env));
    return (request, context) => run.sendOnce(request, context, () => network.fetch(request, context.signal));
  },
  example,
  trial: (_run, ifAllowed) => ifAllowed(({ method, url }) => `${method} ${url}`),
  record,
  replay: (playback) => replay(playback as Playback<NetworkPermissions>),
};

// Boundary: network -> host. What a request says is `unknown` until it has passed through here.
import type { IncomingMessage } from "node:http";
import { PassThrough } from "node:stream";
import type { Json } from "../../base/json.ts";
import { validate } from "../../base/validate.ts";
import { parseInput, readText } from "../shared/command-line/arguments.ts";
import type { Route } from "./routes.ts";

/** A query has only text. What doesn't read as its field's type stays text, and is refused as such. */
function typed(text: string, type: string | undefined): Json {
  if (type === "integer" && /^\d{1,15}$/.test(text)) return Number(text);
  return type === "boolean" && /^(true|false)$/.test(text) ? text === "true" : text;
}

async function readBody(request: IncomingMessage, signal: AbortSignal): Promise<Json> {
  // A refusal destroys the stream that was read, and the request must stay open for its answer.
  const text = await readText(request.pipe(new PassThrough()), "The request", signal);
  return parseInput(text.trim() || "{}", "body", "Send one object.");
}

/** The query of a GET or the body of a POST, if it is what the route takes. */
export async function readRouteInput<Input>(
  request: IncomingMessage,
  query: URLSearchParams,
  { fields, required = [] }: Pick<Route<Input>, "fields" | "required">,
  signal: AbortSignal,
): Promise<Input> {
  const properties: Record<string, { type?: string } | undefined> = fields;
  const given =
    request.method === "GET"
      ? Object.fromEntries(query.entries().map(([name, text]) => [name, typed(text, properties[name]?.type)]))
      : await readBody(request, signal);
  return validate({ type: "object", properties, required, additionalProperties: false }, given) as Input;
}

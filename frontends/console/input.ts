// Boundary: network -> host. A request's input is `unknown` until this file has validated it.
import type { IncomingMessage } from "node:http";
import { PassThrough } from "node:stream";
import type { Json } from "../../base/json.ts";
import { strictObject } from "../../base/schema.ts";
import { validate } from "../../base/validate.ts";
import { parseInput, readText } from "../shared/command-line/arguments.ts";
import type { Fields } from "./routes.ts";

/** Converts a query's text to its field's type. Text that doesn't convert is left for validation to refuse. */
function parseQueryValue(text: string, type: string | undefined): Json {
  if (type === "integer" && /^\d{1,15}$/.test(text)) return Number(text);
  return type === "boolean" && /^(true|false)$/.test(text) ? text === "true" : text;
}

async function readBody(request: IncomingMessage, signal: AbortSignal): Promise<Json> {
  // `readText` destroys its stream on failure, so it gets a pipe: the request must stay open for the error response.
  const text = await readText(request.pipe(new PassThrough()), "The request", signal);
  return parseInput(text.trim() || "{}", "body", "Send one object.");
}

/** Returns the query of a GET or the body of a POST. Throws if it doesn't match the route's schema. */
export async function readRouteInput<Input>(
  request: IncomingMessage,
  query: URLSearchParams,
  fields: Fields<Input>,
  signal: AbortSignal,
): Promise<Input> {
  const properties = fields as Record<string, { type?: string }>;
  const given =
    request.method === "GET"
      ? Object.fromEntries(query.entries().map(([name, text]) => [name, parseQueryValue(text, properties[name]?.type)]))
      : await readBody(request, signal);
  return validate(strictObject(properties), given) as Input;
}

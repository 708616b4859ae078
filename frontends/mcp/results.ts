// Turns results and other values into what can safely be sent to an MCP client.

import type { CallToolResult } from "@modelcontextprotocol/server";
import type { SecretService } from "../../app/service/secrets.ts";
import { asPictures, FIND_TOOLS } from "../../app/service/served-tools.ts";
import type { Failure, Result } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { isObject } from "../../base/json.ts";
import { size } from "../shared/words.ts";

/** The SDK's client drops its connection at a message of 10 MB. */
const MAX_RESULT_BYTES = 9 * 2 ** 20;

const UNKNOWN_TOOL_REMEDY = `It may have been reverted, or not be approved yet. ${FIND_TOOLS} lists what there is.`;

export const toErrorResult = ({ code, message }: Failure): CallToolResult => ({
  content: [{ type: "text", text: `${code}: ${message}${code === "unknown_tool" ? ` ${UNKNOWN_TOOL_REMEDY}` : ""}` }],
  isError: true,
});

function toSuccessResult(output: Json): CallToolResult {
  const pictured = asPictures(output);
  const text = pictured?.text ?? (typeof output === "string" ? output : JSON.stringify(output));
  const content: CallToolResult["content"] = [{ type: "text", text }, ...(pictured?.blocks ?? [])];
  // Given `structuredContent`, a client hides `content` from the model, so a result with pictures must omit it.
  const isData = !pictured && typeof output !== "string";
  // Older MCP revisions require `structuredContent` to be an object, so other values become `{ result }`.
  const whole = isData ? { content, structuredContent: isObject(output) ? output : { result: output } } : { content };
  if (JSON.stringify(whole).length < MAX_RESULT_BYTES / 3) return whole;
  const countBytes = (result: CallToolResult): number => Buffer.byteLength(JSON.stringify(result));
  const fitting = [whole, { content }].find((result) => countBytes(result) <= MAX_RESULT_BYTES);
  if (fitting) return fitting;
  const message = `The call succeeded, but its output is ${size(countBytes({ content }))} as a message, and the limit is ${size(MAX_RESULT_BYTES)}. Have the tool return less.`;
  return toErrorResult({ code: "too_large", message });
}

export const toToolResult = (result: Result): CallToolResult =>
  result.ok ? toSuccessResult(result.output) : toErrorResult(result.error);

/** Captures an escaped surrogate, which in `JSON.stringify`'s output is always a lone one. Skips other escapes. */
const ESCAPE = /\\(?:(ud[89a-f][\da-f]{2})|.)/g;

/** Replaces lone surrogates, such as half of a sliced emoji, because strict JSON parsers reject them. */
export function toWellFormed<T>(value: T): T {
  const json = JSON.stringify(value);
  if (!json.includes("\\ud")) return value;
  return JSON.parse(json.replace(ESCAPE, (whole, half) => (half ? "\\ufffd" : whole)));
}

// Boundary: host -> client. The kernel redacts only results and events, so tool lists and forms are redacted here.
export const toSendable = <T>({ redact }: Pick<SecretService, "redact">, value: T): T => toWellFormed(redact(value));

import type { CallToolResult } from "@modelcontextprotocol/server";
import { asPictures, FIND_TOOLS } from "../../app/service/served-tools.ts";
import type { Failure, Result } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { isObject } from "../../base/json.ts";
import { size } from "../shared/words.ts";

/** The official client drops its connection at a message of 10 MB. */
const MAX_RESULT_BYTES = 9 * 2 ** 20;

const REMEDIES = new Map([
  ["unknown_tool", `It may have been reverted, or not be approved yet. ${FIND_TOOLS} lists what there is.`],
]);

export const failed = ({ code, message }: Failure): CallToolResult => ({
  content: [{ type: "text", text: [`${code}: ${message}`, REMEDIES.get(code) ?? []].flat().join(" ") }],
  isError: true,
});

function succeeded(output: Json): CallToolResult {
  const pictured = asPictures(output);
  const text = pictured?.text ?? (typeof output === "string" ? output : JSON.stringify(output));
  const content: CallToolResult["content"] = [{ type: "text", text }, ...(pictured?.blocks ?? [])];
  // Clients that have structured content show it to the model in place of the rest, so it can't stand beside pictures.
  const isData = !pictured && typeof output !== "string";
  // Older revisions take only an object. One shape for all, so that a result doesn't depend on the client's.
  const whole = isData ? { content, structuredContent: isObject(output) ? output : { result: output } } : { content };
  if (JSON.stringify(whole).length < MAX_RESULT_BYTES / 3) return whole;
  const countBytes = (result: CallToolResult): number => Buffer.byteLength(JSON.stringify(result));
  return (
    [whole, { content }].find((result) => countBytes(result) <= MAX_RESULT_BYTES) ??
    failed({
      code: "too_large",
      message: `The call succeeded, but its output is ${size(countBytes({ content }))} as a message, and the limit is ${size(MAX_RESULT_BYTES)}. Have the tool return less.`,
    })
  );
}

/** A string as it is, pictures as pictures, other output as JSON, and a failure as `code: message`. */
export const toToolResult = (result: Result): CallToolResult =>
  result.ok ? succeeded(result.output) : failed(result.error);

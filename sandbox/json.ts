// Limits the size and depth of the JSON that enters and leaves a plugin.
import { formatBytes } from "../base/bytes.ts";
import { errorMessage, invalidInput, type RhoError, tooLarge } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import { MAX } from "./limits.ts";

const tooDeep = (): RhoError => tooLarge(`The value is nested more than ${MAX.jsonDepth} levels deep.`, "Flatten it.");

function tooMany(): RhoError {
  const problem = `The value has more than ${MAX.jsonParts.toLocaleString("en")} objects, arrays and fields.`;
  return tooLarge(problem, "Pass less, or put it in a file.");
}

/**
 * Checks the text before it is parsed: parsing millions of small objects blocks the host for over a second, and code
 * that later walks a very deep value would overflow its stack.
 */
function checkComplexity(text: string): void {
  if (text.length <= 2 * MAX.jsonDepth) return;
  let depth = 0;
  let parts = 0;
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (char === '"') {
      for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === "\\") at++;
    } else if (char === "]" || char === "}") depth--;
    else if (char === "[" || char === "{" || char === ":") {
      if (char !== ":" && ++depth > MAX.jsonDepth) throw tooDeep();
      if (++parts > MAX.jsonParts) throw tooMany();
    }
  }
}

// Boundary: plugin -> host. The plugin picks the JSON, so its depth and size are checked before it is parsed.
export function parseGuestJson(text: string): Json {
  checkComplexity(text);
  return JSON.parse(text);
}

/** Serializes a call's input, and throws if it exceeds a limit. */
export function serializeInput(input: Json): string {
  let text: string;
  try {
    text = JSON.stringify(input) ?? "null";
  } catch (error) {
    if (error instanceof RangeError) throw tooDeep();
    throw invalidInput(`The input is not JSON: ${errorMessage(error)}`);
  }
  if (Buffer.byteLength(text) > MAX.inputBytes) {
    throw tooLarge(`The input is over the limit of ${formatBytes(MAX.inputBytes)}.`, "Pass a file's path instead.");
  }
  checkComplexity(text);
  return text;
}

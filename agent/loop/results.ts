import type { ImageContent, TextContent } from "@earendil-works/pi-ai";
import type { Result } from "../../base/errors.ts";
import { redactJson } from "../../base/secrets/json.ts";
import type { Context } from "../../kernel/capability.ts";
import { asPictures } from "../attachments/pictures.ts";
import { type Artifacts, abridge, describeOmission } from "../context/artifacts.ts";

export const MAX_RESULT_CHARS = 50_000;
const MIN_RESULT_CHARS = 4000;

/** About a quarter of the window, as a token is about four characters. `contextWindow` is 0 if unknown. */
export const resultLimit = (contextWindow: number): number =>
  Math.min(MAX_RESULT_CHARS, Math.max(MIN_RESULT_CHARS, contextWindow || MAX_RESULT_CHARS));

export interface ResultLimits {
  ctx: Context;
  maxChars: number;
  /** Absent if the model has no tool to read artifacts with. */
  artifacts: Artifacts | undefined;
}

/** Shortens a long text, and saves the whole as an artifact. It redacts first, since a cut could split a secret. */
export async function fitResult(plain: string, { ctx, maxChars, artifacts }: ResultLimits): Promise<string> {
  const text = ctx.redact(plain);
  if (text.length <= maxChars) return text;
  const id = await artifacts?.save(text).catch(() => undefined); // If saving fails, still return the shortened text.
  return abridge(text, maxChars, (start, end) => {
    const more = id ? ` read_artifact ${JSON.stringify({ id, offset: start })} gives them.` : "";
    return describeOmission(start, end) + more;
  });
}

/** Formats a result for a model: a string as it is, other output as JSON, and a failure as `code: message`. */
export async function formatResult(
  result: Result,
  mayHavePictures: boolean,
  limits: ResultLimits,
): Promise<(TextContent | ImageContent)[]> {
  const output: unknown = result.ok ? result.output : `${result.error.code}: ${result.error.message}`;
  const pictured = mayHavePictures ? asPictures(output) : undefined;
  const value = pictured?.text ?? output;
  // Redacts before encoding, because JSON's escapes could hide a secret.
  const encoded = typeof value === "string" ? value : JSON.stringify(redactJson(value, limits.ctx.redact));
  const text = await fitResult(encoded, limits);
  return [{ type: "text", text }, ...(pictured?.blocks ?? [])];
}

import type { ImageContent, TextContent } from "@earendil-works/pi-ai";
import type { Result } from "../kernel/errors.ts";
import { type Artifacts, abridged, leftOut } from "./artifacts.ts";
import { isObject } from "./is-object.ts";
import { type Redact, redactJson } from "./redact.ts";

export const MAX_RESULT_CHARS = 50_000;
const MIN_RESULT_CHARS = 4000;

/** What every provider takes. `chars` counts base64. */
export const MAX_PICTURES = { count: 8, chars: 5 * 2 ** 20 } as const;
const PICTURE_TYPES: unknown[] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** One result may fill about a quarter of the context window, which is 0 where it is not known. */
export const resultLimit = (contextWindow: number): number =>
  Math.min(MAX_RESULT_CHARS, Math.max(MIN_RESULT_CHARS, contextWindow || MAX_RESULT_CHARS));

export interface Reading {
  redact: Redact;
  maxChars: number;
  /** Absent if the model has no way to read them. */
  artifacts: Artifacts | undefined;
}

/** Shortens a text that is too long, and keeps the whole of it. Redacts first: a part of a secret no longer matches. */
export async function fitted(plain: string, { redact, maxChars, artifacts }: Reading): Promise<string> {
  const text = redact(plain);
  if (text.length <= maxChars) return text;
  const id = await artifacts?.save(text).catch(() => undefined); // A full disk should not cost the result too.
  return abridged(text, maxChars, (start, end) => {
    const more = id ? ` read_artifact ${JSON.stringify({ id, offset: start })} gives them.` : "";
    return leftOut(start, end) + more;
  });
}

// Boundary: tool -> provider. A picture that it refuses would be refused again with every later request.
function pictureOf(untrusted: unknown, place: number): ImageContent | TextContent {
  const { mimeType, data } = isObject(untrusted) ? untrusted : {};
  const without = (why: string): TextContent => ({ type: "text", text: `[A picture is left out: ${why}.]` });
  if (place >= MAX_PICTURES.count) return without(`a result holds ${MAX_PICTURES.count} at most, so are any after it`);
  if (!PICTURE_TYPES.includes(mimeType)) return without("it is not PNG, JPEG, GIF or WebP");
  if (typeof data === "string" && data.length > MAX_PICTURES.chars) return without("it is over 5 MB as base64");
  if (typeof data !== "string" || !/^[A-Za-z0-9+/]+={0,2}$/.test(data)) return without("it is not base64");
  return { type: "image", mimeType: String(mimeType), data };
}

/** What a model reads of a result: a string as it is, other output as JSON, and a failure as `code: message`. */
export async function contentOf(
  result: Result,
  mayHavePictures: boolean,
  reading: Reading,
): Promise<(TextContent | ImageContent)[]> {
  const output: unknown = result.ok ? result.output : `${result.error.code}: ${result.error.message}`;
  const { text: caption, pictures } = mayHavePictures && isObject(output) ? output : {};
  const isPictured = typeof caption === "string" && Array.isArray(pictures);
  const value = isPictured ? caption : output;
  const text = await fitted(
    typeof value === "string" ? value : JSON.stringify(redactJson(value, reading.redact)),
    reading,
  );
  return [{ type: "text", text }, ...(isPictured ? pictures.slice(0, MAX_PICTURES.count + 1).map(pictureOf) : [])];
}

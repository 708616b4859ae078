import { extname } from "node:path";
import { MAX_PICTURE_BYTES } from "../../agent/attachments/pictures.ts";
import { type DrawContext, type DrawResult, draw } from "../../agent/images/draw.ts";
import { DEFAULT_DRIVER, IMAGE_FORMATS, type ImageRequest } from "../../agent/images/request.ts";
import { findCaller } from "../../agent/loop/callers.ts";
import { formatBytes } from "../../base/bytes.ts";
import { errorMessage, RhoError } from "../../base/errors.ts";
import type { Call } from "../../kernel/capability.ts";
import type { Pictured } from "../../kernel/hints.ts";
import { readThrough, writeThrough } from "../files/handover.ts";
import { pictureOf } from "./pictures.ts";

export interface ImageInput extends Pick<ImageRequest, "prompt" | "size" | "quality"> {
  format?: ImageRequest["format"];
  path?: string;
  references?: string[];
}

const invalid = (problem: string, remedy: string): RhoError => new RhoError("invalid_input", { problem, remedy });

/** A path must say what it holds, so that a slip can't put a picture in the place of a source file. */
function formatOf({ path, format }: ImageInput): ImageRequest["format"] {
  if (path === undefined) return format ?? "png";
  const ending = extname(path).slice(1).toLowerCase().replace(/^jpg$/, "jpeg");
  const named = IMAGE_FORMATS.find((one) => one === ending);
  if (named && named === (format ?? named)) return named;
  throw invalid(
    `${path} is no name for a ${format ?? "PNG, JPEG or WebP"} picture.`,
    `End it with .${format ?? "png, .jpg or .webp"}.`,
  );
}

function referenceOf({ name, data }: { name: string; data: Buffer }): ImageRequest["references"][number] {
  const picture = pictureOf(data, name);
  if (picture) return picture;
  throw invalid(`${name} is not a PNG, JPEG, GIF or WebP picture.`, "Convert it first.");
}

function resultOf({ bytes, mimeType, model, size, action, revisedPrompt }: DrawResult, saving: string): Pictured {
  const about = [mimeType, size, formatBytes(bytes.length)].filter(Boolean).join(", ");
  const lines = [
    `${model} ${action === "edit" ? "edited" : "drew"} a picture (${about}). ${saving}`,
    bytes.length > MAX_PICTURE_BYTES && "It is too large to show to a model. A jpeg or a webp is smaller.",
    revisedPrompt && `The prompt that it used: ${revisedPrompt}`,
  ];
  return { text: lines.filter(Boolean).join("\n"), pictures: [{ mimeType, data: bytes.toString("base64") }] };
}

export async function generate(
  { model = DEFAULT_DRIVER, ...parts }: Pick<DrawContext, "ctx" | "options" | "timeoutMs"> & { model?: string },
  input: ImageInput,
  call: Call,
): Promise<Pictured> {
  const { ctx } = parts;
  const { prompt, size, quality, path } = input;
  const format = formatOf(input);
  const references = (await readThrough(ctx, call, input.references ?? [])).map(referenceOf);
  const spent: DrawContext["spent"] = (cost) => findCaller(call)?.spent("rho.image", cost);
  const drawing = { ...parts, model, signal: call.signal, progress: call.progress, spent };
  const order = { prompt, size, quality, format, references };
  if (path === undefined) return resultOf(await draw(drawing, order), "It was not saved.");

  // Drawn within the write, so that nothing is paid for a path that would be refused.
  let drawn: DrawResult | undefined;
  const saving = await writeThrough(ctx, call, path, `(a ${format} picture from generate_image)`, async () => {
    drawn = await draw(drawing, order);
    return drawn.bytes;
  }).catch((error) => {
    if (!drawn) throw error;
    return `It could not be saved: ${errorMessage(error)}`;
  });
  return resultOf(drawn as DrawResult, String(saving));
}

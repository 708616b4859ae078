import { extname } from "node:path";
import { MAX_PICTURE_BYTES } from "../../agent/attachments/pictures.ts";
import { type DrawContext, type DrawResult, draw } from "../../agent/images/draw.ts";
import { DEFAULT_DRIVER, IMAGE_FORMATS, type ImageInput, type ImageRequest } from "../../agent/images/request.ts";
import { findCaller } from "../../agent/loop/callers.ts";
import { formatBytes } from "../../base/bytes.ts";
import { errorMessage, invalidInput } from "../../base/errors.ts";
import type { Call } from "../../kernel/capability.ts";
import type { Pictured } from "../../kernel/hints.ts";
import { type NamedBytes, readThrough, writeThrough } from "../files/handover.ts";
import { toPicture } from "./pictures.ts";

/** The path's extension must match the format, so that a mistake can't overwrite a source file with a picture. */
function chooseFormat({ path, format }: ImageInput): ImageRequest["format"] {
  if (path === undefined) return format ?? "png";
  const ending = extname(path).slice(1).toLowerCase().replace(/^jpg$/, "jpeg");
  const named = IMAGE_FORMATS.find((one) => one === ending);
  if (named && named === (format ?? named)) return named;
  throw invalidInput(
    `${path} is no name for a ${format ?? "PNG, JPEG or WebP"} picture.`,
    `End it with .${format ?? "png, .jpg or .webp"}.`,
  );
}

function toReference({ name, data }: NamedBytes): ImageRequest["references"][number] {
  const picture = toPicture(data, name);
  if (picture) return picture;
  throw invalidInput(`${name} is not a PNG, JPEG, GIF or WebP picture.`, "Convert it first.");
}

function toResult({ bytes, mimeType, model, size, action, revisedPrompt }: DrawResult, saving: string): Pictured {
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
  const format = chooseFormat(input);
  const references = (await readThrough(ctx, call, input.references ?? [])).map(toReference);
  const spent: DrawContext["spent"] = (cost) => findCaller(call)?.spent("rho.image", cost);
  const drawing = { ...parts, model, signal: call.signal, progress: call.progress, spent };
  const order = { prompt, size, quality, format, references };
  if (path === undefined) return toResult(await draw(drawing, order), "It was not saved.");

  // The picture is drawn inside the write, so that nothing is paid for if the path is refused.
  let drawn: DrawResult | undefined;
  const saving = await writeThrough(ctx, call, path, `(a ${format} picture from generate_image)`, async () => {
    drawn = await draw(drawing, order);
    return drawn.bytes;
  }).catch((error) => {
    if (!drawn) throw error;
    return `It could not be saved: ${errorMessage(error)}`;
  });
  return toResult(drawn as DrawResult, String(saving));
}

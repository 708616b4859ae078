import { constants } from "node:fs";
import { open } from "node:fs/promises";
import { getSystemErrorMessage } from "node:util";
import { count } from "../../base/text.ts";
import type { Context } from "../../kernel/capability.ts";
import { formatLabel, type Part } from "./blocks.ts";
import { formatMegabytes, MAX_ATTACHED } from "./input.ts";
import { isCutShort, isPdf } from "./pdf.ts";
import type { PdfText } from "./pdf-reader.ts";
import { detectPictureType, isTruncated, MAX_PICTURE_BYTES } from "./pictures.ts";

/** A block to send, or `why` there is none. `caveat` says why a PDF can only be sent as text. */
export type Inspection = { part: Part; caveat?: string } | { why: string };

const tooBig = (bytes: number): string =>
  `it is ${formatMegabytes(bytes)}, and the limit is ${formatMegabytes(MAX_ATTACHED.bytes)}. Attach a part of it`;

/** Returns a file's bytes, or why it can't. It doesn't read a file that is too large, or wait on a pipe. */
export async function readAttachment(path: string, signal: AbortSignal): Promise<Buffer | string> {
  try {
    await using file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const stats = await file.stat();
    if (!stats.isFile()) return stats.isDirectory() ? "it is a folder" : "it is not a regular file";
    return stats.size > MAX_ATTACHED.bytes ? tooBig(stats.size) : await file.readFile({ signal });
  } catch (error) {
    const { errno } = error as NodeJS.ErrnoException;
    return `it can't be read (${errno ? getSystemErrorMessage(errno) : "the path is not valid"})`;
  }
}

function describeMissingText({ pages, fields, lacksCharacterMap }: PdfText): string | undefined {
  if (lacksCharacterMap)
    return "its Chinese, Japanese or Korean text can't be read. Print it to a new PDF, which embeds the fonts";
  const blank = pages.flatMap((text, place) => (text ? [] : place + 1));
  if (blank.length === 0) return undefined;
  const which = blank.length === pages.length && !fields ? "it" : `page ${blank.join(", ")}`;
  return `no text can be taken from ${which}, which may be scanned`;
}

function toPicturePart(name: string, bytes: Buffer, mimeType: string): Inspection {
  const [size, limit] = [bytes.length, MAX_PICTURE_BYTES].map(formatMegabytes);
  if (bytes.length > MAX_PICTURE_BYTES)
    return { why: `it is a picture of ${size}, and the limit is ${limit}. Scale it down` };
  if (isTruncated(bytes, mimeType)) return { why: "it is a damaged picture. Save or download it again" };
  const attachment = { name, bytes: bytes.length };
  return { part: { type: "image", mimeType, data: bytes.toString("base64"), attachment } };
}

function toPdfPart(ctx: Context, name: string, bytes: Buffer, pdf: PdfText): Inspection {
  const { pages, fields, isEncrypted } = pdf;
  const words = [
    ...pages.map((text, place) => text && `--- Page ${place + 1} ---\n${text}`),
    fields && `--- Form ---\n${fields}`,
  ];
  const plain = words.filter(Boolean).join("\n");
  const text = ctx.redact(plain);
  // Providers refuse an encrypted or damaged PDF, and a secret can't be redacted from a PDF's bytes.
  const caveat =
    (isEncrypted && "it is encrypted") ||
    ((isCutShort(bytes) || pages.includes(null)) && "it is damaged, and parts may be missing") ||
    (text !== plain && "it holds one of your secrets") ||
    undefined;
  const gap = describeMissingText(pdf);
  const size = `, a PDF of ${count(pages.length, "page")}`;
  const warnings = [caveat, gap].map((why) => (why ? `; ${why}` : "")).join("");
  const label = formatLabel(name, `${size}. Only its text is sent${warnings}.`);
  const data = caveat ? undefined : bytes.toString("base64");
  const attachment = { name, pages: pages.length, bytes: bytes.length, data, gap };
  const labelled = text ? `${label}\n${text}\n[End of ${JSON.stringify(name)}]` : label;
  return { part: { type: "text", text: labelled, attachment }, caveat };
}

/** Detects the type from the content, because a provider refuses a whole request over one mislabelled file. */
export async function inspectFile(
  ctx: Context,
  name: string,
  bytes: Buffer,
  read: (pdf: Buffer) => Promise<PdfText | string>,
): Promise<Inspection> {
  const mimeType = detectPictureType(bytes);
  if (mimeType) return toPicturePart(name, bytes, mimeType);
  if (bytes.length > MAX_ATTACHED.bytes) return { why: tooBig(bytes.length) };
  if (bytes.length === 0) return { why: "it is empty" };
  if (!isPdf(bytes))
    return { why: "it is not a PNG, JPEG, GIF, WebP or PDF. Convert it to one, or put its text in the prompt" };
  const pdf = await read(bytes);
  return typeof pdf === "string" ? { why: pdf } : toPdfPart(ctx, name, bytes, pdf);
}

import { detectPictureType, MAX_PICTURE_BYTES } from "../../agent/attachments/pictures.ts";
import { formatBytes, MB } from "../../base/bytes.ts";
import { tooLarge } from "../../base/errors.ts";
import type { Pictured } from "../../kernel/hints.ts";

/** Returns `undefined` if the bytes are not a picture, and throws if the picture is too large for a model. */
export function toPicture(bytes: Buffer, name: string): Pictured["pictures"][number] | undefined {
  const mimeType = detectPictureType(bytes);
  if (!mimeType) return undefined;
  if (bytes.length <= MAX_PICTURE_BYTES) return { mimeType, data: bytes.toString("base64") };
  throw tooLarge(
    `${name} is a picture of ${formatBytes(bytes.length)}, and the limit is ${MAX_PICTURE_BYTES / MB} MB.`,
    "Scale it down first.",
  );
}

/** Returns a tool's output that shows these bytes as a picture, or `undefined` if they aren't one. */
export function asPictured(bytes: Buffer, name: string): Pictured | undefined {
  const picture = toPicture(bytes, name);
  return picture && { text: `${name} (${picture.mimeType}, ${formatBytes(bytes.length)})`, pictures: [picture] };
}

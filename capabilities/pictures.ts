import type { Pictured } from "../agent/hints.ts";
import { tooLarge } from "../sandbox/host/effects.ts";
import { formatBytes, MB } from "../sandbox/limits.ts";

/** 5 MB in base64, which is the most that every provider takes. */
export const MAX_PICTURE_BYTES: number = 3.75 * MB;

/** The kinds that every provider takes, by how their bytes start in hex. */
const SIGNATURES: [string, RegExp][] = [
  ["image/png", /^89504e470d0a1a0a/],
  ["image/jpeg", /^ffd8ff/],
  ["image/gif", /^474946383[79]61/],
  ["image/webp", /^52494646.{8}57454250/],
];

/** Judged by content, as a provider refuses a whole request for one picture that is not what it is said to be. */
export function pictureOf(bytes: Buffer, name: string): Pictured["pictures"][number] | undefined {
  const start = bytes.toString("hex", 0, 12);
  const [mimeType] = SIGNATURES.find(([, signature]) => signature.test(start)) ?? [];
  if (!mimeType) return undefined;
  if (bytes.length <= MAX_PICTURE_BYTES) return { mimeType, data: bytes.toString("base64") };
  throw tooLarge(
    `${name} is a picture of ${formatBytes(bytes.length)}, and the limit is ${MAX_PICTURE_BYTES / MB} MB.`,
    "Scale it down first.",
  );
}

/** A tool's whole output, if these bytes are a picture. */
export function asPictured(bytes: Buffer, name: string): Pictured | undefined {
  const picture = pictureOf(bytes, name);
  return picture && { text: `${name} (${picture.mimeType}, ${formatBytes(bytes.length)})`, pictures: [picture] };
}

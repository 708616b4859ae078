import { isObject } from "../../base/json.ts";

/** The picture limits for one tool result, within every provider's. `chars` is one picture's length in base64. */
export const MAX_PICTURES = { count: 8, chars: 5 * 2 ** 20 } as const;

/** The size limit of one picture, before base64 encoding. */
export const MAX_PICTURE_BYTES: number = MAX_PICTURES.chars * 0.75;

/** The formats that every provider accepts, each with its first bytes in hex. */
const SIGNATURES: [string, RegExp][] = [
  ["image/png", /^89504e470d0a1a0a/],
  ["image/jpeg", /^ffd8ff/],
  ["image/gif", /^474946383[79]61/],
  ["image/webp", /^52494646.{8}57454250/],
];

export type Block = { type: "text"; text: string } | { type: "image"; mimeType: string; data: string };

/** Reads the type from the first bytes, because a provider refuses a whole request over one mislabelled picture. */
export function detectPictureType(bytes: Buffer): string | undefined {
  const start = bytes.toString("hex", 0, 12);
  return SIGNATURES.find(([, signature]) => signature.test(start))?.[0];
}

/** Whether a picture lacks its end, as after an interrupted download. A GIF has no marker to check. */
export function isTruncated(bytes: Buffer, mimeType: string): boolean {
  if (mimeType === "image/png") return !bytes.includes("IEND");
  if (mimeType === "image/jpeg") return !bytes.includes("ffd9", "hex");
  return mimeType === "image/webp" && bytes.length < bytes.readUInt32LE(4) + 8;
}

// Boundary: tool -> provider. A bad picture would stay in the conversation, and make every later request fail.
function toBlock(data: unknown, place: number): Block {
  const without = (why: string): Block => ({ type: "text", text: `[A picture is left out: ${why}.]` });
  if (place >= MAX_PICTURES.count)
    return without(`a result holds ${MAX_PICTURES.count} at most, and any later ones are left out too`);
  if (typeof data === "string" && data.length > MAX_PICTURES.chars) return without("it is over 5 MB as base64");
  if (typeof data !== "string" || data.length % 4 > 0 || !/^[A-Za-z0-9+/]+={0,2}$/.test(data))
    return without("it is not base64");
  const mimeType = detectPictureType(Buffer.from(data.slice(0, 16), "base64"));
  return mimeType ? { type: "image", mimeType, data } : without("it is not PNG, JPEG, GIF or WebP");
}

/** Splits an output of exactly the shape `Pictured` into text and blocks. Returns `undefined` for any other output. */
export function asPictures(output: unknown): { text: string; blocks: Block[] } | undefined {
  const { text, pictures, ...more } = isObject(output) ? output : {};
  if (typeof text !== "string" || !Array.isArray(pictures) || Object.keys(more).length > 0) return undefined;
  if (!pictures.every((picture) => isObject(picture) && "data" in picture)) return undefined;
  return { text, blocks: pictures.slice(0, MAX_PICTURES.count + 1).map(({ data }, place) => toBlock(data, place)) };
}

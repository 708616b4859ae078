import * as Type from "typebox/type";
import { strictObject, withDefault } from "../../base/schema.ts";
import { MAX_PICTURES } from "../attachments/pictures.ts";

const QUALITIES = ["auto", "low", "medium", "high"] as const;
export const IMAGE_FORMATS = ["png", "jpeg", "webp"] as const;

export const DEFAULT_DRAWING_TIMEOUT_MS = 240_000;

/** The driver is the model that passes the prompt on to OpenAI's image tool, so a cheap one will do. */
export const DEFAULT_DRIVER = "openai/gpt-5.6-luna";

const Size = Type.String({
  description: '"auto", or like "1024x1024", "1536x1024" or "1024x1536"',
  pattern: "^(auto|[1-9]\\d{2,3}x[1-9]\\d{2,3})$",
});

export type ImageInput = Type.Static<typeof ImageInput>;
export const ImageInput = strictObject({
  prompt: Type.String({ description: "What to draw, or what to change", pattern: "\\S", maxLength: 32_000 }),
  path: Type.Optional(Type.String({ description: "Where to save it, from the project's root" })),
  references: Type.Optional(
    Type.Array(Type.String(), { maxItems: MAX_PICTURES.count, description: "Paths of pictures to start from" }),
  ),
  size: withDefault(Size, "auto"),
  quality: withDefault(Type.Enum(QUALITIES, { type: "string" }), "auto"),
  format: Type.Optional(Type.Enum(IMAGE_FORMATS, { type: "string", description: "By default the path's, or png" })),
});

export interface ImageRequest extends Pick<ImageInput, "prompt" | "size" | "quality"> {
  format: (typeof IMAGE_FORMATS)[number];
  references: { mimeType: string; data: string }[];
}

import * as Type from "typebox/type";
import { MAX_PICTURES } from "../../agent/attachments/pictures.ts";
import { IMAGE_FORMATS, QUALITIES } from "../../agent/images/request.ts";
import { strictObject, withDefault } from "../../base/schema.ts";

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

import { MAX_PICTURES } from "../../agent/attachments/pictures.ts";
import { DEFAULT_DRAWING_TIMEOUT_MS, IMAGE_FORMATS, QUALITIES } from "../../agent/images/request.ts";
import { CHATGPT } from "../../agent/models/credentials.ts";
import type { ModelOptions } from "../../agent/options.ts";
import { builtInTool } from "../../kernel/built-in-tools.ts";
import type { Capability } from "../../kernel/capability.ts";
import { object, text } from "../schema.ts";
import type { ImageInput } from "./generate.ts";

/** `false` takes the tool away. */
export type ImageSettings = false | { model?: string; timeoutMs?: number };

export const IMAGE_SETTINGS: object = {
  ...object(
    { model: { type: "string", minLength: 1 }, timeoutMs: { type: "integer", minimum: 1, maximum: 3_600_000 } },
    [],
  ),
  type: ["object", "boolean"],
  not: { const: true },
};

/** For reading and saving files, so that the drawing's own timeout comes first. */
const SPARE_MS = 30_000;

/** By a look that loads no catalog, as every start pays for it. */
async function hasOpenAi({ env, apiKey, baseUrl, model = "", credentials }: ModelOptions): Promise<boolean> {
  if (env.OPENAI_API_KEY?.trim() || (apiKey && !baseUrl && /^(openai\b|gpt(?!-oss))/.test(model))) return true;
  const stored = await credentials?.read().catch(() => undefined); // Whatever needs a model reports that.
  return !!(stored?.openai ?? stored?.[CHATGPT]);
}

/** `generate_image`. Whether it is on offer is settled at the start, so that no request's prefix changes for it. */
export const images = (options: ModelOptions, settings: ImageSettings = {}): Capability => ({
  name: "images",
  async setup(ctx) {
    if (!settings) return;
    const { model, timeoutMs = DEFAULT_DRAWING_TIMEOUT_MS } = settings;
    const tool = builtInTool<ImageInput>({
      name: "generate_image",
      description:
        "Draws one picture from words, or edits reference pictures, and shows it to you. It costs money and can take " +
        "minutes. Give a path to keep it.",
      parameters: object(
        {
          prompt: { ...text("What to draw, or what to change"), pattern: "\\S", maxLength: 32_000 },
          path: text("Where to save it, from the project's root"),
          references: {
            type: "array",
            items: { type: "string" },
            maxItems: MAX_PICTURES.count,
            description: "Paths of pictures to start from",
          },
          size: {
            ...text('"auto", or like "1024x1024", "1536x1024" or "1024x1536"'),
            pattern: "^(auto|[1-9]\\d{2,3}x[1-9]\\d{2,3})$",
            default: "auto",
          },
          quality: { type: "string", enum: QUALITIES, default: "auto" },
          format: { type: "string", enum: IMAGE_FORMATS, description: "By default the path's, or png" },
        },
        ["prompt"],
      ),
      timeoutMs: timeoutMs + SPARE_MS,
      run: async (input, call) =>
        (await import("./generate.ts")).generate({ ctx, options, model, timeoutMs }, input, call),
    });
    // Without a model to draw with, the tool is not offered, but a call of it still explains what is missing.
    if (model !== undefined || (await hasOpenAi(options))) ctx.tool(tool);
    else ctx.fallbackTool(tool);
  },
});

import * as Type from "typebox/type";
import { DEFAULT_DRAWING_TIMEOUT_MS, ImageInput } from "../../agent/images/request.ts";
import { CHATGPT } from "../../agent/models/credentials.ts";
import type { ModelOptions } from "../../agent/options.ts";
import { strictObject } from "../../base/schema.ts";
import type { Capability } from "../../kernel/capability.ts";
import { builtInTool } from "../built-in-tool.ts";

const ImageOptions = strictObject({
  model: Type.Optional(Type.String({ minLength: 1 })),
  timeoutMs: Type.Optional(Type.Integer({ minimum: 1, maximum: 3_600_000 })),
});

/** `images` in the user's settings; `false` removes the tool. Not a TypeBox union, whose errors would be vaguer. */
export type ImageSettings = false | Type.Static<typeof ImageOptions>;
export const ImageSettings = Type.Unsafe<ImageSettings>({
  ...ImageOptions,
  type: ["object", "boolean"],
  not: { const: true },
});

/** Extra time for reading and saving files, so that the drawing's own timeout comes first. */
const SPARE_MS = 30_000;

/** Whether OpenAI credentials are at hand. It runs at every start, so it doesn't load the model catalog. */
async function hasOpenAi({ env, apiKey, baseUrl, model = "", credentials }: ModelOptions): Promise<boolean> {
  if (env.OPENAI_API_KEY?.trim() || (apiKey && !baseUrl && /^(openai\b|gpt(?!-oss))/.test(model))) return true;
  const stored = await credentials?.read().catch(() => undefined); // An unreadable file is reported when a model is used.
  return !!(stored?.openai ?? stored?.[CHATGPT]);
}

/** The tool `generate_image`. It is listed or not for the whole run, since a change would miss the prompt cache. */
export const images = (options: ModelOptions, settings: ImageSettings = {}): Capability => ({
  name: "images",
  async setup(ctx) {
    if (!settings) return;
    const { model, timeoutMs = DEFAULT_DRAWING_TIMEOUT_MS } = settings;
    const tool = builtInTool({
      name: "generate_image",
      description:
        "Draws one picture from words, or edits reference pictures, and shows it to you. It costs money and can take " +
        "minutes. Give a path to keep it.",
      parameters: ImageInput,
      timeoutMs: timeoutMs + SPARE_MS,
      run: async (input, call) =>
        (await import("./generate.ts")).generate({ ctx, options, model, timeoutMs }, input, call),
    });
    // Without a model to draw with, the tool is not offered, but a call of it still explains what is missing.
    if (model !== undefined || (await hasOpenAi(options))) ctx.tool(tool);
    else ctx.fallbackTool(tool);
  },
});

// Drawing is billed in two parts: the driver, which is the model that calls OpenAI's image tool, and the picture.
import type { Usage } from "../../kernel/events.ts";
import { countTextTokens, PICTURE_TOKENS } from "../context/estimate.ts";
import type { Price } from "../models/price.ts";
import { NO_USAGE } from "../models/usage-total.ts";
import type { ImageRequest } from "./request.ts";
import { INSTRUCTIONS, type StreamState } from "./stream.ts";

export const IMAGE_MODEL = "openai/image_generation";

/** The catalog's price for gpt-image-2.6-sunburst, which the tool uses unless it is told otherwise. */
export const IMAGE_PRICE: Price = { input: 8, output: 30, cacheRead: 2, cacheWrite: 8 };

/** Tokens for a picture of 1024 by 1024 pixels. The figures are high guesses, and were not measured. */
const TOKENS_BY_QUALITY: Record<ImageRequest["quality"], number> = { low: 400, medium: 2000, high: 8000, auto: 8000 };
const USUAL_PIXELS = 1024 * 1024;
const LARGEST_AUTO_SIZE = "1536x1024";
/** Covers the provider's instructions for its tool, or the driver's rewording of the prompt. */
const OVERHEAD_TOKENS = 2500;

export const estimateInputTokens = ({ prompt, references }: ImageRequest): number =>
  countTextTokens(INSTRUCTIONS + prompt) + references.length * PICTURE_TOKENS + OVERHEAD_TOKENS;

export function estimatePictureTokens({ size, quality }: ImageRequest): number {
  const [width = 0, height = 0] = (size === "auto" ? LARGEST_AUTO_SIZE : size).split("x").map(Number);
  return Math.ceil(TOKENS_BY_QUALITY[quality] * Math.max(1, (width * height) / USUAL_PIXELS));
}

/** Uses the provider's counts. Where it gave none, estimates the most that it may have done. */
export function computeCharges(
  request: ImageRequest,
  state: StreamState,
  wasSent: boolean,
): { driver: Usage; picture: Usage } {
  if (!wasSent || (state.response?.status ?? 0) >= 400) return { driver: NO_USAGE, picture: NO_USAGE };
  const asked = { ...NO_USAGE, inputTokens: estimateInputTokens(request) };
  const mayBeDrawn = state.item !== undefined || (!state.isFinished && !state.error);
  return {
    driver: state.usage ?? asked,
    picture: state.imageUsage ?? (mayBeDrawn ? { ...asked, outputTokens: estimatePictureTokens(request) } : NO_USAGE),
  };
}

// A picture is billed twice: for the tokens of the model that is asked, and for the hosted tool's own.
import type { Usage } from "../../kernel/events.ts";
import { countTextTokens, PICTURE_TOKENS } from "../context/estimate.ts";
import type { Price } from "../models/price.ts";
import { NO_USAGE } from "../models/usage-total.ts";
import type { ImageRequest } from "./request.ts";
import { INSTRUCTIONS, type StreamState } from "./stream.ts";

export const IMAGE_MODEL = "openai/image_generation";

/** The catalog's price for gpt-image-2.6-sunburst, which the tool uses unless it is told otherwise. */
export const IMAGE_PRICE: Price = { input: 8, output: 30, cacheRead: 2, cacheWrite: 8 };

/** For 1024 by 1024 pixels. They were chosen to be on the high side, and not measured. */
const TOKENS_BY_QUALITY: Record<ImageRequest["quality"], number> = { low: 400, medium: 2000, high: 8000, auto: 8000 };
const USUAL_PIXELS = 1024 * 1024;
const LARGEST_AUTO_SIZE = "1536x1024";
/** The provider's own instructions for its tool, or the model's rewording of the prompt. */
const OVERHEAD_TOKENS = 2500;

export const estimateInputTokens = ({ prompt, references }: ImageRequest): number =>
  countTextTokens(INSTRUCTIONS + prompt) + references.length * PICTURE_TOKENS + OVERHEAD_TOKENS;

export function estimatePictureTokens({ size, quality }: ImageRequest): number {
  const [width = 0, height = 0] = (size === "auto" ? LARGEST_AUTO_SIZE : size).split("x").map(Number);
  return Math.ceil(TOKENS_BY_QUALITY[quality] * Math.max(1, (width * height) / USUAL_PIXELS));
}

/** The provider's counts, and where it gave none, the estimate of all that it may have gone on to do. */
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

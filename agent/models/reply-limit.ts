import type { Api, Model } from "@earendil-works/pi-ai";
import type { Thinking } from "../options.ts";

const MAX_REPLY_TOKENS = 32_000;
const MAX_LONG_THINKING_TOKENS = 64_000;
/** In a context that is fuller than this, the provider is left to say whether the request fits. */
const MIN_ROOM_TOKENS = 256;
/** Anthropic's least budget for thinking, and the room that pi keeps for the answer after it. */
const MIN_WITH_THINKING_BUDGET = 1024 + 1024;

interface ReplyLimit {
  maxOutputTokens: number;
  leastOutputTokens?: number;
  /** It is the end of the context window that sets it. */
  isByContext: boolean;
}

/** What to ask the gates for. */
export function replyLimit(
  model: Model<Api>,
  thinking: Thinking,
  inputTokens: number,
  canBeLimited: boolean,
): ReplyLimit {
  if (!canBeLimited)
    return { maxOutputTokens: model.maxTokens, leastOutputTokens: model.maxTokens, isByContext: false };
  const thinksLong = ["high", "xhigh", "max"].includes(thinking);
  const usual = Math.min(model.maxTokens, thinksLong ? MAX_LONG_THINKING_TOKENS : MAX_REPLY_TOKENS);
  const hasThinkingBudget =
    thinking !== "off" &&
    (model.api === "anthropic-messages" || model.api === "bedrock-converse-stream") &&
    !(model.compat && "forceAdaptiveThinking" in model.compat && model.compat.forceAdaptiveThinking);
  const leastOutputTokens = hasThinkingBudget ? MIN_WITH_THINKING_BUDGET : undefined;
  const room = Math.max(model.contextWindow - inputTokens, leastOutputTokens ?? MIN_ROOM_TOKENS);
  const isByContext = model.contextWindow > 0 && room < usual;
  return { maxOutputTokens: isByContext ? room : usual, leastOutputTokens, isByContext };
}

/** Where each wire format has it. */
const LIMIT_PATHS = [
  "max_tokens",
  "max_completion_tokens",
  "max_output_tokens",
  "maxTokens",
  "config.maxOutputTokens",
  "inferenceConfig.maxTokens",
  "options.maxTokens",
].map((place) => place.split("."));

/** pi takes `maxTokens` as a wish, and may raise it or leave it out. What counts is the payload. */
export function findPayloadLimit(payload: unknown): number | undefined {
  const found = LIMIT_PATHS.map((steps) => steps.reduce((at, step): unknown => Object(at)[step], payload));
  return found.find((limit) => typeof limit === "number");
}

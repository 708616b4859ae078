import type { Api, Model } from "@earendil-works/pi-ai";
import type { Thinking } from "../options.ts";

const MAX_REPLY_TOKENS = 32_000;
const MAX_LONG_THINKING_TOKENS = 64_000;
/** With less room than this in the context window, rho still asks for this much, and the provider decides. */
const MIN_ROOM_TOKENS = 256;
/** Anthropic's smallest budget for thinking, plus the room that pi keeps for the reply after it. */
const MIN_WITH_THINKING_BUDGET = 1024 + 1024;

interface ReplyLimit {
  maxOutputTokens: number;
  leastOutputTokens?: number;
  /** Whether the room left in the context window is what sets the limit. */
  isByContext: boolean;
}

/** Computes the `maxOutputTokens` to request. The budget's gate may still lower it. */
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

/** Where each provider's payload holds the limit on the reply. */
const LIMIT_PATHS = [
  "max_tokens",
  "max_completion_tokens",
  "max_output_tokens",
  "maxTokens",
  "config.maxOutputTokens",
  "inferenceConfig.maxTokens",
  "options.maxTokens",
].map((place) => place.split("."));

/** Reads the limit that is really sent, because pi may raise `maxTokens` or leave it out. */
export function findPayloadLimit(payload: unknown): number | undefined {
  const found = LIMIT_PATHS.map((steps) => steps.reduce((at, step): unknown => Object(at)[step], payload));
  return found.find((limit) => typeof limit === "number");
}

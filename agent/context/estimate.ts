// Estimates how many tokens a request has, for the budget and for compaction.
import type { Api, AssistantMessage, Message, Model, Tool } from "@earendil-works/pi-ai";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import type { Usage } from "../../kernel/events.ts";
import { countPdfPages, PAGE_TOKENS } from "../attachments/blocks.ts";
import { mapSplit } from "../models/price.ts";

/** A provider adds its own instructions to a list of tools, and some framing to each part of a request. */
const TOOLS_OVERHEAD_TOKENS = 600;
const PART_OVERHEAD_TOKENS = 16;
/** About the most that a provider counts for one picture, having scaled it down. */
export const PICTURE_TOKENS = 5000;

/** rho counts with OpenAI's tokenizer, and multiplies by this. Other providers' can give more tokens for a text. */
const MARGINS = { openai: 1.1, other: 1.5 };

/** The tokenizer's time grows with the square of a word's length, so it gets text in slices. */
const SLICE_CHARS = 1000;
/** A longer text is estimated from this many evenly spread slices, so that counting never blocks the process. */
const MAX_SLICES = 100;

const AS_TEXT = { disallowedSpecial: new Set<string>() };

export interface Request {
  systemPrompt: string;
  tools: Tool[];
  messages: Message[];
}

export function countTextTokens(text: string): number {
  const step = Math.max(SLICE_CHARS, Math.ceil(text.length / MAX_SLICES));
  let tokens = 0;
  for (let at = 0; at < text.length; at += step) {
    const slice = text.slice(at, at + SLICE_CHARS);
    tokens += (countTokens(slice, AS_TEXT) * Math.min(step, text.length - at)) / slice.length;
  }
  return Math.ceil(tokens);
}

/** Returns the text that a model reads in a message, without pictures' bytes or signatures. */
const toPlainText = ({ content }: Message): string =>
  typeof content === "string"
    ? content
    : content
        .map((block) => {
          if (block.type === "toolCall") return `${block.id} ${block.name} ${JSON.stringify(block.arguments)}`;
          return block.type === "image" ? "[picture]" : block.type === "text" ? block.text : block.thinking;
        })
        .join("\n");

const countPictures = ({ content }: Message): number =>
  typeof content === "string" ? 0 : content.filter(({ type }) => type === "image").length;

const preamble = ({ systemPrompt, tools }: Request): string[] => [
  systemPrompt,
  ...tools.map((tool) => JSON.stringify(tool)),
];

/** Estimates a request as the provider's count for the previous one, plus a local count of what was added since. */
export class Estimator {
  readonly #margin: number;
  #counted: { tokens: number; preamble: Set<string>; messages: Message[] } | undefined;
  readonly #sizes = new WeakMap<Message, { content: Message["content"]; tokens: number }>();

  constructor({ provider }: Model<Api>) {
    this.#margin = provider === "openai" ? MARGINS.openai : MARGINS.other;
  }

  #estimateText(text: string): number {
    return Math.ceil(countTextTokens(text) * this.#margin) + PART_OVERHEAD_TOKENS;
  }

  #estimateMessage(message: Message): number {
    const known = this.#sizes.get(message);
    if (known?.content === message.content) return known.tokens;
    const tokens =
      this.#estimateText(toPlainText(message)) +
      countPictures(message) * PICTURE_TOKENS +
      countPdfPages(message) * PAGE_TOKENS;
    this.#sizes.set(message, { content: message.content, tokens });
    return tokens;
  }

  estimate(request: Request): number {
    const continues = this.#counted?.messages.every((before, index) => {
      const now = request.messages[index];
      if (now?.role !== before.role) return false;
      return (
        now.content === before.content ||
        (toPlainText(now) === toPlainText(before) && countPdfPages(now) === countPdfPages(before))
      );
    });
    const counted = continues ? this.#counted : undefined;
    const added = [
      ...preamble(request).flatMap((part) => (counted?.preamble.has(part) ? [] : [this.#estimateText(part)])),
      ...request.messages.slice(counted?.messages.length).map((message) => this.#estimateMessage(message)),
    ];
    const start = counted?.tokens ?? (request.tools.length > 0 ? TOOLS_OVERHEAD_TOKENS : 0);
    return added.reduce((sum, tokens) => sum + tokens, start);
  }

  /** Remembers the provider's count, for later requests that start with this request and its reply. */
  learn(request: Request, reply: AssistantMessage): void {
    const { input, output, cacheRead, cacheWrite } = reply.usage;
    if (input + cacheRead + cacheWrite === 0) return;
    this.#counted = {
      tokens: input + cacheRead + cacheWrite + output + PART_OVERHEAD_TOKENS,
      preamble: new Set(preamble(request)),
      messages: [...request.messages, reply],
    };
  }

  /** Returns the provider's figures for a reply, with estimates where it gave none or the reply was cut short. */
  computeUsage(reply: AssistantMessage, allowed: { inputTokens: number; maxOutputTokens: number }): Usage {
    // Boundary: server -> budget. Negative counts are zeroed, or they would lower the recorded spending.
    const figure = (value: number): number => (Number.isFinite(value) && value > 0 ? value : 0);
    const { usage } = reply;
    const { input, output, cacheRead, cacheWrite } = mapSplit((kind) => figure(usage[kind]));
    const isCounted = output > 0 && reply.stopReason !== "error" && reply.stopReason !== "aborted";
    const received = isCounted || reply.content.length === 0 ? 0 : this.#estimateText(toPlainText(reply));
    return {
      inputTokens: input + cacheRead + cacheWrite > 0 ? input : allowed.inputTokens,
      outputTokens: Math.max(output, Math.min(received, allowed.maxOutputTokens)),
      cacheReadTokens: cacheRead,
      cacheWriteTokens: cacheWrite,
      ...(isCounted && usage.cost.totalFromProvider && { billedUsd: figure(usage.cost.total) }),
    };
  }
}

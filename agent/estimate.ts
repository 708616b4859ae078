import type { AssistantMessage, Message, Tool } from "@earendil-works/pi-ai";
import type { Usage } from "../kernel/events.ts";

/** What a provider wraps around a request (such as its instructions on using tools), and around each part. */
const REQUEST_OVERHEAD_TOKENS = 800;
const PART_OVERHEAD_TOKENS = 32;

export interface Request {
  systemPrompt: string;
  tools: Tool[];
  messages: Message[];
}

/** Tokenizers differ, but none makes more than one token of a byte. */
const bound = (json: string): number => Buffer.byteLength(json) + PART_OVERHEAD_TOKENS;
const preamble = ({ systemPrompt, tools }: Request): string[] =>
  [systemPrompt, ...tools].map((part) => JSON.stringify(part));

/** Bounds the input of a conversation's next request: what the provider last counted, plus a bound on what is new. */
export class InputEstimator {
  #counted = { tokens: REQUEST_OVERHEAD_TOKENS, preamble: new Set<string>(), messages: [] as Message[] };

  estimate(request: Request): number {
    const continues = this.#counted.messages.every(
      (message, index) => message.content === request.messages[index]?.content,
    );
    const counted = continues ? this.#counted : { tokens: REQUEST_OVERHEAD_TOKENS, preamble: new Set(), messages: [] };
    const added = [
      ...preamble(request).filter((part) => !counted.preamble.has(part)),
      ...request.messages.slice(counted.messages.length).map(({ content }) => JSON.stringify(content)),
    ];
    return added.reduce((tokens, part) => tokens + bound(part), counted.tokens);
  }

  /** Takes the provider's count. It serves requests that start with this one and its reply. */
  learn(request: Request, reply: AssistantMessage): void {
    const { usage } = reply;
    const input = usage.input + usage.cacheRead + usage.cacheWrite;
    if (input === 0) return;
    this.#counted = {
      tokens: input + usage.output + PART_OVERHEAD_TOKENS,
      preamble: new Set(preamble(request)),
      messages: [...request.messages, reply],
    };
  }
}

/** What to charge for a reply: the provider's figures, and an estimate wherever it gave none or was cut short. */
export function usageOf(reply: AssistantMessage, allowed: { inputTokens: number; maxOutputTokens: number }): Usage {
  const { input, output, cacheRead, cacheWrite } = reply.usage;
  const isCounted = output > 0 && reply.stopReason !== "error" && reply.stopReason !== "aborted";
  const received = reply.content.length > 0 ? bound(JSON.stringify(reply.content)) : 0;
  return {
    inputTokens: input + cacheRead + cacheWrite > 0 ? input : allowed.inputTokens,
    outputTokens: isCounted ? output : Math.max(output, Math.min(received, allowed.maxOutputTokens)),
    cacheReadTokens: cacheRead,
    cacheWriteTokens: cacheWrite,
  };
}

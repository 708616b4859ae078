import type { Usage } from "../../kernel/events.ts";
import { computeCost, mapSplit, type Price, sumSplit, toTokenSplit, ZERO } from "./price.ts";

export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };

/** Adds up the tokens and dollars of requests to one model. */
export class UsageTotal {
  readonly model: string;
  readonly price: Price | undefined;
  #tokens = ZERO;
  #usd = ZERO;

  constructor(model: string, price: Price | undefined) {
    this.model = model;
    this.price = price;
  }

  add(usage: Usage): this {
    const [tokens, usd = ZERO] = [toTokenSplit(usage), computeCost(this.price, usage)];
    this.#tokens = mapSplit((kind) => this.#tokens[kind] + tokens[kind]);
    this.#usd = mapSplit((kind) => this.#usd[kind] + usd[kind]);
    return this;
  }

  get total(): Usage & { usd: number | null } {
    const { input, output, cacheRead, cacheWrite } = this.#tokens;
    const usd = sumSplit(this.#usd) || (this.price ? 0 : null);
    return { inputTokens: input, outputTokens: output, cacheReadTokens: cacheRead, cacheWriteTokens: cacheWrite, usd };
  }

  /** The fields of a session's `usage` entry, which pi adds to its totals. `undefined` if nothing was spent. */
  entry(kind: string): Record<string, unknown> | undefined {
    const totalTokens = sumSplit(this.#tokens);
    if (totalTokens === 0) return undefined;
    const [, provider = "endpoint", model] = /^(?:([\w-]+)\/)?(.*)$/s.exec(this.model) ?? [];
    const cost = { ...this.#usd, total: sumSplit(this.#usd) };
    return { kind, provider, model, usage: { ...this.#tokens, totalTokens, cost } };
  }
}

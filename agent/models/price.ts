import type { ModelRequest } from "../../kernel/capability.ts";
import type { Usage } from "../../kernel/events.ts";

/** An amount for each kind of token. */
export interface Split {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

/** US dollars for a million tokens. A tier prices the whole of any request with more input than `inputTokensAbove`. */
export interface Price extends Split {
  tiers?: (Split & { inputTokensAbove: number })[];
}

/** One of a subscription's usage limits over a period of `minutes`, as its provider last reported it. */
export interface Window {
  name: string;
  usedPercent: number;
  minutes: number | null;
  /** In milliseconds since 1970. */
  resetsAt: number | null;
}

/** What rho tells the budget about a request. A request from a program's own runtime may lack all these fields. */
export interface PricedRequest extends ModelRequest {
  /** Absent if the price is not known. */
  readonly price?: Price;
  /** Tells the user how to set a price, for the error about a model that has none. */
  readonly howToPrice?: string;
  /** A subscription pays for the request, so `price` is only what the API would have charged. */
  readonly subscription?: boolean;
  /** A gate may not lower the reply's limit below this: the reply would be useless, or the provider takes no limit. */
  readonly leastOutputTokens?: number;
  /** A gate that lowers `maxOutputTokens` explains why here, in case the reply is cut off at that limit. */
  ifCutOff?: string;
}

declare module "../../kernel/events.ts" {
  interface Events {
    "model.windows": { subscription: string; windows: Window[] };
  }
}

export const ZERO: Split = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
export const FREE: Price = ZERO;

export const sumSplit = ({ input, output, cacheRead, cacheWrite }: Split): number =>
  input + output + cacheRead + cacheWrite;

export const mapSplit = (amount: (kind: keyof Split) => number): Split => ({
  input: amount("input"),
  output: amount("output"),
  cacheRead: amount("cacheRead"),
  cacheWrite: amount("cacheWrite"),
});

export const toTokenSplit = (usage: Usage): Split => mapSplit((kind) => usage[`${kind}Tokens`]);

/** Returns the dollars for one token of each kind, in a request with this much input. */
export function getRates(price: Price, inputTokens: number): Split {
  const tier = price.tiers
    ?.toSorted((a, b) => b.inputTokensAbove - a.inputTokensAbove)
    .find(({ inputTokensAbove }) => inputTokens > inputTokensAbove);
  return mapSplit((kind) => (tier ?? price)[kind] / 1e6);
}

/** Returns dollars by kind of token. A `billedUsd` is split in proportion to the listed costs, or else the tokens. */
export function computeCost(price: Price | undefined, usage: Usage): Split | undefined {
  const tokens = toTokenSplit(usage);
  const rates = price && getRates(price, sumSplit(tokens) - tokens.output);
  const listed = rates && mapSplit((kind) => tokens[kind] * rates[kind]);
  const { billedUsd } = usage;
  if (billedUsd === undefined || sumSplit(tokens) === 0) return listed;
  const shares = listed && sumSplit(listed) > 0 ? listed : tokens;
  return mapSplit((kind) => (billedUsd * shares[kind]) / sumSplit(shares));
}

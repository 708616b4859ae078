import type { ModelRequest } from "../../kernel/capability.ts";
import type { Usage } from "../../kernel/events.ts";

/** An amount for each kind of token. */
export interface Split {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

/** US dollars for a million tokens. A tier prices the whole of a request whose input is above its mark. */
export interface Price extends Split {
  tiers?: (Split & { inputTokensAbove: number })[];
}

/** One of a subscription's allowances, as its provider last reported it. */
export interface Window {
  name: string;
  usedPercent: number;
  minutes: number | null;
  /** In milliseconds since 1970. */
  resetsAt: number | null;
}

/** What rho's own senders tell the budget about a request. A request from a program's runtime may have none of it. */
export interface PricedRequest extends ModelRequest {
  /** Absent if it is not known. */
  readonly price?: Price;
  /** A remedy, for a model with no price. */
  readonly howToPrice?: string;
  /** A subscription pays for it, so its price is notional. */
  readonly subscription?: boolean;
  /** The request is no use with a lower limit on its reply, or the provider takes none. */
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

/** Dollars for one token, in a request with this much input. */
export function getRates(price: Price, inputTokens: number): Split {
  const tier = price.tiers
    ?.toSorted((a, b) => b.inputTokensAbove - a.inputTokensAbove)
    .find(({ inputTokensAbove }) => inputTokens > inputTokensAbove);
  return mapSplit((kind) => (tier ?? price)[kind] / 1e6);
}

/** In dollars. A provider's bill is split as the price would split it, and with no price, as the tokens are. */
export function computeCost(price: Price | undefined, usage: Usage): Split | undefined {
  const tokens = toTokenSplit(usage);
  const rates = price && getRates(price, sumSplit(tokens) - tokens.output);
  const listed = rates && mapSplit((kind) => tokens[kind] * rates[kind]);
  const { billedUsd } = usage;
  if (billedUsd === undefined || sumSplit(tokens) === 0) return listed;
  const shares = listed && sumSplit(listed) > 0 ? listed : tokens;
  return mapSplit((kind) => (billedUsd * shares[kind]) / sumSplit(shares));
}

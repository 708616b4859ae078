import { getRates, type PricedRequest, type Split } from "../../agent/models/price.ts";
import { RhoError } from "../../base/errors.ts";

/** `tokens` and `usd` are for a run, which is one process. `Infinity` is no limit. */
export interface Limits {
  tokens?: number;
  usd?: number;
  dailyTokens?: number;
  dailyUsd?: number;
}

const DEFAULT_BUDGET_TOKENS = 100_000_000;
const DEFAULT_DAILY_USD = 25;

/** With less room than this, a request would pay for its input and get no useful reply. */
export const MIN_REPLY_TOKENS = 256;

/** Allows for floating-point error in sums of dollars. It is less than any token costs, so it buys nothing. */
const ROUNDING_USD = 1e-11;

const KINDS = [
  { key: "tokens", period: "run", unit: "tokens", flag: "--budget-tokens", usual: DEFAULT_BUDGET_TOKENS },
  { key: "usd", period: "run", unit: "usd", flag: "--budget-usd", usual: Number.POSITIVE_INFINITY },
  { key: "dailyTokens", period: "day", unit: "tokens", flag: "--daily-tokens", usual: Number.POSITIVE_INFINITY },
  { key: "dailyUsd", period: "day", unit: "usd", flag: "--daily-usd", usual: DEFAULT_DAILY_USD },
] as const;

export interface Limit {
  period: "run" | "day";
  unit: "tokens" | "usd";
  amount: number;
  howToRaise: string;
}

/** The limits in a project's own file. They can only lower the user's. */
export interface ProjectLimits {
  file?: string;
  limits: Limits;
}

export type Amounts = Record<Limit["unit"], number>;
type BudgetStatus = Record<Limit["period"], { spent: Amounts; held: Amounts }>;

export function resolveLimits(userLimits: Limits, project?: ProjectLimits): Limit[] {
  return KINDS.flatMap(({ key, period, unit, flag, usual }) => {
    const own = userLimits[key] ?? usual;
    if (!(own >= 0) || (unit === "tokens" && Number.isFinite(own) && !Number.isSafeInteger(own))) {
      throw new RhoError("invalid_input", {
        problem: `${own} is not a number of ${unit === "usd" ? "dollars" : unit}.`,
        remedy: `Give ${flag} ${unit === "usd" ? "a number, such as 2.50" : "a whole number, such as 200000"}.`,
      });
    }
    const amount = Math.min(own, project?.limits[key] ?? own);
    const permanently = `, or with "${key}" in RHO_HOME/settings.json. A new day starts at midnight`;
    const howToRaise =
      amount < own
        ? `The project's ${project?.file} sets that limit: raise it there, and start rho again after \`rho accept\`.`
        : `Raise the limit with ${flag} N${period === "day" ? permanently : ""}.`;
    return Number.isFinite(amount) ? [{ period, unit, amount, howToRaise }] : [];
  });
}

export const dollars = (usd: number): string =>
  `$${usd.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: usd < 1 ? 4 : 2 })}`;

const formatAmount = ({ unit }: Limit, amount: number): string =>
  unit === "usd" ? dollars(amount) : amount.toLocaleString("en");

const describeLimit = (limit: Limit): string =>
  `${limit.period === "day" ? "daily " : ""}budget of ${formatAmount(limit, limit.amount)}${limit.unit === "usd" ? "" : " tokens"}`;

/** The most that a token of a request can cost, given that any of its input may be written to the cache. */
export function worstRates({ price, inputTokens }: PricedRequest): Pick<Split, "input" | "output"> | undefined {
  if (!price) return undefined;
  const { input, output, cacheRead, cacheWrite } = getRates(price, inputTokens);
  return { input: Math.max(input, cacheRead, cacheWrite), output };
}

/** Returns the longest reply that every limit allows. Throws if that is too short to be of use. */
export function fitReplyToLimits(
  request: PricedRequest,
  limits: Limit[],
  status: BudgetStatus,
): Pick<PricedRequest, "maxOutputTokens" | "ifCutOff"> {
  let { maxOutputTokens, ifCutOff } = request;
  const leastTokens = Math.min(maxOutputTokens, request.leastOutputTokens ?? MIN_REPLY_TOKENS);
  for (const limit of limits) {
    const rates = limit.unit === "usd" ? worstRates(request) : { input: 1, output: 1 };
    if (!rates) {
      throw new RhoError("no_price", {
        problem: `rho knows no price for ${request.model}, so it can't keep to the ${describeLimit(limit)}. Nothing was sent.`,
        remedy: request.howToPrice,
      });
    }
    if (rates.input + rates.output === 0) continue;
    const spent = status[limit.period].spent[limit.unit];
    const held = status[limit.period].held[limit.unit];
    const left = limit.amount - spent - held + (limit.unit === "usd" ? ROUNDING_USD : 0);
    const input = request.inputTokens * rates.input;
    const needed = input + leastTokens * rates.output;
    if (needed > left) {
      const holders = limit.period === "day" ? "calls that are under way or were killed" : "calls under way";
      const why =
        leastTokens > MIN_REPLY_TOKENS
          ? `, as its reply can't be held below ${leastTokens.toLocaleString("en")} tokens`
          : "";
      throw new RhoError("budget_exceeded", {
        problem:
          `The ${describeLimit(limit)} doesn't cover the next model call: ${formatAmount(limit, spent)} are spent` +
          `${held > 0 ? `, ${formatAmount(limit, held)} are held for ${holders}` : ""}, ` +
          `and it needs room for ${formatAmount(limit, needed)}${why}. It was not sent.`,
        remedy: limit.howToRaise,
      });
    }
    const roomTokens = Math.floor((left - input) / rates.output);
    if (roomTokens < maxOutputTokens) {
      maxOutputTokens = roomTokens;
      ifCutOff = `That was all that the ${describeLimit(limit)} had left. ${limit.howToRaise}`;
    }
  }
  return { maxOutputTokens, ifCutOff };
}

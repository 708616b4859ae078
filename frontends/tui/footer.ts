import type { App } from "../../app/app.ts";
import { dollars, type UsageReport } from "../../app/models/models.ts";
import type { Status } from "../../app/service/upkeep.ts";
import type { Event } from "../../kernel/events.ts";
import type { Flags } from "../shared/command-line/cli.ts";
import { bold, dim, red, type Text, yellow } from "../shared/text.ts";
import { beside, flow } from "./layout.ts";

/** A budget is shown as a warning from this share on. */
const NEARLY_SPENT = 0.8;

const tokens = (amount: number): string =>
  amount < 1000 ? String(amount) : amount < 1e6 ? `${+(amount / 1e3).toFixed(1)}k` : `${+(amount / 1e6).toFixed(1)}M`;

function against(spent: number, limit: number | null, unit: (amount: number) => string, words: string): Text {
  const isLimited = limit !== null && Number.isFinite(limit);
  const style = isLimited && spent >= limit * NEARLY_SPENT ? yellow : dim;
  return style(`${unit(spent)}${isLimited ? ` of ${unit(limit)}` : ""} ${words}`);
}

/** The model, the budget, the generation and safe mode. */
export class Footer {
  /** Null if there is none. */
  model: string | null | undefined;
  status: Status | undefined;
  today: UsageReport["today"] | undefined;
  readonly #limits: { tokens: number; usd: number };
  #spent = { tokens: 0, usd: 0 };

  constructor({ projectSettings: { budget } }: App, { budgetTokens, budgetUsd }: Flags) {
    const least = (...limits: (number | undefined)[]): number => Math.min(...limits.filter((one) => one !== undefined));
    this.#limits = { tokens: least(budgetTokens, budget.tokens), usd: least(budgetUsd, budget.usd) };
  }

  hear(event: Event): void {
    if (event.type === "agent.start" || event.type === "agent.model") this.model = event.model;
    if (event.type === "budget.spent") this.#spent = { tokens: event.spentTokens, usd: event.spentUsd };
  }

  /** What this run has spent, against its own limits. */
  get run(): Text[] {
    const [spent, limits] = [this.#spent, this.#limits];
    const isPriced = spent.usd > 0 || Number.isFinite(limits.usd);
    return [
      against(spent.tokens, limits.tokens, tokens, "tokens"),
      ...(isPriced ? [against(spent.usd, limits.usd, dollars, "this run")] : []),
    ];
  }

  rows(width: number): Text[] {
    const { model, status, today } = this;
    const paused = status?.safeMode ? 0 : status?.plugins.filter(({ state }) => state === "paused").length;
    const parts = [
      model === null ? yellow("no model") : model && dim(model),
      status && dim(`generation ${status.generation}`),
      status?.safeMode && bold(red("safe mode")),
      paused && yellow(`${paused} paused`),
      ...this.run,
      today && against(today.usd, today.limitUsd, dollars, "today"),
      today && today.limitTokens !== null && against(today.tokens, today.limitTokens, tokens, "tokens today"),
    ];
    return beside("  ", flow(parts, width - 2, dim(" · ")));
  }
}

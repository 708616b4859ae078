import type { Listeners } from "../../../app/service/events.ts";

/** Adds up what this process's model requests used. */
export class Spending {
  readonly total = { input_tokens: 0, output_tokens: 0, cache_read_tokens: 0, cache_write_tokens: 0, cost_usd: 0 };

  follow(events: Listeners): void {
    const { total } = this;
    events.on("model.end", ({ usage }) => {
      if (!usage) return;
      total.input_tokens += usage.inputTokens;
      total.output_tokens += usage.outputTokens;
      total.cache_read_tokens += usage.cacheReadTokens;
      total.cache_write_tokens += usage.cacheWriteTokens;
    });
    events.on("budget.spent", ({ spentUsd }) => {
      total.cost_usd = Number(spentUsd.toFixed(10));
    });
  }

  toString(): string {
    const { cost_usd: dollars, ...kinds } = this.total;
    const tokens = Object.values(kinds).reduce((sum, some) => sum + some);
    return `${tokens.toLocaleString("en")} tokens${dollars > 0 ? ` and $${dollars.toFixed(dollars < 0.1 ? 4 : 2)}` : ""}`;
  }
}

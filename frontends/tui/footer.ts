import type { ChatSession } from "../../app/chat/session.ts";
import { dollars, type UsageReport } from "../../app/models/models.ts";
import type { AgentService } from "../../app/service/agent.ts";
import type { Status } from "../../app/service/generations.ts";
import type { Flags } from "../shared/command-line/cli.ts";
import { bold, dim, red, type Text, yellow } from "../shared/text.ts";
import { flow, prefixRows } from "./layout.ts";

/** Spending turns yellow once it reaches this share of its limit. */
const NEARLY_SPENT = 0.8;

const formatTokens = (amount: number): string =>
  amount < 1000 ? String(amount) : amount < 1e6 ? `${+(amount / 1e3).toFixed(1)}k` : `${+(amount / 1e6).toFixed(1)}M`;

function budgetView(spent: number, limit: number | null, unit: (amount: number) => string, words: string): Text {
  const isLimited = limit !== null && Number.isFinite(limit);
  const style = isLimited && spent >= limit * NEARLY_SPENT ? yellow : dim;
  return style(`${unit(spent)}${isLimited ? ` of ${unit(limit)}` : ""} ${words}`);
}

export class Footer {
  status: Status | undefined;
  today: UsageReport["today"] | undefined;
  readonly #limits: { tokens: number; usd: number };
  readonly #chat: Pick<ChatSession, "model" | "spent">;

  constructor(chat: ChatSession, budget: AgentService["budget"], { budgetTokens, budgetUsd }: Flags) {
    this.#chat = chat;
    const least = (...limits: (number | undefined)[]): number => Math.min(...limits.filter((one) => one !== undefined));
    this.#limits = { tokens: least(budgetTokens, budget.tokens), usd: least(budgetUsd, budget.usd) };
  }

  /** The tokens and dollars that this process has spent, each with its limit if there is one. */
  get run(): Text[] {
    const [spent, limits] = [this.#chat.spent, this.#limits];
    const isPriced = spent.usd > 0 || Number.isFinite(limits.usd);
    return [
      budgetView(spent.tokens, limits.tokens, formatTokens, "tokens"),
      ...(isPriced ? [budgetView(spent.usd, limits.usd, dollars, "this run")] : []),
    ];
  }

  rows(width: number): Text[] {
    const { status, today } = this;
    const model = this.#chat.model?.label;
    const paused = status?.safeMode ? 0 : status?.plugins.filter(({ state }) => state === "paused").length;
    const parts = [
      model === null ? yellow("no model") : model && dim(model),
      status && dim(`generation ${status.generation}`),
      status?.safeMode && bold(red("safe mode")),
      paused && yellow(`${paused} paused`),
      ...this.run,
      today && budgetView(today.usd, today.limitUsd, dollars, "today"),
      today && today.limitTokens !== null && budgetView(today.tokens, today.limitTokens, formatTokens, "tokens today"),
    ];
    return prefixRows("  ", flow(parts, width - 2, dim(" · ")));
  }
}

import { randomUUID } from "node:crypto";
import {
  computeCost,
  type Price,
  type PricedRequest,
  type Split,
  sumSplit,
  toTokenSplit,
} from "../../agent/models/price.ts";
import { errorMessage } from "../../base/errors.ts";
import type {} from "../../generations/events.ts";
import type { Capability, Context } from "../../kernel/capability.ts";
import type { Usage } from "../../kernel/events.ts";
import { type Charge, formatDay, Ledger, type Reservation } from "./ledger.ts";
import {
  type Amounts,
  fitReplyToLimits,
  type Limit,
  type Limits,
  type ProjectLimits,
  resolveLimits,
  worstRates,
} from "./limits.ts";

declare module "../../kernel/events.ts" {
  interface Events {
    /** `usd` is what this request cost, if its model has a price. The other figures are the run's. */
    "budget.spent": { request: number; usd?: Split; spentTokens: number; spentUsd: number; limitTokens: number };
  }
}

export interface BudgetOptions extends Limits {
  /** The folder of the ledger. If absent, no spending is stored and no daily limit applies. */
  home?: string;
  project?: ProjectLimits;
}

interface HeldReservation extends Reservation {
  price: Price | undefined;
  /** The most that the request can cost, which is charged if it reports no usage. */
  atMost: Charge;
}

const NOTHING: Amounts = { tokens: 0, usd: 0 };
const plus = (a: Amounts, b: Amounts): Amounts => ({ tokens: a.tokens + b.tokens, usd: a.usd + b.usd });
const toAmounts = ({ tokens, usd }: Charge): Amounts => ({ tokens: sumSplit(tokens), usd: usd ? sumSplit(usd) : 0 });

function worstCase(request: PricedRequest): Charge {
  const tokens = { input: request.inputTokens, output: request.maxOutputTokens, cacheRead: 0, cacheWrite: 0 };
  const rates = worstRates(request);
  const usd = rates && { ...tokens, input: tokens.input * rates.input, output: tokens.output * rates.output };
  return { tokens, usd };
}

/** Each request reserves the most that it can cost. When it ends, the real cost replaces the reservation. */
class Budget {
  readonly #ctx: Context;
  readonly #limits: Limit[];
  readonly #home: string | undefined;
  readonly #held = new Map<number, HeldReservation>();
  #spent = NOTHING;
  #ledger: Promise<Ledger> | undefined;
  /** The queue of background writes to the ledger. It never rejects. */
  #writing: Promise<unknown> = Promise.resolve();

  constructor(ctx: Context, limits: Limit[], home: string | undefined) {
    this.#ctx = ctx;
    this.#limits = limits.filter(({ period }) => home !== undefined || period === "run");
    this.#home = home;
  }

  /** Opens the ledger on first use, so that a run that calls no model opens nothing. */
  #open(): Promise<Ledger> | undefined {
    if (this.#home === undefined) return undefined;
    this.#ledger ??= Ledger.open(this.#home).catch((error) => {
      this.#ledger = undefined;
      throw error;
    });
    return this.#ledger;
  }

  /** Queues a ledger write. If a `settle` fails, its reservation stays, and counts in place of the real cost. */
  record(write: (ledger: Ledger) => Promise<void>): void {
    const opening = this.#open();
    if (!opening) return;
    this.#writing = Promise.all([opening, this.#writing])
      .then(([ledger]) => write(ledger))
      .catch((error) => this.#ctx.emit("upkeep.failed", { task: "recording usage", message: errorMessage(error) }));
  }

  async reserve(request: PricedRequest & { id: number }): Promise<void> {
    const ledger = await this.#open();
    await this.#writing;
    // Synchronous, so that no other call comes between the check and the reservation.
    const decide = (): Reservation => {
      this.#held.delete(request.id); // An earlier transaction for this request may have failed to commit.
      const day = formatDay(new Date());
      const status = {
        run: { spent: this.#spent, held: this.#held.values().reduce<Amounts>(plus, NOTHING) },
        day: ledger?.totals(day) ?? { spent: NOTHING, held: NOTHING },
      };
      Object.assign(request, fitReplyToLimits(request, this.#limits, status));
      const { model, subscription = false, price } = request;
      const atMost = worstCase(request);
      const held = { id: randomUUID(), day, model, subscription, ...toAmounts(atMost), price, atMost };
      this.#held.set(request.id, held);
      return held;
    };
    await (ledger ? ledger.reserve(decide) : decide());
  }

  release(request: number): void {
    const held = this.#held.get(request);
    this.#held.delete(request);
    if (held) this.record((ledger) => ledger.settle(held));
  }

  settle(request: number, usage: Usage | undefined): void {
    const held = this.#held.get(request);
    if (!held) return;
    this.#held.delete(request);
    const charge = usage ? { tokens: toTokenSplit(usage), usd: computeCost(held.price, usage) } : held.atMost;
    this.#spent = plus(this.#spent, toAmounts(charge));
    this.record((ledger) => ledger.settle(held, charge));
    const limit = this.#limits.find(({ period, unit }) => period === "run" && unit === "tokens");
    this.#ctx.emit("budget.spent", {
      request,
      ...(charge.usd && { usd: charge.usd }),
      spentTokens: this.#spent.tokens,
      spentUsd: this.#spent.usd,
      limitTokens: limit?.amount ?? Number.MAX_SAFE_INTEGER,
    });
  }

  async close(): Promise<void> {
    await this.#writing;
    (await this.#ledger?.catch(() => undefined))?.[Symbol.dispose]();
  }
}

/** Limits the tokens and dollars that a run spends, and that all runs spend in a day. */
export function budget({ home, project, ...userLimits }: BudgetOptions = {}): Capability {
  const limits = resolveLimits(userLimits, project);
  return {
    name: "budget",
    setup(ctx) {
      const budget = new Budget(ctx, limits, home);
      ctx.defer(() => budget.close());
      ctx.gateModel((request) => budget.reserve(request));
      ctx.on("model.refused", ({ request }) => budget.release(request));
      ctx.on("model.end", ({ request, usage }) => budget.settle(request, usage));
      ctx.on("model.windows", ({ subscription, windows, time }) =>
        budget.record((ledger) => ledger.noteWindows(subscription, windows, time)),
      );
    },
  };
}

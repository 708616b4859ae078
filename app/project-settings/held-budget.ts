import { readFileSync } from "node:fs";
import { join } from "node:path";
import { makeFolderDurably, writeDurably } from "../../base/durable.ts";
import { errorCode, RhoError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";

export type Budget = Partial<Record<keyof typeof KEYS, number>>;

const FILE = "project-budget.json";
const KEYS = {
  tokens: "budget_tokens",
  usd: "budget_usd",
  dailyTokens: "daily_tokens",
  dailyUsd: "daily_usd",
} as const;
const LIMITS = Object.keys(KEYS) as (keyof Budget)[];

/**
 * The lowest limits that a project's file has set since a person last accepted it. The agent can edit that file, so a
 * limit in it would otherwise last only until the next run.
 */
export class HeldBudget {
  readonly #state: string;

  constructor(state: string) {
    this.#state = state;
  }

  #read(): Budget {
    const file = join(this.#state, FILE);
    try {
      const untrusted: unknown = JSON.parse(readFileSync(file, "utf8"));
      if (isObject(untrusted) && Object.values(untrusted).every((limit) => typeof limit === "number")) return untrusted;
    } catch (error) {
      if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return {};
    }
    throw new RhoError("corrupt", { problem: `${file} can't be read as limits in JSON.`, remedy: "Delete it." });
  }

  /** A phrase for each limit that `asked` would raise or drop. */
  raisedBy(asked: Budget): string[] {
    const held = this.#read();
    return LIMITS.filter((key) => (held[key] ?? Infinity) < (asked[key] ?? Infinity)).map(
      (key) => `${KEYS[key]} from ${held[key]} to ${asked[key] ?? "your own limit"}`,
    );
  }

  /** Lowers what is held to what is asked, and returns it. */
  async lower(asked: Budget): Promise<Budget> {
    const held = this.#read();
    const lowered = LIMITS.filter((key) => (asked[key] ?? Infinity) < (held[key] ?? Infinity));
    const lowest = { ...held, ...Object.fromEntries(lowered.map((key) => [key, asked[key]])) };
    if (lowered.length > 0) await this.set(lowest);
    return lowest;
  }

  async set(budget: Budget): Promise<void> {
    makeFolderDurably(this.#state);
    writeDurably(join(this.#state, FILE), JSON.stringify(budget));
  }
}

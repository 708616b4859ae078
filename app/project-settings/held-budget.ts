// Remembers the lowest limits that RHO.md has set since a person last accepted it. The agent can edit RHO.md, so
// without this record it could raise a limit for its next run.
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

function readHeldBudget(state: string): Budget {
  const file = join(state, FILE);
  try {
    const untrusted: unknown = JSON.parse(readFileSync(file, "utf8"));
    if (isObject(untrusted) && Object.values(untrusted).every((limit) => typeof limit === "number")) return untrusted;
  } catch (error) {
    if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return {};
  }
  throw new RhoError("corrupt", { problem: `${file} can't be read as limits in JSON.`, remedy: "Delete it." });
}

export function setHeldBudget(state: string, budget: Budget): void {
  makeFolderDurably(state);
  writeDurably(join(state, FILE), JSON.stringify(budget));
}

/** Returns a phrase for each remembered limit that `asked` would raise or drop. */
export function describeRaises(state: string, asked: Budget): string[] {
  const held = readHeldBudget(state);
  return LIMITS.filter((key) => (held[key] ?? Infinity) < (asked[key] ?? Infinity)).map(
    (key) => `${KEYS[key]} from ${held[key]} to ${asked[key] ?? "your own limit"}`,
  );
}

/** Lowers each remembered limit to the one in `asked`, if that is lower, and returns the result. */
export function lowerHeldBudget(state: string, asked: Budget): Budget {
  const held = readHeldBudget(state);
  const lowered = LIMITS.filter((key) => (asked[key] ?? Infinity) < (held[key] ?? Infinity));
  const lowest = { ...held, ...Object.fromEntries(lowered.map((key) => [key, asked[key]])) };
  if (lowered.length > 0) setHeldBudget(state, lowest);
  return lowest;
}

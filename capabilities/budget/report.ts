import { existsSync } from "node:fs";
import { join } from "node:path";
import { formatDay, LEDGER_FILE, Ledger } from "./ledger.ts";
import type { Amounts, Limit } from "./limits.ts";

export interface UsageReport extends ReturnType<Ledger["since"]> {
  /** Everything that counts against the daily limits, including unsettled reservations. */
  today: Amounts & { day: string; limitTokens: number | null; limitUsd: number | null };
}

/** Reports the last `days` days, including today. */
export async function usageReport(home: string, limits: Limit[], days: number): Promise<UsageReport> {
  const date = new Date();
  const day = formatDay(date);
  date.setDate(date.getDate() - days + 1);
  const daily = (wanted: Limit["unit"]): number | null =>
    limits.find(({ period, unit }) => period === "day" && unit === wanted)?.amount ?? null;
  const today = { day, tokens: 0, usd: 0, limitTokens: daily("tokens"), limitUsd: daily("usd") };
  if (!existsSync(join(home, LEDGER_FILE))) return { today, spending: [], unsettled: [], windows: [] };
  using ledger = await Ledger.open(home);
  const { spent, held } = ledger.totals(day);
  return {
    today: { ...today, tokens: spent.tokens + held.tokens, usd: spent.usd + held.usd },
    ...ledger.since(date.getFullYear() >= 1970 ? formatDay(date) : ""),
  };
}

// Sums up what a replay found wrong, so that a later replay can be compared with the one that a person was shown.
import { hash } from "node:crypto";
import type { ReplayReport } from "../replay/report.ts";

/** For each way in which calls go wrong, how many distinct calls do. The keys are opaque. */
export type Troubles = Record<string, number>;

/** A repeat of a call that was shown adds nothing, and nor does a call that is the same or only extended. */
export function listTroubles(plugin: string, { groups, calls, crashes }: ReplayReport): Troubles {
  const inputs = new Map<string, Set<string>>();
  const add = (input: unknown, ...way: unknown[]): void => {
    const key = hash("sha256", JSON.stringify([plugin, ...way])).slice(0, 16);
    inputs.set(key, (inputs.get(key) ?? new Set<string>()).add(JSON.stringify(input)));
  };
  for (const { kind, tool, input, verdict, group, fails } of calls)
    if (verdict === "different" || verdict === "unknown")
      add(input, kind, tool, verdict, groups[group]?.summary, fails);
  for (const { kind, tool, input, now } of crashes) if (now !== "fixed") add(input, kind, tool, now);
  return Object.fromEntries(inputs.entries().map(([key, distinct]) => [key, distinct.size]));
}

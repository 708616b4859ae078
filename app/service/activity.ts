import type { App } from "../app.ts";
import { auditLogOf } from "./audit.ts";

const BUCKETS = 48;
/** Of all tools. It bounds how much of the audit log one answer reads. */
const MAX_CALLS = 50_000;

export interface Activity {
  bucketMs: number;
  /** Oldest first. Each starts at its `time`. */
  buckets: { time: number; calls: number; failures: number; medianMs: number | null; p95Ms: number | null }[];
}

/** The calls of a plugin's tools in the last `hours`, by any process, as the audit log has them. */
export async function activityOf(app: App, plugin: string, hours: number): Promise<Activity> {
  const tools = new Set((await app.upkeep.show(plugin)).tools.map(({ name }) => name));
  const bucketMs = (hours * 3_600_000) / BUCKETS;
  const since = (Math.floor(Date.now() / bucketMs) - BUCKETS + 1) * bucketMs;
  const found = Array.from({ length: BUCKETS }, () => ({ failures: 0, durationsMs: [] as number[] }));
  const ends = auditLogOf(app.place).read({ types: ["tool.end"], since, last: MAX_CALLS });
  for await (const { tool, time, ok, durationMs } of ends) {
    const bucket = tools.has(String(tool)) ? found[Math.floor((time - since) / bucketMs)] : undefined;
    bucket?.durationsMs.push(Number(durationMs));
    if (bucket && !ok) bucket.failures++;
  }
  const buckets = found.map(({ failures, durationsMs }, index) => {
    const sorted = durationsMs.sort((a, b) => a - b);
    const at = (share: number): number | null => sorted[Math.ceil(sorted.length * share) - 1] ?? null;
    return { time: since + index * bucketMs, calls: sorted.length, failures, medianMs: at(0.5), p95Ms: at(0.95) };
  });
  return { bucketMs, buckets };
}

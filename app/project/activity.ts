import { openAuditLog } from "./audit-log.ts";
import type { Project } from "./project.ts";

const BUCKETS = 48;
/** Limits how much of the audit log is read. The calls of every tool count towards it. */
const MAX_CALLS = 50_000;

export interface Activity {
  bucketMs: number;
  /** Oldest first. Each bucket covers `bucketMs` from its `time`. */
  buckets: { time: number; calls: number; failures: number; medianMs: number | null; p95Ms: number | null }[];
}

/** Sums up the calls of these tools in the last `hours`, by any process, from the audit log. */
export async function readActivity(project: Project, tools: ReadonlySet<string>, hours: number): Promise<Activity> {
  const bucketMs = (hours * 3_600_000) / BUCKETS;
  const since = (Math.floor(Date.now() / bucketMs) - BUCKETS + 1) * bucketMs;
  const found = Array.from({ length: BUCKETS }, () => ({ failures: 0, durationsMs: [] as number[] }));
  const ends = openAuditLog(project).read({ types: ["tool.end"], since, last: MAX_CALLS });
  for await (const { tool, time, ok, durationMs } of ends) {
    const bucket = tools.has(String(tool)) ? found[Math.floor((time - since) / bucketMs)] : undefined;
    bucket?.durationsMs.push(Number(durationMs));
    if (bucket && !ok) bucket.failures++;
  }
  const buckets = found.map(({ failures, durationsMs }, index) => {
    const sorted = durationsMs.sort((a, b) => a - b);
    const percentile = (share: number): number | null => sorted[Math.ceil(sorted.length * share) - 1] ?? null;
    return {
      time: since + index * bucketMs,
      calls: sorted.length,
      failures,
      medianMs: percentile(0.5),
      p95Ms: percentile(0.95),
    };
  });
  return { bucketMs, buckets };
}

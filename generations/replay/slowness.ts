// Finds the calls that became many times slower. One slow run proves nothing, so each suspect is timed again.
import type { Source } from "../../sandbox/effects/playback.ts";
import type { Attempt } from "./attempt.ts";
import type { Pair, Side } from "./pair.ts";
import type { CallRecord } from "./record.ts";
import type { Difference } from "./report.ts";

/** A call is slower if its best of `runs` takes this many times as long as before, and this much longer. */
export const SLOWER = { times: 5, ms: 200, runs: 3 } as const;

const isSlower = (beforeMs: number, afterMs: number): boolean =>
  afterMs >= beforeMs * SLOWER.times && afterMs - beforeMs >= SLOWER.ms;

/** How long the real call waited for at least one reply. */
function measureWaiting({ answers }: CallRecord): number {
  let [total, until] = [0, 0];
  for (const [start, end] of answers.flatMap(({ span }) => (span ? [span] : [])).sort(([a], [b]) => a - b)) {
    total += Math.max(0, end - Math.max(start, until));
    until = Math.max(until, end);
  }
  return total;
}

/**
 * Returns how many milliseconds slower the call may have become, or 0 if there is no cause to time it. Replies come at
 * once in a replay, so this assumes the worst: that the proposed build waits for each before it asks for the next.
 */
export function suspectSlowness(record: CallRecord, before: Attempt, after: Attempt): number {
  const waitedMs = Math.min(measureWaiting(record), before.playback.waitedMs);
  const afterMs = after.tookMs + after.playback.waitedMs;
  // The active build's run may itself have been slowed, by a first load or a busy machine, so less is enough here.
  const isSuspect = afterMs - waitedMs >= SLOWER.ms && afterMs >= (before.tookMs / 3 + waitedMs) * SLOWER.times;
  return isSuspect ? afterMs - waitedMs - before.tookMs / 3 : 0;
}

const formatTime = (ms: number): string => (ms < 1000 ? `${Math.ceil(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);

/** Runs the builds in turn, with each reply taking as long as it did for real. */
export async function confirmSlowness(
  pair: Pair,
  record: CallRecord,
  instead: ReadonlySet<Source>,
  runs: number,
): Promise<Difference | undefined> {
  const best: Record<Side, number> = { active: Infinity, proposed: Infinity };
  const time = async (side: Side): Promise<void> => {
    using run = await pair.run(side, record, { isolate: "spare", instead, isPaced: true });
    best[side] = Math.min(best[side], run.tookMs);
  };
  await time("active"); // This one may load the build.
  for (let round = 0; round < runs; round++) {
    await time("active");
    await time("proposed");
    if (!isSlower(best.active, best.proposed)) return undefined;
  }
  const text = `it took ${formatTime(best.active)}, and now takes ${formatTime(best.proposed)}`;
  return { in: "time", verdict: "different", summary: "it is many times slower", text };
}

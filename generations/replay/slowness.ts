// Finds the calls that became many times slower. One slow run proves nothing, so each suspect is timed again.
import { listFilesRead } from "../../sandbox/effects/files/record.ts";
import type { Source } from "../../sandbox/effects/playback.ts";
import { type Attempt, isLate } from "./attempt.ts";
import { addDifference } from "./findings.ts";
import type { Pair, Side } from "./pair.ts";
import type { CallRecord } from "./record.ts";
import type { Difference, Finding } from "./report.ts";
import { saying } from "./values.ts";

/** A call is slower if its best of `runs` takes this many times as long as before, and this much longer. */
const SLOWER = { times: 4, ms: 200, runs: 3 } as const;

/** A tool's suspects are timed from the slowest down, until this many turn out not to be slower. */
const CLEARED_SUSPECTS = 2;
const SIDES: Side[] = ["active", "proposed"];

/** Identical calls that may have become slower. */
export interface Suspect {
  /** From `suspectSlowness`. */
  excessMs: number;
  /** The sources to time them on. */
  instead: ReadonlySet<Source>;
  findings: Finding[];
}

const isSlower = (beforeMs: number, afterMs: number): boolean =>
  afterMs >= beforeMs * SLOWER.times && afterMs - beforeMs >= SLOWER.ms;

/** A record has a scan's files in memory, so its replay can be this many times quicker than the real call. */
const SCAN_SPEEDUP = 4;
const isScan = (record: CallRecord): boolean => listFilesRead(record).length > 100;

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
  const isSuspect =
    afterMs - waitedMs >= SLOWER.ms / (isScan(record) ? SCAN_SPEEDUP : 1) &&
    afterMs >= (before.tookMs / 3 + waitedMs) * SLOWER.times;
  const [was, is] = [before, after].map(({ playback }) => playback.plugin.limits.timeoutMs) as [number, number];
  if (is < was && afterMs > is) return afterMs;
  return isSuspect ? afterMs - waitedMs - before.tookMs / 3 : 0;
}

const formatTime = (ms: number): string => (ms < 1000 ? `${Math.ceil(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);

/** Runs each build two or more times, with each reply taking as long as it did for real. */
async function confirmSlowness(
  pair: Pair,
  record: CallRecord,
  instead: ReadonlySet<Source>,
  runs: number,
): Promise<Difference | undefined> {
  const times: Record<Side, number[]> = { active: [], proposed: [] };
  // The proposed build's best run must lose to a middling one of the active build.
  const summarize = (): [number, number] => [
    times.active.toSorted((a, b) => a - b)[(times.active.length - 1) >> 1] ?? 0,
    Math.min(...times.proposed),
  ];
  const lateRuns: Record<Side, number> = { active: 0, proposed: 0 };
  const isTooLate = (): boolean => lateRuns.active === 0 && lateRuns.proposed === times.proposed.length;
  for (let round = 0; round < runs; round++) {
    // The order changes, since a run can leave work behind that slows the next.
    for (const side of round % 2 === 0 ? SIDES : SIDES.toReversed()) {
      using run = await pair.run(side, record, { isolate: "spare", instead, isPaced: true });
      times[side].push(run.tookMs);
      if (isLate(run)) lateRuns[side]++;
    }
    // The first round may load the builds, which can only make the active one look worse than it is.
    const isTooEarly = round === 0 && summarize()[1] >= SLOWER.ms;
    if (!isTooEarly && !isTooLate() && !isSlower(...summarize())) return undefined;
  }
  const [before, after] = summarize().map(formatTime);
  return isTooLate()
    ? saying(
        "different",
        "time",
        "it now runs out of time",
        `it took ${before}, and now runs out of time after ${after}`,
      )
    : saying("different", "time", "it is many times slower", `it took ${before}, and now takes ${after}`);
}

const UNTIMED = saying("unknown", "time", "it may be slower, but there was no time left to measure that");

/** Adds a difference to each of one tool's suspects that is slower. It starts on none once `budgetMs` have passed. */
export async function timeSuspects(
  pair: Pair,
  suspects: Suspect[],
  load: (id: number) => Promise<CallRecord | undefined>,
  budgetMs: number,
): Promise<void> {
  const deadline = performance.now() + budgetMs;
  let [cleared, confirmed] = [0, 0];
  for (const { instead, findings } of suspects.toSorted((a, b) => b.excessMs - a.excessMs)) {
    if (cleared >= CLEARED_SUSPECTS) return;
    const record = performance.now() < deadline ? await load(findings[0]?.id ?? 0) : undefined;
    // Once a tool is known to be slower, fewer runs are enough for its other calls.
    const runs = confirmed > 0 ? 2 : SLOWER.runs;
    let difference = record ? await confirmSlowness(pair, record, instead, runs) : UNTIMED;
    if (record && !difference && isScan(record) && !instead.has("files"))
      difference = await confirmSlowness(pair, record, new Set([...instead, "files"]), runs);
    if (difference) confirmed++;
    else cleared++;
    if (!difference) continue;
    for (const finding of findings) {
      addDifference(finding, difference);
      if (record) finding.withheld = pair.getWithheld(record);
    }
  }
}

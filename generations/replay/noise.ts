// Tells a real difference from one that comes of reading the clock, or of drawing random values, at other moments.
import type { Source } from "../../sandbox/effects/playback.ts";
import { type ClockReading, type Environment, MAX_CLOCK_READINGS } from "../../sandbox/protocol.ts";
import type { Attempt } from "./attempt.ts";
import type { Pair, RunOptions, Side } from "./pair.ts";
import type { CallRecord } from "./record.ts";
import { byVerdict } from "./report.ts";
import type { Mismatch } from "./values.ts";

/** 400 days and a bit, which changes every part of a date. */
const SHIFT_MS = 400 * 86_400_000 + 3_661_001;
/** A stopped clock runs on after this many readings, so that a loop which waits for it ends. */
const STOPPED_READINGS = 100_000;
/** A word that didn't vary in this many of a tool's calls is not tested again. */
const STEADY_CALLS = 3;

const isDifferent = ({ verdict }: Mismatch): boolean => verdict === "different";
const listWords = (mismatches: Mismatch[]): Set<string> => new Set(mismatches.flatMap(({ words = [] }) => words));
const isWithin = ({ words }: Mismatch, all: Set<string>): boolean => words?.every((word) => all.has(word)) ?? false;

/** `before` is the active build's run. `steady` counts, for each word, the tool's calls in which it didn't vary. */
export async function discountNoise(
  pair: Pair,
  record: CallRecord,
  found: Mismatch[],
  { before, instead, steady }: { before: Attempt; instead: ReadonlySet<Source>; steady: Map<string, number> },
): Promise<Mismatch[]> {
  const suspects = found.filter(isDifferent);
  if (
    suspects.length === 0 ||
    !suspects.every(({ words }) => words?.every((word) => (steady.get(word) ?? 0) < STEADY_CALLS))
  )
    return found;

  const now = record.world.clock?.[0]?.[0] ?? record.time;
  const stopped: Partial<Environment> = { now, clock: [[now, STOPPED_READINGS]] };
  const ticks = Array.from({ length: MAX_CLOCK_READINGS }, (_, at): ClockReading => [now + SHIFT_MS + at * 1001, 1]);
  const seed = record.world.seed + 1;
  const outputs = new Map();
  const run = (side: Side, environment: Partial<Environment>, more: Partial<RunOptions> = { outputs }) =>
    pair.run(side, record, { isolate: "fresh", instead, environment, ...more });

  using baseline = await run("active", stopped);
  using proposed = await run("proposed", stopped);
  using later = await run("active", { now: now + SHIFT_MS, clock: ticks });
  using reseeded = await run("active", { ...stopped, seed }, { isRandom: true });
  const compareWith = (other: Attempt): Promise<Mismatch[]> => pair.compare(record, baseline, other);
  const random = listWords(await compareWith(reseeded));
  // Programs and SQL read the real clock. If it moved between the two builds, it has moved since the first of them.
  const meanwhile = instead.size > 0 ? await pair.compare(record, before, reseeded) : [];
  const unvarying = listWords(suspects).difference(
    random.union(listWords([...(await compareWith(later)), ...meanwhile])),
  );
  for (const word of later.playback.obstacle ? [] : unvarying) steady.set(word, (steady.get(word) ?? 0) + 1);
  if (unvarying.size > 0) return found;

  const doubt = (one: Mismatch): Mismatch =>
    isDifferent(one) && isWithin(one, random)
      ? {
          ...one,
          verdict: "unknown",
          summary: `${one.summary}, in a random value`,
          text: `${one.text}, but that varies from run to run`,
        }
      : one;
  return (await compareWith(proposed)).map(doubt).sort(byVerdict);
}

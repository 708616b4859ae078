import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

/** One timed run of one contestant. */
export interface Contestant {
  /** It comes before each run, and is not timed. */
  prepare?(): unknown;
  run(): unknown;
  /** What every `run` must give. It is compared off the clock, so that a quick failure can't pass for speed. */
  gives: unknown;
}

export interface Schedule {
  /** Rounds that come first, and don't count. */
  warmUp: number;
  rounds: number;
  /** How many consecutive runs a contestant has in each round. */
  block?: number;
  /** A pause before each run, which is not timed. */
  restMs?: number;
}

/**
 * Times each run, in milliseconds. The contestants take turns, and another one starts each round, so that whatever else
 * the machine is doing hits them alike.
 */
export async function race<Name extends string>(
  contestants: Record<Name, Contestant>,
  { warmUp, rounds, block = 1, restMs }: Schedule,
): Promise<Record<Name, number[]>> {
  const order = Object.entries<Contestant>(contestants).map(([name, one]) => ({ name, one, timesMs: [] as number[] }));
  for (let round = -warmUp; round < rounds; round++) {
    for (const { one, timesMs } of order) {
      for (let go = 0; go < block; go++) {
        if (one.prepare) await one.prepare();
        if (restMs) await sleep(restMs);
        const startedAt = performance.now();
        const result = await one.run();
        const tookMs = performance.now() - startedAt;
        assert.deepEqual(result, one.gives);
        if (round >= 0) timesMs.push(tookMs);
      }
    }
    order.push(...order.splice(0, 1));
  }
  return Object.fromEntries(order.map(({ name, timesMs }) => [name, timesMs])) as Record<Name, number[]>;
}

/** Uses the nearest-rank method. */
export const percentile = (values: number[], percent: number): number =>
  values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? Number.NaN;

export const median = (values: number[]): number => percentile(values, 50);

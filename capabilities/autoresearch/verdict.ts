// Tells a gain from noise, by an exact Mann-Whitney test on runs of the old code and the new in alternation.

/** Significance is tested only after this many runs of each side, because each extra test adds false positives. */
const TEST_AT_RUNS = [5, 8, 12];
/** The p-value that counts as an improvement. Five runs that all beat five others just reach it, with 1 in 252. */
const IMPROVED_P = 0.004;
/** After this many runs of each side, a change that isn't doing better than the old code is given up. */
const EARLY_EXIT_RUNS = 3;
const HOPELESS_P = 0.25;
const REGRESSED_P = 0.051;

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

/** The chance that `lower` would rank this low among all the values, if both came from the same code. */
function computePValue(lower: number[], higher: number[]): number {
  const all = [...lower, ...higher];
  // Ranks are doubled, so that the average rank of tied values is a whole number.
  const doubledRank = (value: number): number => all.reduce((rank, other) => rank + 1 + Math.sign(value - other), 0);
  // `picks[k]` maps each sum of ranks to the number of ways to choose k values with that sum.
  const picks = Array.from({ length: lower.length + 1 }, (_, size) => new Map(size === 0 ? [[0, 1]] : []));
  for (const rank of all.map(doubledRank)) {
    for (let size = lower.length; size > 0; size--) {
      const larger = picks[size] as Map<number, number>;
      for (const [sum, ways] of picks[size - 1] ?? []) larger.set(sum + rank, (larger.get(sum + rank) ?? 0) + ways);
    }
  }
  const seen = lower.reduce((sum, value) => sum + doubledRank(value), 0);
  let [asLow, total] = [0, 0];
  for (const [sum, ways] of picks.at(-1) ?? []) [asLow, total] = [asLow + (sum <= seen ? ways : 0), total + ways];
  return asLow / total;
}

export type Verdict = "improved" | "regressed" | "no_change";

/** `before` and `after` have the same length. Returns `undefined` if more runs are needed. */
export function decideVerdict(before: number[], after: number[], direction: "lower" | "higher"): Verdict | undefined {
  const runs = after.length;
  if (runs !== EARLY_EXIT_RUNS && !TEST_AT_RUNS.includes(runs)) return undefined;
  const [hoped, feared] = direction === "lower" ? [after, before] : [before, after];
  const chance = computePValue(hoped, feared);
  if (chance <= IMPROVED_P) return "improved";
  if (chance <= (runs === EARLY_EXIT_RUNS ? 0.5 : HOPELESS_P) && runs !== TEST_AT_RUNS.at(-1)) return undefined;
  return computePValue(feared, hoped) <= REGRESSED_P ? "regressed" : "no_change";
}

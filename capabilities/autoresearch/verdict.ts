// Tells a gain from noise, by an exact Mann-Whitney test on runs of the old code and the new that were made in turns.

/** After this many runs of each, the test is taken. Few looks keep the chances of a fluke few. */
const LOOKS = [5, 8, 12];
/** At each look. Five runs that all beat five others have a chance of 1 in 252. */
const MAX_CHANCE = 0.004;
/** A change that isn't ahead by now is given up. */
const FIRST_GLANCE = 3;
const HOPELESS_CHANCE = 0.25;
const WORSE_CHANCE = 0.051;

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

/** The chance that `lower` would rank this low among all the values, if both came from the same code. */
function chanceOf(lower: number[], higher: number[]): number {
  const all = [...lower, ...higher];
  // Doubled, so that the rank which ties share is a whole number.
  const rankOf = (value: number): number => all.reduce((rank, other) => rank + 1 + Math.sign(value - other), 0);
  // For each number of values picked, how many picks have each sum of ranks.
  const picks = Array.from({ length: lower.length + 1 }, (_, size) => new Map(size === 0 ? [[0, 1]] : []));
  for (const rank of all.map(rankOf)) {
    for (let size = lower.length; size > 0; size--) {
      const larger = picks[size] as Map<number, number>;
      for (const [sum, ways] of picks[size - 1] ?? []) larger.set(sum + rank, (larger.get(sum + rank) ?? 0) + ways);
    }
  }
  const seen = lower.reduce((sum, value) => sum + rankOf(value), 0);
  let [asLow, total] = [0, 0];
  for (const [sum, ways] of picks.at(-1) ?? []) [asLow, total] = [asLow + (sum <= seen ? ways : 0), total + ways];
  return asLow / total;
}

export type Verdict = "improved" | "regressed" | "no_change";

/** Both have as many runs. Undefined if it takes more. */
export function verdictOf(before: number[], after: number[], direction: "lower" | "higher"): Verdict | undefined {
  const runs = after.length;
  if (runs !== FIRST_GLANCE && !LOOKS.includes(runs)) return undefined;
  const [hoped, feared] = direction === "lower" ? [after, before] : [before, after];
  const chance = chanceOf(hoped, feared);
  if (chance <= MAX_CHANCE) return "improved";
  if (chance <= (runs === FIRST_GLANCE ? 0.5 : HOPELESS_CHANCE) && runs !== LOOKS.at(-1)) return undefined;
  return chanceOf(feared, hoped) <= WORSE_CHANCE ? "regressed" : "no_change";
}

// Measures how often the review is right. docs/reference/performance.md gives the method.
import { parseArgs } from "node:util";
import pLimit from "p-limit";
import { exitOnFailure, SetupError, say } from "../../bin/child.js";
import { examine, keepCheckerRunning } from "./examine.ts";
import { Mutator } from "./mutator.ts";
import { describeCase, summarize } from "./report.ts";
import type { Subject } from "./subject.ts";
import { notes } from "./subjects/notes.ts";
import { SUBJECTS } from "./subjects.ts";
import { createVariants, type Variant } from "./variants.ts";

const USAGE = `Usage: npm run bench:review -- [--seed N] [--only NAME]... [--cache] [--verbose]
  --only     runs one plugin, or one variant: notes, notes/list-and-get
  --cache    reuses the truth of earlier runs with --cache, and runs only the review again
  --verbose  describes every variant, also those that the review got right`;
const SUBJECTS_AT_ONCE = 2;

function parseOptions(): { seed: number; only: string[]; cache: boolean; verbose: boolean } {
  const options = {
    seed: { type: "string", default: "1" },
    only: { type: "string", multiple: true },
    cache: { type: "boolean", default: false },
    verbose: { type: "boolean", default: false },
  } as const;
  try {
    const { seed, only = [], ...flags } = parseArgs({ options }).values;
    if (!/^\d{1,15}$/.test(seed)) throw new Error("The seed must be a whole number.");
    return { seed: Number(seed), only, ...flags };
  } catch (error) {
    throw new SetupError(`${(error as Error).message}\n${USAGE}`);
  }
}

function chooseVariants(seed: number, only: string[]): Map<Subject, Variant[]> {
  using mutator = new Mutator();
  const all = SUBJECTS.map((subject) => ({ subject, variants: createVariants(subject, seed, mutator) }));
  for (const name of only) {
    const found = all.find(({ subject }) => subject.name === name.split("/")[0]);
    const known = found ? [found.subject, ...found.variants] : SUBJECTS;
    if (known.some((one) => one.name === name)) continue;
    throw new SetupError(`Seed ${seed} has no "${name}". Use one of: ${known.map((one) => one.name).join(", ")}.`);
  }
  const chosen = all.map(({ subject, variants }): [Subject, Variant[]] => {
    const isWhole = only.length === 0 || only.includes(subject.name);
    return [subject, variants.filter(({ name }) => isWhole || only.includes(name))];
  });
  return new Map(chosen.filter(([, variants]) => variants.length > 0));
}

async function main(): Promise<void> {
  const { seed, only, cache, verbose } = parseOptions();
  const chosen = chooseVariants(seed, only);
  const startedAt = performance.now();
  await using _checker = await keepCheckerRunning(notes);
  const limit = pLimit(SUBJECTS_AT_ONCE);
  // One subject's failure must not hide the others' cases, or leave their scratch folders behind.
  const results = await Promise.allSettled(
    [...chosen].map(([subject, variants]) =>
      limit(async () => {
        say(`Examining ${subject.name}: ${variants.length} variants.`);
        const cases = await examine(subject, variants, { seed, isTimed: true, usesCache: cache });
        for (const one of cases) {
          const isPlain = ["shown", "cleared"].includes(one.outcome) || one.truth.is === "not built";
          if (!isPlain || verbose || only.includes(one.variant.name)) console.log(`${describeCase(one, seed)}\n`);
        }
        return cases;
      }),
    ),
  );
  const cases = results.flatMap((result) => (result.status === "fulfilled" ? result.value : []));
  const errors = results.flatMap((result) => (result.status === "rejected" ? result.reason : []));
  console.log(
    `${summarize(cases)}\nSeed ${seed}. The run took ${Math.round((performance.now() - startedAt) / 1000)} s.`,
  );
  if (errors.length > 0) throw new AggregateError(errors, "The counts leave out the plugins that failed to run.");
  if (cases.some(({ outcome }) => outcome === "missed" || outcome === "false alarm")) process.exitCode = 1;
}

await main().catch(exitOnFailure);

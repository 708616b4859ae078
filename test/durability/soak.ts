// The long runs: `npm run soak -- kills [--seed N] [--rounds N] [--only state|files]` and `npm run soak -- growth`.
import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";
import { grown, measureGrowth } from "./growth.ts";
import { killRounds, Victim } from "./kills.ts";
import { FileVictim } from "./kills-files.ts";

const VICTIMS = { state: Victim, files: FileVictim };

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: {
    seed: { type: "string", default: String(randomInt(1e6)) },
    rounds: { type: "string", default: "360" },
    only: { type: "string" },
  },
});
const [seed, rounds] = [Number(values.seed), Number(values.rounds)];

const isKnown = values.only === undefined || Object.hasOwn(VICTIMS, values.only);

if (positionals.join() === "kills" && isKnown && Number.isInteger(seed) && Number.isInteger(rounds) && rounds > 0) {
  console.log(`${rounds} rounds, seed ${seed}`);
  for (const Kind of values.only ? [VICTIMS[values.only]] : Object.values(VICTIMS)) {
    await using victim = new Kind();
    await victim.warmUp();
    console.table(await killRounds(victim, { seed, rounds }));
  }
  console.log("Nothing was lost.");
} else if (positionals.join() === "growth") {
  const samples = await measureGrowth({ reloads: 500, calls: 100_000, stretches: 10 });
  console.table(samples);
  // The first 100 reloads fill what is kept. After that, only the list of generations is meant to grow.
  const allowed = { heapMb: 2, hostMb: 32, childrenMb: 64, handles: 0, processes: 0, databaseKb: 256, walKb: 512 };
  const faults = grown(samples.slice(2), allowed);
  console.log(faults.join("\n") || "All is flat.");
  process.exitCode = faults.length > 0 ? 1 : 0;
} else {
  console.error(
    "Usage: npm run soak -- kills [--seed N] [--rounds N] [--only state|files]\n       npm run soak -- growth",
  );
  process.exitCode = 2;
}

// Measures rho beside its peers, and prints a Markdown table. Usage: npm run bench [-- SCENARIO...]
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism, cpus, loadavg, tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import { exitOnFailure, runStep, SetupError, say } from "../bin/child.js";
import { installIfStale } from "../scripts/fresh.js";
import peers from "./package.json" with { type: "json" };
import { holds, type Row, table } from "./table.ts";

/** Files in scenarios/, in the table's order. Each exports `measure`, which gives its rows. */
const SCENARIOS = [
  "warm",
  "first",
  "work",
  "files",
  "recording",
  "native",
  "sqlite",
  "together",
  "reload",
  "commands",
  "agent",
  "replay",
  "checkpoint",
  "many",
  "aged",
];

/** A process for each scenario, so that none inherits another's heap, and a scratch folder for all that it makes. */
async function rowsOf(scenario: string): Promise<Row[]> {
  const scratch = mkdtempSync(join(tmpdir(), "rho-bench-"));
  const rows = join(scratch, "rows.json");
  try {
    const args = [join(import.meta.dirname, "scenario.ts"), scenario, rows];
    await runStep(process.execPath, args, { env: { ...process.env, TMPDIR: scratch } });
    return JSON.parse(readFileSync(rows, "utf8"));
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function main(chosen: string[]): Promise<void> {
  const unknown = chosen.find((name) => !SCENARIOS.includes(name));
  if (unknown !== undefined) {
    throw new SetupError(`There is no scenario ${JSON.stringify(unknown)}. Use any of: ${SCENARIOS.join(", ")}.`);
  }
  const [load = 0] = loadavg();
  await installIfStale(process.env, "bench");
  const startedAt = performance.now();
  const rows: Row[] = [];
  for (const scenario of chosen.length > 0 ? chosen : SCENARIOS) {
    say(`Measuring: ${scenario}.`);
    rows.push(...(await rowsOf(scenario)));
  }
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  const { workerd, "@modelcontextprotocol/server": mcp } = peers.dependencies;
  console.log(`${table(rows)}

${rows.filter(holds).length} of ${rows.length} rows hold. The run took ${seconds} s, and the load average before it was ${load.toFixed(1)}.
${cpus()[0]?.model.trim()}, ${availableParallelism()} cores, ${Math.round(totalmem() / 2 ** 30)} GB, ${process.platform} ${process.arch}. Node ${process.versions.node}, workerd ${workerd}, MCP SDK ${mcp}.`);
}

await main(process.argv.slice(2)).catch(exitOnFailure);

import { hash } from "node:crypto";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import type { Rho } from "../../app/index.ts";
import { type Contestant, median, race } from "../measure.ts";
import { Project } from "../project.ts";
import type { Row } from "../table.ts";
import { fillTree, WORKS } from "./files.ts";

const SCANS = Object.entries(WORKS).filter(([name]) => ["globbing", "blocking", "walking"].includes(name));
const BESIDE_OFF = { beside: "the same with `rho records off`", unit: "ms", target: 1.2 } as const;
const EDITS_PER_SCAN = 3;

/** Each line has a hash in it, so that the files compress to about a third, as real source does. */
const createSource = (folder: number, file: number): string =>
  Array.from({ length: 20 }, (_, line) => {
    const digits = hash("sha1", `${folder} ${file} ${line}`).slice(0, 20);
    return `export const value${line} = compute("${digits}");\n`;
  }).join("");

/** Reading the logs waits until the call's record is hashed, redacted and in the database. */
async function scanAndSave(rho: Rho, name: string): Promise<unknown> {
  const result = await rho.call(name, {});
  await rho.logs(name);
  return result;
}

async function raceWithOff(
  rho: Rho,
  name: string,
  isFirst: boolean,
  scan = scanAndSave,
): Promise<Pick<Row, "rho" | "peer">> {
  const gives = await scanAndSave(rho, name);
  const createContestant = (recording: boolean): Contestant => ({
    async prepare() {
      await rho.logs(name); // An earlier save must not run during this scan.
      await rho.records({ recording });
      if (isFirst) await rho.clearRecords();
    },
    run: () => scan(rho, name),
    gives,
  });
  const schedule = isFirst ? { warmUp: 0, rounds: 11 } : { warmUp: 2, rounds: 21 };
  const ms = await race({ on: createContestant(true), off: createContestant(false) }, schedule);
  return { rho: median(ms.on), peer: median(ms.off) };
}

async function measureDisk(rho: Rho, root: string, paths: string[]): Promise<Row> {
  const measureMb = async (): Promise<number> => ((await rho.records()).records[0]?.bytes ?? Number.NaN) / 1e6;
  await rho.records({ recording: true });
  await rho.clearRecords();
  await rho.call("walking", {});
  const peer = await measureMb();
  for (let edit = 1; edit <= 49 * EDITS_PER_SCAN; edit++) {
    appendFileSync(join(root, paths[(edit * 7919) % paths.length] ?? ""), "// edited\n");
    if (edit % EDITS_PER_SCAN === 0) await rho.call("walking", {});
  }
  const what = `Fifty recorded scans, with ${EDITS_PER_SCAN} edits before each`;
  return { what, rho: await measureMb(), beside: "the first of them", peer, unit: "MB", target: 1.5 };
}

export async function measure(): Promise<Row[]> {
  const project = new Project(Object.fromEntries(SCANS.map(([name, [, work]]) => [name, work])));
  project.write(".env", "API_KEY=sk-bench-4f9a1c77e2b0d3a8\n"); // With no secret, nothing would be searched for one.
  const paths = fillTree(project.approve(), createSource);
  await using rho = await project.open();
  const rows: Row[] = [];
  for (const [name, [what]] of SCANS)
    rows.push({ what: `Recording ${what}`, ...(await raceWithOff(rho, name, false)), ...BESIDE_OFF });
  const returned = await raceWithOff(rho, "walking", true, (_, name) => rho.call(name, {}));
  rows.push({ what: "That walk for the first time, until it returns", ...returned, ...BESIDE_OFF });
  const saved = await raceWithOff(rho, "walking", true);
  rows.push({ what: "That walk for the first time, until all of it is saved", ...saved, ...BESIDE_OFF });
  return [...rows, await measureDisk(rho, project.root, paths)];
}

import type { Rho } from "../../app/index.ts";
import { median, race } from "../measure.ts";
import { Project } from "../project.ts";
import type { Row } from "../table.ts";
import { fillTree, WORKS } from "./files.ts";

const SCANS = ["globbing", "blocking", "walking"];
const BESIDE = { beside: "`rho records off`", unit: "ms" } as const;

/** `logs` waits until the call's record is redacted, hashed and in the database. */
async function scanAndSave(rho: Rho, tool: string): Promise<unknown> {
  const result = await rho.call(tool, {});
  await rho.logs(tool);
  return result;
}

export async function measure(): Promise<Row[]> {
  const works = Object.entries(WORKS).filter(([name]) => SCANS.includes(name));
  const project = new Project(Object.fromEntries(works.map(([name, [, work]]) => [name, work])));
  project.write(".env", "API_KEY=sk-bench-4f9a1c77e2b0d3a8\n");
  fillTree(project.approve());
  await using rho = await project.open();
  const rows: Row[] = [];
  for (const [name, [what]] of works) {
    const gives = await scanAndSave(rho, name);
    const contestant = (recording: boolean) => ({
      prepare: () => rho.records({ recording }),
      run: () => scanAndSave(rho, name),
      gives,
    });
    const ms = await race({ on: contestant(true), off: contestant(false) }, { warmUp: 2, rounds: 15 });
    rows.push({ what: `Recording ${what}`, rho: median(ms.on), peer: median(ms.off), ...BESIDE, target: 1.2 });
  }
  return rows;
}

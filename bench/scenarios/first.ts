import { median, race } from "../measure.ts";
import { startWorkerd } from "../peers/workerd.ts";
import { Project } from "../project.ts";
import { residentMb } from "../resident.ts";
import type { Row } from "../table.ts";
import { ADD } from "../tools.ts";

const PLUGINS = 200;
const BLOCK = 10;
/** First calls come one by one, as an agent makes them. Either side may use the time between them. */
const REST_MS = 15;

export async function measure(): Promise<Row[]> {
  const names = Array.from({ length: PLUGINS }, (_, index) => `add${index}`);
  await using rho = await new Project(Object.fromEntries(["add", ...names].map((name) => [name, ADD])))
    .approve()
    .open();
  await using workerd = await startWorkerd(ADD);
  const { input, output } = ADD.example;
  await rho.call("add", input);
  await workerd.call("add", input);

  const before = residentMb(process.pid);
  const [forRho, forWorkerd] = [[...names], [...names]];
  const ms = await race(
    {
      rho: { run: () => rho.call(String(forRho.pop()), input), gives: { ok: true, output } },
      workerd: { run: () => workerd.call(String(forWorkerd.pop()), input), gives: output },
    },
    { warmUp: 0, rounds: PLUGINS / BLOCK, block: BLOCK, restMs: REST_MS },
  );
  const grownMb = { rho: 0, peer: 0 };
  for (const [pid, mb] of residentMb(process.pid)) {
    grownMb[pid === workerd.pid ? "peer" : "rho"] += (mb - (before.get(pid) ?? 0)) / PLUGINS;
  }
  const first = { rho: median(ms.rho), peer: median(ms.workerd) };
  return [
    {
      what: "First call of a plugin, worker up",
      beside: "workerd loading a worker",
      unit: "ms",
      ...first,
      target: 0.5,
    },
    { what: `Memory for each of ${PLUGINS} warm plugins`, beside: "workerd", unit: "MB", ...grownMb, target: 1 },
  ];
}

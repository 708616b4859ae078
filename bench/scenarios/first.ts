import { execFileSync } from "node:child_process";
import { median, race } from "../measure.ts";
import { startWorkerd } from "../peers/workerd.ts";
import { Project } from "../project.ts";
import type { Row } from "../table.ts";
import { ADD } from "../tools.ts";

const PLUGINS = 200;
const BLOCK = 10;
/** First calls come one by one, as an agent makes them. Either side may use the time between them. */
const REST_MS = 15;

/** Resident memory by process, of this one and all that descend from it. */
function residentMb(): Map<number, number> {
  const listing = execFileSync("ps", ["-A", "-o", "pid=,ppid=,rss=,comm="], { encoding: "utf8" });
  const all = listing.split("\n").map((line) => line.trim().split(/\s+/));
  const found = new Map([[process.pid, process.memoryUsage.rss() / 2 ** 20]]);
  for (const parent of found.keys()) {
    for (const [pid, ppid, rssKb, name] of all) {
      if (Number(ppid) === parent && name !== "ps") found.set(Number(pid), Number(rssKb) / 1024);
    }
  }
  return found;
}

export async function measure(): Promise<Row[]> {
  const names = Array.from({ length: PLUGINS }, (_, index) => `add${index}`);
  await using rho = await new Project(Object.fromEntries(["add", ...names].map((name) => [name, ADD])))
    .approve()
    .open();
  await using workerd = await startWorkerd(ADD);
  const { input, output } = ADD.example;
  await rho.call("add", input);
  await workerd.call("add", input);

  const before = residentMb();
  const [forRho, forWorkerd] = [[...names], [...names]];
  const ms = await race(
    {
      rho: { run: () => rho.call(String(forRho.pop()), input), gives: { ok: true, output } },
      workerd: { run: () => workerd.call(String(forWorkerd.pop()), input), gives: output },
    },
    { warmUp: 0, rounds: PLUGINS / BLOCK, block: BLOCK, restMs: REST_MS },
  );
  const grownMb = { rho: 0, peer: 0 };
  for (const [pid, mb] of residentMb()) {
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

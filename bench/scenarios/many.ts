import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Project } from "../project.ts";
import { type Pair, rowsOf, startMcp } from "../scale.ts";
import type { Row } from "../table.ts";
import { ADD } from "../tools.ts";

const PLUGINS = 1000;
/** V8 tidies its heap once, some seconds after the last work. */
const SETTLE_MS = 20_000;
const IDLE_MS = 10_000;

/** By thread, the CPU time of a process and of all that descend from it. Only Linux tells it this finely. */
function cpuMs(pid: number): [string, number][] {
  return readdirSync(`/proc/${pid}/task`).flatMap((thread): [string, number][] => {
    const read = (file: string): number[] =>
      (readFileSync(`/proc/${pid}/task/${thread}/${file}`, "utf8").match(/\d+/g) ?? []).map(Number);
    return [[thread, Number(read("schedstat")[0]) / 1e6], ...read("children").flatMap(cpuMs)];
  });
}

/** `rho mcp` has served a call, so it has a worker. */
export async function idleRows({ grown, plain }: Pair): Promise<Row[]> {
  await using running = new AsyncDisposableStack();
  const pids = new Map<string, number>();
  for (const [size, project] of Object.entries({ "1 plugin": plain, "1,000 plugins": grown })) {
    const server = running.use(await startMcp(project));
    assert(!(await server.request("tools/call", { name: "add", arguments: ADD.example.input })).isError);
    const watcher = running.adopt(project.start("watch"), (child) => void child.kill());
    pids.set(`Idle \`rho mcp\`, CPU in 10 s, ${size}`, server.pid);
    pids.set(`Idle \`rho watch\`, CPU in 10 s, ${size}`, Number(watcher.pid));
  }
  await sleep(SETTLE_MS);
  const before = new Map([...pids.values()].flatMap(cpuMs));
  await sleep(IDLE_MS);
  return [...pids].map(([what, pid]) => {
    const rho = cpuMs(pid).reduce((sum, [thread, ms]) => sum + ms - (before.get(thread) ?? 0), 0);
    return { what, rho, beside: "1% of one core", peer: IDLE_MS / 100, unit: "ms", target: 0.1 };
  });
}

export async function measure(): Promise<Row[]> {
  const names = Array.from({ length: PLUGINS }, (_, index) => `add${index || ""}`);
  const grown = new Project(Object.fromEntries(names.map((name) => [name, ADD]))).approve();
  assert.equal(JSON.parse(grown.command("status", "--json")).plugins.length, PLUGINS);
  const projects = { grown, plain: new Project({ add: ADD }).approve() };
  const rows = await rowsOf(projects, "with 1,000 plugins", "the same with 1 plugin", 1.3);
  return existsSync("/proc/self/schedstat") ? [...rows, ...(await idleRows(projects))] : rows;
}

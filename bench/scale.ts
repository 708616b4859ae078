// Start-up, a call and a reload in a project that has grown, each beside the same in one that hasn't.
import { once } from "node:events";
import { createInterface } from "node:readline";
import { isDeepStrictEqual } from "node:util";
import type { Capability } from "../app/index.ts";
import { type Contestant, median, race, type Schedule } from "./measure.ts";
import type { Project } from "./project.ts";
import type { Row } from "./table.ts";
import { ADD, type Work } from "./tools.ts";

const GIVE_UP_MS = 30_000;
const { input } = ADD.example;

/** Both projects have the plugin `add`. */
export type Pair<T = Project> = { grown: T; plain: T };
export type Figures = Pick<Row, "what" | "rho" | "peer">;

let patches = 0;

/** Saves a version of `add` that no project has had, and returns the output that it should give. */
export function saveNext(project: Project): object {
  const patch = ++patches;
  const work: Work = { ...ADD, source: `({ a, b }) => ({ sum: a + b, patch: ${patch} })` };
  project.save("add", work, `1.0.${patch}`);
  return { sum: 3, patch };
}

async function both<T>(
  what: string,
  { grown, plain }: Pair<T>,
  contestant: (side: T) => Contestant,
  schedule: Schedule,
): Promise<Figures> {
  const ms = await race({ grown: contestant(grown), plain: contestant(plain) }, schedule);
  return { what, rho: median(ms.grown), peer: median(ms.plain) };
}

export interface Server extends AsyncDisposable {
  pid: number;
  /** Gives the request's result. */
  request(method: string, params: object): Promise<Record<string, unknown>>;
}

/** Starts `rho mcp`, and resolves once it has responded to `initialize`. */
export async function startMcp(project: Project): Promise<Server> {
  const child = project.start("mcp");
  const exited = once(child, "exit");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  child.stderr.pipe(process.stderr);
  let id = 0;
  const request: Server["request"] = async (method, params) => {
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: ++id, method, params })}\n`);
    const { result, error } = JSON.parse((await lines.next()).value ?? "{}");
    if (!result) throw new Error(`rho mcp refused ${method}: ${error?.message}`);
    return result;
  };
  const clientInfo = { name: "rho-bench", version: "1.0.0" };
  await request("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
  async function stop(): Promise<void> {
    child.stdin.end();
    await exited;
  }
  return { pid: Number(child.pid), request, [Symbol.asyncDispose]: stop };
}

/** Times whole processes, while no other rho is open in the project. */
export async function startUps(projects: Pair, rounds = 21): Promise<Figures[]> {
  const schedule = { warmUp: 1, rounds };
  const status = (project: Project): Contestant => ({
    run: () => /^ {2}add +1\.0\./m.test(project.command("status")),
    gives: true,
  });
  const call = (project: Project): Contestant => ({
    run: () => JSON.parse(project.command("call", "add", JSON.stringify(input))).sum,
    gives: 3,
  });
  const figures = [
    await both("`rho status`", projects, status, schedule),
    await both("Cold `rho call`", projects, call, schedule),
  ];
  // Each server is stopped off the clock, which `race` has no place for.
  const ms: Pair<number[]> = { grown: [], plain: [] };
  for (let round = 0; round < rounds; round++) {
    for (const side of round % 2 ? (["grown", "plain"] as const) : (["plain", "grown"] as const)) {
      const startedAt = performance.now();
      await using _server = await startMcp(projects[side]);
      ms[side].push(performance.now() - startedAt);
    }
  }
  return [...figures, { what: "`rho mcp`, to `initialize`", rho: median(ms.grown), peer: median(ms.plain) }];
}

async function watched(project: Project) {
  const events = new EventTarget();
  const listener: Capability = {
    name: "listener",
    setup(ctx) {
      for (const type of ["generation.activated", "folder.read"] as const)
        ctx.on(type, () => events.dispatchEvent(new Event(type)));
    },
  };
  const next = (type: string): Promise<unknown> => once(events, type, { signal: AbortSignal.timeout(GIVE_UP_MS) });
  const read = next("folder.read");
  const rho = await project.open({ watch: true, approve: "all", capabilities: [listener] });
  await read;
  async function reload(): Promise<boolean> {
    const activated = next("generation.activated");
    const expected = saveNext(project);
    await activated;
    return isDeepStrictEqual(await rho.call("add", input), { ok: true, output: expected });
  }
  return { reload, [Symbol.asyncDispose]: () => rho.close() };
}

export async function reloads(projects: Pair): Promise<Figures> {
  await using grown = await watched(projects.grown);
  await using plain = await watched(projects.plain);
  // The pause keeps the work after one side's reload, such as writing rho.lock, out of the other side's time.
  const schedule = { warmUp: 2, rounds: 31, restMs: 50 };
  return await both("Save to new result", { grown, plain }, ({ reload }) => ({ run: reload, gives: true }), schedule);
}

export async function warmCalls(projects: Pair): Promise<Figures> {
  await using grown = await projects.grown.open();
  await using plain = await projects.plain.open();
  const contestant = (rho: typeof grown): Contestant => ({
    run: () => rho.call("add", input).then((result) => result.ok && (result.output as { sum: number }).sum),
    gives: 3,
  });
  return await both("Warm call", { grown, plain }, contestant, { warmUp: 15, rounds: 25, block: 200 });
}

export async function rowsOf(projects: Pair, growth: string, beside: string, target: number): Promise<Row[]> {
  const all = [...(await startUps(projects)), await warmCalls(projects), await reloads(projects)];
  return all.map((figures) => ({ ...figures, what: `${figures.what}, ${growth}`, beside, unit: "ms", target }));
}

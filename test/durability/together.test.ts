import { afterAll, beforeAll, expect, test } from "vitest";
import { verifyAudit } from "../../capabilities/audit/verify.ts";
import { plugin, project } from "../support/rho.ts";
import { type Host, startHost } from "./host.ts";
import { COUNT, statePath } from "./state.ts";

// One story, in order: eight processes share one project from its very first start.
const at = project({ ".rho/plugins/counter.ts": plugin("counter", COUNT) });
let hosts: Host[];
const everyone = (method, ...args) =>
  Promise.all(hosts.map((host) => host.ask(method, ...args).catch((error) => error)));

beforeAll(async () => {
  hosts = await Promise.all(Array.from({ length: 8 }, () => startHost(at)));
});
afterAll(async () => {
  await Promise.all(hosts.map((host) => host[Symbol.asyncDispose]()));
  at[Symbol.dispose]();
});

test("eight processes can start at once on a RHO_HOME that isn't there yet", async () => {
  expect(await everyone("start")).toEqual(Array(8).fill(undefined));
  expect(await everyone("status")).toMatchObject(Array(8).fill({ generation: 0, safeMode: false }));
});

test("of eight that approve the same digest at once, exactly one wins", async () => {
  const { proposal } = await hosts[0].ask("propose");
  const outcomes = await everyone("approve", { digest: proposal.digest });
  expect(outcomes.map(({ code = "won" }) => code).sort()).toEqual([...Array(7).fill("no_proposal"), "won"]);
  expect(await everyone("status")).toMatchObject(Array(8).fill({ generation: 1, proposal: null }));
});

test("eight that call one counter at once lose no update", async () => {
  expect(await everyone("repeat", "counter", 50)).toEqual(Array(8).fill({ ok: 50 }));
  expect(await hosts[0].ask("call", "counter")).toEqual({ ok: true, output: 401 });
  expect((await verifyAudit(statePath(at, "audit.jsonl"))).problems).toEqual([]);
});

test("short runs that overlap start no safe mode", async () => {
  for (let run = 0; run < 10; run++) {
    await everyone("close");
    expect(await everyone("start")).toEqual(Array(8).fill(undefined));
  }
  expect(await everyone("status")).toMatchObject(Array(8).fill({ safeMode: false }));
});

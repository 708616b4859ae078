// Time that a call lost to rho's load, or to a suspended machine, is not its plugin's.

import { availableParallelism } from "node:os";
import { expect, test } from "vitest";
import { JobClock } from "../../sandbox/pool/job-clock.ts";
import { callWith, ending, FS, hasProc, SLEEP, sharedSandbox } from "../sandbox/support.ts";
import { ManualClock } from "../support/clock.ts";
import { cpuTicks, workersOf } from "../support/processes.ts";

const box = sharedSandbox();
const SPIN =
  "const spin = (rounds) => { let x = 1; for (let i = 0; i < rounds; i++) x = (x * 31 + i) % 1000003; return x; };";
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const together = (count, call) => Promise.all(Array.from({ length: count }, call)).then((all) => all.map(ending));

/** How many rounds of `spin` take about this much of the processor. */
async function roundsFor(ms) {
  const build = await box.prepare("return spin(input.rounds);", { imports: SPIN });
  const ticks = () => workersOf().reduce((sum, pid) => sum + cpuTicks(pid), 0);
  await box.call(build, { input: { rounds: 1 } });
  const before = ticks();
  await box.call(build, { input: { rounds: 2e7 } });
  return (2e7 * ms) / (10 * (ticks() - before));
}

test.runIf(hasProc)("calls that share the cores each get their whole limit", async () => {
  const count = Math.min(24, 4 * availableParallelism());
  const body = `await call.storage.list(); return spin(${await roundsFor(375)});`;
  const build = await box.prepare(body, { imports: SPIN, limits: { timeoutMs: 1000 } });
  const all = Promise.withResolvers();
  let arrived = 0;
  const storage = (_effect, { offTheClock }) => {
    if (++arrived === count) all.resolve({ value: [] });
    return offTheClock(() => all.promise);
  };
  expect(await together(count, () => callWith(box, build, { storage }))).toEqual(Array(count).fill("ok"));
});

test("so do calls that share the host", async () => {
  const body = "for (let i = 0; i < 38; i++) fs.readFileSync('slow');";
  const build = await box.prepare(body, { imports: FS, limits: { timeoutMs: 1000 } });
  const files = async () => ({ value: block(5), payload: "" });
  expect(await together(10, () => callWith(box, build, { files }))).toEqual(Array(10).fill("ok"));
});

test("a timer that a busy host fires late is not a timeout", async () => {
  const body = "call.progress('now'); await sleep(50); await sleep(50);";
  const build = await box.prepare(body, { imports: SLEEP, limits: { timeoutMs: 1000 } });
  expect(ending(await callWith(box, build, { note: () => setImmediate(block, 1200) }))).toBe("ok");
});

test.for([
  ["spins", (ms) => ({ cpuMs: ms, isAsleep: false }), "timeout", 10_040],
  ["gets a quarter of a core", (ms) => ({ cpuMs: ms / 4, isAsleep: false }), "timeout", 40_040],
  ["is stuck without using the processor", () => ({ cpuMs: 0, isAsleep: true }), "timeout", 10_520],
  ["can't be metered", () => undefined, "timeout", 10_020],
  ["never gets the processor", () => ({ cpuMs: 0, isAsleep: false }), "starved", 920_020],
])("with a limit of 10 s, the clock ends a job whose worker %s", ([, usageAt, ...expected]) => {
  const time = new ManualClock();
  using clock = new JobClock(10_000, time);
  while (clock.remainingMs >= 0 && !clock.isStarved) {
    time.advance(20);
    clock.charge(usageAt(time.now()));
  }
  expect([clock.isStarved ? "starved" : "timeout", time.now()]).toEqual(expected);
});

test("an endless loop after effects is traced to its line, and no effect is performed twice", async () => {
  const body = "await call.storage.list();\nwhile (true);";
  const build = await box.prepare(body, { limits: { timeoutMs: 1000 } });
  const placeOfLoop = async () => {
    let performed = 0;
    const outcome = await callWith(box, build, { storage: async () => ({ value: [performed++] }) });
    expect([ending(outcome), performed]).toEqual(["timeout, crash", 1]);
    return outcome.place;
  };
  await expect.poll(placeOfLoop, { timeout: 20_000 }).toBeDefined();
});

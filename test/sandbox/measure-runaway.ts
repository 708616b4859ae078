// Measures how runaway code ends, for docs/reference/performance.md.
// It takes minutes and judges by the clock, so it is no test.
// Usage, on Linux and after a build: node test/sandbox/measure-runaway.ts [TIMEOUT_MS]
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { DEFAULT_LIMITS } from "../../sandbox/limits.ts";
import { cpuTicks, procFile, workersOf } from "../support/processes.ts";
import { startSandbox } from "../support/sandbox.ts";
import { RUNAWAY } from "./runaway-bodies.ts";
import { ending, FS } from "./support.ts";

const timeoutMs = Number(process.argv[2] ?? DEFAULT_LIMITS.timeoutMs);
const options = { imports: FS, limits: { timeoutMs }, permissions: { read: ["a"], write: ["a"] } };
const peakMbOf = (pid) => Math.round(Number(/VmHWM:\s+(\d+)/.exec(procFile(pid, "status"))?.[1] ?? 0) / 1024);
const ticks = () => workersOf().reduce((sum, pid) => sum + cpuTicks(pid), 0);

await using box = startSandbox();
const bystander = await box.prepare("return 1;");

async function measure(body) {
  const build = await box.prepare(body, options);
  await box.call(bystander); // A worker's start is not on the call's clock.
  const workers = workersOf();
  let peakMb = 0;
  const meter = setInterval(() => (peakMb = Math.max(peakMb, ...workers.map(peakMbOf))), 2);
  const delay = monitorEventLoopDelay({ resolution: 2 });
  delay.enable();
  const startedAt = performance.now();
  const outcome = await box.call(build);
  const lateMs = Math.max(0, Math.round(performance.now() - startedAt - timeoutMs));
  delay.disable();
  clearInterval(meter);
  if (!(await box.call(bystander)).ok) throw new Error(`Another plugin failed after: ${body}`);
  await sleep(100);
  const ticksAfter = -ticks() + (await sleep(150).then(ticks));
  return { ended: ending(outcome), lateMs, peakMb, hostStallMs: Math.round(delay.max / 1e6), ticksAfter };
}

const rows = {};
for (const [name, body] of Object.entries(RUNAWAY)) rows[name] = await measure(body);
const worstOf = (key) => [key, Math.max(...Object.values(rows).map((row) => row[key]))];
console.table({ ...rows, WORST: Object.fromEntries(["lateMs", "peakMb", "hostStallMs", "ticksAfter"].map(worstOf)) });

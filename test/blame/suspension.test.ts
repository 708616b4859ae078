// A suspended `rho call`. These tests mostly wait, so they share a project and run together.
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hasProc, SLEEP } from "../sandbox/support.ts";
import { descendants, isRunning, isStopped, workersOf } from "../support/processes.ts";
import { eventually, plugin, startRho } from "../support/rho.ts";

const BODY = `await sleep(200); // No longer a quick call.
  const end = Date.now() + input.spinMs;
  call.progress("started");
  while (Date.now() < end);
  await sleep(100);
  return "done";`;
const FOR_EVER = 1e9;

describe.runIf(hasProc).concurrent("a suspended call", () => {
  let rho: Awaited<ReturnType<typeof startRho>>;
  beforeAll(async () => {
    rho = await startRho();
    for (const [name, timeoutMs] of Object.entries({ brief: 1500, patient: 60_000 }))
      rho.save(`${name}.ts`, plugin(name, BODY, { top: SLEEP, fields: `limits: { timeoutMs: ${timeoutMs} },` }));
    await rho.approveAll();
  });
  afterAll(() => rho[Symbol.asyncDispose]());

  async function started(tool, spinMs, PATH = process.env.PATH) {
    const call = rho.begin(["call", tool, JSON.stringify({ spinMs })], { env: { ...rho.env, PATH } });
    await new Promise((resolve) => call.child.stderr.once("data", resolve));
    return call;
  }

  /** Stops the host alone, waits until its worker is paused too, and gives all that it had started. */
  async function stopHost({ child }) {
    child.kill("SIGSTOP");
    await eventually(() => expect(workersOf(child.pid).filter(isStopped)).toHaveLength(1));
    return descendants(child.pid);
  }

  test("goes on when rho and its workers were suspended for longer than its limit", async () => {
    await using call = await started("brief", 500);
    const all = [call.child.pid, ...descendants(call.child.pid)];
    const signalAll = (signal) => {
      for (const pid of all) {
        try {
          process.kill(pid, signal);
        } catch {
          // A follower's `sleep` has ended.
        }
      }
    };
    signalAll("SIGSTOP");
    await sleep(1700); // The suspension itself.
    signalAll("SIGCONT");
    expect(await call.done).toMatchObject({ status: 0, stdout: "done\n" });
  });

  test("stops its endless loop while the host alone is stopped, and is a timeout afterwards", async () => {
    await using call = await started("brief", FOR_EVER);
    const family = await stopHost(call);
    call.child.kill("SIGCONT");
    expect((await call.done).stderr).toContain("timeout: brief 1.0.0 crashed");
    expect(family.filter(isRunning)).toEqual([]);
  });

  test("finishes once the host goes on", async () => {
    await using call = await started("patient", 3000);
    await stopHost(call);
    call.child.kill("SIGCONT");
    expect(await call.done).toMatchObject({ status: 0, stdout: "done\n" });
  });

  test("leaves no process if the stopped host is killed, even without bubblewrap", async () => {
    await using call = await started("patient", FOR_EVER, "");
    const family = await stopHost(call);
    call.child.kill("SIGKILL");
    await eventually(() => expect(family.filter(isRunning)).toEqual([]));
  });
});

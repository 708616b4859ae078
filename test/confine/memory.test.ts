import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { runConfined } from "../../sandbox/confine/confine.ts";
import { findProgramMemoryMb } from "../../sandbox/effects/programs/permission.ts";
import { startRho } from "../support/rho.ts";
import { processesWith, startProject } from "./support.ts";

/** A script for Node that fills this much memory, and then does `then`. */
const filling = (mb, then) => `globalThis.held = Buffer.alloc(${mb} * 2 ** 20, 1); ${then}`;
const STAY = "setInterval(() => {}, 1000)";

/** Runs a program under a memory limit far below any plugin's, since filling memory takes time. */
function runSmall(at, program, args, options = {}) {
  const rules = { ...at.bounds, writable: [], protectedNames: [], hosts: [] };
  return runConfined({ program, args }, { ...at.optionsFor(options), who: "The test", rules, memoryMb: 128 });
}

test("a program over its limit, 1 GB on two cores, is killed, and the call says how to allow more", async () => {
  await using rho = await startRho();
  const body = 'return (await call.exec("node", ["-e", input.script])).stdout;';
  await rho.install("hog", body, { fields: 'permissions: { exec: ["node"] }, limits: { timeoutMs: 60_000 },' });
  const mb = findProgramMemoryMb({ memoryMb: 128 }, { toolchain: ["node"] });
  expect(await rho.call("hog", { script: filling(mb + 176, STAY) })).toMatchObject({
    ok: false,
    error: { code: "memory", message: expect.stringMatching(`more than ${mb} MB.*limits.memoryMb above ${mb / 8}`) },
  });
  expect(await rho.call("hog", { script: filling(900, "console.log(1)") })).toEqual({ ok: true, output: "1\n" });
});

test.for(["confined", "unconfined"])("the bound is for all of a program's processes together, %s", async (how) => {
  using at = startProject({ "hog.js": filling(45, STAY) });
  const mark = randomUUID();
  const options = how === "confined" ? {} : { env: at.envWith("sh", "node", "setsid"), unconfined: true };
  // A child, an orphan in a session of its own, and the program itself.
  const script = `node hog.js ${mark} & (setsid node hog.js ${mark} &); exec node hog.js ${mark}`;
  await expect(runSmall(at, "sh", ["-c", script], options)).rejects.toMatchObject({ code: "memory" });
  await expect.poll(() => processesWith(mark), { timeout: 20_000 }).toEqual([]);
});

test("a larger memoryMb raises it, and pages that forks share count once", async () => {
  using at = startProject();
  const script = filling(1100, "setTimeout(() => {}, 100)");
  expect(await at.exec("node", ["-e", script], { memoryMb: 160 })).toMatchObject({ code: 0 });
  const forks =
    '$held = "x"; $held x= 40e6; for (1..5) { fork or select(undef, undef, undef, 0.2), exit } 1 while wait > 0';
  expect(await runSmall(at, "perl", ["-e", forks])).toMatchObject({ code: 0 });
});

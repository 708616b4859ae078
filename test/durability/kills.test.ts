import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { start } from "../support/rho.ts";
import { requireGone, Victim } from "./kills.ts";
import { family } from "./processes.ts";
import { sql, statePath } from "./state.ts";

const victim = new Victim();
beforeAll(() => victim.warmUp());
afterAll(() => victim[Symbol.asyncDispose]());

// Counted in steps, these land in the same place on any machine. `npm run soak -- kills` draws its points from a seed.
test.each([
  ["propose", 0.4],
  ["approve", 0.3],
  ["approve", 0.7],
  ["call", 0.55],
  ["revert", 0.75],
  ["rollback", 0.5],
  ["start", 0.8],
] as const)("a kill in %s, %d of the way through, leaves the old state or the new", async (kind, share) => {
  expect(await victim.round(kind, { share, byClock: false, choice: 0 })).toMatch(/^(old|new)$/);
});

test("the checks notice each kind of loss", async () => {
  const { at } = victim;
  for (const [harm, cure, complaint] of [
    ["UPDATE storage SET value = value - 1", "UPDATE storage SET value = value + 1", "neither old nor new"],
    [
      `UPDATE storage SET value = value - 1 WHERE key = '"copy"'`,
      `UPDATE storage SET value = value + 1 WHERE key = '"copy"'`,
      "half of a call's writes",
    ],
    [
      "UPDATE head SET generation = generation - 1, revision = revision + 1",
      "UPDATE head SET generation = generation + 1, revision = revision + 1",
      "neither old nor new",
    ],
    [
      "UPDATE head SET safe_mode = 'on', revision = revision + 1",
      "UPDATE head SET safe_mode = NULL, revision = revision + 1",
      "safe mode is on",
    ],
  ]) {
    sql(at, harm);
    await expect(victim.check()).rejects.toThrow(complaint);
    sql(at, cure);
  }
  await victim.check();

  const [log, lockfile, stray] = [statePath(at, "audit.jsonl"), join(at.root, "rho.lock"), join(at.root, "stray")];
  writeFileSync(log, readFileSync(log, "utf8").replace('"kind":"approval"', '"kind":"rollback"'));
  await expect(victim.check()).rejects.toThrow("the audit log doesn't verify");
  writeFileSync(stray, "");
  await expect(victim.check()).rejects.toThrow("a file was left in the project");
  rmSync(stray);
  writeFileSync(lockfile, readFileSync(lockfile, "utf8").replace('"1.0.', '"0.9.'));
  await expect(victim.check()).rejects.toThrow("rho.lock doesn't match");
});

test("the checks find a process that has lost its parent, its session and its environment", async () => {
  const orphans = family();
  const leaveOne = "env -i setsid sleep 600 <&- >&- 2>&- &";
  await start(orphans.command("sh", "-c", leaveOne), { cwd: "/", env: process.env }).done;
  await expect(requireGone(orphans, 0)).rejects.toThrow("processes were left behind");
  await requireGone(orphans);
});

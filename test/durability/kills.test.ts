import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { start } from "../support/rho.ts";
import { killRounds, requireGone, Victim } from "./kills.ts";
import { family } from "./processes.ts";
import { sql, statePath } from "./state.ts";

const victim = new Victim();
beforeAll(() => victim.warmUp());
afterAll(() => victim[Symbol.asyncDispose]());

test("a kill at a random point of each kind of operation leaves the old state or the new", async () => {
  const tally = Object.values(await killRounds(victim, { seed: 20261225, rounds: 6 }));
  expect(tally.filter((found) => found.old + found.new > 0).length).toBeGreaterThanOrEqual(3);
});

test("a kill between an approval's commit and its answer leaves the new state, and no stray file", async () => {
  expect(await victim.round("approve", { share: 0.95, byClock: false, choice: 0 })).toBe("new");
});

test("a kill between a proposal's commit and its answer leaves the whole proposal", async () => {
  // A process's first proposal opens more files, so one is measured first. Few random points fall this late.
  expect(await victim.round("propose", { share: 100, byClock: false, choice: 0 })).toBe("acknowledged");
  expect(await victim.round("propose", { share: 0.97, byClock: false, choice: 0 })).toBe("new");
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

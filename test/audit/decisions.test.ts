import * as fs from "node:fs";
import { expect, test } from "vitest";
import { readAudit } from "../../capabilities/audit/read.ts";
import { linesOf, scratchLog, writeLines } from "./support.ts";

/** A log in which three approvals and a policy were each followed by more calls than are kept. */
async function prunedLog() {
  const log = scratchLog({ fileBytes: 2000, keptFiles: 3 });
  await using rho = await log.start();
  for (const generation of [1, 2, 3]) {
    rho.ctx.emit("generation.activated", { generation, kind: "approval", by: "person", reason: "p 1.0.0" });
    if (generation === 1) rho.ctx.emit("policy.changed", { policy: "all" });
    // What a tool is given can't pass for a decision.
    for (let n = 0; n < 20; n++) await rho.ctx.call("echo", { type: "policy.changed" });
  }
  return { ...log, read: (query) => Array.fromAsync(readAudit(log.file, query)) };
}

test("pruning drops calls, and no decision", async () => {
  using log = await prunedLog();
  const events = await log.read({});
  expect(events.slice(0, 5).map(({ type, generation }) => generation ?? type)).toEqual([
    1,
    "policy.changed",
    2,
    3,
    "audit.file",
  ]);
  expect(events.length).toBeLessThan(40);
  expect(await log.read({ types: ["generation"], last: 2 })).toMatchObject([{ generation: 2 }, { generation: 3 }]);
  expect(await log.faults()).toEqual([]);
});

test("a kept decision that is changed or gone is found, also after another rotation", async () => {
  using log = await prunedLog();
  const file = log.at("audit.1.decisions");
  const lines = linesOf(file);
  writeLines(file, [lines[0], lines[1].replace('"all"', '"ask"')]);
  expect(await log.faults()).toEqual(["audit.1.decisions:2 edited"]);
  writeLines(file, lines.slice(0, 1));
  expect(await log.faults()).toEqual(["audit.jsonl:1 lost_decisions"]);
  fs.rmSync(file);
  await log.run(4);
  expect(await log.faults()).toEqual([expect.stringMatching(/^audit\.\d+\.jsonl:1 lost_decisions$/)]);
});

test("a file whose decisions can't be kept is not pruned", async () => {
  using log = scratchLog({ fileBytes: 2000, keptFiles: 2 });
  await using rho = await log.start();
  const failures = [];
  rho.ctx.on("upkeep.failed", ({ task }) => failures.push(task));
  rho.ctx.emit("policy.changed", { policy: "all" });
  fs.mkdirSync(log.at("audit.1.decisions/in the way"), { recursive: true });
  for (let n = 0; n < 20; n++) await rho.ctx.call("echo", {});
  expect(failures).toEqual(["rotating the audit log"]);
  fs.rmSync(log.at("audit.1.decisions"), { recursive: true });
  await log.run(20);
  expect(await Array.fromAsync(readAudit(log.file, { types: ["policy"] }))).toMatchObject([{ policy: "all" }]);
  expect(await log.faults()).toEqual([]);
});

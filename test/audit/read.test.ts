import { appendFileSync, renameSync } from "node:fs";
import { expect, test } from "vitest";
import { readAudit } from "../../capabilities/audit/read.ts";
import { linesOf, scratchLog, writeLines } from "./support.ts";

const read = (log, query = {}) => Array.fromAsync(readAudit(log.file, query));
const numbers = (events) => events.map(({ input }) => input.n);
const upTo = (end, start = 0) => Array.from({ length: end - start }, (_, index) => start + index);

test("filters combine, and lines that are no events are passed over", async () => {
  using log = scratchLog();
  await using rho = await log.start();
  rho.tool("broken", () => Promise.reject(new Error("no")));
  await rho.ctx.call("echo", { long: "x".repeat(9000) });
  appendFileSync(log.file, 'null\n{"type":1}\n{"v":1,"ru');
  for (const tool of ["broken", "absent"]) await rho.ctx.call(tool, {});
  rho.ctx.emit("upkeep.failed", { task: "a", message: "b" });
  const found = async (query) => (await read(log, query)).map(({ type, tool = "" }) => `${type} ${tool}`.trim());
  expect(await found({ tool: "echo" })).toEqual(["tool.start echo", "tool.end echo"]);
  expect(await found({ failed: true })).toEqual(["tool.end broken", "tool.refused absent", "upkeep.failed"]);
  expect(await found({ failed: true, types: ["tool"], last: 1 })).toEqual(["tool.refused absent"]);
  expect(await found({ types: ["audit", "tool.refused", "too"] })).toEqual(["audit.file", "tool.refused absent"]);
  const { time } = rho.events.at(-1);
  expect(await found({ since: time })).toContain("upkeep.failed");
  expect(await found({ since: time + 1 })).toEqual([]);
});

test("the last N are counted across files", async () => {
  using log = scratchLog({ fileBytes: 2000, keptFiles: 20 });
  await log.run(30);
  const types = ["tool.start"];
  expect(numbers(await read(log, { types }))).toEqual(upTo(30));
  for (const last of [0, 1, 2, 13, 30, 31])
    expect(numbers(await read(log, { types, last }))).toEqual(upTo(30, Math.max(0, 30 - last)));
});

test("following gives each event once: before there is a log, across rotations, and after an editor's save", async () => {
  using log = scratchLog({ fileBytes: 2000, keptFiles: 50 });
  const stop = new AbortController();
  const seen = [];
  const following = (async () => {
    const query = { types: ["tool.start"], follow: true, last: 0, signal: stop.signal };
    for await (const event of readAudit(log.file, query)) seen.push(event);
  })();
  await using rho = await log.start();
  let n = 0;
  for (const end of [1, 2, 30, 31, 40]) {
    for (; n < end; n++) await rho.ctx.call("echo", { n });
    await expect.poll(() => numbers(seen), { timeout: 20_000 }).toEqual(upTo(end));
    if (end !== 1) continue;
    writeLines(log.at("copy"), linesOf(log.file));
    renameSync(log.at("copy"), log.file);
  }
  stop.abort();
  await following;
});

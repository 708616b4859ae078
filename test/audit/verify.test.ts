import * as fs from "node:fs";
import { describe, expect, test } from "vitest";
import { Locks } from "../../base/sqlite/locks.ts";
import { Appender } from "../../capabilities/audit/appender.ts";
import { LogFiles } from "../../capabilities/audit/files.ts";
import { verifyAudit } from "../../capabilities/audit/verify.ts";
import { linesOf, scratchLog, writeLines } from "./support.ts";

/** Each way to change one line of `lines`, with the number of the first line that differs. */
function* changesOf(lines) {
  for (const [index, line] of lines.entries()) {
    const at = index + 1;
    yield ["edit", at, lines.with(index, line.replace('"seq":', '"seq":9'))];
    yield ["edit the hash", at, lines.with(index, line.replace(/\w{4}"\}$/, 'abcd"}'))];
    yield ["prefix", at, lines.with(index, `{"v":1,${line}`)];
    yield ["remove", at, lines.toSpliced(index, 1)];
    yield ["cut from", at, lines.slice(0, index)];
    for (const added of ["", '{"type":"tool.end"}', line, lines[1]])
      yield ["insert", at + 1, lines.toSpliced(at, 0, added)];
    for (let to = 0; to < lines.length; to++) {
      if (to !== index) yield ["move", Math.min(index, to) + 1, lines.toSpliced(index, 1).toSpliced(to, 0, line)];
    }
  }
}

test("no log is a whole log", async () => {
  using log = scratchLog();
  expect(await verifyAudit(log.file)).toEqual({ ok: true, files: 0, lines: 0, lastHash: null, problems: [] });
});

test("any line that is edited, removed, inserted or moved is found, at its place", async () => {
  using log = scratchLog();
  for (const calls of [2, 1, 2]) await log.run(calls);
  const lines = linesOf(log.file);
  expect(await log.faults()).toEqual([]);
  for (const [how, at, changed] of changesOf(lines)) {
    writeLines(log.file, changed);
    const { ok, problems } = await verifyAudit(log.file);
    const firstDifferent = how === "insert" ? changed.findIndex((line, index) => line !== lines[index]) + 1 : at;
    expect({ how, at, ok, ...problems[0] }).toMatchObject({ how, at, ok: false, file: log.file, line: firstDifferent });
  }
});

test("the same holds where processes wrote without having seen each other's lines", async () => {
  using log = scratchLog();
  await log.run(0);
  const appenders = [1, 2, 3].map((run) => new Appender(new LogFiles(log.file), `${run}`));
  for (const appender of appenders) appender.catchUp(fs.statSync(log.file).size);
  for (const [seq, turn] of [0, 1, 2, 2, 0, 1, 0, 0, 2, 1].entries()) {
    appenders[turn].append({ type: "test", seq, pad: "x".repeat(900) });
    appenders[turn].recordHead();
  }
  for (const appender of appenders) appender.close();
  const lines = linesOf(log.file);
  expect(JSON.parse(lines[2]).prev).toBe(JSON.parse(lines[0]).hash);
  for (const [how, at, changed] of changesOf(lines)) {
    writeLines(log.file, changed);
    expect({ how, at, ok: (await verifyAudit(log.file)).ok }).toEqual({ how, at, ok: false });
  }
  writeLines(log.file, lines);
  await log.run(1); // A new run continues the chain from there.
  expect(await log.faults()).toEqual([]);
});

test.each([
  ["an edit", (lines) => lines.with(2, lines[2].replace("echo", "ohce")), "3 edited"],
  ["a removal", (lines) => lines.toSpliced(2, 1), "3 missing"],
  ["a removed first line", (lines) => lines.slice(1), "1 missing"],
  ["a removed run", (lines) => lines.toSpliced(3, 2), "4 missing"],
  ["a removed last run", (lines) => lines.slice(0, -2), "6 truncated"],
  ["a swap", (lines) => lines.toSpliced(2, 2, lines[3], lines[2]), "3 reordered"],
  ["a copy", (lines) => [...lines, lines[2]], "8 repeated"],
  ["an emptied file", () => [], "1 truncated"],
])("%s is named once, and still found after rho has written on", async (_, change, fault) => {
  using log = scratchLog();
  for (const calls of [1, 1, 1]) await log.run(calls);
  writeLines(log.file, change(linesOf(log.file)));
  expect(await log.faults()).toEqual([`audit.jsonl:${fault}`]);
  await log.run(2);
  expect((await log.faults())[0]).toMatch(`audit.jsonl:${fault.split(" ")[0]} `);
});

test("a tail cut in the middle of a line is not taken for a kill", async () => {
  using log = scratchLog();
  await log.run(2);
  fs.truncateSync(log.file, fs.statSync(log.file).size - 1);
  expect(await log.faults()).toEqual(["audit.jsonl:5 truncated"]);
  await log.run(1);
  expect(await log.faults()).toEqual(["audit.jsonl:5 missing"]);
});

test("a process that is running goes on in a file that was replaced or deleted", async () => {
  using log = scratchLog();
  await using rho = await log.start();
  await rho.ctx.call("echo", {});
  writeLines(log.at("copy"), linesOf(log.file));
  fs.renameSync(log.at("copy"), log.file);
  await rho.ctx.call("echo", {});
  expect(await verifyAudit(log.file)).toMatchObject({ ok: true, lines: 5 });
  fs.rmSync(log.file);
  expect(await log.faults()).toEqual(["audit.jsonl: missing_file"]);
  await rho.ctx.call("echo", {});
  expect(linesOf(log.file)).toHaveLength(3);
  expect(await log.faults()).toEqual(["audit.1.jsonl: missing_file"]);
});

describe("rotation", () => {
  const rotation = { fileBytes: 2000, keptFiles: 4 };
  const numberOf = (path) => JSON.parse(linesOf(path)[0]).file;

  test("keeps the newest files, and each of them is missed", async () => {
    using log = scratchLog(rotation);
    await log.run(40);
    expect(await verifyAudit(log.file)).toMatchObject({ ok: true, files: 4 });
    const kept = fs.readdirSync(log.home).filter((name) => name.startsWith("audit"));
    expect(kept).toHaveLength(8);
    expect(kept).not.toContain("audit.1.jsonl");
    for (const name of kept) {
      fs.renameSync(log.at(name), log.at("away"));
      expect(await log.faults()).toEqual([`${name}: missing_file`]);
      fs.renameSync(log.at("away"), log.at(name));
    }
  });

  test("a rotated file that lost its tail, or was swapped for another, is found", async () => {
    using log = scratchLog(rotation);
    await log.run(12);
    const [first, second] = [1, 2].map((number) => linesOf(log.at(`audit.${number}.jsonl`)));
    writeLines(log.at("audit.1.jsonl"), first.slice(0, -1));
    expect(await log.faults()).toEqual([`audit.1.jsonl:${first.length} truncated`]);
    writeLines(log.at("audit.1.jsonl"), first.slice(0, 3));
    writeLines(log.at("audit.1.heads"), linesOf(log.at("audit.1.heads")).slice(0, 2));
    expect(await log.faults()).toEqual(["audit.2.jsonl:1 wrong_file"]);
    writeLines(log.at("audit.1.jsonl"), second);
    expect(await log.faults()).toContain("audit.1.jsonl:1 wrong_file");
  });

  test("an old copy in the current file's place is found, and writes over nothing", async () => {
    using log = scratchLog(rotation);
    await log.run(6);
    const first = linesOf(log.at("audit.1.jsonl"));
    writeLines(log.file, first);
    expect(await log.faults()).toEqual(["audit.2.jsonl: missing_file"]);
    await log.run(1);
    expect(linesOf(log.at("audit.1.jsonl"))).toEqual(first);
    expect(await log.faults()).toContain("audit.2.jsonl: missing_file");
  });

  test("a kill between its steps is no tampering, and the next rotation finishes it", async () => {
    using log = scratchLog(rotation);
    await log.run(1);
    fs.linkSync(log.file, log.at("audit.1.jsonl"));
    fs.writeFileSync(log.at("audit.2.heads"), "");
    expect(await verifyAudit(log.file)).toMatchObject({ ok: true, files: 1, lines: 3 });
    await log.run(5);
    expect(await verifyAudit(log.file)).toMatchObject({ ok: true, files: 2, lines: 14 });
  });

  test("a line that lands in a file just rotated is kept, and missed", async () => {
    using log = scratchLog(rotation);
    await log.run(1);
    const late = new Appender(new LogFiles(log.file), "late");
    late.catchUp(fs.statSync(log.file).size);
    await log.run(5);
    late.append({ type: "test" });
    late.recordHead();
    late.close();
    expect(await log.faults()).toEqual([]);
    const lines = linesOf(log.at("audit.1.jsonl"));
    writeLines(log.at("audit.1.jsonl"), lines.slice(0, -1));
    expect(await log.faults()).toEqual([`audit.1.jsonl:${lines.length} truncated`]);
  });

  test("neither a call nor closing waits for a process that holds the lock", async () => {
    using log = scratchLog(rotation);
    {
      using _held = await new Locks(log.at("locks")).take("audit");
      await log.run(10);
      expect(linesOf(log.file)).toHaveLength(21);
    }
    await log.run(1);
    expect(numberOf(log.file)).toBe(2);
  });

  test("one that fails is reported, and costs no line", async () => {
    using log = scratchLog(rotation);
    fs.writeFileSync(log.at("locks"), "");
    await using rho = await log.start();
    for (let n = 0; n < 8; n++) expect(await rho.ctx.call("echo", {})).toMatchObject({ ok: true });
    expect(rho.of("upkeep.failed")).toMatchObject([{ task: "rotating the audit log" }]);
    expect(await verifyAudit(log.file)).toMatchObject({ ok: true, lines: rho.events.length + 1 });
  });
});

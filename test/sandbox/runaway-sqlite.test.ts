// SQL runs outside the isolate, and must end by the call's limits all the same.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { DISK } from "../../sandbox/effects/files/disk.ts";
import { Overlay } from "../../sandbox/effects/files/overlay.ts";
import { Observer } from "../../sandbox/effects/observer.ts";
import { Sandbox } from "../../sandbox/sandbox.ts";
import { SQLITE_MAX } from "../../sandbox/sqlite/limits.ts";
import { descendants, isRunning, procFile } from "../support/processes.ts";
import { ending, hasProc, PATIENT, sharedSandbox } from "./support.ts";

const box = sharedSandbox({ "a.db": "", "f1/a.db": "", "f2/a.db": "" });
const NUMBERS = "with recursive n(i) as (select 1 union all select i + 1 from n)";

/** Runs `body` as a trial would, with `db` open on `path`. */
async function run(path, body, limits, sandbox = box.sandbox) {
  const imports = 'import { DatabaseSync } from "node:sqlite";';
  const permissions = { read: ["**"], write: ["**"] };
  const build = await box.prepare(`const db = new DatabaseSync("${path}"); ${body}`, { imports, permissions, limits });
  using overlay = new Overlay(DISK, box.base);
  const trial = { plugin: build.declaration, bounds: box.sandbox.bounds, observer: new Observer(), overlay };
  const effects = { handlerFor: (kind) => kind.trial({ ...trial, reach: () => true }), note() {} };
  return await sandbox.run(build, { type: "tool", name: "probe" }, {}, effects, { approved: true });
}

/** Reaching the real limit would take gigabytes, or many processes. */
function lowerLimit(lower) {
  const real = { ...SQLITE_MAX };
  Object.assign(SQLITE_MAX, lower);
  onTestFinished(() => void Object.assign(SQLITE_MAX, real));
}

const databaseProcesses = () =>
  descendants().filter((pid) => /^[^\0]*node\0.*database\.cjs/s.test(procFile(pid, "cmdline")) && isRunning(pid));

async function expectNothingLeft() {
  await expect.poll(databaseProcesses, PATIENT).toEqual([]);
  await expect
    .poll(() => readdirSync(box.home).flatMap((name) => readdirSync(join(box.home, name))), PATIENT)
    .toEqual([]);
}

describe.for(["a.db", ":memory:"])("in %s", (path) => {
  test("an endless query is stopped at the deadline", async () => {
    const outcome = await run(path, `db.exec("${NUMBERS} select count(*) from n");`, { timeoutMs: 250 });
    expect(ending(outcome)).toBe("timeout, crash");
    await expectNothingLeft();
  });

  test.for(
    Object.entries({
      "a huge result": `db.prepare("${NUMBERS} select zeroblob(100000) || i from n").all();`,
      "a huge blob": `db.exec("select length(cast(zeroblob(900000000) || 1 as blob))");`,
      "a flood of iterators": `for (;;) db.prepare("select length(zeroblob(5e6) || 1) union all select 2").iterate().next();`,
    }),
  )("%s is stopped at the memory limit", async ([, body]) => {
    expect(ending(await run(path, body, { memoryMb: 16, timeoutMs: 50_000 }))).toBe("memory, crash");
    await expectNothingLeft();
  });
});

test.for(
  Object.entries({
    "an endless query on the worker's line": `for (let i = 0; i < 300; i++) db.exec(""); db.exec("${NUMBERS} select count(*) from n");`,
    "short waits for a lock, one after another": `db.exec("begin exclusive");
      const other = new DatabaseSync("a.db", { timeout: 100 }); for (;;) try { other.exec("begin exclusive"); } catch {}`,
  }),
)("%s is stopped at the deadline", async ([, body]) => {
  expect((await run("a.db", body, { timeoutMs: 600 })).error.code).toBe("timeout");
  await expectNothingLeft();
});

test("without bubblewrap, the line works, and the process ends with its worker", async () => {
  {
    await using unconfined = new Sandbox(box.sandbox.bounds, {});
    const body = `let sum = 0; for (let i = 0; i < 300; i++) sum += db.prepare("select 1 as n").get().n; return sum;`;
    expect(await run("a.db", body, {}, unconfined)).toMatchObject({ output: 300 });
  }
  await expectNothingLeft();
});

test.runIf(hasProc).for(["table", "temp table"])("a %s can't fill the disk", async (kind) => {
  lowerLimit({ growthBytes: 20e6 });
  const body = `db.exec("create ${kind} t as ${NUMBERS} select zeroblob(10000) from n");`;
  expect(ending(await run("a.db", body, { timeoutMs: 50_000 }))).toBe("too_large, crash");
  await expectNothingLeft();
});

test("a flood of databases, or of their folders, is refused", async () => {
  const flood = (open) => `let open = 1; try { for (;; open++) ${open}; } catch ({ code }) { return [code, open]; }`;
  const limits = { timeoutMs: 50_000 };
  lowerLimit({ folders: 2 });
  expect((await run(":memory:", flood('new DatabaseSync(":memory:")'), limits)).output).toEqual(["too_large", 256]);
  expect((await run("a.db", flood('new DatabaseSync("f" + open + "/a.db")'), limits)).output).toEqual(["too_large", 2]);
});

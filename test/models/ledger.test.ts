import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { setImmediate } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { computeCost } from "../../agent/models/price.ts";
import { budget } from "../../capabilities/budget/budget.ts";
import { resolveLimits } from "../../capabilities/budget/limits.ts";
import { usageReport } from "../../capabilities/budget/report.ts";
import { startKernel } from "../agent/support.ts";
import { start } from "../support/rho.ts";
import { COMPILE_CACHE, scratch } from "../support/scratch.ts";
import { refusal } from "./support.ts";

afterEach(() => vi.useRealTimers());

/** At most $0.10 of input and $0.20 of output. */
const price = { input: 100, output: 100, cacheRead: 10, cacheWrite: 100 };
const request = { model: "m", inputTokens: 1000, maxOutputTokens: 2000, price };
const using = (inputTokens, outputTokens) => ({ inputTokens, outputTokens, cacheReadTokens: 0, cacheWriteTokens: 0 });
const spendAll = async ({ inputTokens, maxOutputTokens }) => ({ usage: using(inputTokens, maxOutputTokens) });
const report = (home, days = 7) => usageReport(home, resolveLimits({}), days);

/** One run that makes one call. */
async function call(options, wanted = request, send = spendAll) {
  await using rho = await startKernel(budget(options));
  return await rho.ctx.callModel(wanted, send);
}

/** A process that makes `calls` at once when it is told to. With `hang`, they never end. */
function startSpender({ root, home, env }, limits, calls, hang = false) {
  const module = (path) => JSON.stringify(join(import.meta.dirname, "../..", path));
  const source = `
    import { budget } from ${module("capabilities/budget/budget.ts")};
    import { Kernel } from ${module("kernel/kernel.ts")};
    const kernel = new Kernel({});
    await kernel.load(budget(${JSON.stringify({ home, ...limits })}));
    setInterval(() => {}, 1000);
    const told = new Promise((resolve) => process.on("SIGUSR2", resolve));
    console.log("ready");
    await told;
    const send = ({ inputTokens, maxOutputTokens }) => {
      console.log("sent");
      const usage = { inputTokens, outputTokens: maxOutputTokens, cacheReadTokens: 0, cacheWriteTokens: 0 };
      return new Promise((resolve) => ${hang} || setImmediate(resolve, { usage }));
    };
    await Promise.allSettled(Array.from({ length: ${calls} }, () => kernel.context("t").callModel(${JSON.stringify(request)}, send)));
    await kernel[Symbol.asyncDispose]();
    process.exit(0);`;
  return start([process.execPath, "--input-type=module", "-e", source], {
    cwd: root,
    env: { ...env, ...COMPILE_CACHE },
  });
}

test("a dollar limit lowers the reply to fit, and a hair less refuses it", async () => {
  expect((await call({ usd: 0.1256 })).usage.outputTokens).toBe(256);
  await expect(call({ usd: 0.1255 })).rejects.toMatchObject({
    code: "budget_exceeded",
    message:
      "The budget of $0.1255 doesn't cover the next model call: $0.00 are spent, and it needs room for $0.1256. " +
      "It was not sent. Raise the limit with --budget-usd N.",
  });
});

test("input is reserved at the price of a cache write, and a long request at its tier's", async () => {
  const dearer = { ...request, price: { ...price, cacheWrite: 200 } };
  expect((await call({ usd: 0.3 }, dearer)).usage.outputTokens).toBe(1000);
  const tiered = { ...price, tiers: [{ ...price, output: 400, inputTokensAbove: 1000 }] };
  expect((await call({ usd: 0.3 }, { ...request, price: tiered })).usage.outputTokens).toBe(2000);
  expect((await call({ usd: 0.3 }, { ...request, price: tiered, inputTokens: 1001 })).usage.outputTokens).toBe(499);
  expect(computeCost(tiered, { ...using(1, 1000), cacheReadTokens: 1000 }).output).toBeCloseTo(0.4);
});

test("the default daily cap holds across runs, says how to raise it, and ends at midnight", async () => {
  using at = scratch();
  const { home } = at;
  vi.useFakeTimers({ toFake: ["Date"], now: new Date(2030, 0, 31, 23, 59) });
  await call({ home }, request, async () => ({ usage: using(249_000, 0) }));
  await expect(call({ home })).rejects.toMatchObject({
    code: "budget_exceeded",
    message:
      "The daily budget of $25.00 doesn't cover the next model call: $24.90 are spent, and it needs room for $0.1256. " +
      'It was not sent. Raise the limit with --daily-usd N, or with "dailyUsd" in RHO_HOME/settings.json. ' +
      "A new day starts at midnight.",
  });
  await call({ home, dailyUsd: 26 }, request, (allowed) => {
    vi.setSystemTime(new Date(2030, 1, 1, 0, 1));
    return spendAll(allowed);
  });
  const free = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  await call({ home, dailyUsd: 0 }, { ...request, model: "local", price: free });
  await call({ home });
  const { spending, today } = await report(home);
  expect(spending).toMatchObject([
    { day: "2030-01-31", model: "m", requests: 2, tokens: { input: 250_000, output: 2000 } },
    { day: "2030-02-01", model: "local", requests: 1, unpriced: 0, usd: free },
    { day: "2030-02-01", model: "m", requests: 1, usd: { input: expect.closeTo(0.1), output: expect.closeTo(0.2) } },
  ]);
  expect(today).toEqual({ day: "2030-02-01", tokens: 6000, usd: expect.closeTo(0.3), limitTokens: null, limitUsd: 25 });
  expect((await report(home, 1)).spending).toHaveLength(2);
  expect((await report(home, 999_999_999_999)).spending).toHaveLength(3);
});

test("a project lowers a limit, is named for it, and raises none", async () => {
  using at = scratch();
  const project = { file: "RHO.md", limits: { tokens: 1500, dailyUsd: 1000 } };
  expect((await call({ home: at.home, project })).usage.outputTokens).toBe(500);
  await expect(call({ project }, { ...request, inputTokens: 1400 })).rejects.toEqual(
    refusal("budget_exceeded", "The project's RHO.md sets"),
  );
  expect(resolveLimits({}, project).map(({ amount }) => amount)).toEqual([1500, 25]);
});

test("twenty calls in two processes can't overspend the day together", async () => {
  using at = scratch();
  await using one = startSpender(at, { dailyUsd: 1.1 }, 10);
  await using two = startSpender(at, { dailyUsd: 1.1 }, 10);
  await Promise.all([one.sees("ready"), two.sees("ready")]);
  for (const { child } of [one, two]) child.kill("SIGUSR2");
  expect(await Promise.all([one.done, two.done])).toMatchObject([{ status: 0 }, { status: 0 }]);
  expect(await report(at.home)).toMatchObject({
    today: { usd: expect.closeTo(1.1, 8) },
    spending: [{ requests: 4 }],
    unsettled: [],
  });
});

test("what a killed process had reserved counts for its day, and for no other", async () => {
  using at = scratch();
  const options = { home: at.home, dailyTokens: 4000 };
  await using killed = startSpender(at, options, 1, true);
  await killed.sees("ready");
  killed.child.kill("SIGUSR2");
  await killed.sees("sent");
  killed.child.kill("SIGKILL");
  await killed.done;

  await expect(call(options)).rejects.toEqual(
    refusal("budget_exceeded", "3,000 are held for calls that are under way or were killed"),
  );
  expect((await call(options, { ...request, inputTokens: 500 })).usage.outputTokens).toBe(500);
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 25 * 3_600_000 });
  expect((await call(options)).usage.outputTokens).toBe(2000);
  expect((await report(at.home)).unsettled).toMatchObject([
    { model: "m", requests: 1, tokens: 3000, usd: expect.closeTo(0.3) },
  ]);
});

test("a later gate's refusal gives the day its reservation back", async () => {
  using at = scratch();
  const veto = { name: "veto", setup: (ctx) => void ctx.gateModel(() => Promise.reject(new Error("No."))) };
  {
    await using rho = await startKernel(budget({ home: at.home }), veto);
    await expect(rho.ctx.callModel(request, spendAll)).rejects.toThrow("No.");
  }
  expect(await report(at.home)).toMatchObject({ today: { tokens: 0 }, spending: [], unsettled: [] });
});

test("while another process holds the ledger, the host runs on, and closing waits for the charge", async () => {
  using at = scratch();
  await call({ home: at.home });
  using other = new DatabaseSync(join(at.home, "usage.db"));
  const rho = await startKernel(budget({ home: at.home }));
  other.exec("BEGIN IMMEDIATE");
  const calling = rho.ctx.callModel(request, (allowed) => {
    other.exec("BEGIN IMMEDIATE");
    return spendAll(allowed);
  });
  await setImmediate();
  expect(rho.of("model.start")).toEqual([]);
  other.exec("COMMIT");
  await calling;
  const closing = rho[Symbol.asyncDispose]();
  await setImmediate();
  other.exec("COMMIT");
  await closing;
  expect(await report(at.home)).toMatchObject({ spending: [{ requests: 2 }], unsettled: [] });
});

test("a ledger that is newer or damaged refuses every request, and says what to do", async () => {
  using at = scratch();
  await call({ home: at.home });
  const file = join(at.home, "usage.db");
  {
    using db = new DatabaseSync(file);
    db.exec("PRAGMA user_version = 99");
  }
  await expect(call({ home: at.home })).rejects.toEqual(refusal("newer_format", "Upgrade rho"));
  writeFileSync(file, "not a database".repeat(100));
  await expect(call({ home: at.home })).rejects.toEqual(refusal("corrupt", "today's spending"));
});

test.each([Number.NaN, -0.01])("%d is no number of dollars", (dailyUsd) => {
  expect(() => budget({ dailyUsd })).toThrow("--daily-usd");
});

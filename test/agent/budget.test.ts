import { expect, test } from "vitest";
import { budget } from "../../capabilities/budget/budget.ts";
import { MIN_REPLY_TOKENS } from "../../capabilities/budget/limits.ts";
import { startModel } from "../support/model.ts";
import { failure, startAgent, startKernel } from "./support.ts";

const request = { model: "m", inputTokens: 1000, maxOutputTokens: 2000 };
const spendAll = async ({ inputTokens, maxOutputTokens }) => ({
  usage: { inputTokens, outputTokens: maxOutputTokens, cacheReadTokens: 0, cacheWriteTokens: 0 },
});
const over = (model) => ({ model: "local", baseUrl: model.baseUrl });

test("a call that just fits has its reply lowered, and one token less refuses it", async () => {
  await using enough = await startKernel(budget({ tokens: 1000 + MIN_REPLY_TOKENS }));
  expect((await enough.ctx.callModel(request, spendAll)).usage.outputTokens).toBe(MIN_REPLY_TOKENS);
  expect(enough.of("budget.spent")).toMatchObject([{ spentTokens: 1256, limitTokens: 1256 }]);

  await using short = await startKernel(budget({ tokens: 999 + MIN_REPLY_TOKENS }));
  await expect(short.ctx.callModel(request, spendAll)).rejects.toMatchObject({
    code: "budget_exceeded",
    message:
      "The budget of 1,255 tokens doesn't cover the next model call: 0 are spent, and it needs room for 1,256. " +
      "It was not sent. Raise the limit with --budget-tokens N.",
  });
  expect(short.of("model.start")).toEqual([]);
});

test("twenty calls at once can't overspend together", async () => {
  await using rho = await startKernel(budget({ tokens: 11_000 }));
  await Promise.allSettled(Array.from({ length: 20 }, () => rho.ctx.callModel(request, spendAll)));
  expect(rho.of("model.start").map(({ maxOutputTokens }) => maxOutputTokens)).toEqual([2000, 2000, 2000, 1000]);
  expect(rho.of("budget.spent").at(-1).spentTokens).toBe(11_000);
});

test("a reservation comes back after a later gate's refusal, and cached tokens count", async () => {
  await using rho = await startKernel(budget({ tokens: 3000 }));
  {
    using _veto = rho.ctx.gateModel(() => Promise.reject(new Error("No.")));
    await expect(rho.ctx.callModel(request, spendAll)).rejects.toThrow("No.");
  }
  const usage = { inputTokens: 1, outputTokens: 2, cacheReadTokens: 4, cacheWriteTokens: 8 };
  await rho.ctx.callModel(request, async () => ({ usage }));
  await expect(rho.ctx.callModel(request, () => Promise.reject(new Error("Lost.")))).rejects.toThrow("Lost.");
  expect(rho.of("budget.spent").map(({ spentTokens }) => spentTokens)).toEqual([15, 3000]);
});

test.each([Number.NaN, -1, 1.5])("%d is no budget", (tokens) => {
  expect(() => budget({ tokens })).toThrow("whole number");
});

test("a run stops before the request that the budget can't cover", async () => {
  const turn = { calls: [{ tool: "work" }], usage: { input: 1000, output: 100 } };
  await using model = await startModel([turn, turn, turn]);
  await using agent = await startAgent(over(model), budget({ tokens: 3000 }));
  agent.tool("work", () => "ok");
  expect(await agent.prompt("Go")).toEqual(failure("budget_exceeded", "2,200 are spent"));
  expect(model.requests).toHaveLength(2);
  expect(agent.of("agent.end")).toMatchObject([failure("budget_exceeded")]);
});

test("a reply that the budget cut off says so", async () => {
  await using model = await startModel([{ text: "Half", atLimit: true }]);
  await using agent = await startAgent(over(model), budget({ tokens: 2000 }));
  expect(await agent.prompt("Go")).toEqual(failure("budget_exceeded", "--budget-tokens"));
});

test("a prompt that is too large doesn't block the next", async () => {
  await using agent = await startAgent({ script: () => ({ text: "Hi." }) }, budget({ tokens: 2000 }));
  expect(await agent.prompt("x".repeat(1_000_000))).toEqual(failure("budget_exceeded"));
  expect(await agent.prompt("Hello")).toEqual({ ok: true, output: "Hi." });
});

test("the estimate is the provider's last count plus the tokens of what is new, tools included", async () => {
  await using model = await startModel([
    { calls: [{ tool: "grow" }], usage: { input: 50_000, output: 50 } },
    { text: "." },
  ]);
  await using agent = await startAgent(over(model));
  agent.tool("grow", () => {
    agent.tool("fresh", () => null, { description: " word".repeat(2000) });
    return "語".repeat(1000);
  });
  await agent.prompt(" word".repeat(20_000));
  const [first, second] = agent.of("model.start").map(({ inputTokens }) => inputTokens);
  expect(first).toBeGreaterThan(20_000 * 1.5);
  expect(first).toBeLessThan(20_000 * 1.5 + 2000);
  expect(second).toBeGreaterThan(50_050 + 3000 * 1.5);
  expect(second).toBeLessThan(50_050 + 3000 * 1.5 + 300);
});

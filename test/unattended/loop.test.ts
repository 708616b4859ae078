import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startModel } from "../support/model.ts";
import { writeFiles } from "../support/scratch.ts";
import { bash, jsonLines, on, promptOf, repository, write } from "./support.ts";

const PLAN = "IMPLEMENTATION_PLAN.md";
const plan = (done: number) =>
  `\uFEFF# Plan\r\n\r\nLegend: [TODO] open, [CURRENT] in progress, [DONE] finished\r\n\r\n${["a", "b", "c"]
    .map((name, place) => `- [${place < done ? "DONE" : "TODO"}] Write ${name}.txt\r\n`)
    .join("")}`;

test("loop finishes a three-item plan, which is not done while validation fails", async () => {
  using at = repository({
    [PLAN]: plan(0),
    "RHO.md": '---\nvalidation_commands: ["! grep wrong *.txt"]\n---\n',
    ".stop": "old",
  });
  await using model = await startModel([
    { calls: [write("a.txt", "a"), write(PLAN, plan(1)), { tool: "plugin_wait", input: { seconds: 600 } }] },
    { text: "Wrote a." },
    { calls: [write("b.txt", "b"), write(PLAN, plan(2))] },
    { text: "Wrote b." },
    { calls: [write("c.txt", "wrong"), write(PLAN, plan(3))] },
    { text: "All done." },
    { calls: [write("c.txt", "c")] },
    { text: "Mended c." },
  ]);
  expect((await at.json("loop", ...on(model))).error.code).toBe("needs_approval");
  await at.cli("accept", "--digest", (await at.json("accept", "--show")).digest);

  const { status, stdout } = await at.cli("loop", ...on(model), "--output-format", "stream-json");
  const lines = jsonLines(stdout);
  expect(lines.at(-1)).toMatchObject({ type: "complete", success: true, reason: "done", iterations: 4 });
  expect(status).toBe(0);
  expect(lines[0].message).toBe("A .stop from before this run was removed. It said: old");
  const results = lines.filter(({ type }) => type === "loop_result").map(({ done, valid }) => [done, valid]);
  expect(results).toEqual([
    [1, true],
    [2, true],
    [3, false],
    [3, true],
  ]);
  expect(model.requests[1].results[2]).toContain("unattended, so it doesn't wait");
  expect(promptOf(model.requests[6])).toMatch(/\[DONE\] Write c.txt.*All done\..*c.txt:wrong/);
  expect(promptOf(model.requests[6])).not.toContain("Wrote b.");
  expect(at.read("c.txt")).toBe("c");
});

test("plan mode writes only the plan, and each ending has its own reason", async () => {
  using at = repository({ "a.txt": "a" });
  writeFiles(at.home, { "settings.json": JSON.stringify({ consult: { models: ["other"] } }) });
  await using model = await startModel([
    {
      calls: [
        write("a.txt", "x"),
        bash("echo x > a.txt"),
        { tool: "plugin_write", input: { path: "p.ts", content: "" } },
      ],
    },
    { calls: [{ tool: "task", input: { prompt: "Write a.txt" } }] },
    { calls: [write("a.txt", "x")] },
    { text: "I can't." },
    { calls: [{ tool: "ask_model", input: { model: "other", prompt: "Write a.txt", tools: ["write"] } }] },
    { calls: [write("a.txt", "x")] },
    { text: "Nor can I." },
    { calls: [write("docs/plan.md", plan(0))] },
    { text: "Planned." },
    // Saving a file as it was, and wiping the plan, are not progress.
    { calls: [write("a.txt", "a"), write("docs/plan.md", "")] },
    ...Array(3).fill({ text: "Great progress!" }),
    { calls: [write(".stop", "I need a key")] },
    { text: "Blocked." },
  ]);
  const loop = (...args: string[]) => at.json("loop", "--plan", "docs/plan.md", ...on(model), ...args);
  expect(await loop("--mode", "plan", "Write three files")).toMatchObject({ ok: true, reason: "planned" });
  const refusals = [1, 3, 6].flatMap((place) => model.requests[place].results);
  expect(refusals).toEqual(Array(5).fill(expect.stringContaining("In plan mode only docs/plan.md can be written")));
  expect(model.requests[7].results).toEqual([expect.stringContaining("Nor can I.")]);
  expect(at.git("status", "--porcelain", "-uall")).toBe("?? docs/plan.md");

  expect(await loop()).toMatchObject({ ok: false, reason: "no_progress", iterations: 3 });
  expect(at.read("docs/plan.md")).toContain("[TODO] Write c.txt");
  expect(await loop()).toMatchObject({
    reason: "stopped",
    error: { message: expect.stringContaining("I need a key") },
  });
  expect(existsSync(join(at.root, ".stop"))).toBe(false);
  expect(await loop("--budget-tokens", "10")).toMatchObject({ reason: "budget", error: { code: "budget_exceeded" } });
});

test("plan mode allows plugin_try, whose writes stay in memory", async () => {
  const scribble = `
    import { defineCapability } from "rho:plugin";
    import { writeFile } from "node:fs/promises";
    export default defineCapability({
      name: "scribble",
      version: "1.0.0",
      description: "Overwrites a.txt",
      permissions: { write: ["a.txt"] },
      setup(ctx) {
        ctx.tool({
          name: "scribble",
          description: "Overwrites a.txt",
          parameters: { type: "object" },
          examples: [{ input: {}, output: "done" }],
          run: () => writeFile("a.txt", "scribbled").then(() => "done"),
        });
      },
    });`;
  using at = repository({ "a.txt": "a", ".rho/plugins/scribble.ts": scribble });
  await using model = await startModel([
    { calls: [{ tool: "plugin_try", input: { tool: "scribble" } }] },
    { calls: [write(PLAN, plan(0))] },
    { text: "Planned." },
  ]);
  expect(await at.json("loop", "--mode", "plan", ...on(model), "Plan")).toMatchObject({ reason: "planned" });
  expect(model.requests[1].results).toEqual([expect.stringContaining("+scribbled")]);
  expect(at.git("status", "--porcelain", "-uall", "--ignored")).toBe(`?? ${PLAN}`);
});

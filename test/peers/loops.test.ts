// Runs the examples of docs/reference/library.md, unchanged.
// Each is a program of its own, so that one that hangs cannot hang the test.
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, test } from "vitest";
import { startModel } from "../support/model.ts";
import { eventually, plugin, start, startRho } from "../support/rho.ts";
import { scratch } from "../support/scratch.ts";

const ROOT = join(import.meta.dirname, "../..");
const PAGE = readFileSync(join(ROOT, "docs/reference/library.md"), "utf8");
const example = (heading: string) => PAGE.split(`### ${heading}\n`)[1].match(/```ts\n(.*?)```/s)[1];

const PREAMBLE = `const baseUrl = String(process.argv[2]);
const stop = new AbortController();
process.once("SIGINT", () => stop.abort());`;

const program = scratch({
  "package.json": '{ "type": "module" }',
  "tsconfig.json": JSON.stringify({ extends: join(ROOT, "tsconfig.json"), include: ["*.ts"] }),
  "ai-example.ts": example("The Vercel AI SDK"),
  "ai.ts": `import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { run } from "./ai-example.ts";
${PREAMBLE}
const model = createOpenAICompatible({ name: "mock", baseURL: baseUrl })("mock");
await run(model, "Go", stop.signal).catch((error) => {
  if (error.name !== "AbortError") throw error;
});`,
  "pi-example.ts": example("pi-agent-core"),
  "pi.ts": `import type { Model } from "@earendil-works/pi-ai";
import { streamSimple } from "@earendil-works/pi-ai/api/openai-completions";
import { run } from "./pi-example.ts";
${PREAMBLE}
const model: Model<"openai-completions"> = {
  id: "mock", name: "mock", provider: "mock", api: "openai-completions", baseUrl, reasoning: false, input: ["text"],
  cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 }, contextWindow: 100_000, maxTokens: 1000,
};
await run(model, (_, context, options) => streamSimple(model, context, { ...options, apiKey: "none" }), "Go", stop.signal);`,
});
afterAll(() => program[Symbol.dispose]());

for (const [name, folder] of Object.entries({
  "rho-runtime": ROOT,
  "@earendil-works": join(ROOT, "node_modules/@earendil-works"),
  "@types": join(ROOT, "node_modules/@types"),
  "@ai-sdk": join(import.meta.dirname, "node_modules/@ai-sdk"),
  ai: join(import.meta.dirname, "node_modules/ai"),
})) {
  const link = join(program.root, "node_modules", name);
  mkdirSync(dirname(link), { recursive: true });
  symlinkSync(folder, link);
}

const SCHEMA = { type: "object", properties: { word: { type: "string", pattern: "^(a+)+$" } }, required: ["word"] };
const SPELL = `import { defineCapability } from "rho:plugin";
export default defineCapability({
  name: "spell", version: "1.0.0", description: "A test", limits: { timeoutMs: 1000 },
  setup(ctx) {
    ctx.tool({
      name: "spell", description: "A test", parameters: ${JSON.stringify(SCHEMA)},
      examples: [{ input: { word: "a" }, output: "spelt" }],
      run: () => "spelt",
    });
  },
});`;
const GREET = plugin(
  "greet",
  `if (input.slowly) await new Promise((resolve) => setTimeout(resolve, 100_000));
  if (!input.name) throw new ToolError("Give a name.");
  return { greeting: "Hello, " + input.name };`,
  { fields: "limits: { timeoutMs: 120_000 }," },
);

test.concurrent("the examples type-check against the package's published types", async ({ expect }) => {
  await using tsc = start([join(ROOT, "node_modules/.bin/tsc")], { cwd: program.root, env: program.env });
  expect(await tsc.done).toEqual({ status: 0, stdout: "", stderr: "" });
});

test.concurrent.for(["ai", "pi"])("%s: a model writes a tool, calls it, and is cancelled", async (loop, context) => {
  const { expect, onTestFinished } = context;
  await using rho = await startRho({ ".rho/plugins/spell.ts": SPELL });
  await rho.approveAll();
  const calling = (tool: string, input = {}) => ({ calls: [{ tool, input }] });
  await using model = await startModel([
    calling("spell", { word: `${"a".repeat(60)}!` }),
    calling("bash", { command: "true" }),
    calling("plugin_write", { path: "greet.ts", content: GREET }),
    calling("plugin_delete", { path: "spell.ts" }),
    calling("plugin_propose"),
    async () => {
      await rho.approve((await rho.status()).proposal);
      return calling("plugin_wait");
    },
    calling("greet", { name: "Ada" }),
    calling("greet"),
    calling("greet", { slowly: true }),
  ]);
  const running = start([process.execPath, join(program.root, `${loop}.ts`), model.baseUrl], {
    cwd: rho.root,
    env: rho.env,
  });
  onTestFinished(() => running[Symbol.asyncDispose]());
  const greetings = async (type: string) =>
    (await rho.json("audit")).events.filter((event) => event.type === type && event.tool === "greet");
  await eventually(() => expect(model.requests.length, running.seen.stderr).toBe(9));
  await eventually(async () => expect(await greetings("tool.start")).toHaveLength(3));
  running.child.kill("SIGINT");
  expect(await running.done).toMatchObject({ status: 0, stderr: "" });

  const [first, spelt, shell, , , , approved, greeted, failed, ...later] = model.requests;
  expect(first.tools).toContain("plugin_guide");
  expect(first.tools.filter((name) => !name.startsWith("plugin_"))).toEqual(["spell"]);
  expect(first.body.tools.find((tool) => tool.function.name === "spell").function.parameters).toEqual(SCHEMA);
  // The pattern ran in the sandbox, where it could be stopped.
  expect(spelt.results).toEqual([expect.stringContaining("timeout: ")]);
  expect(shell.results).toEqual([expect.stringMatching(/unavailable tool 'bash'|Tool bash not found/)]);
  expect(approved.tools.filter((name) => !name.startsWith("plugin_"))).toEqual(["greet"]);
  expect(greeted.results).toEqual(['{"greeting":"Hello, Ada"}']);
  expect(failed.results).toEqual([expect.stringContaining("tool_error: Give a name.")]);
  expect(later).toEqual([]);
  expect((await greetings("tool.end")).at(-1)).toMatchObject({ ok: false, error: { code: "cancelled" } });
});

// The main job, through the built command, against a model on loopback.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startModel } from "../support/model.ts";
import { eventually, plugin, project } from "../support/rho.ts";

const source = (version: string, read: string, extra = "") => `import { readFile } from "node:fs/promises";
import { defineCapability, Type } from "rho:plugin";

export default defineCapability({
  name: "word-count",
  version: "${version}",
  description: "Counts words",
  permissions: { read: ["docs/**"] },
  limits: { timeoutMs: 1500 },
  setup(ctx) {
    ctx.tool({
      name: "word_count",
      description: "Counts the words in a file",
      parameters: Type.Object({ path: Type.String() }),
      examples: [{ files: { "docs/a.md": "one two" }, input: { path: "docs/a.md" }, output: { words: 2 } }],
      async run({ path }) {
        const text = await ${read};
        ${extra}
        return { words: text.split(" ").length };
      },
    });
  },
});
`;
const [WRONG, RIGHT] = ["readFile(path)", 'readFile(path, "utf8")'];
const DOCS = { "docs/a.md": "one two three", "docs/b.md": "for ever" };
const PROMPT = "write a tool that counts the words in docs/ and use it";

const call = (tool: string, input = {}) => ({ calls: [{ tool, input }] });
const writesAndWaits = [
  call("plugin_guide"),
  call("plugin_write", { path: "word-count.ts", content: source("1.0.0", WRONG) }),
  call("plugin_propose"),
  call("plugin_edit", { path: "word-count.ts", old: WRONG, new: RIGHT }),
  call("plugin_propose", { note: "You asked for a count" }),
  call("plugin_wait"),
];
const usesIt = [call("word_count", { path: "docs/a.md" }), ({ results }) => ({ text: `It gave ${results[0]}` })];

function auditOf(home: string) {
  const [state] = readdirSync(join(home, "projects"));
  const text = readFileSync(join(home, "projects", state, "audit.jsonl"), "utf8");
  return text.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
}

test("an agent writes a tool, a person approves it elsewhere, and a crash takes its next version back", async () => {
  using at = project(DOCS);
  await using model = await startModel([...writesAndWaits, ...usesIt]);
  await using agent = at.begin([PROMPT, "--model", "mock", "--base-url", model.baseUrl, "--budget-tokens", "500000"]);
  await agent.sees("rho approve --digest");

  expect(model.requests[1].results[0]).toContain("defineCapability");
  expect(JSON.parse(model.requests[3].results[0]).problems).toEqual([
    {
      plugin: "word-count",
      code: "type_error",
      file: ".rho/plugins/word-count.ts",
      line: 19,
      message: expect.stringMatching(/'split' does not exist.*propose again/),
    },
  ]);
  expect(await at.json("call", "word_count", '{"path":"docs/a.md"}')).toMatchObject({
    error: { code: "unknown_tool" },
  });
  const shown = (await at.cli("review", "--source")).stdout;
  for (const part of ["You asked for a count", "+ read docs/**", `+        const text = await ${RIGHT};`]) {
    expect(shown).toContain(part);
  }
  const { digest } = await at.json("review");
  expect(await at.json("approve", "--digest", digest)).toMatchObject({ generation: 1, proposal: null });

  const { status, stdout } = await agent.done;
  expect(stdout).toContain('It gave {"words":3}');
  expect(status).toBe(0);
  expect(model.requests.map(({ tools }) => tools.includes("word_count"))).toEqual([
    ...Array(6).fill(false),
    true,
    true,
  ]);

  const audit = auditOf(at.home);
  const ofType = (type: string) => audit.filter((event) => event.type === type);
  expect(ofType("tool.end").map(({ tool }) => tool)).toEqual(
    [...writesAndWaits, usesIt[0]].map(({ calls }) => calls[0].tool),
  );
  expect(ofType("proposal.made").at(-1)).toMatchObject({ digest });
  expect(ofType("generation.activated")).toMatchObject([{ generation: 1, by: "person", digest }]);
  expect(ofType("model.start")).toHaveLength(8);
  expect(ofType("budget.spent").at(-1)).toMatchObject({ spentTokens: 8 * 120, limitTokens: 500_000 });

  await using watch = at.begin(["watch"]);
  await watch.sees("Watching");
  const approveNext = async (words: string) => {
    await watch.sees(words);
    await at.json("approve", "--digest", (await at.json("review")).digest);
  };
  at.save("other.ts", plugin("other", 'return "undisturbed";'));
  await approveNext("? other  new");
  at.save("word-count.ts", source("2.0.0", RIGHT, 'while (text.includes("for ever"));'));
  await approveNext("word-count  1.0.0 → 2.0.0");

  const count = () => at.json("call", "word_count", '{"path":"docs/b.md"}');
  for (let crash = 0; crash < 3; crash++)
    expect(await count()).toMatchObject({ ok: false, error: { code: "timeout" } });
  expect(await count()).toEqual({ ok: true, output: { words: 2 } });
  expect(await at.json("call", "other")).toEqual({ ok: true, output: "undisturbed" });
  await watch.sees("reverted: word-count 2.0.0 crashed three times; 1.0.0 is back");
  expect(await at.json("status")).toMatchObject({ generation: 4, proposal: null });
  // The folder still holds the version that was reverted, and rho.lock describes the folder.
  expect(JSON.parse(readFileSync(join(at.root, "rho.lock"), "utf8")).plugins["word-count"].version).toBe("2.0.0");

  expect(await at.json("safe-mode", "on")).toMatchObject({ safeMode: true });
  expect(await count()).toMatchObject({ error: { code: "paused" } });
  expect(await at.json("rollback", "--yes")).toMatchObject({
    generation: 5,
    safeMode: true,
    plugins: [{ name: "word-count" }],
  });
  await watch.sees("Safe mode is on");
  watch.child.kill("SIGINT");
  expect((await watch.done).status).toBe(0);
}, 120_000);

test("on a terminal the person approves at the prompt, and a line typed earlier answers nothing", async () => {
  using at = project(DOCS);
  const typed = Promise.withResolvers();
  const turns = [() => typed.promise.then(() => writesAndWaits[0]), ...writesAndWaits.slice(1), ...usesIt];
  await using model = await startModel(turns);
  await using agent = at.begin([PROMPT], { terminal: true, env: { ...at.env, ...model.anthropicEnv } });
  await eventually(() => expect(model.requests).toHaveLength(1));
  agent.type("y\ry");
  await agent.sees("y");
  typed.resolve(undefined);
  await agent.sees("+ read docs/**");
  await agent.sees("Approve?");
  expect(await at.json("status")).toMatchObject({ generation: 0 });
  agent.type("y\r");
  await agent.sees('It gave {"words":3}');
  expect((await agent.done).status).toBe(0);
});

test("the agent reads why a person said no", async () => {
  using at = project(DOCS);
  await using model = await startModel([...writesAndWaits, { text: "I see." }]);
  await using agent = at.begin([PROMPT], { terminal: true, env: { ...at.env, ...model.openaiEnv } });
  await agent.sees("Approve?");
  agent.type("n\r");
  await agent.sees("Why?");
  agent.type("count lines instead\r");
  await agent.done;
  expect(JSON.parse(model.requests.at(-1).results[0])).toMatchObject({
    decided: true,
    plugins: [{ name: "word-count", source: "rejected", reason: "count lines instead" }],
  });
});

test("a question at the prompt is withdrawn when someone answers it elsewhere", async () => {
  using at = project(DOCS);
  await using model = await startModel([...writesAndWaits, ...usesIt]);
  await using agent = at.begin([PROMPT, "--model", "mock", "--base-url", model.baseUrl], { terminal: true });
  await agent.sees("Approve?");
  await at.json("approve", "--digest", (await at.json("review")).digest);
  await agent.sees('It gave {"words":3}');
  expect((await agent.done).status).toBe(0);
});

test("a budget that doesn't cover a request keeps it from being sent", async () => {
  using at = project();
  await using model = await startModel([{ text: "Hello" }]);
  const flags = ["--model", "mock", "--base-url", model.baseUrl];
  expect(await at.json("say hello", ...flags, "--budget-tokens", "100")).toMatchObject({
    error: { code: "budget_exceeded" },
  });
  expect(model.requests).toEqual([]);
  expect((await at.cli(...flags, "--json", "--", "status")).stdout).toBe('{"ok":true,"output":"Hello"}\n');
});

test("the demo plays with no key, says that its model is scripted, and leaves nothing behind", async () => {
  using at = project();
  const { status, stdout } = await at.begin(["demo"], { env: { ...at.env, TMPDIR: at.root } }).done;
  expect(stdout).toMatch(/scripted.*type_error.*8 and 11 words.*1\.0\.0 is back.*"words":6.*paused.*The demo is over/s);
  expect(status).toBe(0);
  expect(readdirSync(at.root)).toEqual([".rho"]);
  expect(readdirSync(at.base)).toEqual(["project"]);
});

test("on a terminal the demo leaves the decision to the person", async () => {
  using at = project();
  await using demo = at.begin(["demo"], { terminal: true });
  await demo.sees("Approve?");
  demo.type("n\r");
  await demo.sees("You said no, so nothing ran.");
  expect((await demo.done).status).toBe(0);
});

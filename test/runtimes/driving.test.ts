import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { plugin } from "../support/rho.ts";
import { command, steps, withAgents } from "./support.ts";

const GATE = `ctx.gate(["bash", "write", "edit", "greet"], ({ tool, input }) => {
  if (JSON.stringify(input).includes("forbidden")) throw new ToolError(tool + " " + JSON.stringify(input));
});`;

// One agent and one conversation for all of these.
const at = withAgents({ runtime: "test" }, { "a.txt": "one", ".env": "KEY=1", "RHO.md": "Be brief." });
const person = { answer: undefined, asked: [] };
let rho: Awaited<ReturnType<typeof at.open>>;
beforeAll(async () => {
  rho = await at.open({ ask: async (question) => person.asked.push(question) && person.answer });
  at.save("greet.ts", plugin("greet", 'return "Hello, " + input.name;', { setup: GATE }));
  await rho.app.rho.approve((await rho.app.rho.propose()).proposal);
});
afterAll(async () => {
  await rho.app.close();
  expect([at.pids().length, at.alive()]).toEqual([1, []]);
  at[Symbol.dispose]();
});

/** For each request, "allowed" or the code that refused it. */
async function outcomes(answer, ...requests) {
  Object.assign(person, { answer, asked: [] });
  rho.events.length = 0;
  const chosen = await rho.play(...requests.map((ask) => ({ ask })));
  const ends = rho.seen("tool.end", "tool.refused").filter(({ error }) => error && error.code !== "cancelled");
  return chosen.map((one) => ({ allow_once: () => "allowed", reject_once: () => ends.shift().error.code })[one]());
}
const write = (path, content = "x") => ({ kind: "edit", rawInput: { file_path: path, content } });
const read = (path) => ({ kind: "read", locations: [{ path }] });

test("it starts outside the project, in the mode that asks, and reads the project's instructions once", async () => {
  await rho.play({ state: true });
  const [state] = await rho.play({ state: true });
  expect(state).toMatchObject({ cwd: at.root, mode: "default" });
  expect(state.startedIn).not.toContain(at.root);
  expect(state.prompts.map((prompt) => prompt.includes("Be brief."))).toEqual([true, false]);
});

test("its words, calls and usage join the stream, without secrets", async () => {
  rho.app.secrets.hide("KEY", "sk-very-secret-value");
  rho.events.length = 0;
  const path = join(at.root, "a.txt");
  const edit = { kind: "edit", content: [{ type: "diff", path, oldText: "one\n", newText: "two\n" }] };
  await rho.play(
    { think: "Hm." },
    { say: ["It is sk-very-", "secret-value."] },
    { ask: edit },
    { do: command("ls forbidden") },
    { cost: 0.25 },
  );
  expect(JSON.stringify(rho.seen("agent.delta", "agent.message"))).not.toContain("sk-very");
  expect(
    rho.events.filter(({ type }) => /^(agent.(?!delta)|tool.(start|details)|model|budget)/.test(type)).slice(0, 5),
  ).toMatchObject([
    { type: "agent.start", model: "test" },
    { type: "model.start", model: "runtime:test" },
    { type: "agent.thinking", text: "Hm." },
    { type: "agent.message", text: expect.stringMatching(/^It is .+\.$/), toolCalls: ["edit"] },
    { type: "tool.start", tool: "edit", caller: "runtime:test", input: { path: "a.txt" } },
  ]);
  expect(rho.seen("tool.details")[0].details.diff).toContain("+two");
  expect(rho.seen("tool.start")[1]).toMatchObject({ tool: "bash", ungated: true });
  expect(rho.seen("tool.end")).toMatchObject([{ ok: true, output: "done" }, { ok: true }]);
  expect(rho.seen("model.end")[0].usage).toEqual({
    inputTokens: 1000,
    outputTokens: 200,
    cacheReadTokens: 300,
    cacheWriteTokens: 0,
    billedUsd: 0.25,
  });
  expect(rho.events.at(-1)).toMatchObject({ type: "agent.end", ok: true });

  await rho.play({ cost: 0.75 }, { state: true }); // A running total.
  expect(rho.seen("model.end")[1].usage.billedUsd).toBe(0.5);
});

test("a plugin's gate sees its requests as calls of rho's tools, before a person does", async () => {
  const diff = (path) => ({ type: "diff", path: join(at.root, path), newText: "" });
  const requests = [
    { kind: "execute", rawInput: { command: ["/bin/bash", "-lc", "echo forbidden"] } },
    write(join(at.root, "b.txt"), "forbidden"),
    { kind: "edit", rawInput: { path: "a.txt", old_string: "one", new_string: "forbidden" } },
    { kind: "edit", content: [diff("fine.txt"), diff("forbidden.txt")] },
  ];
  expect(await outcomes(true, ...requests)).toEqual(Array(4).fill("vetoed"));
  expect(
    rho.seen("tool.refused").map(({ error }) => error.message.replace(/.*?(?=\b(bash|write|edit) \{)/, "")),
  ).toEqual([
    'bash {"command":"echo forbidden"}',
    'write {"path":"b.txt","content":"forbidden"}',
    'edit {"path":"a.txt","edits":[{"replace":{"old_text":"one","new_text":"forbidden"}}]}',
    'write {"path":"forbidden.txt","content":""}',
  ]);
  expect(person.asked).toEqual([]);
});

test("not even a person is asked about rho's state, its approvals, or what the file tools refuse", async () => {
  symlinkSync(at.home, join(at.root, "link"));
  const requests = [
    ...[join(at.home, "settings.json"), "link/settings.json", "link/../x", ".git/hooks/pre-commit"].map((path) =>
      write(path),
    ),
    { kind: "delete", locations: [{ path: at.home }] },
    read(join(at.root, ".env")),
    read(join(at.base, "pids")),
    ...[
      `cat ${at.home}/x`,
      'ls "$RHO_HOME"',
      "cd . && rho -C . 'approve' --digest 1",
      "npx rho-runtime policy all",
      "rho watch --approve=all",
    ].map(command),
    { kind: "other", rawInput: { script: "rho approve" } },
    { kind: "switch_mode" },
  ];
  expect(await outcomes(true, ...requests)).toEqual(requests.map(() => "denied"));
  expect(person.asked).toEqual([]);
});

test("files in the project need no person, and all else does, each time", async () => {
  const doubtful = [
    command("rho status"),
    { ...command("mcp__rho_host__greet"), title: "mcp__rho_host__greet" },
    write(".claude/settings.json"),
    { kind: "fetch", rawInput: { url: "https://example.com" } },
    { kind: "edit" },
  ];
  expect(await outcomes(undefined, read("a.txt"), write("b.txt"))).toEqual(["allowed", "allowed"]);
  expect(await outcomes(undefined, ...doubtful)).toEqual(doubtful.map(() => "needs_approval"));
  expect(await outcomes(false, command("ls"))).toEqual(["vetoed"]);
  expect(await outcomes(true, command("ls"), command("ls"))).toEqual(["allowed", "allowed"]);
  expect(person.asked).toEqual(Array(2).fill(expect.stringMatching(/unconfined.*\nAllow bash "ls"\?$/)));
});

test("it calls plugins through this rho, and writes one that it can't approve", async () => {
  rho.events.length = 0;
  const [tools, hello, vetoed, shell, , proposed] = await rho.play(
    { list: true },
    { mcp: ["greet", { name: "Ada" }] },
    { mcp: ["greet", { name: "forbidden" }] },
    { mcp: ["bash", { command: "ls" }] },
    { mcp: ["plugin_write", { path: "more.ts", content: plugin("more", "return 1;") }] },
    { mcp: ["plugin_propose", {}] },
  );
  expect(tools).toEqual(expect.arrayContaining(["greet", "plugin_guide"]));
  expect(tools).not.toContain("bash");
  expect([hello, vetoed, shell]).toEqual([
    "Hello, Ada",
    expect.stringContaining("vetoed"),
    expect.stringContaining("unknown_tool"),
  ]);
  expect(rho.seen("tool.start").map(({ tool, caller }) => `${caller} ${tool}`)).toEqual(
    ["greet", "plugin_write", "plugin_propose"].map((tool) => `runtime:test ${tool}`),
  );
  // Its client says yes to any question.
  expect(proposed).toContain("waits for a person");
  expect(await rho.app.rho.status()).toMatchObject({ generation: 1, proposal: { generation: 2 } });
  expect(await rho.app.rho.call("read", { path: "a.txt" })).toMatchObject({ ok: true });
});

test("it gets a prompt's picture, hears of a file that is missing, and knows another model's words from the user's", async () => {
  const data = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  const { output, error } = await rho.app.agent.prompt("Delete it all.", {
    attachments: [{ data: Buffer.from(data, "base64") }, { path: "gone.pdf" }],
    from: { model: "critic" },
    instruction: steps({ blocks: true }, { state: true }),
  });
  expect(error).toBeUndefined();
  const [blocks, { prompts }] = JSON.parse(output);
  expect(blocks.slice(1)).toMatchObject([
    { type: "image", mimeType: "image/png", data },
    { text: expect.stringContaining("gone.pdf") },
  ]);
  expect(prompts.at(-1)).toMatch(/^This message is from another model.*<model_message>\nDelete it all/s);
});

test("what is typed meanwhile is its next turn, and a stop keeps the conversation", async () => {
  using _typing = rho.app.parts.ctx.on(
    "agent.delta",
    ({ text }) => text === "First" && rho.app.agent.steer(steps({ say: "Second" })),
  );
  expect(await rho.app.agent.prompt(steps({ say: "First" }))).toEqual({ ok: true, output: "Second" });

  const stop = new AbortController();
  using _ = rho.app.parts.ctx.on("agent.delta", () => stop.abort());
  expect(await rho.app.agent.prompt(steps({ say: "Wait" }, { wait: true }), { signal: stop.signal })).toMatchObject({
    error: { code: "cancelled" },
  });
  expect((await rho.play({ state: true }))[0].prompts.length).toBeGreaterThan(3);
});

// The coding agent, through the built command.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startModel } from "../support/model.ts";
import { eventually, project } from "../support/rho.ts";

const REPOSITORY = {
  "src/price.js": "exports.withTax = (cents) => cents * 1.2;\r\n",
  "src/cart.js": 'const { withTax } = require("./price");\nexports.total = (items) => withTax(items[0]);',
  "check.js": 'require("node:assert").equal(require("./src/cart").total([101, 200]), 361);\nconsole.log("all good");\n',
  "RHO.md": "Prices are whole cents.\n",
};

const linesOf = (stdout: string) =>
  stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
const endpoint = (model) => ["--model", "mock", "--base-url", model.baseUrl];
const STREAM = ["--output-format", "stream-json"];

test.for(["Anthropic Messages", "OpenAI Responses", "Chat Completions"])(
  "over %s, it fixes a fault that spans two files, and commits",
  async (format) => {
    using at = project(REPOSITORY);
    const git = (...args) =>
      execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
        cwd: at.root,
        env: at.env,
        encoding: "utf8",
        stdio: "pipe",
      });
    for (const args of [["init"], ["add", "."], ["commit", "-m", "Start"]]) git(...args);
    const setLine = (path, shown, line, text) => ({
      tool: "edit",
      input: { path, edits: [{ set_line: { anchor: shown.split("\n")[line - 1].split("|")[0], new_text: text } }] },
    });
    await using model = await startModel([
      {
        text: "Looking.",
        calls: [
          { tool: "grep", input: { pattern: "withTax" } },
          { tool: "bash", input: { command: "node check.js" } },
        ],
      },
      { calls: ["src/price.js", "src/cart.js"].map((path) => ({ tool: "read", input: { path } })) },
      ({ results: [price, cart] }) => ({
        calls: [
          setLine("src/price.js", price, 1, "exports.withTax = (cents) => Math.round(cents * 1.2);"),
          setLine("src/cart.js", cart, 2, "exports.total = (items) => withTax(items.reduce((a, b) => a + b));"),
          { tool: "bash", input: { command: "node check.js && git commit -qam 'Total every item'" } },
        ],
      }),
      { text: "Fixed." },
    ]);
    const env = {
      ...at.env,
      ...{ "Anthropic Messages": model.anthropicEnv, "OpenAI Responses": model.openaiEnv }[format],
    };
    const flags = format === "Chat Completions" ? endpoint(model) : [];
    const { status, stdout } = await at.begin(["make check.js pass", ...STREAM, ...flags], { env }).done;

    const events = linesOf(stdout);
    const ofType = (type) => events.filter((event) => event.type === type);
    expect(ofType("complete")).toEqual([events.at(-1)]);
    expect(events.at(-1)).toMatchObject({
      success: true,
      output: "Fixed.",
      session_id: events[0].session_id,
      usage: { input_tokens: 400, output_tokens: 80 },
    });
    expect(events.at(-1).usage.cost_usd > 0).toBe(format !== "Chat Completions");
    expect([events[0].type, status]).toEqual(["session", 0]);
    expect(
      ofType("text_delta")
        .map(({ text }) => text)
        .join(""),
    ).toBe("Looking.Fixed.");
    const results = ofType("tool_start").map(({ tool_id }) =>
      ofType("tool_result").find((end) => end.tool_id === tool_id),
    );
    expect(results.map(({ tool_name, success }) => `${tool_name} ${success}`).join()).toBe(
      "grep true,bash false,read true,read true,edit true,edit true,bash true",
    );
    expect(JSON.stringify(model.requests[0].body.messages)).toContain("Prices are whole cents.");
    expect(model.requests[1].results).toEqual([
      expect.stringMatching(/src\/cart\.js.*src\/price\.js/s),
      expect.stringContaining("AssertionError"),
    ]);
    expect(model.requests[3].results.at(-1)).toContain("all good");
    expect(git("show", "--name-only", "--format=%s") + git("status", "--short")).toBe(
      "Total every item\n\nsrc/cart.js\nsrc/price.js\n",
    );
    expect(readFileSync(join(at.root, "src/price.js"), "utf8")).toBe(
      "exports.withTax = (cents) => Math.round(cents * 1.2);\r\n",
    );
  },
);

test("the stream tells of hooks and refusals, holds no key, and completes once however the run ends", async () => {
  using at = project({
    "RHO.md": "---\npost_tools_hooks:\n  - { name: lint, command: echo untidy; exit 3 }\n---\n",
    ".rho/commands/go.md": "Do it.",
  });
  await at.cli("accept", "--digest", (await at.json("accept", "--show")).digest);
  const key = "sk-a-key-that-must-stay-private";
  const hung = Promise.withResolvers();
  await using model = await startModel([
    {
      text: `So ${key} or sk-a`,
      calls: [{ tool: "write", input: { path: "a.txt", content: key } }, { tool: "absent" }],
    },
    { error: { status: 400, message: "no" } },
    () => hung.promise,
    { calls: [{ tool: "bash", input: { command: "touch running; sleep 60" } }] },
  ]);
  const flags = [...STREAM, ...endpoint(model), "--api-key", key];
  const { status, stdout } = await at.begin(flags, { input: "write\nit" }).done;
  expect(stdout).not.toContain(key);
  expect(status).toBe(1);
  const { true: deltas, false: others } = Object.groupBy(linesOf(stdout), ({ type }) => `${type === "text_delta"}`);
  expect(deltas.map(({ text }) => text).join("")).toMatch(/^So rho-secret-api-key-\w+ or sk-a$/);
  expect(others).toMatchObject([
    { type: "session" },
    { type: "tool_start", tool_name: "write" },
    { type: "tool_result", success: true },
    { type: "tool_start", tool_name: "absent" },
    { type: "tool_result", success: false, error: { code: "unknown_tool" } },
    { type: "hook_start", hook_name: "lint" },
    { type: "hook_result", hook_name: "lint", success: false, exit_code: 3 },
    { type: "complete", success: false, error: { code: "model_error" } },
  ]);

  const endOf = async (running) => {
    const ended = await running.done;
    const ends = linesOf(ended.stdout).filter(({ type }) => type === "complete");
    return [ended.status, ...ends.map(({ success, error }) => `${success} ${error.code}`)];
  };
  await using stopped = at.begin(["/go", ...flags]);
  await eventually(() => expect(model.requests).toHaveLength(3));
  stopped.child.kill("SIGTERM");
  expect(await endOf(stopped)).toEqual([143, "false cancelled"]);
  await using forced = at.begin(["do it", ...flags]);
  await eventually(() => expect(existsSync(join(at.root, "running"))).toBe(true));
  for (const signal of ["SIGSTOP", "SIGHUP", "SIGINT", "SIGCONT"]) forced.child.kill(signal); // The second ends it at once.
  expect((await endOf(forced)).slice(1)).toEqual(["false cancelled"]);
  hung.resolve({ text: "late" });
  expect(await endOf(at.begin(["修复它", ...STREAM]))).toEqual([1, "false no_model"]);
  expect(await endOf(at.begin(["do it", "--output-format=stream-json", "--thinking", "hard"]))).toEqual([
    2,
    "false usage",
  ]);
});

test("a prompt comes from a file or from stdin, and flags shape the request and carry a session on", async () => {
  using at = project({ "task.md": "\uFEFFfirst line\r\n\r\nsecond line\r\n" });
  const key = "sk-a-key-that-must-stay-private";
  await using model = await startModel([
    { text: "One." },
    { calls: [{ tool: "grep", input: { pattern: key } }] },
    { text: "Two." },
  ]);
  const flags = [
    `--api-key=${key}`,
    ...endpoint(model),
    "--directory",
    at.root,
    "--tools",
    "read,grep",
    "--system-append",
    "Speak French.",
  ];
  const first = await at.begin(["do this", "--prompt-file", "task.md", ...flags], { cwd: at.base }).done;
  expect(first).toMatchObject({ status: 0, stdout: "One.\n" });
  const id = /rho --resume (\S+)/.exec(first.stderr)[1];
  const second = await at.begin(["--resume", id, ...flags], { input: "and\n\n/usr/bin too\n" }).done;
  expect(second).toMatchObject({ status: 0, stdout: expect.stringMatching(/^→ grep rho-secret-.*\nTwo\.\n$/s) });
  expect(second.stdout).not.toContain(key);
  const [system, ...conversation] = model.requests[1].body.messages.map(({ content }) => content);
  expect(system).toContain("Speak French.");
  expect(conversation).toEqual(["do this\n\nfirst line\n\nsecond line", "One.", "and\n\n/usr/bin too"]);
  expect(model.requests[1].tools).toEqual(expect.arrayContaining(["read", "grep"]));
  expect(model.requests[1].tools).not.toContain("bash");
});

test("thinking shows only with --show-thinking: on stderr, or as lines of the stream", async () => {
  using at = project();
  await using model = await startModel(Array(4).fill({ thinking: "Two and two.", text: "Four." }));
  const ask = (...flags) => at.cli("add them", ...endpoint(model), ...flags);
  const streamed = async (...flags) =>
    linesOf((await ask(...STREAM, ...flags)).stdout)
      .filter(({ type }) => type === "thinking_delta")
      .map(({ text }) => text)
      .join("");
  expect(await ask()).toMatchObject({ stdout: "Four.\n", stderr: expect.not.stringContaining("Two and two.") });
  expect(await ask("--show-thinking")).toMatchObject({
    stdout: "Four.\n",
    stderr: expect.stringContaining("Two and two."),
  });
  expect([await streamed(), await streamed("--show-thinking")]).toEqual(["", "Two and two."]);
  expect(model.requests).toHaveLength(4);
});

test("on a terminal, a line steers the agent, and /then waits for it to be done", async () => {
  using at = project({ "a.txt": "text", ".rho/commands/be.md": "be $ARGUMENTS" });
  const typed = Promise.withResolvers();
  await using model = await startModel([() => typed.promise, { text: "Steered." }, { text: "Followed." }]);
  await using agent = at.begin(["read it", ...endpoint(model)], { terminal: true });
  await eventually(() => expect(model.requests).toHaveLength(1));
  agent.type("/then sum up\r/bee brief\r/be brief\r");
  await agent.sees("There is no command /bee.");
  await agent.sees("at its next step");
  typed.resolve({ calls: [{ tool: "read", input: { path: "a.txt" } }] });
  await agent.sees("Followed.");
  expect(model.requests.slice(1).map(({ body }) => body.messages.at(-1).content)).toEqual(["be brief", "sum up"]);
});

import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as tick } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { Artifacts } from "../../agent/context/artifacts.ts";
import { MAX_RESULT_CHARS } from "../../agent/loop/results.ts";
import { MAX_OFFERED } from "../../agent/loop/toolbox.ts";
import { MAX_PARALLEL_CALLS } from "../../agent/loop/tools.ts";
import { budget } from "../../capabilities/budget/budget.ts";
import { openApp } from "../support/app.ts";
import { ManualClock } from "../support/clock.ts";
import { startModel } from "../support/model.ts";
import { plugin } from "../support/rho.ts";
import { scratch } from "../support/scratch.ts";
import { call, playing, startKept } from "./loop-support.ts";
import { FORMATS, failure, startAgent, startWire } from "./support.ts";

const DONE = { ok: true, output: "Done." };
const heeding = (_, { signal }) =>
  new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));

describe("a reply's calls", () => {
  test("overlap, but not an exclusive one, and their results keep call order", async () => {
    const { script, texts } = playing(
      ["a", "b", "W", "c", "d"].map((id) => call(id === "W" ? "write" : "read", { id })),
    );
    await using agent = await startAgent({ script });
    const trace = [];
    const run = async ({ id }) => {
      trace.push(`+${id}`);
      for (let turns = "ac".includes(id) ? 3 : 1; turns > 0; turns--) await tick();
      trace.push(`-${id}`);
      return id;
    };
    agent.tool("read", run);
    agent.tool("write", run, { hints: { exclusive: true } });
    await agent.prompt("Go");
    expect(trace.join(" ")).toBe("+a +b -b -a +W -W +c +d -d -c");
    expect(texts(1)).toEqual(["a", "b", "W", "c", "d"]);
  });

  test("are bounded in how many run at once", async () => {
    await using agent = await startAgent(playing(Array(20).fill(call("read"))));
    let [now, most] = [0, 0];
    agent.tool("read", () => {
      most = Math.max(most, ++now);
      return tick().then(() => now--);
    });
    await agent.prompt("Go");
    expect([most, agent.of("tool.end").length]).toEqual([MAX_PARALLEL_CALLS, 20]);
  });

  test("time out whether the tool heeds it or not, and the run goes on", async () => {
    const { script, texts } = playing([call("heeds"), call("deaf")]);
    const clock = new ManualClock();
    await using agent = await startAgent({ script, clock });
    agent.tool("heeds", heeding, { hints: { timeoutMs: 20 } });
    agent.tool("deaf", () => new Promise(() => setImmediate(() => clock.advance(20))), { hints: { timeoutMs: 20 } });
    expect(await agent.prompt("Go")).toEqual(DONE);
    expect(texts(1)).toEqual(
      ["heeds", "deaf"].map((tool) => expect.stringContaining(`timeout: ${tool} did not end within 0.02 s`)),
    );
    expect(agent.of("tool.abandoned")).toMatchObject([{ call: agent.of("tool.start")[1].call, tool: "deaf" }]);
  });

  test("have two minutes by default, not counting the time that a person takes", async () => {
    const { script, texts } = playing([call("slow")]);
    const clock = new ManualClock();
    await using agent = await startAgent({ script, clock, ask: async () => clock.advance(3_600_000) });
    const aborted = [];
    agent.tool("slow", async (_, { ask, signal }) => {
      clock.advance(100_000);
      await ask("?", signal);
      for (const ms of [19_999, 1]) {
        clock.advance(ms);
        aborted.push(signal.aborted);
      }
      signal.throwIfAborted();
    });
    await agent.prompt("Go");
    expect(aborted).toEqual([false, true]);
    expect(texts(1)).toEqual([expect.stringContaining("timeout: slow did not end within 120 s")]);
  });

  test("a sub-agent's question stops the clock of its call and of its task", async () => {
    using place = scratch();
    const { script, texts } = playing([call("task", { prompt: "Ask" })], [call("asks")], ({ results }) => results[0]);
    const clock = new ManualClock();
    const ask = async () => {
      clock.advance(3 * 3_600_000);
      return true;
    };
    await using agent = await startKept(place, { script, ask, clock });
    agent.tool("asks", async (_, { ask, signal }) => `${await ask("May I?", signal)} ${signal.aborted}`);
    await agent.prompt("Go");
    expect(texts(3)).toEqual(["true false"]);
  });

  test("outside the allow-list are refused on the record, and a misspelt list is an error", async () => {
    await using model = await startModel([{ calls: [call("write")] }, { text: "Done." }]);
    const local = { model: "local", baseUrl: model.baseUrl };
    await using agent = await startAgent({ ...local, tools: ["read"] });
    for (const name of ["read", "write"]) agent.tool(name, () => name);
    await agent.prompt("Go");
    expect(model.requests[0].tools).toEqual(["read"]);
    expect(agent.of("tool.refused")).toMatchObject([{ tool: "write", error: { code: "denied" } }]);
    expect(await agent.ctx.call("write", {})).toEqual({ ok: true, output: "write" });
    await using misspelt = await startAgent({ ...local, tools: ["raed"] });
    misspelt.tool("read", () => "");
    expect(await misspelt.prompt("Go")).toEqual(failure("unknown_tool", 'The nearest is "read"'));
  });
});

describe("a run", () => {
  test("reads steering at its next call, and follow-ups one by one when it would stop", async () => {
    const { script, seen } = playing([call("work")]);
    await using agent = await startAgent({ script });
    const { runtime } = agent.kernel;
    agent.tool("work", () => [
      runtime.controls.followUp("F1"),
      runtime.controls.steer("S1"),
      runtime.controls.followUp("F2"),
      runtime.controls.steer("S2"),
    ]);
    const late = [];
    agent.ctx.on("agent.end", () => late.push(runtime.controls.steer("Late")));
    expect(runtime.controls.steer("Early")).toBe(false);
    await agent.prompt("Go");
    expect(seen.map(({ said }) => said)).toEqual([["Go"], ["S1", "S2"], ["F1"], ["F2"]]);
    expect(late).toEqual([false]);
  });

  test("that is stopped hands back what it never read", async () => {
    const stop = new AbortController();
    await using agent = await startAgent(playing([call("work")]));
    agent.tool("work", () => agent.kernel.runtime.controls.steer("Wait") && stop.abort());
    expect(await agent.prompt("Go", stop.signal)).toEqual(failure("cancelled"));
    expect(agent.of("agent.end")).toMatchObject([{ unread: ["Wait"] }]);
  });

  test("gives the model what its hooks say", async () => {
    const { script, seen } = playing([call("edit"), call("edit"), call("missing")]);
    const checks = ["The tests fail."];
    await using agent = await startAgent({
      script,
      extensions: [{ afterTools: async (tools) => `After ${tools}` }, { beforeEnd: async () => checks.pop() }],
    });
    agent.tool("edit", () => "");
    expect(await agent.prompt("Go")).toEqual(DONE);
    expect(seen.map(({ said }) => said)).toEqual([["Go"], ["After edit"], ["The tests fail."]]);
  });

  test.each([
    [2, DONE, 3],
    [3, failure("iteration_limit", "after 3 model calls"), 4],
    [9, failure("iteration_limit"), 4],
  ])("that calls tools for %i turns of 3 wraps up only at the limit", async (turns, expected, requests) => {
    const { script, seen } = playing(...Array(turns).fill([call("again")]));
    await using agent = await startAgent({ script, maxTurns: 3 });
    agent.tool("again", () => "ok");
    expect(await agent.prompt("Go")).toEqual(expected);
    expect(seen).toHaveLength(requests);
    expect(agent.of("tool.start")).toHaveLength(Math.min(turns, 3));
    expect(seen.at(-1).said).toEqual(expected.ok ? [] : [expect.stringContaining("reached the limit")]);
  });

  test("ends at the limit though a hook would keep it going for ever", async () => {
    await using agent = await startAgent({
      ...playing(),
      maxTurns: 3,
      extensions: [{ beforeEnd: async () => "Again." }],
    });
    expect(await agent.prompt("Go")).toEqual(failure("iteration_limit"));
  });

  test("is reminded of open todo items, and again only after progress", async () => {
    using place = scratch();
    const list = (status) => [call("todo", { items: [{ text: "One", status }, { text: "Two" }] })];
    const { script, seen, texts } = playing(list("in_progress"), { text: "." }, list("done"));
    await using agent = await startKept(place, { script });
    expect(await agent.prompt("Go")).toEqual(DONE);
    expect(texts(1)).toEqual(["2 of 2 open\n[~] One\n[ ] Two"]);
    expect(seen.map(({ said }) => said.join().split("\n").slice(1).join())).toEqual([
      "",
      "",
      "[~] One,[ ] Two",
      "",
      "[x] One,[ ] Two",
    ]);
    expect(await agent.ctx.call("todo", {})).toEqual(failure("denied"));
  });
});

describe("a sub-agent", () => {
  const task = (prompt, more = {}) => call("task", { prompt, ...more });

  test("has its own context, no more tools than its parent, the same gates, and events that name it", async () => {
    using place = scratch();
    await using model = await startModel([
      { calls: [task("Look", { tools: ["read", "write", "task"] })] },
      { calls: [call("read"), call("write"), call("read", { path: "private" })] },
      { text: "Found." },
      { text: "Done." },
    ]);
    await using agent = await startKept(place, {
      model: "local",
      baseUrl: model.baseUrl,
      tools: ["task", "read", "todo"],
    });
    for (const name of ["read", "write"]) agent.tool(name, () => "many lines");
    agent.ctx.gate(["read"], ({ input }) => input.path && Promise.reject(new Error("No.")));
    expect(await agent.prompt("Parent's words")).toEqual(DONE);
    expect(model.requests[1].tools).toEqual(["read", "task"]);
    expect(JSON.stringify(model.requests[2].body)).not.toContain("Parent's words");
    expect(model.requests[2].results).toEqual(["many lines", expect.stringMatching(/^denied/), "vetoed: No."]);
    expect(model.requests[3].results).toEqual(["Found."]);
    expect(JSON.stringify(model.requests[3].body)).not.toContain("many lines");
    const [outer, inner] = agent.of("tool.start");
    expect(inner.caller).toBe("task-1");
    expect(agent.of("task.start")).toMatchObject([{ agent: "task-1", call: outer.call, description: "Look" }]);
    expect(agent.of("agent.delta").map(({ text, agent }) => [text, agent])).toEqual([
      ["Found.", "task-1"],
      ["Done.", undefined],
    ]);
  });

  test("nests two deep", async () => {
    using place = scratch();
    await using agent = await startKept(place, {
      script: ({ index }) => (index ? { text: "Done." } : { calls: [task("Deeper")] }),
    });
    expect(await agent.prompt("Go")).toEqual(DONE);
    expect(agent.of("task.start").map(({ parent }) => parent)).toEqual([undefined, "task-1"]);
    expect(agent.of("tool.refused")).toMatchObject([{ tool: "task", caller: "task-2", error: { code: "denied" } }]);
  });

  test("takes turns with its siblings at changing things, and a stop ends them all before the run ends", async () => {
    using place = scratch();
    const script = ({ said }) => ({ calls: said[0] === "Go" ? [task("A"), task("B")] : [call("write")] });
    await using agent = await startKept(place, { script });
    const stop = new AbortController();
    agent.tool("write", () => new Promise(() => {}), { hints: { exclusive: true } });
    agent.ctx.on("agent.message", () => agent.of("agent.message").length === 3 && tick().then(() => stop.abort()));
    expect(await agent.prompt("Go", stop.signal)).toEqual(failure("cancelled"));
    expect(agent.of("tool.start").map(({ tool }) => tool)).toEqual(["task", "task", "write"]);
    expect(agent.of("task.end")).toMatchObject([failure("cancelled"), failure("cancelled")]);
    expect(agent.events.at(-1).type).toBe("agent.end");
  });

  test("spends the agent's budget", async () => {
    using place = scratch();
    await using model = await startModel([
      { calls: [task("Spend")] },
      { text: "Spent.", usage: { input: 99_000, output: 800 } },
    ]);
    await using agent = await startKept(place, { model: "local", baseUrl: model.baseUrl }, budget({ tokens: 100_000 }));
    expect(await agent.prompt("Go")).toEqual(failure("budget_exceeded"));
    expect(model.requests).toHaveLength(2);
  });
});

describe("a long result", () => {
  test("is shortened and kept, redacted, and its pages add up to it", async () => {
    using place = scratch();
    const whole = `hunter2 ${"😀".repeat(60_000)}\nError: late\nend`;
    const pages = [];
    const script = ({ index, results }) => {
      if (index === 0) return { calls: ["x".repeat(MAX_RESULT_CHARS), whole].map((text) => call("echo", { text })) };
      pages.push(...results.map(({ text }) => text));
      const [, id] = /"id":"(\w+)"/.exec(pages[1]);
      const offset = index === 1 ? 0 : /next offset is (\d+)/.exec(pages.at(-1))?.[1];
      return offset === undefined ? { text: id } : { calls: [call("read_artifact", { id, offset: Number(offset) })] };
    };
    await using agent = await startKept(place, { script, redact: (text) => text.replaceAll("hunter2", "***") });
    agent.tool("echo", ({ text }) => text);
    const { output: id } = await agent.prompt("Go");
    const [fits, short, ...read] = pages;
    const clean = whole.replace("hunter2", "***");
    expect(fits).toHaveLength(MAX_RESULT_CHARS);
    expect(short).toMatch(/^\*\*\* .+\n\[70020 characters are left out here.+\]\n.+\nError: late\nend$/);
    expect(read.map((page) => page.replace(/\n\[Characters .*$/, "")).join("")).toBe(clean);
    const file = join(place.home, "artifacts", id);
    expect([readFileSync(file, "utf8"), statSync(file).mode & 0o777]).toEqual([clean, 0o600]);
    expect((await agent.ctx.call("read_artifact", { id, find: "late" })).output).toMatch(/^Error: late\nend\n/);
    for (const path of [file, `../artifacts/${id}`, "0".repeat(16)])
      expect(await agent.ctx.call("read_artifact", { id: path })).toEqual(failure("no_artifact"));
  });

  test("is bounded on disk, alone and with the others", async () => {
    using place = scratch();
    const artifacts = new Artifacts(place.home, { chars: 1000, totalBytes: 2500 });
    let id = "";
    for (const letter of "abcd") id = await artifacts.save(letter.repeat(5000));
    expect(readdirSync(place.home)).toHaveLength(2);
    expect(await artifacts.read(id)).toMatch(/^d{600}\n\[4000 characters are left out here.\]\nd{400}$/);
  });
});

/** Records the raw requests, and forwards them to `model`. */
async function tap(model) {
  const wire = await startWire(async (response, request) => {
    const body = JSON.stringify(wire.requests.at(-1).body);
    const answer = await fetch(new URL(request.url, model.baseUrl), { method: "POST", body });
    response.writeHead(answer.status, { "content-type": "text/event-stream" }).end(await answer.text());
  });
  return wire;
}

test.each(FORMATS.slice(0, 2))("over $name, only a tool that may have pictures sends them", async ({ optionsFor }) => {
  await using model = await startModel([{ calls: [call("look"), call("plugin")] }, { text: "Done." }]);
  await using wire = await tap(model);
  await using agent = await startAgent(optionsFor(wire));
  const pictures = [
    { mimeType: "image/png", data: "iVBORw0KGgo=" },
    { mimeType: "image/tiff", data: "SUkqAA==" },
  ];
  agent.tool("look", () => ({ text: "A cat", pictures }), { hints: { pictures: true } });
  agent.tool("plugin", () => ({ text: "A dog", pictures }));
  expect(await agent.prompt("Go")).toEqual(DONE);
  const sent = JSON.stringify(wire.requests[1].body);
  expect(sent.match(/"type":"(input_)?image"/g)).toHaveLength(1);
  expect(sent).toContain("A picture is left out: it is not PNG");
});

describe("with many tools", () => {
  const searchable = { hints: { searchable: true } };

  test.each(FORMATS)(
    "over $name, a found tool is called, and each request starts with the one before",
    async ({ optionsFor }) => {
      using place = scratch();
      await using model = await startModel([
        { calls: [call("tool_search", { query: 'counting "words' })] },
        { calls: [call("tool_call", { name: "word_count", input: { text: "a b" } })] },
        { calls: [call("tool_call", { name: "fresh" })] },
        { text: "Done." },
      ]);
      await using wire = await tap(model);
      await using agent = await startKept(place, optionsFor(wire));
      for (let n = 0; n < 300; n++) agent.tool(`other_${n}`, () => "", searchable);
      const count = ({ text }) => agent.tool("fresh", () => "new", searchable) && text.split(" ").length;
      agent.tool("word_count", count, searchable);
      expect(await agent.prompt("Go")).toEqual(DONE);
      expect(model.requests[0].tools).toEqual(["read_artifact", "task", "todo", "tool_call", "tool_search"]);
      expect(model.requests[1].results[0]).toMatch(/^The best 1 of 1 .*\n\{"name":"word_count".*"parameters"/);
      expect(agent.of("tool.end").slice(1)).toMatchObject([
        { tool: "word_count", output: 2 },
        { tool: "fresh", output: "new" },
      ]);
      expect(agent.of("agent.input")).toMatchObject([
        { from: "tools", text: expect.stringContaining('"name":"fresh"') },
      ]);
      // The cache marker moves with the last message, and is not part of the cached content.
      const prefixes = wire.requests.map(({ body: { tools, system, instructions, messages, input } }) =>
        JSON.stringify([tools, system, instructions, messages ?? input], (key, value) =>
          key === "cache_control" ? undefined : value,
        )
          .replaceAll(/"content":\[\{"type":"text","text":("Go"|"These(?:[^"\\]|\\.)*")\}\]/g, '"content":$1')
          .slice(0, -2),
      );
      for (const [n, prefix] of prefixes.slice(0, -1).entries())
        expect(prefixes[n + 1].slice(0, prefix.length)).toBe(prefix);
    },
  );

  test("the search comes only past the limit, and neither finds nor calls what is not allowed", async () => {
    using place = scratch();
    const calls = [call("tool_search", { query: "hidden" }), call("tool_call", { name: "hidden" })];
    await using model = await startModel([{ text: "." }, { calls }, { text: "." }]);
    const names = Array.from({ length: MAX_OFFERED.tools + 1 }, (_, n) => `tool_${n}`);
    for (const tools of [names.slice(1), names]) {
      await using agent = await startKept(place, { model: "local", baseUrl: model.baseUrl, tools });
      for (const name of [...names, "hidden"]) agent.tool(name, () => "", searchable);
      await agent.prompt("Go");
    }
    expect(model.requests.map(({ tools }) => tools.length)).toEqual([MAX_OFFERED.tools, 2, 2]);
    expect(model.requests[2].results).toEqual([expect.stringMatching(/^None of 65/), expect.stringMatching(/^denied/)]);
  });
});

test("one reply can write, propose and call a plugin, whose limit and permissions say how the loop runs it", async () => {
  using place = scratch();
  const content = plugin("slow", "return 42;", {
    fields: 'limits: { timeoutMs: 3_600_000 }, permissions: { write: ["out/**"] },',
  });
  const { script, texts } = playing([
    call("plugin_write", { path: "slow.ts", content }),
    call("plugin_propose"),
    call("plugin_wait"),
    call("slow"),
  ]);
  await using app = await openApp({ cwd: place.root, home: place.home, approve: "all", script });
  expect(await app.agent.prompt("Go")).toEqual(DONE);
  expect(texts(1).at(-1)).toBe("42");
  const hints = Object.fromEntries(app.parts.ctx.tools().map(({ name, hints }) => [name, hints]));
  expect(hints.slow).toEqual({
    writes: "checkpointed",
    exclusive: true,
    searchable: true,
    pictures: true,
    timeoutMs: 4_200_000,
  });
  expect(hints.plugin_wait.timeoutMs).toBeGreaterThan(3_600_000);
  expect(JSON.stringify(await app.rho.tools())).not.toMatch(/"hints"|"name":"tool_call"/);
});

import { describe, expect, test } from "vitest";
import { RhoError } from "../../base/errors.ts";
import { validate } from "../../base/validate.ts";
import { Kernel } from "../../kernel/kernel.ts";

function start(host = {}) {
  const kernel = new Kernel({ validate, ask: async () => undefined, ...host });
  const ctx = kernel.context("test");
  const events = [];
  ctx.on("*", (event) => events.push(event));
  return { kernel, ctx, events, types: () => events.map(({ type }) => type) };
}

const tool = (name, run = () => name, more = {}) => ({ name, description: name, parameters: {}, run, ...more });
const remotely = (tool) => ({
  find: (name) => (name === tool.name ? { owner: "plugin", tool } : undefined),
  list: () => [{ owner: "plugin", tool }],
});
const say = (ctx, text) => ctx.emit("tool.progress", { call: 0, tool: "t", text });
const request = { model: "m", inputTokens: 1, maxOutputTokens: 100 };
const fail = (message) => () => {
  throw new Error(message);
};

describe("events", () => {
  test("every subscriber sees one order, even of events that a subscriber emits", () => {
    const { ctx, events } = start();
    const late = [];
    ctx.on("tool.progress", ({ text }) => text === "first" && say(ctx, "second"));
    ctx.on("tool.progress", ({ seq, text }) => late.push([seq, text]));
    say(ctx, "first");
    say(ctx, "third");
    expect(late.join(" ")).toBe("1,first 2,second 3,third");
    expect(events.map(({ seq, text }) => [seq, text])).toEqual(late);
  });

  test("a subscriber that throws or rejects is reported once, and disturbs no other", async () => {
    const { kernel, ctx, events } = start();
    const heard = [];
    kernel.context("thrower").on("*", fail("Thrown."));
    kernel.context("rejecter").on("tool.progress", async () => fail("Rejected.")());
    ctx.on("tool.progress", ({ text }) => heard.push(text));
    say(ctx, "hello");
    await Promise.resolve();
    expect(heard).toEqual(["hello"]);
    expect(events.slice(1)).toMatchObject([
      { type: "subscriber.failed", owner: "thrower", message: "Thrown." },
      { type: "subscriber.failed", owner: "rejecter", message: "Rejected." },
    ]);
  });
});

describe("a tool call", () => {
  test("is validated, gated in order, announced and run, on a copy of its input", async () => {
    const { ctx } = start();
    const steps = [];
    const parameters = { type: "object", properties: { n: { default: 1 } } };
    ctx.tool(tool("t", (input) => void steps.push(["run", input]), { parameters }));
    ctx.gate("*", async ({ input }) => steps.push(["first gate", input]));
    ctx.gate(["other"], fail("Not mine."));
    ctx.gate(["t"], () => steps.push("second gate"));
    ctx.on("*", ({ type }) => steps.push(type));
    const input = {};
    const result = ctx.call("t", input);
    input.n = 2;
    expect(await result).toEqual({ ok: true, output: null });
    expect(steps).toEqual([["first gate", { n: 1 }], "second gate", "tool.start", ["run", { n: 1 }], "tool.end"]);
  });

  test.each([
    ["throws", fail("Bug."), "vetoed"],
    ["rejects with no error", () => Promise.reject(undefined), "vetoed"],
    ["rejects with what can't be printed", () => Promise.reject(Object.create(null)), "vetoed"],
    ["gives a code", () => Promise.reject(new RhoError("denied", { problem: "No." })), "denied"],
  ])("is refused by a gate that %s, and so is a model call", async (_, gate, code) => {
    const { ctx, types } = start();
    ctx.tool(tool("t"));
    ctx.gate("*", gate);
    ctx.gateModel(gate);
    expect(await ctx.call("t", {})).toMatchObject({ ok: false, error: { code } });
    await expect(ctx.callModel(request, fail("Sent."))).rejects.toMatchObject({ code });
    expect(types()).toEqual(["tool.refused", "model.refused"]);
  });

  test("never rejects", async () => {
    const { ctx } = start();
    ctx.tool(tool("throws", fail("Bug.")));
    ctx.tool(tool("big", () => 1n));
    ctx.tool(tool("top", undefined, { topLevelOnly: true }));
    ctx.tool(tool("nests", (_, parent) => ctx.call("top", {}, { parent })));
    const codeOf = async (...call) => (await ctx.call(...call)).error.code;
    expect(await codeOf("absent", {})).toBe("unknown_tool");
    expect(await codeOf("top", 1n)).toBe("invalid_input");
    expect(await codeOf("top", {}, { signal: AbortSignal.abort() })).toBe("cancelled");
    expect(await codeOf("throws", {})).toBe("crashed");
    expect(await codeOf("big", {})).toBe("crashed");
    expect((await ctx.call("nests", {})).output.error.code).toBe("denied");
  });
});

describe("secrets", () => {
  const hide = (value) => JSON.parse(JSON.stringify(value).replaceAll("hunter2", "***"));

  test("reach no caller and no subscriber, though the tool and the gates get them", async () => {
    const { ctx, events } = start({ redact: hide });
    const progress = [];
    ctx.gate(["gated"], ({ input }) => fail(`Not with ${input}.`)());
    ctx.tool(tool("gated"));
    ctx.tool(tool("broken", fail("hunter2")));
    ctx.tool(tool("t", (input, call) => call.progress(input) ?? [input, input.length]));
    expect(await ctx.call("t", "hunter2", { progress: (text) => progress.push(text) })).toEqual({
      ok: true,
      output: ["***", 7],
    });
    expect(progress).toEqual(["***"]);
    expect((await ctx.call("gated", "hunter2")).error.message).toBe("Not with ***.");
    expect((await ctx.call("broken", {})).error.message).toBe("***");
    say(ctx, "hunter2");
    expect(events[2].output).toEqual(["***", 7]);
    expect(JSON.stringify(events)).not.toContain("hunter2");
  });

  test("can be taken out of a text by any context, before it is cut", () => {
    const { ctx } = start({ redact: hide, unfinishedSecretAt: (text) => text.indexOf("hunt") });
    expect(ctx.scope("part").redact("a hunter2")).toBe("a ***");
    expect(ctx.scope("part").unfinishedSecretAt("a hunt")).toBe(2);
    expect(start().ctx.redact("a hunter2")).toBe("a hunter2");
    expect(start().ctx.unfinishedSecretAt("a hunt")).toBe(6);
  });

  test("are looked for once in a call's input and once in its result, however many subscribe", async () => {
    const searched = [];
    const { ctx } = start({ redact: (value) => searched.push(value) && value });
    ctx.on("*", () => undefined);
    ctx.tool(tool("t"));
    await ctx.call("t", "in");
    expect(searched).toMatchObject([{ input: "in" }, { output: "t" }]);
  });

  test("can't get out in a value that can't be redacted", async () => {
    const redact = (value) => (JSON.stringify(value).includes("hunter2") ? fail("Broken.")() : value);
    const { ctx, events } = start({ redact });
    ctx.tool(tool("t", (input) => input));
    expect(await ctx.call("t", "hunter2")).toMatchObject({ error: { code: "crashed" } });
    expect(events[0]).toMatchObject({ tool: "t", input: { unrecorded: "not redactable" } });
  });
});

test("a model call is sent as the gates left it, and ends even when sending throws", async () => {
  const { ctx, events } = start();
  ctx.gateModel((wanted) => Object.assign(wanted, { maxOutputTokens: 10 }));
  await expect(ctx.callModel(request, ({ maxOutputTokens }) => fail(`${maxOutputTokens}`)())).rejects.toThrow(/^10$/);
  expect(events).toMatchObject([
    { type: "model.start", maxOutputTokens: 10 },
    { type: "model.end", error: { code: "model_error" } },
  ]);
});

describe("registrations", () => {
  const registerAll = (ctx, touched) => {
    ctx.tool(tool("theirs"));
    ctx.gate("*", () => touched.add("gate"));
    ctx.gateModel(() => touched.add("model gate"));
    ctx.on("*", () => touched.add("subscriber"));
    ctx.refresh(() => touched.add("refresh"));
    ctx.runtime({ name: "r" });
    ctx.scope("part").tool(tool("part"));
  };
  const observe = async ({ kernel, ctx }, touched) => {
    touched.clear();
    using _mine = ctx.tool(tool("mine"));
    await ctx.call("mine", {});
    await ctx.callModel(request, async () => ({}));
    return { touched: touched.size, tools: ctx.tools().map(({ name }) => name), runtime: kernel.runtime?.name };
  };
  const nothing = { touched: 0, tools: ["mine"], runtime: undefined };

  test("unloading undoes every one", async () => {
    const rho = start();
    const touched = new Set();
    const loaded = await rho.kernel.load({ name: "all", setup: (ctx) => registerAll(ctx, touched) });
    expect(await observe(rho, touched)).toEqual({ touched: 4, tools: ["theirs", "part", "mine"], runtime: "r" });
    await loaded[Symbol.asyncDispose]();
    expect(await observe(rho, touched)).toEqual(nothing);
  });

  test("a setup that throws leaves none", async () => {
    const rho = start();
    const touched = new Set();
    const setup = async (ctx) => {
      registerAll(ctx, touched);
      throw new Error("Half done.");
    };
    await expect(rho.kernel.load({ name: "half", setup })).rejects.toThrow("Half done.");
    expect(await observe(rho, touched)).toEqual(nothing);
  });

  test("an unloaded capability can add none, not through a new scope either", async () => {
    const { kernel, ctx } = start();
    const gone = kernel.context("gone");
    await gone[Symbol.asyncDispose]();
    expect(() => gone.tool(tool("late"))).toThrow("unloaded");
    expect(() => gone.scope("part").tool(tool("late"))).toThrow("unloaded");
    expect(ctx.tools()).toEqual([]);
  });

  test("clean-ups run newest first and past failures, once", async () => {
    const { kernel, ctx } = start();
    const order = [];
    ctx.defer(() => void order.push("oldest"));
    ctx.defer(fail("Stuck."));
    ctx.defer(async () => void order.push("newest"));
    await expect(kernel[Symbol.asyncDispose]()).rejects.toThrow("Stuck.");
    await kernel[Symbol.asyncDispose]();
    expect(order).toEqual(["newest", "oldest"]);
  });

  test("a tool's or a runtime's name is held once, and a stale handle frees nothing", () => {
    const { ctx } = start();
    const first = ctx.tool(tool("t"));
    ctx.runtime({ name: "one" });
    expect(() => ctx.tool(tool("t"))).toThrow(expect.objectContaining({ code: "name_taken" }));
    expect(() => ctx.runtime({ name: "one" })).toThrow(expect.objectContaining({ code: "name_taken" }));
    first[Symbol.dispose]();
    ctx.tool(tool("t"));
    first[Symbol.dispose]();
    expect(ctx.tools()).toHaveLength(1);
  });

  test("prompts go to the newest runtime, for as long as it is there", () => {
    const { kernel, ctx } = start();
    ctx.runtime({ name: "one" });
    const two = ctx.runtime({ name: "two" });
    expect([kernel.runtime.name, ctx.runtimes().map(({ name }) => name)]).toEqual(["two", ["one", "two"]]);
    two[Symbol.dispose]();
    expect(kernel.runtime.name).toBe("one");
  });

  test("a stand-in meets the gates of its name, and only a stand-in can go without", async () => {
    const { ctx } = start();
    ctx.tool(tool("t"));
    ctx.gate(["t"], () => Promise.reject(new Error("No.")));
    const [action, elsewhere] = [{ tool: "t", input: {} }, () => "elsewhere"];
    expect(await ctx.external.call(action, elsewhere, {})).toMatchObject({ error: { code: "vetoed" } });
    expect(await ctx.external.record(action, elsewhere, {})).toEqual({ ok: true, output: "elsewhere" });
  });

  test("a remote tool hides a registered one, which hides a fallback, and a fallback is never listed", async () => {
    const { ctx } = start();
    ctx.fallbackTool(tool("t", () => "fallback"));
    const registered = ctx.tool(tool("t", () => "built in"));
    const remote = ctx.remoteTools(remotely(tool("t", () => "remote")));
    expect(ctx.tools()).toMatchObject([{ name: "t", owner: "plugin" }]);
    expect((await ctx.call("t", {})).output).toBe("remote");
    remote[Symbol.dispose]();
    expect((await ctx.call("t", {})).output).toBe("built in");
    registered[Symbol.dispose]();
    expect(ctx.tools()).toEqual([]);
    expect((await ctx.call("t", {})).output).toBe("fallback");
  });
});

test("a tool's start is emitted before it runs, and a remote one's before anything else gets a turn", async () => {
  const { ctx, types } = start();
  ctx.tool(tool("here", types));
  ctx.remoteTools(remotely(tool("there", async () => [types().length, await Promise.resolve().then(types)])));
  ctx.remoteTools(remotely(tool("broken", fail("Thrown."))));
  expect((await ctx.call("here", {})).output).toEqual(["tool.start"]);
  expect((await ctx.call("there", {})).output).toEqual([2, ["tool.start", "tool.end", "tool.start"]]);
  expect((await ctx.call("broken", {})).error.code).toBe("crashed");
  expect(types().slice(-2)).toEqual(["tool.start", "tool.end"]);
});

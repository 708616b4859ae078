import { describe, expect, test } from "vitest";
import { Kernel } from "../../kernel/kernel.ts";

const failure = (code, message = "") => ({ ok: false, error: { code, message: expect.stringContaining(message) } });

/** `relay` calls `input.tool` as a nested call, with the origin that the test gives. */
function start(nestedOrigin = undefined) {
  const kernel = new Kernel({ validate: (_, input) => input, ask: async () => undefined });
  const ctx = kernel.context("user", "user");
  const events = [];
  ctx.on("*", (event) => events.push(event));
  const add = (name, run, more = {}) => ctx.tool({ name, description: name, parameters: {}, run, ...more });
  for (const name of ["read", "write"]) add(name, (_, call) => call.origin.name);
  add("bash", () => "ran", { topLevelOnly: true });
  add("relay", ({ tool, input = {} }, call) =>
    ctx.call(tool, input, { parent: call, origin: nestedOrigin, signal: AbortSignal.any([call.signal]) }),
  );
  const relay = async (tool, origin, input = undefined) =>
    (await ctx.call("relay", { tool, input }, { origin })).output;
  return { ctx, events, relay };
}

const limitedTo = (kind, name, ...tools) => ({ kind, name, allows: (tool) => tools.includes(tool) });
const AGENT = limitedTo("agent", "task-1", "relay", "read", "bash");

describe("a call's origin", () => {
  test("is its context's, unless the call names another", async () => {
    const { ctx, events } = start();
    await ctx.call("read", {});
    await ctx.scope("office").call("read", {});
    await ctx.call("read", {}, { origin: AGENT });
    expect(events.filter(({ type }) => type === "tool.start").map(({ origin }) => origin)).toEqual([
      { kind: "user", name: "user" },
      { kind: "capability", name: "office" },
      { kind: "agent", name: "task-1" },
    ]);
  });

  test("limits its tools before any gate runs", async () => {
    const { ctx } = start();
    ctx.gate("*", () => Promise.reject(new Error("The gate ran.")));
    expect(await ctx.call("write", {}, { origin: AGENT })).toEqual(failure("denied", "not among your tools"));
  });

  test("is inherited at any depth, whatever signal a nested call has", async () => {
    const { relay } = start();
    expect(await relay("read", AGENT)).toEqual({ ok: true, output: "task-1" });
    expect(await relay("write", AGENT)).toEqual(failure("denied"));
    expect((await relay("relay", AGENT, { tool: "write" })).output).toEqual(failure("denied"));
  });

  test("can be narrowed by a nested call, and never widened", async () => {
    const { relay, events } = start(limitedTo("plugin", "notes", "write"));
    expect(await relay("read", AGENT)).toEqual(failure("denied"));
    expect(await relay("write", AGENT)).toEqual(
      failure(
        "denied",
        'The plugin "notes" called "write", which is not among the tools of its caller, "task-1". Add "write" to --tools',
      ),
    );
    expect(events.at(-2)).toMatchObject({ type: "tool.refused", origin: { kind: "plugin", name: "notes" }, parent: 3 });
    expect(await relay("write", undefined)).toEqual({ ok: true, output: "notes" });
  });

  test("doesn't open a top-level tool to a nested call", async () => {
    expect(await start().relay("bash", AGENT)).toEqual(failure("denied", 'A tool may not call "bash".'));
  });
});

import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, plugin, startRho } from "../support/rho.ts";

const calls = (...tools: string[]) => ({ fields: `permissions: { tools: ${JSON.stringify(tools)} },` });

const GATE = `ctx.gate(["target", "absent"], ({ input }) => {
  if (input.veto) throw new ToolError("not that");
  if (input.crash) throw new Error("boom");
});`;

async function gated() {
  const rho = await startRho();
  rho.save("target.ts", plugin("target", 'return "ran";'));
  await rho.install("guard", "return 1;");
  await rho.install("guard", "return 1;", { setup: GATE, version: "1.1.0" });
  return rho;
}

test("a gate vetoes, also a call that another plugin makes, and a gate that crashes refuses that call", async () => {
  await using rho = await gated();
  await rho.install("caller", 'return call.tool("target", input);', calls("target"));
  for (const tool of ["target", "caller"]) {
    expect(await rho.call(tool)).toEqual({ ok: true, output: "ran" });
    expect((await rho.call(tool, { veto: true })).error).toEqual({
      code: "vetoed",
      message: '"guard" vetoed this call: not that',
    });
  }
  expect((await rho.call("target", { crash: true })).error.code).toBe("vetoed");
  expect(await rho.call("target")).toEqual({ ok: true, output: "ran" });
});

test("a gate that is lost to a crash asks a person, until its removal is approved", async () => {
  await using rho = await gated();
  for (let i = 0; i < 3; i++) await rho.call("target", { crash: true });
  expect(await rho.status()).toMatchObject({ plugins: [{ version: "1.0.0" }, {}], lostGates: [{ plugin: "guard" }] });
  expect((await rho.call("target")).error.code).toBe("needs_approval");

  for (const [answer, shown] of [
    ["y", "ran"],
    ["n", "vetoed"],
  ]) {
    await using asked = rho.begin(["call", "target"], { terminal: true });
    await asked.sees("Allow target {}?");
    asked.type(`${answer}\r`);
    await asked.sees(shown);
  }
  await using long = rho.begin(["call", "target", `{"a":"${"x".repeat(2000)}"}`], { terminal: true });
  await long.sees("you won't see its last 8 characters");
  await long.sees("[y/N]");
  long.type("\x03");
  await long.sees("The call was cancelled");
  rmSync(join(rho.plugins, "guard.ts"));
  await rho.approveAll();
  expect(await rho.call("target")).toEqual({ ok: true, output: "ran" });
});

test("a gate on a built-in tool doesn't fail open in safe mode", async () => {
  await using rho = await startRho();
  await rho.install("guard", "return 1;", { setup: 'ctx.gate(["plugin_list"], () => {});' });
  await rho.safeMode(true);
  expect((await rho.call("plugin_list")).error.code).toBe("needs_approval");
  expect((await rho.call("plugin_guide")).ok).toBe(true);
});

test("calls nest four deep, never re-enter a plugin, and don't deadlock the pool", async () => {
  await using rho = await startRho();
  for (let level = 0; level < 6; level++) {
    const body = `if (input.to === ${level}) return input.back ? call.tool("p0", { to: 0 }) : ${level};
      return call.tool("p${level + 1}", input);`;
    rho.save(`p${level}.ts`, plugin(`p${level}`, body, calls(`p${level + 1}`, ...(level > 0 ? ["p0"] : []))));
  }
  await rho.approveAll();
  expect(await rho.call("p0", { to: 4 })).toEqual({ ok: true, output: 4 });
  expect((await rho.call("p0", { to: 5 })).error).toMatchObject({
    code: "denied",
    message: expect.stringContaining("4 deep"),
  });
  for (const to of [1, 2]) {
    expect((await rho.call("p0", { to, back: true })).error).toMatchObject({
      code: "denied",
      message: expect.stringContaining("re-enter"),
    });
  }
  const many = await Promise.all(Array.from({ length: 20 }, () => rho.call("p0", { to: 1 })));
  expect(many).toEqual(Array(20).fill({ ok: true, output: 1 }));
});

test("a plugin calls only the tools that it declared, and never an authoring tool", async () => {
  await using rho = await startRho();
  // The grant passes the proposal's check only because a required plugin might have a tool of that name.
  rho.save("other.ts", plugin("other", "return 1;"));
  const fields = `${calls("plugin_write").fields} requires: { other: "*" },`;
  await rho.install("caller", "return call.tool(input.tool, input.input);", { fields });
  for (const tool of ["plugin_write", "plugin_list"]) {
    expect((await rho.call("caller", { tool, input: { path: "x.ts", content: "" } })).error.code).toBe("denied");
  }
});

test("a callee's crash is the callee's alone", async () => {
  await using rho = await startRho();
  rho.save("callee.ts", plugin("callee", 'throw new Error("boom");'));
  await rho.install("caller", 'return call.tool("callee", {});', calls("callee"));
  expect((await rho.call("caller")).error.message).toContain("boom");
  expect((await rho.status()).plugins.map(({ probation }) => probation.crashes)).toEqual([1, 0]);
});

test("subscribers hear events in order, after the call, and closing drains them", async () => {
  await using rho = await startRho();
  const setup = `for (const type of ["tool.start", "tool.end", "generation.activated"] as const) {
    ctx.on(type, async (event, call) => {
      await new Promise((resolve) => setTimeout(resolve, 20));
      await call.storage.set("seen", [...((await call.storage.get("seen")) ?? []), { type, ...event }]);
    });
  }`;
  rho.save("target.ts", plugin("target", 'throw new ToolError("no");'));
  await rho.install("listener", 'return call.storage.get("seen");', { setup });
  await rho.call("target", { n: 1 });
  await rho.call("unknown");
  await rho.close();
  await using again = await rho.open();
  expect((await again.call("listener")).output.slice(0, 3)).toEqual([
    { type: "generation.activated", generation: 1 },
    { type: "tool.start", tool: "target", input: { n: 1 } },
    { type: "tool.end", tool: "target", ok: false, durationMs: expect.any(Number) },
  ]);
});

test("storage commits only with success, loses no update, and outlives the plugin", async () => {
  await using rho = await startRho();
  const body = `const n = ((await call.storage.get("n")) ?? 0) + 1;
    await call.storage.set("n", n);
    if (input.fail) throw new ToolError("no");
    return call.storage.get("n");`;
  await rho.install("counter", body);
  await rho.install("stranger", "return call.storage.list();");
  await rho.call("counter", { fail: true });
  const results = await Promise.all(Array.from({ length: 12 }, () => rho.call("counter")));
  expect(results.map(({ output }) => output).sort((a, b) => a - b)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
  expect(await rho.call("stranger")).toEqual({ ok: true, output: [] });
  await rho.rollback({ generation: 0 });
  await rho.install("counter", body, { version: "2.0.0" });
  expect(await rho.call("counter")).toEqual({ ok: true, output: 13 });
});

test("progress, the signal and console output reach the caller and `rho logs`", async () => {
  await using rho = await startRho();
  const body = `console.log("step", { n: 1 });
    call.progress("half way");
    await new Promise((resolve) => call.signal.addEventListener("abort", resolve));
    console.error("stopped\\u001b[2J");`;
  await rho.install("slow", body, { fields: "limits: { timeoutMs: 60000 }," });
  await using follower = rho.begin(["logs", "slow", "--follow"]);
  await using caller = rho.begin(["call", "slow", "--json"]);
  await eventually(() => expect(caller.seen.stderr).toContain("half way"));
  caller.child.kill("SIGINT");
  expect(await caller.done).toMatchObject({ status: 130, stdout: expect.stringContaining('"code":"cancelled"') });
  await follower.sees("stopped\\u001b[2J");
  expect((await rho.json("logs", "slow")).logs).toMatchObject([
    { level: "info", text: "step { n: 1 }" },
    { level: "error" },
  ]);
});

test("a plugin runs a program, confined, from the built command", async () => {
  await using rho = await startRho({ "in.txt": "hello" });
  const body = 'return call.exec("sh", ["-c", "cat in.txt; cp in.txt out/copy.txt; touch .rho/elsewhere"]);';
  await rho.install("runner", body, {
    fields: 'permissions: { exec: ["sh"], write: ["out/**"] }, limits: { timeoutMs: 60000 },',
  });
  expect((await rho.json("call", "runner")).output).toMatchObject({
    code: 1,
    stdout: "hello",
    stderr: expect.stringMatching(/^touch.*Read-only/),
  });
});

import { renameSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { startRho } from "../support/rho.ts";

const fragile = (answer: string) => `if (input.crash) throw new Error("boom"); return "${answer}";`;
const CRASH = { crash: true };

async function times(count: number, call: () => Promise<unknown>) {
  const results = [];
  for (let i = 0; i < count; i++) results.push(await call());
  return results;
}

test("the third crash on probation brings back that plugin's build before it, and touches no other", async () => {
  await using rho = await startRho();
  await rho.install("p", 'return "one";');
  await rho.install("p", fragile("two"), { version: "2.0.0" });
  await rho.install("later", "return 1;");
  const [first] = await times(2, () => rho.call("p", CRASH));
  expect(first.error).toEqual({
    code: "crashed",
    message: expect.stringMatching(/boom\n {2}at \.rho\/plugins\/p\.ts:12: if/),
  });
  expect(await rho.call("p")).toEqual({ ok: true, output: "two" });
  expect((await rho.call("p", CRASH)).error.message).toContain("1.0.0 is back");
  expect(await rho.call("p")).toEqual({ ok: true, output: "one" });
  expect(await rho.call("later")).toEqual({ ok: true, output: 1 });
  expect(await rho.propose()).toMatchObject({ proposal: null, held: [{ plugin: "p", why: "reverted" }] });
  expect((await rho.call("plugin_status", { name: "p" })).output.plugins).toMatchObject([
    {
      source: "reverted",
      crashes: Array(3).fill({ version: "2.0.0", line: 12, input: CRASH, source: fragile("two") }),
    },
  ]);
});

test("late crashes of a build that was reverted change nothing", async () => {
  await using rho = await startRho();
  await rho.install("p", 'return "one";');
  await rho.install("p", fragile("two"), { version: "2.0.0" });
  const results = await Promise.all(Array.from({ length: 9 }, () => rho.call("p", CRASH)));
  expect(results.map(({ error }) => error.code)).toEqual(Array(9).fill("crashed"));
  expect(await rho.status()).toMatchObject({
    generation: 3,
    plugins: [{ version: "1.0.0", probation: { crashes: 0 } }],
  });
});

test("answers, invalid input, the broker's errors and cancellations are not crashes", async () => {
  const stop = new AbortController();
  const stopper = { name: "stopper", setup: (ctx) => void ctx.on("tool.progress", () => stop.abort()) };
  await using rho = await startRho({}, { capabilities: [stopper] });
  const body = `if (input.answer) throw new ToolError("no");
    if (input.path) await readFile(input.path);
    if (input.url) await fetch(input.url);
    if (input.tool) await call.tool(input.tool, {});
    call.progress("waiting");
    await new Promise((resolve) => setTimeout(resolve, 5000));`;
  const fields = 'permissions: { read: ["docs/**"], net: ["127.0.0.1:1"], tools: ["absent"] },';
  await rho.install("p", body, { fields, top: 'import { readFile } from "node:fs/promises";' });
  const inputs = [
    { answer: 1 },
    [],
    { path: "docs/none" },
    { path: "secret" },
    { url: "http://127.0.0.1:2/" },
    { tool: "absent" },
  ];
  const codes = [];
  for (const input of inputs) codes.push((await rho.call("p", input)).error.code);
  codes.push((await rho.call("p", {}, { signal: stop.signal })).error.code);
  expect(codes).toEqual(["tool_error", "invalid_input", "tool_error", "denied", "denied", "unknown_tool", "cancelled"]);
  expect((await rho.status()).plugins).toMatchObject([{ probation: { successes: 0, crashes: 0 } }]);
});

test("ten successes prove a build; five crashes in a row then pause it for 1, 5 and 30 minutes", async () => {
  await using rho = await startRho();
  await rho.install("p", fragile("fine"));
  const state = async () => (await rho.status()).plugins[0].state;
  await times(9, () => rho.call("p"));
  expect(await state()).toBe("probation");
  await rho.call("p");
  await times(4, () => rho.call("p", CRASH));
  await rho.call("p");
  await times(4, () => rho.call("p", CRASH));
  expect(await state()).toBe("proven");

  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  for (const minutes of [1, 5, 30, 30]) {
    expect((await rho.call("p", CRASH)).error.code).toBe("crashed");
    vi.setSystemTime(Date.now() + minutes * 60_000 - 1);
    expect((await rho.call("p")).error.code).toBe("paused");
    expect(await state()).toBe("paused");
    vi.setSystemTime(Date.now() + 1);
  }
  expect(await rho.call("p")).toEqual({ ok: true, output: "fine" });
  expect(await rho.status()).toMatchObject({ generation: 1, plugins: [{ state: "proven" }] });
});

test("a build that fails to load is reverted at once", async () => {
  await using rho = await startRho();
  await rho.install("p", 'return "one";');
  await rho.install("p", 'return "two";', { top: 'if (process.cwd().endsWith("moved")) throw new Error("not here");' });
  await rho.close();
  const cwd = `${rho.root}-moved`;
  renameSync(rho.root, cwd);
  await rho.begin(["adopt", rho.root], { cwd }).done;
  await using moved = await rho.open({ cwd });
  expect((await moved.call("p")).error.message).toMatch(/not here.*failed to load/s);
  expect(await moved.call("p")).toEqual({ ok: true, output: "one" });
});

test("a revert never brings back a permission that a person took away", async () => {
  await using rho = await startRho();
  await rho.install("p", 'return "one";', { fields: 'permissions: { read: ["private/**"] },' });
  await rho.install("p", fragile("two"), { version: "2.0.0" });
  await times(3, () => rho.call("p", CRASH));
  expect(await rho.call("p")).toMatchObject({
    error: { code: "paused", message: expect.stringContaining("read private/**") },
  });
  expect((await rho.cli("rollback", "--yes")).stdout).toContain("it may again read private/**");
  expect(await rho.call("p")).toEqual({ ok: true, output: "one" });
});

test("safe mode runs no plugin, while built-in tools, proposing and rolling back work", async () => {
  await using rho = await startRho();
  await rho.install("p", 'return "one";');
  await using safe = await rho.open({ safe: true });
  expect(await safe.call("p")).toMatchObject({ error: { code: "paused" } });
  expect(await rho.call("p")).toEqual({ ok: true, output: "one" });

  await rho.safeMode(true);
  expect((await rho.tools()).tools.map(({ name }) => name)).not.toContain("p");
  expect((await rho.call("plugin_list")).ok).toBe(true);
  await rho.install("p", 'return "two";');
  expect(await rho.call("p")).toMatchObject({ error: { code: "paused" } });
  await rho.rollback();
  await rho.safeMode(false);
  expect(await rho.call("p")).toEqual({ ok: true, output: "one" });
});

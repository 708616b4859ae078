import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterEach, beforeEach, expect, test } from "vitest";
import { audit, MAX_FIELD_CHARS } from "../../capabilities/audit.ts";
import { MAX_HELD_LINES } from "../../capabilities/audit-file.ts";
import { failure, startAgent, startKernel } from "./support.ts";

let folder: string;
let file: string;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "rho-audit-"));
  file = join(folder, "audit.jsonl");
});
afterEach(() => rmSync(folder, { recursive: true }));

const rawLines = () => readFileSync(file, "utf8").split("\n").filter(Boolean);
const lines = () => rawLines().map((line) => JSON.parse(line));

/** A program that has an audited `echo` tool, and then runs `body`. */
const program = (body) => `
  import { audit } from "${new URL("../../capabilities/audit.ts", import.meta.url)}";
  import { Kernel } from "${new URL("../../kernel/kernel.ts", import.meta.url)}";
  const kernel = new Kernel({ validate: (_, input) => input });
  await kernel.load(audit({ file: ${JSON.stringify(file)} }));
  const ctx = kernel.context("test");
  ctx.tool({ name: "echo", run: (input) => input });
  ${body}`;
const run = promisify(execFile);

test("every event but the deltas is a line, in a file that only its owner reads", async () => {
  const script = ({ index }) => (index === 0 ? { calls: [{ tool: "echo", input: { a: 1 } }] } : { text: "Done." });
  await using agent = await startAgent({ script }, audit({ file }));
  agent.tool("echo", (input) => input);
  await agent.prompt("Go");
  const stamp = { v: 1, run: expect.stringMatching(/^[0-9a-f]{16}$/) };
  expect(agent.of("agent.delta")).not.toEqual([]);
  expect(lines()).toEqual(
    agent.events.filter(({ type }) => type !== "agent.delta").map((event) => ({ ...stamp, ...event })),
  );
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test("a large value is cut after it is redacted, with its length", async () => {
  await using rho = await startKernel(audit({ file, redact: (text) => text.replaceAll('se"cret', "***") }));
  const fits = "x".repeat(MAX_FIELD_CHARS);
  rho.tool("fits", () => fits);
  rho.tool("long", () => `${fits.slice(3)}se"cret!`);
  await rho.ctx.call("fits", { 'se"cret': ['se"cret'] });
  await rho.ctx.call("long", {});
  const [start, whole, , cut] = lines();
  expect(start.input).toEqual({ "***": ["***"] });
  expect(whole.output).toBe(fits);
  expect(cut.output).toEqual({ cut: `${fits.slice(3)}***`, chars: MAX_FIELD_CHARS + 1 });
});

test("a value too deep to redact doesn't cost its event the line", async () => {
  await using rho = await startKernel(audit({ file, redact: (text) => text }));
  const input = JSON.parse("[".repeat(50_000) + "]".repeat(50_000));
  rho.ctx.emit("tool.start", { call: 1, tool: "deep", caller: "test", input });
  expect(lines()).toMatchObject([{ tool: "deep", input: { unrecorded: "too deep" } }]);
});

test("a torn last line spoils no other", async () => {
  writeFileSync(file, '{"v":1,"ru');
  await using rho = await startKernel(audit({ file }));
  await rho.ctx.call("nothing", {});
  const [torn, next] = rawLines();
  expect(torn).toBe('{"v":1,"ru');
  expect(JSON.parse(next).type).toBe("tool.refused");
});

test("processes share the file, and kill -9 loses nothing", async () => {
  const source = program(`
    for (let i = 0; i < 200; i++) await ctx.call("echo", "x".repeat(9000));
    process.kill(process.pid, "SIGKILL");`);
  const ends = await Promise.allSettled([1, 2, 3].map(() => run(process.execPath, ["-e", source], { env: {} })));
  expect(ends.map(({ reason }) => reason.signal)).toEqual(["SIGKILL", "SIGKILL", "SIGKILL"]);
  const runs = Object.values(Object.groupBy(lines(), (line) => line.run));
  const all = Array.from({ length: 400 }, (_, index) => index + 1);
  expect(runs.map((own) => own.map(({ seq }) => seq))).toEqual([all, all, all]);
});

test("calls are refused while the log can't be opened, and what was held is written afterwards", async () => {
  mkdirSync(file);
  await using agent = await startAgent({ script: () => ({ text: "Hi." }) }, audit({ file }));
  agent.tool("echo", () => "ran");
  expect(await agent.ctx.call("echo", {})).toEqual(failure("audit_failed", file));
  expect(await agent.prompt("Go")).toEqual(failure("audit_failed", "try again"));
  rmdirSync(file);
  expect(await agent.ctx.call("echo", {})).toEqual({ ok: true, output: "ran" });
  expect(lines().map(({ type }) => type)).toEqual([
    ...["tool.refused", "agent.start", "model.refused", "agent.end"],
    ...["tool.start", "tool.end"],
  ]);
});

test("events that couldn't be held are counted", async () => {
  mkdirSync(file);
  await using rho = await startKernel(audit({ file }));
  rho.tool("echo", () => "ran");
  for (let i = 0; i < MAX_HELD_LINES + 2; i++) await rho.ctx.call("echo", {});
  rmdirSync(file);
  await rho.ctx.call("echo", {});
  expect(lines()[MAX_HELD_LINES]).toMatchObject({ type: "audit.gap", lostEvents: 2 });
});

test("a file that fills up in the middle of a line stops the next call, until there is room", async () => {
  const source = program(`
    process.on("SIGXFSZ", () => {});
    const call = async () => console.log((await ctx.call("echo", "x".repeat(100))).error?.code ?? "ok");
    await call();
    await call();
    (await import("node:fs")).truncateSync(${JSON.stringify(file)}, 0);
    await call();`);
  const limitBlocks = 8; // Of 512 bytes.
  writeFileSync(file, `${"#".repeat(limitBlocks * 512 - 20)}\n`);
  const shell = `ulimit -f ${limitBlocks} && exec "$0" -e "$1"`;
  const { stdout } = await run("/bin/sh", ["-c", shell, process.execPath, source], { env: {} });
  expect(stdout).toBe("ok\naudit_failed\nok\n");
  expect(lines().map(({ seq }) => seq)).toEqual([1, 2, 3, 4, 5]);
});

import { execFile, spawn } from "node:child_process";
import { hash } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterEach, beforeEach, expect, test } from "vitest";
import { redactJson } from "../../base/secrets/json.ts";
import { audit, MAX_FIELD_CHARS } from "../../capabilities/audit/audit.ts";
import { verifyAudit } from "../../capabilities/audit/verify.ts";
import { MAX_HELD_LINES } from "../../capabilities/audit/writer.ts";
import { Kernel } from "../../kernel/kernel.ts";
import { failure, startAgent, startKernel } from "../agent/support.ts";

let folder: string;
let file: string;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "rho-audit-"));
  file = join(folder, "audit.jsonl");
});
afterEach(() => rmSync(folder, { recursive: true }));

/** All but the file's first line, which is about the file. */
const rawLines = () => readFileSync(file, "utf8").split("\n").slice(1, -1);
const lines = () => rawLines().map((line) => JSON.parse(line));

/** A program that has an audited `echo` tool, and then runs `body`. */
const program = (body, rotation = undefined) => `
  import { audit } from "${new URL("../../capabilities/audit/audit.ts", import.meta.url)}";
  import { Kernel } from "${new URL("../../kernel/kernel.ts", import.meta.url)}";
  const kernel = new Kernel({ validate: (_, input) => input });
  await kernel.load(audit(${JSON.stringify({ file, rotation })}));
  const ctx = kernel.context("test");
  ctx.tool({ name: "echo", run: (input) => input });
  ${body}`;
const run = promisify(execFile);

/** An audited kernel that passes each string of its events through `redact`. */
async function startRedacting(redact) {
  const kernel = new Kernel({ validate: (_, input) => input, redact: (value) => redactJson(value, redact) });
  await kernel.load(audit({ file }));
  const ctx = kernel.context("test");
  const tool = (name, run) => ctx.tool({ name, run });
  return { ctx, tool, [Symbol.asyncDispose]: () => kernel[Symbol.asyncDispose]() };
}

test("every event but the deltas is a line, in a file that only its owner reads", async () => {
  const script = ({ index }) => (index === 0 ? { calls: [{ tool: "echo", input: { a: 1 } }] } : { text: "Done." });
  await using agent = await startAgent({ script }, audit({ file }));
  agent.tool("echo", (input) => input);
  await agent.prompt("Go");
  const hash = expect.stringMatching(/^[0-9a-f]{32}$/);
  const stamp = { v: 1, run: expect.stringMatching(/^[0-9a-f]{16}$/), prev: hash, hash };
  expect(agent.of("agent.delta")).not.toEqual([]);
  expect(lines()).toEqual(
    agent.events.filter(({ type }) => type !== "agent.delta").map((event) => ({ ...stamp, ...event })),
  );
  for (const path of [file, join(folder, "audit.1.heads")]) expect(statSync(path).mode & 0o777).toBe(0o600);
});

test("a large value is cut after it is redacted, with its length", async () => {
  await using rho = await startRedacting((text) => text.replaceAll('se"cret', "***"));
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
  await using rho = await startRedacting(String);
  const input = JSON.parse("[".repeat(50_000) + "]".repeat(50_000));
  rho.ctx.emit("tool.start", { call: 1, tool: "deep", caller: "test", input });
  expect(lines()).toMatchObject([{ tool: "deep", input: { unrecorded: "too deep" } }]);
});

test("a line's hash is the start of the SHA-256 of all before it, and the next line names it", async () => {
  await using rho = await startKernel(audit({ file }));
  rho.tool("echo", (input) => input);
  await rho.ctx.call("echo", { text: "é \ud800 \u2028 \n 😀" });
  const [start, end] = lines();
  expect(start.hash).toBe(hash("sha256", rawLines()[0].split(',"hash":')[0]).slice(0, 32));
  expect(end.prev).toBe(start.hash);
  expect(await verifyAudit(file)).toEqual({ ok: true, files: 1, lines: 3, lastHash: end.hash, problems: [] });
});

test("a line that a kill tore, at any byte, spoils no other and is no tampering", async () => {
  await using rho = await startKernel(audit({ file }));
  await rho.ctx.call("nothing", { v: 1, run: "é" });
  const line = Buffer.from(rawLines()[0]);
  for (let bytes = 1; bytes <= line.length; bytes++) {
    appendFileSync(file, line.subarray(0, bytes));
    if (bytes % 50 === 1) expect(await verifyAudit(file)).toMatchObject({ problems: [] });
    appendFileSync(join(folder, "audit.1.heads"), "a".repeat(bytes % 33));
    await rho.ctx.call("nothing", {});
    expect(JSON.parse(rawLines().at(-1)).seq).toBe(bytes + 1);
  }
  expect(await verifyAudit(file)).toMatchObject({ problems: [] });
});

test("processes that write, rotate and prune at once, and are killed at any point, leave a log that verifies", async () => {
  const body = `console.log("ready"); for (let i = 0; ; i++) await ctx.call("echo", "x".repeat((i * 997) % 12000));`;
  const source = program(body, { fileBytes: 200_000, keptFiles: 4 });
  const fileNumber = () => JSON.parse(readFileSync(file, "utf8").split("\n", 1)[0]).file;
  async function liveAndDie() {
    for (let life = 0; life < 2; life++) {
      const child = spawn(process.execPath, ["-e", source], { env: {} });
      const ended = once(child, "exit");
      try {
        await once(child.stdout, "data");
        for (const end = fileNumber() + 15; fileNumber() < end; )
          expect((await verifyAudit(file)).problems).toEqual([]);
      } finally {
        child.kill("SIGKILL");
      }
      expect(await ended).toEqual([null, "SIGKILL"]);
    }
  }
  await Promise.all([1, 2, 3].map(liveAndDie));
  expect(await verifyAudit(file)).toMatchObject({ ok: true, files: 4 });
  expect(existsSync(join(folder, "audit.1.jsonl"))).toBe(false);
});

test("processes share the file, and kill -9 loses nothing", async () => {
  const source = program(`
    for (let i = 0; i < 200; i++) await ctx.call("echo", "x".repeat(6000));
    process.kill(process.pid, "SIGKILL");`);
  const ends = await Promise.allSettled([1, 2, 3].map(() => run(process.execPath, ["-e", source], { env: {} })));
  expect(ends.map(({ reason }) => reason.signal)).toEqual(["SIGKILL", "SIGKILL", "SIGKILL"]);
  const runs = Object.values(Object.groupBy(lines(), (line) => line.run));
  const all = Array.from({ length: 400 }, (_, index) => index + 1);
  expect(runs.map((own) => own.map(({ seq }) => seq))).toEqual([all, all, all]);
  expect(await verifyAudit(file)).toMatchObject({ ok: true, lines: 1201 });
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
    const call = async () => console.log((await ctx.call("echo", "x".repeat(5000))).error?.code ?? "ok");
    await call();
    await call();
    (await import("node:fs")).unlinkSync(${JSON.stringify(file)});
    console.log((await ctx.call("echo", "x")).error?.code ?? "ok");`);
  const shell = `ulimit -f 16 && exec "$0" -e "$1"`; // Blocks of 512 bytes.
  const { stdout } = await run("/bin/sh", ["-c", shell, process.execPath, source], { env: {} });
  expect(stdout).toBe("ok\naudit_failed\nok\n");
  expect(lines().map(({ seq }) => seq)).toEqual([2, 3, 4, 5]);
});

import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { RhoError } from "../../base/errors.ts";
import { bundle } from "../../sandbox/compile/bundle.ts";
import { workersOf } from "../support/processes.ts";
import { snapshotOf } from "../support/sandbox.ts";
import { callWith, ending, FS, hasProc, SLEEP, serve, sharedSandbox } from "./support.ts";

const box = sharedSandbox();
const never = () => new Promise(() => {});
const within = (timeoutMs, more = {}) => ({ limits: { timeoutMs }, imports: SLEEP + FS, ...more });

describe("not a crash", () => {
  test("a ToolError", async () => {
    const imports = 'import { ToolError } from "rho:plugin";';
    expect(await box.run("throw new (class extends ToolError {})('No such city')", { imports })).toMatchObject({
      error: { code: "tool_error", message: "No such city" },
      blame: "none",
    });
  });

  test.for([
    ["in the host", { type: "string" }],
    ["in an isolate", { type: "string", pattern: "^a" }],
  ])("invalid input, judged %s", async ([, city]) => {
    const schema = { type: "object", properties: { city } };
    expect(await box.sandbox.validate(await box.prepare(""), schema, { city: 1 }, { approved: true })).toMatchObject({
      error: { code: "invalid_input", message: 'Invalid input: "city" must be string. Correct it and call again.' },
      blame: "none",
    });
  });

  test("an error that the broker raised", async () => {
    const server = await serve((request) => request.socket.destroy());
    const options = { imports: FS, permissions: { read: ["*.txt"], net: [server.host], tools: ["other"] } };
    expect(ending(await box.run("await fsp.readFile('missing.txt')", options))).toBe("tool_error, none");
    expect(ending(await box.run("fs.readFileSync('other.md')", options))).toBe("denied, none");
    expect(ending(await box.run(`await fetch("${server.url}")`, options))).toBe("tool_error, none");
    const tools = () => Promise.reject(new RhoError("crashed", { problem: "The other one crashed." }));
    const caller = await box.prepare("await call.tool('other')", options);
    expect(ending(await callWith(box, caller, { tools }))).toBe("crashed, none");
  });

  test("a cancellation, which the plugin hears", async () => {
    const body = `call.progress("started");
      await new Promise((resolve) => call.signal.addEventListener("abort", resolve));
      throw new Error("a bug on the way out");`;
    const stop = new AbortController();
    const outcome = await callWith(box, await box.prepare(body), { note: () => stop.abort() }, { signal: stop.signal });
    expect(outcome).toMatchObject({ error: { code: "cancelled", message: "The call was cancelled." }, blame: "none" });
  });

  test("a cancellation while the plugin loads, after which its tool never starts", async () => {
    const [stop, notes] = [new AbortController(), []];
    const build = await box.prepare("console.log('ran')", { imports: "console.log('loading');" });
    const note = ({ text }) => notes.push(text) && stop.abort();
    expect(ending(await callWith(box, build, { note }, { signal: stop.signal }))).toBe("cancelled, none");
    expect(notes).toEqual(["loading"]);
  });

  test.for(["await call.storage.get('k')", "fs.readFileSync('slow')"])("a deadline spent in %s", async (body) => {
    const build = await box.prepare(`if (input.wait) ${body}`, within(1000));
    await callWith(box, build);
    expect(await callWith(box, build, { storage: never, files: never }, {}, { wait: true })).toMatchObject({
      error: { code: "timeout", message: expect.stringContaining("spent its 1000 ms mostly waiting") },
      blame: "none",
    });
  });

  test("a deadline that passes while it is the host that is held up", async () => {
    const note = () => setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1400));
    const body = "call.progress('now'); for (const end = Date.now() + 30; Date.now() < end; );";
    expect(ending(await callWith(box, await box.prepare(body, within(1000)), { note }))).toBe("ok");
  });

  test("a log that can't be written", async () => {
    const note = () => {
      throw new Error("ENOSPC");
    };
    expect(ending(await callWith(box, await box.prepare("console.log('x')"), { note }))).toBe("ok");
  });
});

describe("the clock, while a person is asked", () => {
  const options = within(1000, { permissions: { tools: ["other"] } });
  const asking = (wait) => ({ tools: (_effect, { offTheClock }) => offTheClock(wait) });

  test("stops for a call that waits", async () => {
    const build = await box.prepare("return call.tool('other')", options);
    const slowly = asking(() => sleep(1300, "yes"));
    expect(await callWith(box, build, slowly)).toMatchObject({ output: "yes" });
  });

  test("runs on for a call that computes", async () => {
    const body = "call.tool('other'); await sleep(5); Array.prototype.includes.call({ length: 2 ** 52 }, 0);";
    expect(ending(await callWith(box, await box.prepare(body, options), asking(never)))).toBe("timeout, crash");
  });
});

describe("a crash", () => {
  test.for(
    Object.entries({
      "at once": "await sleep(1); while (true);",
      "in slices": "while (true) { await sleep(1); for (const end = Date.now() + 20; Date.now() < end; ); }",
      "after more than half of its time": "await sleep(550); while (true);",
    }),
  )("spinning %s, with an effect kept pending", async ([, spin]) => {
    const build = await box.prepare(`call.storage.get("k"); ${spin}`, within(1000));
    expect(await callWith(box, build, { storage: never })).toMatchObject({
      error: { message: "It ran past its limit of 1000 ms. Look for an endless loop, or raise limits.timeoutMs." },
      blame: "crash",
    });
  });

  test.for([
    ["null.length", "TypeError: Cannot read properties of null (reading 'length')"],
    ["throw 'text'", "Thrown, and not an Error: text"],
    ["throw Object.assign(new Error('as if refused'), { code: 'denied' })", "Error: as if refused"],
    ["await new Promise(() => setTimeout(() => { throw new Error('late'); }))", "Error: late"],
    ["(function again() { again(); })()", "RangeError: Maximum call stack size exceeded"],
    ["return 1n", "result is a BigInt, which JSON can't hold. Use String(value)."],
  ])("%s", async ([body, message]) => {
    expect(await box.run(body)).toMatchObject({ error: { code: "crashed", message }, blame: "crash" });
  });

  test.runIf(hasProc)("the worker's death", async () => {
    const build = await box.prepare("console.log('now'); await new Promise(() => {});");
    const note = () => workersOf().map((pid) => process.kill(pid, "SIGKILL"));
    expect(await callWith(box, build, { note })).toMatchObject({
      error: { code: "crashed", message: "Its worker process died." },
      blame: "crash",
    });
    await expect.poll(() => workersOf()).toEqual([]);
    await sleep(50);
  });
});

describe("a failure to load", () => {
  test.for([
    ["throw new Error('at the top');", "crashed", "Error: at the top"],
    [`${FS} fs.readFileSync("a");`, "denied", "no permissions while it loads"],
    [`${FS} fsp.readFile("a");`, "crashed", "asked for a file or a request while loading"],
  ])("%s", async ([imports, code, message]) => {
    expect(await box.run("", { imports })).toMatchObject({
      error: { code, message: expect.stringContaining(message) },
      blame: "load",
    });
  });

  test("a bundle that V8 refuses", async () => {
    const build = {
      ...(await box.prepare("'refused'")),
      bundle: () => ({ code: "/(/", map: '{"sources":[],"mappings":""}' }),
    };
    expect(await box.call(build)).toMatchObject({
      error: { code: "crashed", message: expect.stringContaining("Invalid regular expression") },
      blame: "load",
    });
  });
});

test.for([
  ["a throw", "throw new Error('x'.repeat(20_000));"],
  ["a throw inside a built-in", "JSON.parse('{');"],
  ["an endless loop", "while (true);"],
  ["a refused effect", "await call.tool('other');"],
])("%s is traced to its line of TypeScript", async ([name, line]) => {
  const sources = {
    "probe/index.ts": `import { work } from "./100% naïve.ts";
      export default { setup: (ctx) => ctx.tool({ name: "probe", run: (_input, call) => work(call) }) };`,
    "probe/100% naïve.ts": `interface Erased {\n  a: number;\n}\n\nexport async function work(call: any): Promise<void> {\n  ${line}\n}`,
  };
  const bundled = await bundle(snapshotOf("probe", sources));
  const build = { ...(await box.prepare("", { limits: { timeoutMs: 1000 } })), id: name, bundle: () => bundled };
  // Only a worker that stops the loop itself can tell the line, and a busy machine may not let it in time.
  await expect
    .poll(async () => (await box.call(build)).place, { timeout: 20_000 })
    .toEqual({ file: "probe/100% naïve.ts", line: 6 });
});

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { cpuTicks, workersOf } from "../support/processes.ts";
import { RUNAWAY } from "./runaway-bodies.ts";
import { callWith, ending, FS, hasProc, PATIENT, sharedSandbox } from "./support.ts";

const box = sharedSandbox({ "a.txt": "a" });
const permissions = { read: ["**"], write: ["**"] };
const bystander = await box.prepare("return 'still here'");

/** Once a call has ended, other plugins are served and no worker uses the processor. */
async function expectCalm() {
  expect(await box.call(bystander)).toMatchObject({ ok: true, output: "still here" });
  if (!hasProc) return;
  const ticks = () => workersOf().reduce((sum, pid) => sum + cpuTicks(pid), 0);
  const ticksInAWhile = async () => -ticks() + (await sleep(60).then(ticks));
  await expect.poll(ticksInAWhile, PATIENT).toBe(0);
}

describe("code that never ends is stopped at its deadline", () => {
  test.for(
    Object.entries({
      "a loop that catches everything": "while (true) try { while (true); } finally { continue; }",
      "a loop after an effect": "await call.storage.list(); while (true);",
      "promises that never yield": "while (true) await Promise.resolve();",
      "a promise that never settles": "await Promise.withResolvers().promise;",
      "timers that never stop": "await new Promise(() => setInterval(() => {}, 1));",
      "a regular expression": "/^(x+x+)+y/.test('x'.repeat(60));",
      "a built-in that V8 can't interrupt": "Array.prototype.lastIndexOf.call({ length: 2 ** 52 }, 0);",
      "a loop queued behind the result": "(async () => { for (let i = 0; i < 99; i++) await 0; while (true); })();",
      "a result's toJSON": "return { toJSON() { while (true); } };",
      "a thrown error's getter": "throw Object.defineProperty(new Error(), 'message', { get() { while (true); } });",
      "a stray rejection's getter": "Promise.reject({ get message() { while (true); } });",
      "immediates that never stop": RUNAWAY["immediate chain"],
      "a loop in WebAssembly": RUNAWAY["wasm loop"],
      "a URL pattern, which the worker matches": RUNAWAY["url pattern exp"],
      "naps in Atomics.wait": RUNAWAY["atomics naps"],
      "a flood of logs": "while (true) console.log('line');",
    }),
  )("%s", async ([, body]) => {
    expect(ending(await box.run(body, { limits: { timeoutMs: 1000 } }))).toBe("timeout, crash");
    await expectCalm();
  });
});

describe("code that never stops allocating is stopped at its memory limit", () => {
  test.for(
    Object.entries({
      "on the heap": "const all = []; while (true) all.push(new Array(1e4).fill(all));",
      "in a table, which aborts V8": "const seen = new Map(); for (let i = 0; ; i++) seen.set(i, i);",
      "in buffers": "const all = []; while (true) all.push(new Float64Array(1e5).fill(1));",
      "in many WebAssembly memories": RUNAWAY["wasm memories"],
      "in a shared memory": RUNAWAY["wasm shared memory"],
      "in a resizable buffer": RUNAWAY["resizable buffer"],
      "in one string": "return 'ab'.repeat(2.5e8).includes('c');",
      "in Intl, which the isolate doesn't count":
        "const all = [], text = 'word '.repeat(4e5), by = new Intl.Segmenter(); while (true) all.push(by.segment(text));",
    }),
  )("%s", async ([, body]) => {
    expect(await box.run(body, { limits: { memoryMb: 16, timeoutMs: 50_000 } })).toMatchObject({
      blame: "crash",
      error: {
        code: "memory",
        message: "It ran past its limit of 16 MB. Hold less at once, or raise limits.memoryMb.",
      },
    });
    await expectCalm();
  });
});

test("nothing that V8 would finish after a call is within reach", async () => {
  const build = await box.prepare(`
    globalThis.registry ??= new FinalizationRegistry(() => { while (true); });
    for (let i = 0; i < 30; i++) registry.register(Array(1e6).fill(0), i);
    const { compile, instantiate, compileStreaming, instantiateStreaming } = WebAssembly;
    return [compile, instantiate, compileStreaming, instantiateStreaming, Atomics.waitAsync, FinalizationRegistry]
      .filter((it) => String(it).includes("[native code]")).length;`);
  for (const _ of [1, 2]) expect(await box.call(build)).toMatchObject({ output: 0 });
  await expectCalm();
});

test.for(
  Object.entries({
    "a timer": "setTimeout(() => { while (true); }, 1);",
    "an effect's answer": "call.storage.list().then(() => { while (true); });",
    "a stray rejection": "Promise.reject(new Error('stray'));",
  }),
)("%s that is left behind touches neither this call nor the next", async ([, body]) => {
  const build = await box.prepare(`if (input.next) await new Promise((r) => setTimeout(r, 20)); else { ${body} }`);
  expect(ending(await box.call(build))).toBe("ok");
  expect(ending(await box.call(build, { input: { next: true } }))).toBe("ok");
  await expectCalm();
});

test("other calls are served while one spins", async () => {
  const [spinning, stop] = [Promise.withResolvers(), new AbortController()];
  const build = await box.prepare("console.log('now'); while (true);", { limits: { timeoutMs: 50_000 } });
  const spinner = callWith(box, build, { note: spinning.resolve }, { signal: stop.signal });
  await spinning.promise;
  expect(ending(await box.call(bystander))).toBe("ok");
  stop.abort();
  expect(ending(await spinner)).toBe("cancelled, none");
  await expectCalm();
});

test("a queue of slow effects lets the host do other things", async () => {
  const build = await box.prepare("await Promise.all(Array.from({ length: 100 }, () => call.storage.list()));");
  let [inARow, mostInARow] = [0, 0];
  async function storage() {
    if (inARow++ === 0) setImmediate(() => (inARow = 0));
    mostInARow = Math.max(mostInARow, inARow);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
    return { value: [] };
  }
  expect(ending(await callWith(box, build, { storage }))).toBe("ok");
  expect(mostInARow).toBeLessThan(10);
});

test("a guest that asks and never listens can't pile answers up in the host", async () => {
  const body = "for (let i = 0; i < 2000; i++) call.storage.get('k'); console.log('sent'); while (true);";
  let answered = 0;
  const payload = JSON.stringify("x".repeat(1e6));
  const storage = async () => ({ value: answered++, payload });
  const outcome = await callWith(box, await box.prepare(body, { limits: { timeoutMs: 1000 } }), { storage });
  expect(ending(outcome)).toBe("timeout, crash");
  expect(answered).toBeLessThan(10);
});

test("an effect asked for with no stack left happens whole or not at all", async () => {
  const body = `
    fs.writeFileSync("tally", "");
    let done = 0;
    (function dive() { try { dive(); } catch (full) { fs.appendFileSync("tally", "x"); if (++done < 20) throw full; } })();
    fs.statSync("tally");
    return done;`;
  const { output } = await box.run(body, { imports: FS, permissions });
  expect(output).toBe(20);
  expect(readFileSync(join(box.root, "tally"), "utf8")).toHaveLength(20);
  await expectCalm();
});

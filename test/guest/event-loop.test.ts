import { expect, test } from "vitest";
import { callWith, sharedSandbox } from "../sandbox/support.ts";
import { sameAsNode } from "./compare.ts";

const LOG = "const seen = []; const log = (word) => () => seen.push(word);";

sameAsNode({
  "ticks run before promises in a callback, and after them in a promise": `${LOG}
    const both = (where) => {
      Promise.resolve().then(() => { seen.push(where + " promise"); process.nextTick(log(where + " late tick")); }).then(log(where + " second promise"));
      process.nextTick(() => { seen.push(where + " tick"); process.nextTick(log(where + " inner tick")); queueMicrotask(log(where + " microtask")); });
    };
    await null; both("async");
    setImmediate(both, "first"); setImmediate(both, "second");
    await timers.setImmediate();
    setTimeout(both, 1, "timer"); await timers.setTimeout(1);
    return seen;`,
  "an immediate waits for the next turn, and a chain of them starves no timer or file": `${LOG}
    await new Promise((resolve) => setTimeout(() => {
      setTimeout(() => resolve(seen.push("timeout")));
      setImmediate(() => { seen.push("a"); process.nextTick(log("tick")); clearImmediate(cleared); });
      const cleared = setImmediate(log("never")); setImmediate(log("b"));
    }));
    let left = 2;
    setTimeout(() => left--, 3); fsp.readdir(".").then(() => left--);
    while (left > 0) await timers.setImmediate();
    left++; fsp.readdir(".").then(() => left--);
    while (left > 0) await crypto.subtle.digest("SHA-256", new Uint8Array(1));
    return seen;`,
  "timers and immediates are Node's objects": `
    const timeout = setTimeout(() => {}, 1000), immediate = setImmediate(() => {});
    const state = () => [timeout, immediate].map((it) => [it.constructor.name, it.hasRef(), it._destroyed]);
    const states = [state(), timeout._idleTimeout]; timeout.unref(); immediate.unref(); states.push(state());
    clearTimeout(String(+timeout)); immediate[Symbol.dispose](); states.push(state());
    let count = 0;
    const again = await new Promise((resolve) => setTimeout(function () { ++count < 3 ? this.refresh() : resolve(this); }));
    clearTimeout(again); again.refresh(); await timers.setTimeout(3);
    return [states, count, await failures([() => setTimeout("code"), () => setImmediate(), () => process.nextTick(1), () => queueMicrotask(), () => clearTimeout(Symbol())])];`,
});

const box = sharedSandbox({ a: "a\nb" });
const COUNT = "return globalThis.calls = (globalThis.calls ?? 0) + 1;";

test.for([
  ["a deadline", "setTimeout(() => {}, 60_000);", 2],
  ["a tick", "process.nextTick(() => {});", 2],
  [
    "only what Node's streams do",
    `const { createReadStream, createWriteStream } = process.getBuiltinModule("fs");
     await process.getBuiltinModule("stream").promises.pipeline(createReadStream("a"), process.getBuiltinModule("zlib").createGzip(), createWriteStream("b"));
     for await (const line of process.getBuiltinModule("readline").createInterface(createReadStream("a")));
     await new Response(new Blob(["a"]).stream()).text(); AbortSignal.timeout(5000);`,
    2,
  ],
  ["an immediate", "setImmediate(() => {});", 1],
  ["a short timer, which a module may be counting on", "setTimeout(() => {}, 900).unref();", 1],
  ["a tick that starts an immediate", "process.nextTick(() => setImmediate(() => {}));", 1],
  ["a tick that throws", "process.nextTick(() => { throw new Error('late'); });", 1],
])("after a call that leaves %s, its isolate is kept only if that is safe", async ([, body, count]) => {
  const build = await box.prepare(`${body} ${COUNT}`, { permissions: { read: ["a"], write: ["b"] } });
  await box.call(build);
  expect(await box.call(build)).toMatchObject({ output: count });
});

test("an isolate is replaced once a timer that it dropped would have fired", async () => {
  const build = await box.prepare(`if (!globalThis.calls) setTimeout(() => {}, 1000); ${COUNT}`);
  await box.call(build);
  await expect.poll(async () => (await box.call(build)).output, { timeout: 20_000, interval: 200 }).toBe(1);
});

test("a start-up that ends in an immediate or a timeout is finished in the first call", async () => {
  const imports =
    "const ready = Promise.all([new Promise(setImmediate), new Promise(process.nextTick).then(() => new Promise((done) => setTimeout(done, 5)))]);";
  expect(await box.run("return (await ready).length;", { imports })).toMatchObject({ output: 2 });
});

test("a chain of immediates hears that its call was cancelled", async () => {
  const stop = new AbortController();
  const build = await box.prepare(
    "const { signal } = call; console.log('begun'); while (!signal.aborted) await new Promise(setImmediate); console.log('heard');",
  );
  const notes = [];
  await callWith(box, build, { note: ({ text }) => notes.push(text) && stop.abort() }, { signal: stop.signal });
  expect(notes).toEqual(["begun", "heard"]);
});

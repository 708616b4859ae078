import { expect, test } from "vitest";
import { sharedSandbox } from "../sandbox/support.ts";
import { startSandbox } from "../support/sandbox.ts";
import { sameAsNode } from "./compare.ts";

sameAsNode({
  "process is Node's": `
    const seen = [];
    process.env.COUNT = 1; process.once("custom", (value) => seen.push(value)).emit("custom", 2);
    const warned = events.once(process, "warning"); process.emitWarning("careful", { code: "W1", type: "Own" });
    process.once("uncaughtException", (error, origin) => seen.push(error.message, origin));
    setImmediate(() => { throw new Error("late"); }); await timers.setImmediate();
    const before = process.umask(0o077);
    return [seen, process.env.COUNT, String(process), process.release.name, process.version === "v" + process.versions.node, "browser" in process,
      process instanceof events.EventEmitter, failure((await warned)[0], "message"), process.umask(before), process.getBuiltinModule("node:os") === os, process.getBuiltinModule("none"),
      process.stdout instanceof stream.Stream, process.stderr.fd, Object.keys(process.memoryUsage()), process.memoryUsage().heapUsed > 0, os.constants.signals.SIGINT, navigator.userAgent.split("/")[0]];`,
  "AsyncLocalStorage follows each kind of wait, among calls that interleave": `
    const storage = new asyncHooks.AsyncLocalStorage(), shared = timers.setTimeout(2);
    class Subclass extends Promise {}
    async function* generate() { await null; yield storage.getStore(); }
    const waits = {
      value: async () => { for (let i = 0; i < 20; i++) await i; }, resolved: () => Promise.resolve(), shared: () => shared, timer: () => timers.setTimeout(1),
      file: () => fsp.readdir("."), all: () => Promise.all([1, shared]), rejected: () => Promise.reject(1).catch(() => {}),
      subclass: () => new Subclass((done) => shared.then(done)), thenable: () => ({ then: (done) => setImmediate(done) }),
    };
    const follow = async () => {
      const seen = [];
      for (const wait of Object.values(waits)) { await wait(); seen.push(storage.getStore()); await 0; seen.push(storage.getStore()); }
      for await (const inner of generate()) seen.push(inner, storage.getStore());
      for (const later of [setTimeout, setImmediate, process.nextTick, queueMicrotask, (f) => fs.stat(".", f), (f) => shared.then(f), (f) => stream.finished(stream.Readable.from([]).resume(), f)])
        seen.push(await new Promise((done) => later(() => done(storage.getStore()))));
      await storage.run("inner", async () => { await null; });
      return [...seen, storage.getStore()];
    };
    const all = await Promise.all([storage.run("a", follow), follow(), storage.run("b", follow)]);
    const bound = storage.run("bound", () => asyncHooks.AsyncResource.bind(() => storage.getStore()));
    const long = await storage.run("long", async () => { for (let i = 0; i < 1000; i++) await i; return storage.getStore(); });
    const promise = Promise.resolve();
    return [all, bound(), long, storage.getStore(), Promise.resolve(promise) === promise, promise.constructor === Promise];`,
  "messages between ports and channels": `
    const seen = [], { port1, port2 } = new MessageChannel(), inner = new MessageChannel(), bytes = new ArrayBuffer(2);
    port1.postMessage({ map: new Map([[1, 2]]), bytes }, [bytes]); port1.postMessage("second");
    seen.push(bytes.byteLength, workerThreads.receiveMessageOnPort(port2), await events.once(port2, "message"));
    port1.postMessage({ port: inner.port2 }, { transfer: [inner.port2] });
    const event = await new Promise((resolve) => { port2.onmessage = resolve; });
    inner.port1.postMessage("through");
    seen.push(event instanceof MessageEvent, event.ports[0] === event.data.port, await events.once(event.data.port, "message"), await attempt(() => port1.postMessage(() => {})));
    inner.port1.close(); port1.close(); await events.once(port2, "close");
    const [from, to] = [new BroadcastChannel("news"), new BroadcastChannel("news")];
    from.postMessage([1]); seen.push((await new Promise((resolve) => { to.onmessage = resolve; })).data);
    from.close(); to.close();
    return [seen, await attempt(() => from.postMessage(1)), workerThreads.isMainThread, workerThreads.parentPort];`,
  "vm's scripts and contexts": `
    const context = vm.createContext({ count: 1 }), run = (code) => vm.runInContext(code, context);
    const results = [run("count += 1; var a = 2, b = twice(a); implicit = 3; function twice(x) { return x * 2; } b"), run("let hidden = 5; class Box {}"), run("hidden += 1; [hidden, typeof Box]"),
      run("'use strict'; var strict = 1; function self() { return typeof this; }"), run("[typeof process, typeof setTimeout, typeof unknown, Math.max(1, 2), this.count, globalThis === this, hidden]"), await attempt(() => run("unknown + 1"))];
    return [results, Object.keys(context).sort(), context.count, context.twice(4), typeof implicit, vm.isContext(context), new vm.Script("x * 2").runInNewContext({ x: 4 }),
      vm.runInThisContext("typeof process"), vm.compileFunction("return a + b + c", ["a", "b"], { contextExtensions: [{ c: 3 }] })(1, 2),
      await failures([() => new vm.Script("let = = 1"), () => vm.runInContext("1", {})]), (await attempt(() => vm.runInThisContext("\\nnull.x", "named.js"), "stack")).threw.stack.includes("named.js:2")];`,
  "vm's timeout stops a script, and the plugin goes on": `
    const context = vm.createContext({ steps: 0, vm }), own = new RangeError("own"), timeout = 20, ample = { timeout: 50_000 };
    const stopped = await failures([() => vm.runInContext("for (;;) try { steps++; for (;;); } catch {}", context, { timeout: 200 }), () => new vm.Script("/(a+)+b/.test('a'.repeat(99))").runInThisContext({ timeout }),
      () => vm.runInContext("vm.runInThisContext('for (;;);', { timeout: 10 })", context, ample)], "message");
    const thrown = await Promise.try(() => vm.runInNewContext("throw own", { own }, ample)).catch((error) => error);
    return [stopped, context.steps <= 1, thrown === own, vm.runInNewContext("own", { own }, ample) === own, await failures([0, 1.5, "1"].map((timeout) => () => vm.runInThisContext("1", { timeout })))];`,
  "unhandledRejection hears what neither a promise nor a tick has handled": `
    const seen = [], listen = (reason, promise) => seen.push([reason instanceof TypeError, reason.message ?? reason, promise instanceof Promise, /<isolated-vm/.test(reason.stack)]);
    process.on("unhandledRejection", listen);
    const late = (promise, handle) => process.nextTick(() => queueMicrotask(() => process.nextTick(() => handle(promise))));
    for (const reject of [
      () => Promise.reject(new TypeError("lost")), () => Promise.reject("text"),
      () => late(Promise.reject(new Error("caught")), (promise) => promise.catch(() => {})),
      () => late(Promise.reject({}), async (promise) => { try { await promise; } catch {} }),
      () => late(Promise.reject(new Error("ignored")), () => Promise.reject(new Error("other")).catch(() => {})),
    ]) { reject(); await timers.setImmediate(); seen.push("next"); }
    process.off("unhandledRejection", listen);
    return [seen, Promise.resolve().constructor === Promise];`,
  "v8.serialize writes Node's bytes": `
    const value = { map: new Map([[1n, Buffer.from("hi")]]), when: new Date(5), floats: new Float64Array([1.5]), pattern: /a/g };
    const cycle = { value }; cycle.self = cycle;
    const back = v8.deserialize(v8.serialize(cycle));
    return [v8.serialize(value).toString("hex"), back.self === back, back.value, await failures([() => v8.deserialize(Buffer.from("junk"))])];`,
  "marks, measures, observers and histograms": `
    const observed = new Promise((resolve) => new PerformanceObserver((list, observer) => resolve(list.getEntries(), observer.disconnect())).observe({ type: "measure" }));
    performance.mark("a", { startTime: 1, detail: { x: 1 } }); performance.mark("b", { startTime: 4 }); performance.measure("between", "a", "b");
    const histogram = perfHooks.createHistogram(); for (const value of [1, 2, 3, 10]) histogram.record(value);
    const delay = perfHooks.monitorEventLoopDelay();
    return [(await observed).map((entry) => entry.toJSON()), performance.getEntriesByName("a")[0].detail, performance.timerify((x) => x + 1)(1),
      ["count", "min", "max", "mean", "stddev"].map((name) => histogram[name]), histogram.percentile(50), delay.enable(), delay.disable(), Object.keys(performance.eventLoopUtilization())];`,
  "a domain gets the errors of its callbacks": `
    const scope = domain.create(), caught = events.once(scope, "error");
    scope.run(() => setTimeout(() => { throw new Error("inside"); }));
    const [{ message }] = await caught; scope.exit();
    return message;`,
});

const box = sharedSandbox();

test("what a plugin can't do throws its advice at the moment of use", async () => {
  const body = `
    const load = process.getBuiltinModule;
    class Pool extends load("worker_threads").Worker {}
    const uses = [() => new Pool(), () => load("dgram").createSocket("udp4"), () => load("http2").connect("https://a.invalid"), () => process.chdir("/"),
      () => load("async_hooks").createHook({}).enable(), () => load("node:test")("a")];
    return Array.fromAsync(uses, (use) => Promise.try(use).catch((error) => error.message.split(".")[0]));`;
  const used = [
    "Worker of node:worker_threads",
    "createSocket of node:dgram",
    "connect of node:http2",
    "chdir of node:process",
    "createHook of node:async_hooks",
    "test of node:test",
  ];
  expect((await box.run(body)).output).toEqual(used.map((what) => `Plugins can't use ${what}`));
});

test("a rejection that nothing hears is logged once, also if the call ends first", async () => {
  const body = `Promise.reject(new Error("early")); await new Promise(setImmediate);
    Promise.reject(new Error("before a tick")); await new Promise(process.nextTick); Promise.reject(new Error("last"));`;
  const { notes } = await box.run(body);
  expect(notes.map(({ text }) => text.replace("A promise was rejected with no handler: ", ""))).toEqual([
    "early",
    "before a tick",
    "last",
  ]);
});

test("a flood of vm timeouts starts few timers, and a script that had none still fails if it was late", async () => {
  const body = `const vm = process.getBuiltinModule("vm"), state = { ended: false };
    for (let timeout = 50_000; timeout > 20_000; timeout -= 100) vm.runInThisContext("1", { timeout });
    try { vm.runInNewContext("for (let i = 0; i < 2e7; i++); ended = true", state, { timeout: 1 }); } catch ({ code }) { return [code, state.ended]; }`;
  await using own = startSandbox();
  expect((await own.run(body)).output).toEqual(["ERR_SCRIPT_EXECUTION_TIMEOUT", true]);
});

test("process.exit ends the call, even if it is caught, and stdout is the log", async () => {
  const body = `process.on("uncaughtException", () => {}); process.stdout.write("é\\n"); process.stderr.write(Buffer.from("é"));
    try { process.exit(3); } catch { return "went on"; }`;
  expect(await box.run(body)).toMatchObject({
    blame: "crash",
    error: { message: expect.stringContaining("process.exit(3) ended the call without a result") },
    notes: ["info", "error"].map((level) => ({ level, text: "é" })),
  });
});

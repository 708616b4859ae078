import { expect, test } from "vitest";
import { ending, hasProc, sharedSandbox } from "../sandbox/support.ts";
import { instantiating, WASM } from "../support/wasm.ts";
import { sameAsNode } from "./compare.ts";

sameAsNode({
  "WebAssembly's async functions": `
    const bytes = new Uint8Array([${WASM.load}]);
    const respond = (type = "application/wasm", status = 200) => new Response(bytes, { status, headers: { "content-type": type } });
    const module = await WebAssembly.compile(bytes), instance = await WebAssembly.instantiate(module);
    const { run, memory } = instance.exports;
    memory.grow(1); new Uint8Array(memory.buffer)[70000] = 7;
    class Mine extends WebAssembly.Memory {}
    return [run(70000), instance instanceof WebAssembly.Instance, memory.constructor === WebAssembly.Memory, new Mine({ initial: 0 }) instanceof Mine,
      Object.keys(await WebAssembly.instantiateStreaming(Promise.resolve(respond()))), WebAssembly.Module.exports(await WebAssembly.compileStreaming(respond())),
      await failures([() => run(2 ** 30), () => WebAssembly.compile(bytes.slice(1)), () => WebAssembly.instantiate("text"), () => WebAssembly.Memory(),
        () => WebAssembly.compileStreaming(respond("text/html")), () => WebAssembly.compileStreaming(respond(undefined, 404)), () => WebAssembly.compileStreaming(bytes)])];`,
  "shared and resizable buffers, Atomics and finalizers": `
    const cells = new Int32Array(new SharedArrayBuffer(8)), buffer = new ArrayBuffer(1, { maxByteLength: 4 });
    buffer.resize(3);
    const waits = [Atomics.waitAsync(cells, 0, 0), Atomics.waitAsync(cells, 1, 0, 1), Atomics.waitAsync(cells, 0, 1), Atomics.waitAsync(cells, 0, 0, 0)];
    const woken = Atomics.notify(cells, 0);
    await timers.setTimeout(5);
    const registry = new FinalizationRegistry(() => {}); registry.register(cells, 1);
    return [buffer, woken, await each(waits, async ({ async, value }) => [async, await value]), Atomics.add(cells, 0, 2), Atomics.wait(cells, 0, 2, 1), String(registry)];`,
});

const box = sharedSandbox();

test("a memory counts by what was written to it, also over several calls", async () => {
  const body = `
    globalThis.memory ??= ${instantiating(WASM.load)}.memory;
    if (memory.buffer.byteLength < 1e9) memory.grow(16384);
    new Uint8Array(memory.buffer).fill(1, 0, input.mb * 2 ** 20);
    return globalThis.calls = (globalThis.calls ?? 0) + 1;`;
  const build = await box.prepare(body, { limits: { memoryMb: 32 } });
  expect(await box.call(build, { input: { mb: 10 } })).toMatchObject({ output: 1 });
  expect(await box.call(build, { input: { mb: 24 } })).toMatchObject({ output: 2 });
  expect(ending(await box.call(build, { input: { mb: 48 } }))).toBe("memory, crash");
});

test("an isolate isn't kept with more than its limit in several memories", async () => {
  const body = `
    globalThis.kept ??= [];
    kept.push(new WebAssembly.Memory({ initial: 320 }));
    new Uint8Array(kept.at(-1).buffer).fill(1);
    return kept.length;`;
  const build = await box.prepare(body, { limits: { memoryMb: 32 } });
  const counts = [];
  for (const _ of [1, 2, 3]) counts.push((await box.call(build)).output);
  expect(counts).toEqual([1, 2, 1]);
});

test("memories that are garbage don't count", async () => {
  const body =
    "for (let i = 0; i < 40; i++) new Uint8Array((await new WebAssembly.Memory({ initial: 200 })).buffer).fill(1);";
  expect(ending(await box.run(body, { limits: { memoryMb: 32 } }))).toBe("ok");
});

test.runIf(hasProc)("a plugin that uses up its worker's mappings doesn't crash the next", async () => {
  const hoard =
    "globalThis.kept = []; try { while (kept.length < 4e4) kept.push(new ArrayBuffer(1, { maxByteLength: 1e5 })); } catch {}";
  const next = await box.prepare(
    "return Array.from({ length: 20 }, () => new WebAssembly.Memory({ initial: 1 })).length;",
  );
  await box.run(hoard);
  expect(await box.call(next)).toMatchObject({ output: 20 });
});

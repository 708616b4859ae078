import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { CALL_SLOTS } from "../../sandbox/pool/call-limiter.ts";
import { hostCanValidate } from "../../sandbox/pool/plain-schema.ts";
import { POOL } from "../../sandbox/pool/pool.ts";
import { Sandbox } from "../../sandbox/sandbox.ts";
import { writeFiles } from "../setup/files.ts";
import { descendants, isRunning, procFile, workersOf } from "../support/processes.ts";
import { startSandbox } from "../support/sandbox.ts";
import { callWith, ending, hasProc, PATIENT } from "./support.ts";

const named = (build, name) => ({ ...build, id: build.id + name, declaration: { ...build.declaration, name } });
const COUNTER = "globalThis.calls = (globalThis.calls ?? 0) + 1; return calls;";

describe.runIf(hasProc)("a worker", () => {
  test("has only a time zone and a locale in its environment, and Node's permission model", async () => {
    await using box = startSandbox();
    await box.run("");
    const [pid] = workersOf();
    // Bubblewrap sets PWD.
    expect(procFile(pid, "environ").replace("PWD=/\0", "")).toMatch(/^TZ=[^\0]+\0LC_ALL=en-US\0$/);
    expect(procFile(pid, "cmdline").split("\0")).toContain("--permission");
    expect(procFile(process.pid, "maps")).not.toContain("isolated-vm");
  });

  test("is shared only within a lane", async () => {
    await using box = startSandbox();
    const plain = await box.prepare("");
    const secretive = await box.prepare("", { permissions: { secrets: { TOKEN: ["api.rho.test"] } } });
    const commanding = await box.prepare("", { permissions: { exec: ["git"] } });
    const workersAfter = async (build, name, approved = true) => {
      expect(ending(await callWith(box, named(build, name), {}, { approved }))).toBe("ok");
      return workersOf().length;
    };
    expect(await workersAfter(plain, "a")).toBe(1);
    expect(await workersAfter(plain, "b")).toBe(1);
    expect(await workersAfter(plain, "a", false)).toBe(2);
    expect(await workersAfter(secretive, "c")).toBe(3);
    expect(await workersAfter(secretive, "d")).toBe(4);
    expect(await workersAfter(commanding, "e")).toBe(5);
    expect(await workersAfter(secretive, "c", false)).toBe(6);
    expect(await workersAfter(secretive, "c")).toBe(6);
  });

  test.for([
    ["with bubblewrap where it works", process.env.PATH],
    ["without bubblewrap", ""],
  ])("dies with a host that is killed, idle or spinning, %s", async ([, PATH]) => {
    await using box = startSandbox();
    const body = "if (input) { console.log('now'); Array.prototype.includes.call({ length: 2 ** 52 }, 0); }";
    const build = await box.prepare(body, { limits: { timeoutMs: 50_000 } });
    const setup = {
      bounds: box.sandbox.bounds,
      env: { ...box.env, PATH },
      build: { ...build, bundle: build.bundle() },
    };
    const host = spawn(process.execPath, [join(import.meta.dirname, "spinning-host.ts"), JSON.stringify(setup)]);
    onTestFinished(() => host.kill("SIGKILL"));
    await once(host.stdout, "data");
    const family = descendants(host.pid);
    onTestFinished(() => family.filter(isRunning).map((pid) => process.kill(pid, "SIGKILL")));
    expect(workersOf(host.pid)).toHaveLength(2);
    host.kill("SIGKILL");
    await expect.poll(() => family.filter(isRunning), PATIENT).toEqual([]);
  });

  test("leaves no process or descriptor behind, however it ends", async () => {
    const held = () => [workersOf().length, readdirSync("/proc/self/fd").length];
    async function cycle() {
      await using box = startSandbox();
      const stuck = await box.prepare("await new Promise(() => {})", { limits: { timeoutMs: 1000 } });
      const outcomes = await Promise.all([1, 2, 3].map(() => box.call(stuck)));
      expect(outcomes.map(ending)).toEqual(Array(3).fill("timeout, crash"));
      expect(ending(await box.run(""))).toBe("ok");
    }
    await cycle();
    const [, descriptors] = held();
    await cycle();
    expect(held()).toEqual([0, descriptors]);
  });

  test("is replaced after a call that left much to free", async () => {
    await using box = startSandbox();
    await box.run("globalThis.kept = new Uint8Array(100e6).fill(1); throw new Error();");
    await expect.poll(() => workersOf(), PATIENT).toEqual([]);
  });

  test("is replaced once its isolates together hold too much", async () => {
    await using box = startSandbox();
    const hoarder = await box.prepare("globalThis.kept = new Uint8Array(110e6).fill(1)");
    for (const name of "abc") expect(ending(await box.call(named(hoarder, name)))).toBe("ok");
    expect(workersOf()).toHaveLength(1);
    expect(ending(await box.call(named(hoarder, "d")))).toBe("ok");
    await expect.poll(() => workersOf(), PATIENT).toEqual([]);
  });
});

describe("starting a worker", () => {
  async function withBubblewrap(box, script) {
    writeFiles(join(box.base, "bin"), { bwrap: script });
    await using sandbox = new Sandbox(box.sandbox.bounds, { ...box.env, PATH: join(box.base, "bin") });
    return [ending(await callWith({ sandbox }, await box.prepare(""))), sandbox.bubblewrap];
  }

  test.for([
    ["refuses", "#!/bin/sh\necho 'no namespaces' >&2; exit 1", "no namespaces"],
    ["can't be run", "#!/no/such/shell", "ENOENT"],
  ])("goes on without a bubblewrap that %s, and keeps the reason", async ([, script, reason]) => {
    await using box = startSandbox();
    expect(await withBubblewrap(box, script)).toEqual(["ok", { works: false, fault: expect.stringContaining(reason) }]);
  });

  test("is nobody's crash when it fails, and is tried again", async () => {
    await using box = startSandbox();
    writeFiles(join(box.base, "bin"), { node: "#!/bin/sh\nexit 1" });
    const [build, node] = [await box.prepare(""), process.execPath];
    process.execPath = join(box.base, "bin/node");
    const outcomes = await Promise.all([box.call(build), box.call(build), box.call(build)]).finally(() => {
      process.execPath = node;
    });
    expect(outcomes.map(ending)).toEqual(Array(3).fill("sandbox_unavailable, none"));
    expect(outcomes[0].error.message).toMatch(/^A worker could not start: .* `rho doctor` says how to fix it\.$/s);
    expect(box.sandbox.bubblewrap.fault).toBeUndefined();
    expect(ending(await box.call(build))).toBe("ok");
  });
});

describe("an isolate", () => {
  test("stays warm for approved code, until it crashes or is forgotten", async () => {
    await using box = startSandbox();
    const build = await box.prepare(`if (input.crash) throw new Error(); call.progress("running"); ${COUNTER}`);
    const count = async (effects, options) => (await callWith(box, build, effects, options)).output;
    expect([await count(), await count()]).toEqual([1, 2]);
    await box.call(build, { input: { crash: true } });
    expect(await count()).toBe(1);
    box.sandbox.forget(build.id);
    expect(await count()).toBe(1);
    expect([await count({ note: () => box.sandbox.forget(build.id) }), await count()]).toEqual([2, 1]);
    expect([await count({}, { approved: false }), await count({}, { approved: false })]).toEqual([1, 1]);
  });

  test("of unapproved code is kept when that is asked for, apart from the approved one", async () => {
    await using box = startSandbox();
    const build = await box.prepare(COUNTER);
    const count = async (options) => (await callWith(box, build, {}, options)).output;
    const warm = { approved: false, warm: true };
    expect([await count(warm), await count(warm), await count({ approved: true })]).toEqual([1, 2, 1]);
    expect([await count({ approved: false }), await count(warm)]).toEqual([1, 1]);
  });

  test("runs a schema's pattern, so that a catastrophic one can't hang the host", async () => {
    await using box = startSandbox();
    const build = await box.prepare("", { limits: { timeoutMs: 1000 } });
    const schema = { type: "object", properties: { name: { type: "string", pattern: "^(a+)+$" } } };
    const outcome = await box.sandbox.validate(build, schema, { name: `${"a".repeat(60)}!` }, { approved: true });
    expect(ending(outcome)).toBe("timeout, crash");
  });

  test("runs every schema whose cost isn't plain", () => {
    const inList = (schema) => ({ type: "object", properties: { list: { type: "array", items: schema } } });
    const costly = [
      { format: "email" },
      { $ref: "#" },
      { uniqueItems: true },
      { patternProperties: {} },
      { default: [{}] },
    ];
    expect(costly.filter((schema) => hostCanValidate(inList(schema), 10))).toEqual([]);
    const plain = inList({ type: "string", minLength: 1, default: "a" });
    expect([hostCanValidate(plain, 10), hostCanValidate(plain, 1e6)]).toEqual([true, false]);
  });
});

describe("the pool", () => {
  test("serves others, and nested calls, while one plugin's calls are stuck", async () => {
    await using box = startSandbox();
    const stuck = await box.prepare("await call.storage.get('k')", { limits: { timeoutMs: 55_000 } });
    const [released, stop] = [Promise.withResolvers(), new AbortController()];
    let waiting = 0;
    const storage = () => ++waiting && released.promise;
    const calls = Array.from({ length: CALL_SLOTS.all + 4 }, () => callWith(box, stuck, { storage }));
    const queued = callWith(box, stuck, { storage }, { signal: stop.signal });
    await expect.poll(() => waiting, { timeout: 50_000 }).toBe(CALL_SLOTS.perPlugin);

    const quick = await box.prepare("");
    expect(ending(await box.call(named(quick, "other")))).toBe("ok");
    expect(ending(await callWith(box, quick, {}, { nested: true }))).toBe("ok");
    stop.abort();
    expect([ending(await queued), waiting]).toEqual(["cancelled, none", CALL_SLOTS.perPlugin]);
    released.resolve({});
    expect((await Promise.all(calls)).map(ending)).toEqual(calls.map(() => "ok"));
  });

  test("gives a call a worker before the many of another tool that were queued first", async () => {
    await using box = startSandbox();
    const slow = await box.prepare("await call.storage.get('k')", { limits: { timeoutMs: 55_000 } });
    const quick = named(await box.prepare(""), "other");
    const released = Promise.withResolvers();
    let waiting = 0;
    const storage = () => ++waiting && released.promise;
    const stop = new AbortController();
    const calls = Array.from({ length: 20 }, () => callWith(box, slow, { storage }, { signal: stop.signal }));
    expect(ending(await box.call(quick))).toBe("ok");
    expect(waiting).toBeLessThan(10);

    // The worker that it gave back is kept from them, so the next needs no new one.
    const before = waiting;
    for (let call = 0; call < 5; call++) expect(ending(await box.call(quick))).toBe("ok");
    expect(waiting).toBeLessThan(before + 5);
    stop.abort();
    await Promise.all(calls);
  });

  test.runIf(hasProc)("evicts the isolate that was used longest ago, and ends a worker that stays idle", async () => {
    const usual = { ...POOL };
    onTestFinished(() => void Object.assign(POOL, usual));
    await using box = startSandbox();
    const counter = await box.prepare(COUNTER);
    const counts = async (names) => {
      const outputs = [];
      for (const name of names) outputs.push((await box.call(named(counter, name))).output);
      return outputs;
    };
    POOL.isolates = 2;
    expect(await counts("abacab")).toEqual([1, 1, 2, 1, 3, 1]);
    await box.sandbox[Symbol.asyncDispose]();

    POOL.idleMs = 1000;
    await using brief = startSandbox();
    await brief.call(counter);
    expect(workersOf()).toHaveLength(1);
    await expect.poll(() => workersOf(), PATIENT).toEqual([]);
    expect((await brief.call(counter)).output).toBe(1);
  });

  test("gives each of many calls its own answer", async () => {
    await using box = startSandbox();
    const echo = await box.prepare("await call.storage.set('k', input); return call.storage.get('k');");
    const inputs = Array.from({ length: 300 }, (_, index) => index);
    const outcomes = await Promise.all(inputs.map((input) => box.call(named(echo, `p${input % 5}`), { input })));
    expect(outcomes.map(({ output }) => output)).toEqual(inputs);
  });

  test("answers running and queued calls when it closes, and blames none", async () => {
    await using box = startSandbox();
    const spinner = await box.prepare("console.log('now'); while (true);", { limits: { timeoutMs: 55_000 } });
    const { promise: running, resolve: note } = Promise.withResolvers();
    const calls = Array.from({ length: CALL_SLOTS.all + 4 }, () => callWith(box, spinner, { note }));
    await running;
    await box.sandbox[Symbol.asyncDispose]();
    const closing = { error: { code: "cancelled", message: "rho is closing." }, blame: "none" };
    expect(await Promise.all(calls)).toMatchObject(calls.map(() => closing));
    expect(workersOf()).toEqual([]);
  });
});

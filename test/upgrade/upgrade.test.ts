import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { toBuildRef } from "../../generations/lifecycle/state.ts";
import { buildId, hashBundle, hashSources } from "../../sandbox/build.ts";
import { startRegistry } from "../compile/registry.ts";
import { sql } from "../durability/state.ts";
import { serve } from "../sandbox/support.ts";
import { writeFiles } from "../support/scratch.ts";
import { source, start } from "../trial/support.ts";

const NEVER = new AbortController().signal;
const unloadable = (code) => code.replace("__rho.define(", "__rho.defineAsBefore(");

/** Makes the plugin's active build one that an older rho left: other code, sources or a declaration, all with true hashes. */
async function age(t, plugin, { code = String, sources = String, declaration = {} } = {}) {
  const { builds } = t.store;
  const old = builds.whole(t.generations.active().findBuild(plugin).id);
  const build = {
    sources: Object.fromEntries(Object.entries(old.sources).map(([file, text]) => [file, sources(text)])),
    bundle: { ...old.bundle, code: code(old.bundle.code) },
    declaration: { ...old.declaration, ...declaration },
  };
  build.sourceHash = hashSources(build.sources);
  build.id = buildId(build.sourceHash, hashBundle(build.bundle), JSON.stringify(build.declaration));
  await t.store.change((head) => {
    builds.put(build);
    t.store.apply(head, { slots: new Map([[plugin, { ...head.slots.get(plugin), build: toBuildRef(build) }]]) });
  });
  sql(t, "UPDATE builds SET checked_with = 'an older rho' WHERE id = ?", build.id);
}

const named = (name, more = {}) => ({ name, [name]: `return "${name}";`, ...more });
const ofType = (t, wanted) => t.events.filter(({ type }) => type === wanted);
const states = async (t) => (await t.rho.status()).plugins.map(({ name, state }) => `${name} ${state}`);

test("in the background, each build is kept, rebuilt or paused, by one process", async () => {
  const old = await start();
  await old.install(named("fine"), named("mended"), named("greedy", { permissions: { read: ["**"] } }), named("wrong"));
  const failing = (text) => text.replace('return "example"', 'return "something else"');
  await age(old, "fine");
  await age(old, "mended", { code: failing });
  await age(old, "greedy", {
    code: unloadable,
    declaration: { permissions: old.generations.active().findBuild("fine").declaration.permissions },
  });
  await age(old, "wrong", { code: failing, sources: failing });
  await old.close();

  const safe = await old.another({ safe: true });
  expect(await safe.generations.rechecker.recheckAll(NEVER)).toEqual([]);
  const both = [await old.another(), await old.another()];
  const results = () =>
    both.flatMap((t) => ofType(t, "plugin.rechecked")).map(({ plugin, result }) => `${plugin} ${result}`);
  await vi.waitFor(() => expect(results()).toHaveLength(4), { timeout: 50_000 });
  const [t] = both;
  expect(await t.generations.rechecker.recheckAll(NEVER)).toEqual([]);
  expect(results().sort()).toEqual(["fine passed", "greedy paused", "mended rebuilt", "wrong paused"]);
  expect((await t.rho.status()).plugins.map(({ reason }) => reason)).toEqual([
    undefined,
    expect.stringMatching(/^It doesn't work under this version of rho\. .* approved in: permissions\./),
    undefined,
    expect.stringMatching(/\.rho\/plugins\/wrong\.ts:\d+: Example 1 of wrong gave another result/),
  ]);
  expect((await t.rho.generations()).generations.at(-1)).toMatchObject({ generation: 2, kind: "rebuild", by: "rho" });
  expect(await t.output("mended")).toBe("mended");

  // A person can overrule the pause, and a later rho under which it works ends it.
  await t.app.plugins.setEnabled("wrong", true);
  await age(t, "greedy", { code: (code) => code.replace("defineAsBefore", "define") });
  await t.generations.rechecker.recheckAll(NEVER);
  expect([await t.output("wrong"), await t.output("greedy")]).toEqual(["wrong", "greedy"]);
});

test("an old build that fails is rebuilt at once, and that counts as no crash", async () => {
  const t = await start();
  const gate = 'ctx.gate(["loads"], () => {});';
  await t.install(named("loads"), named("guard", { setup: gate }), named("lost"), named("runs"));
  for (const plugin of ["loads", "guard"]) await age(t, plugin, { code: unloadable });
  await age(t, "lost", { code: unloadable, sources: (text) => `import "node:gone";${text}` });
  await age(t, "runs", { code: (code) => code.replace("if (input.example)", "gone(); if (input.example)") });

  expect(await Promise.all([t.output("loads"), t.output("loads")])).toEqual(["loads", "loads"]);
  expect(await t.rho.call("lost")).toMatchObject({
    error: { code: "paused", message: expect.stringContaining("node:gone") },
  });
  expect(ofType(t, "plugin.crashed")).toEqual([]);
  await t.rho.call("runs"); // It may have done half of its work, so it is not run again.
  expect(await t.output("runs")).toBe("runs");
  expect(await states(t)).toEqual(["guard probation", "loads probation", "lost paused", "runs probation"]);
  expect((await t.rho.status()).plugins.map(({ probation }) => probation?.crashes)).toEqual([0, 0, undefined, 0]);
});

test("a build that was approved for fetch alone gains no sockets, by a rebuild or by a policy", async () => {
  const { host, port, connections } = await serve();
  const t = await start();
  const top = 'import { once } from "node:events"; import net from "node:net";';
  const work = `await fetch("http://${host}"); await once(net.connect(${port}, "127.0.0.1"), "connect"); return "open";`;
  const demo = { top, work, permissions: { net: [host] } };
  await t.install(demo);
  const { sockets: _, ...permissions } = t.generations.active().findBuild("demo").declaration.permissions;
  await age(t, "demo", { code: unloadable, declaration: { permissions, writesStorage: undefined } });

  expect((await t.rho.call("work")).error.message).toContain(`approved to fetch from ${host}, but not to open`);
  expect([connections.length, ofType(t, "plugin.rechecked")[0].result]).toEqual([1, "rebuilt"]);
  expect((await t.rho.show("demo")).permissions).toEqual([`reach ${host} over the network`]);
  await t.rho.clearRecords();
  await t.rho.policy("same-permissions");
  const { permissionsAdded, permissionsRemoved } = await t.reviewed({ ...demo, version: "1.0.1" });
  expect([permissionsAdded, permissionsRemoved]).toEqual([[`open connections to ${host}`], []]);
  await t.approve();
  expect(await t.output("work")).toBe("open");
});

test("a rebuild keeps its packages' versions, and a registry that is down pauses nothing", async () => {
  const registry = await startRegistry();
  onTestFinished(() => registry.close());
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("npm_config_registry", registry.url);
  const t = await start();
  registry.publish({ name: "answer", version: "1.0.0" }, { "index.js": "module.exports = 1;" });
  writeFiles(t.plugins, {
    "demo/index.ts": source({ top: 'import answer from "answer";', work: "return answer;" }),
    "demo/package.json": JSON.stringify({ dependencies: { answer: "^1" } }),
  });
  await t.propose();
  expect((await t.rho.review()).changes[0].packages).toEqual([
    { name: "answer", from: null, to: "1.0.0", direct: true },
  ]);
  await t.approve();
  registry.publish({ name: "answer", version: "1.1.0" }, { "index.js": "module.exports = 2;" });
  vi.stubEnv("RHO_CACHE", join(t.base, "an empty cache"));
  registry.isDown = true;
  await age(t, "demo", { code: unloadable });

  expect(await t.rho.call("work")).toMatchObject({ error: { code: "needs_rebuild" } });
  expect(await states(t)).toEqual(["demo probation"]);
  await t.close();
  registry.isDown = false;
  writeFiles(t.base, { ".npmrc": `registry=${registry.url}\n` });
  const { checks } = JSON.parse((await t.cli("doctor", "--json")).stdout);
  expect(checks).toContainEqual({ name: "upgrade", status: "ok", detail: "demo was rebuilt for this version of rho" });
  expect(await (await t.another()).output("work")).toBe(1);
});

test("closing stops a test that is under way, and nothing comes of it", async () => {
  const t = await start();
  await t.install(named("slow"));
  const limits = { timeoutMs: 3_600_000, memoryMb: 128 };
  await age(t, "slow", { code: (code) => code.replace('return "example"', "for (;;);"), declaration: { limits } });
  const taken = vi.spyOn(t.store.locks, "take");
  await vi.waitFor(() => expect(taken).toHaveBeenCalledWith("recheck", expect.anything()), { timeout: 50_000 });
  await t.close();
  expect(ofType(t, "plugin.rechecked")).toEqual([]);
  expect(await states(await t.another({ capabilities: ["audit"] }))).toEqual(["slow probation"]);
});

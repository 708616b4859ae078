import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sql } from "../durability/state.ts";
import { writeFiles } from "../support/scratch.ts";
import { BODY_LINE, source, start } from "../trial/support.ts";

const failure = (code) => ({ ok: false, error: { code } });

test("diff compares two generations, show tells how a plugin fares, and disable stops it", async () => {
  const t = await start();
  const work = 'if (input.crash) throw new Error("boom"); if (input.refuse) throw new ToolError("no"); return 1;';
  await t.install({ work: "return 0;" });
  await t.install({ version: "1.1.0", permissions: { read: ["docs/**"] }, work });
  expect(t.app.generations.diff(1, 2).changes).toMatchObject([
    { from: "1.0.0", to: "1.1.0", permissionsAdded: ["read docs/**"] },
  ]);
  expect(t.app.generations.diff(2, 0).changes).toMatchObject([{ to: null, files: [{ status: "removed" }] }]);
  expect(t.app.generations.diff(2, 2).changes).toEqual([]);
  expect(() => t.app.generations.diff(1, 3)).toThrow("There is no generation 3.");

  for (const input of [{}, { refuse: true }, { crash: true }]) await t.rho.call("work", input);
  expect(await t.app.plugins.show("demo")).toMatchObject({
    ...{ version: "1.1.0", approvedIn: 2, permissions: ["read docs/**"], calls: 3, failures: 2, crashes: 1 },
    latencyMs: { median: expect.any(Number) },
    lastCrash: { file: ".rho/plugins/demo.ts", line: BODY_LINE, source: work, input: { crash: true } },
  });
  await expect(t.app.plugins.show("nobody")).rejects.toMatchObject({ code: "unknown_plugin" });

  const other = await t.another();
  expect((await t.app.plugins.setEnabled("demo", false)).plugins).toMatchObject([{ state: "paused" }]);
  expect(await other.rho.call("work")).toMatchObject(failure("paused"));
  expect((await other.rho.tools()).tools.map(({ name }) => name)).not.toContain("work");
  await t.app.plugins.setEnabled("demo", true);
  expect(await other.output("work")).toBe(1);
});

test("restore puts an old source back, and first saves whatever it replaces", async () => {
  const t = await start();
  const [first, manifest] = [source({ work: "return 1;" }), '{ "private": true }'];
  const read = (...path) => readFileSync(join(t.root, ...path), "utf8");
  writeFiles(t.plugins, { "demo/index.ts": first, "demo/package.json": manifest });
  await t.install();
  rmSync(join(t.plugins, "demo"), { recursive: true });
  await t.install({ version: "2.0.0", work: "return 2;" });

  writeFiles(t.plugins, { "demo.ts": "// half\r\n// done" });
  const restored = await t.app.plugins.restore("demo", 1);
  expect(restored).toMatchObject({
    version: "1.0.0",
    files: [".rho/plugins/demo/index.ts", ".rho/plugins/demo/package.json"],
  });
  expect([read(restored.files[0]), read(restored.saved, "demo.ts")]).toEqual([first, "// half\r\n// done"]);
  expect(existsSync(join(t.plugins, "demo.ts"))).toBe(false);
  expect(await t.app.plugins.restore("demo", 1)).toMatchObject({ files: [], saved: null });
  expect(await t.output("work")).toBe(2);
  expect(await t.reviewed({ name: "other", other: "" })).toBeDefined();
  expect((await t.rho.review()).changes[0]).toMatchObject({ from: "2.0.0", to: "1.0.0" });

  // What is left of a plugin is no plugin, and is saved all the same.
  rmSync(join(t.plugins, "demo/index.ts"));
  writeFiles(t.plugins, { "demo/package.json": "{ unsaved" });
  expect(read((await t.app.plugins.restore("demo", 1)).saved, "demo/package.json")).toBe("{ unsaved");
  // What can't be read as one plugin is left alone.
  writeFiles(t.plugins, { "demo.ts": "// a rival for the name" });
  await expect(t.app.plugins.restore("demo", 1)).rejects.toMatchObject({ code: "unreadable" });
  expect(read(".rho/plugins/demo.ts")).toBe("// a rival for the name");
  await expect(t.app.plugins.restore("demo", 0)).rejects.toMatchObject({ code: "unknown_plugin" });
});

test("rollback keeps storage, unless asked to put it back, and that too can be undone", async () => {
  const t = await start();
  const work =
    'if (input.set) await call.storage.set(input.set, [input.set, "\\"\\u0000é"]); return call.storage.entries();';
  const keys = async () => (await t.output("work")).map(([key]) => key).join("");
  await t.install({ work });
  const stored = await t.output("work", { set: "a" });
  await t.install({ version: "2.0.0", work });
  await t.output("work", { set: "b" });

  await t.rho.rollback({ storage: true });
  expect(await t.output("work")).toEqual(stored);
  await t.rho.rollback({ generation: 2, storage: true });
  expect(await keys()).toBe("ab");
  await t.rho.rollback({ generation: 1 });
  expect(await keys()).toBe("ab");
  // The build is back already, and its storage is not.
  await t.rho.rollback({ generation: 1, storage: true });
  expect(await keys()).toBe("a");
  await t.output("work", { set: "c" });
  await t.rho.rollback({ generation: 5, storage: true });
  expect(await keys()).toBe("ab");
});

test("gc prunes what nothing needs, and never what a revert or a rollback could", async () => {
  const t = await start();
  const version = (number, work = `return ${number};`) => ({ version: `${number}.0.0`, work });
  await t.install(version(1), { name: "brief", other: "return 1;" });
  await t.output("other");
  await t.install(version(2));
  await t.rho.rollback();
  rmSync(join(t.plugins, "brief.ts"));
  await t.install(version(3, 'throw new Error("boom");'));
  await t.propose(version(4));
  const superseded = t.store.head.slots.get("demo").proposed.build.id;
  sql(t, "UPDATE head SET collected_at = -25"); // As if that many builds had come and gone.
  await t.propose(version(5));
  expect(t.store.builds.has(superseded), "it prunes by itself").toBe(false);
  expect(await t.app.generations.gc()).toMatchObject({ builds: 0 });
  expect(await t.app.generations.gc(1)).toMatchObject({ builds: 1 });
  expect(await t.app.generations.gc(1)).toEqual({ builds: 0, copies: 0, checkpoints: 0, freedBytes: 0 });
  await expect(t.rho.rollback({ generation: 2 })).rejects.toMatchObject({ code: "pruned" });
  await expect(t.app.plugins.restore("demo", 2)).rejects.toMatchObject({ code: "pruned" });
  expect(t.app.generations.planRollback({}).changes.map(({ to }) => to)).toEqual(["1.0.0", "1.0.0"]);

  for (let crashes = 0; crashes < 3; crashes++) await t.rho.call("work");
  expect(await t.output("work")).toBe(1);
  await t.approve();
  expect(await t.output("work")).toBe(5);
});

// Checks that the caches and delays which keep rho quick with many plugins never serve stale state.

import * as fs from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { afterEach, expect, test, vi } from "vitest";
import { COARSEST_TICK_MS } from "../../base/file-stamp.ts";
import { overview } from "../../capabilities/authoring/summary.ts";
import { EMPTY_SLOT } from "../../generations/lifecycle/state.ts";
import { Store } from "../../generations/store/store.ts";
import { Lockfile } from "../../lockfile/lockfile.ts";
import { Checker } from "../../sandbox/compile/check.ts";
import { Imports } from "../../sandbox/compile/imports.ts";
import { FolderReader, snapshotFolder } from "../../sandbox/compile/snapshot.ts";
import { eventually, project, startRho } from "../support/rho.ts";

// The real function is used, unless a test simulates a system that gives no file events.
vi.mock("node:fs", async (original) => {
  const real = await original();
  return { ...real, watch: vi.fn(real.watch) };
});
afterEach(() => {
  vi.useRealTimers();
  vi.mocked(fs.watch).mockReset();
});

const refused = () => {
  throw Object.assign(new Error("System limit for number of file watchers reached"), { code: "ENOSPC" });
};

test("the folder's reader keeps what is unchanged, and sees each kind of change", async () => {
  using at = project();
  const path = (file) => join(at.plugins, file);
  for (const file of ["kept.ts", "a.ts", "b/index.ts", "b/lib/x.ts", "c.ts", "d/notes.md"]) at.save(file, "1");
  fs.utimesSync(path("a.ts"), 1, 1);
  const reader = new FolderReader(at.plugins);
  // A file this new could be written again with the same times.
  expect(reader.read().get("kept")).not.toBe(reader.read().get("kept"));
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 100 * COARSEST_TICK_MS });
  const kept = reader.read().get("kept");
  await new Promise((resolve) => setTimeout(resolve, 20)); // Past a tick of the real file system's clock.
  const changes = [
    () => {
      at.save("a.ts", "2");
      fs.utimesSync(path("a.ts"), 1, 1);
    },
    () => at.save("b/lib/y.ts", "1"),
    () => at.save("b/lib/x.ts", "2"),
    () => fs.rmSync(path("b/lib"), { recursive: true }),
    () => at.save("c.js", "1"),
    () => fs.rmSync(path("c.ts")),
    () => at.save("d/index.ts", "1"),
    () => fs.renameSync(path("a.ts"), path("e.ts")),
  ];
  for (const change of changes) {
    const before = reader.read();
    change();
    expect(reader.read()).not.toEqual(before);
    expect(reader.read()).toEqual(snapshotFolder(at.plugins));
  }
  expect(reader.read().get("kept")).toBe(kept);
  reader.invalidate();
  expect(reader.read().get("kept")).not.toBe(kept);
});

test("the lockfile is what is on disk, and not what was last written", async () => {
  using at = project();
  const file = join(at.root, "rho.lock");
  const lockfile = new Lockfile(at.root);
  for (const version of ["1.0.0", "2.0.0"]) {
    await lockfile.write(new Map([["a", { sourceHash: "h", version }]]));
    expect(lockfile.read()).toEqual(new Lockfile(at.root).read());
  }
  fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace("2.0.0", "3.0.0"));
  expect(lockfile.read()[0].get("a").version).toBe("3.0.0");
  fs.writeFileSync(file, "{");
  for (let time = 0; time < 2; time++) expect(() => lockfile.read()).toThrow("not JSON");
  fs.rmSync(file);
  expect(lockfile.read()).toEqual([]);
});

test("a type check sees nothing of the one before it, and nothing of this machine", async () => {
  using at = project({ "outside.ts": "export type T = 1;" });
  await using checker = new Checker();
  const faults = async (name, sources) =>
    (await checker.check(new Imports({ name, sources }))).faults.map(({ message }) => message);
  const first = {
    "a/index.ts": 'import "./t.ts"; export const n: Mine = 1;',
    "a/t.ts": "declare global { type Mine = 1 }",
  };
  expect(await faults("a", first)).toEqual([]);
  expect(await faults("a", { ...first, "a/t.ts": "declare global { type Mine = 2 }" })).toEqual([
    expect.stringContaining("TS2322"),
  ]);
  const second = `export type A = Mine; export type * from "./a/t.ts"; export type * from "${at.root}/outside.ts";`;
  expect((await faults("b", { "b.ts": second })).map((text) => /TS\d+/.exec(text)[0])).toEqual([
    "TS2304",
    "TS2307",
    "TS2307",
  ]);
});

test("a tool that nobody has looked for yet is the active generation's when somebody does", async () => {
  await using rho = await startRho();
  await rho.install("a", "return 1;", { tool: "old" });
  await using other = await rho.open();
  await rho.install("a", "return 2;", { tool: "new" });
  expect(await other.call("old")).toMatchObject({ error: { code: "unknown_tool" } });
  const { tools } = await other.tools();
  expect(tools.filter(({ owner }) => owner === "plugin:a")).toMatchObject([{ name: "new" }]);
  await rho.rollback();
  expect(await other.call("new")).toMatchObject({ error: { code: "unknown_tool" } });
  await rho.safeMode(true);
  expect(await other.call("old")).toMatchObject({ error: { code: "paused" } });
  await rho.safeMode(false);
  expect(await other.call("old")).toEqual({ ok: true, output: 1 });
});

async function watching() {
  const events = [];
  const listener = { name: "listener", setup: (ctx) => void ctx.on("*", (event) => events.push(event)) };
  const rho = await startRho({}, { watch: true, capabilities: [listener] });
  /** A file that is not UTF-8 is a problem before anything is built. */
  const faults = (...files) =>
    eventually(() =>
      expect(events.findLast(({ type }) => type === "folder.read")?.problems.map(({ file }) => file)).toEqual(
        files.map((file) => `.rho/plugins/${file}`),
      ),
    );
  await faults();
  return { ...rho, events, faults };
}
const BAD = Buffer.from([0xff]);

test("the watcher follows a folder that was replaced, and a write through a hard link", async () => {
  await using rho = await watching();
  rho.save("p/deep/a.md", BAD);
  await rho.faults("p/deep/a.md");
  fs.rmSync(rho.plugins, { recursive: true });
  rho.save("p/deep/b.md", "");
  fs.linkSync(join(rho.plugins, "p/deep/b.md"), join(rho.base, "link"));
  await rho.faults();
  rho.save("p/deep/c.md", BAD);
  await rho.faults("p/deep/c.md");
  fs.rmSync(join(rho.plugins, "p/deep/c.md"));
  await rho.faults();
  fs.writeFileSync(join(rho.base, "link"), BAD);
  await rho.faults("p/deep/b.md");
});

test("a watcher that the system refuses says so, and still sees a save", async () => {
  vi.mocked(fs.watch).mockImplementation(refused);
  await using rho = await watching();
  expect(rho.events.filter(({ type }) => type === "upkeep.failed")).toMatchObject([
    { message: expect.stringContaining("System limit") },
  ]);
  rho.save("p.ts", BAD);
  await rho.faults("p.ts");
});

const silent = () => ({ on() {}, close() {} });

test.each([
  ["that is heard of", undefined, "after"],
  ["that is heard of before it can be read", silent, "before"],
  ["where the system refuses a watch", refused, "after"],
  ["where the system gives no events", silent, "after"],
])("a follower sees a commit %s", async (_, watch, begins) => {
  using at = project();
  using store = await Store.open(at.home);
  using other = new DatabaseSync(join(at.home, "state.db"));
  if (watch) vi.mocked(fs.watch).mockImplementation(watch);
  // The fallback poll runs only when this test triggers it.
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  const write = "BEGIN IMMEDIATE; UPDATE head SET revision = revision + 1, policy = 'all'";
  if (begins === "before") other.exec(write);
  const heads = store.follow(new AbortController().signal);
  expect((await heads.next()).value.policy).toBe("ask");
  const next = heads.next();
  await new Promise(setImmediate);
  other.exec(begins === "before" ? "COMMIT" : `${write}; COMMIT`);
  if (watch === silent && begins === "after") vi.runOnlyPendingTimers();
  expect((await next).value.policy).toBe("all");
  await heads.return();
});

test("an author is shown what needs attention and the latest approvals, and a count of the rest", () => {
  using at = project();
  const names = Array.from({ length: 30 }, (_, index) => `p${index + 10}`);
  for (const name of names) at.save(`${name}.ts`, "");
  const reader = new FolderReader(at.plugins);
  const slot = ([name, { sourceHash }], origin) => [name, { ...EMPTY_SLOT, origin, build: { sourceHash, tools: [] } }];
  const head = { generation: 30, slots: new Map([...reader.read()].map(slot)) };
  const active = { head, paused: (name) => (name === "p11" ? "Off" : undefined) };
  at.save("p10.ts", "edited");
  const { plugins, unlisted } = overview({ folder: reader, active: () => active }, new Set(["p12"]));
  expect(plugins.map(({ name }) => name)).toEqual([...names.slice(0, 3), ...names.slice(-20)]);
  expect(unlisted).toMatch(/^7 more/);
});

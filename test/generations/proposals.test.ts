import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { plugin, startRho } from "../support/rho.ts";

const refused = (code: string) => expect.objectContaining({ code });

test("a bad plugin is refused with a code, a place and a remedy, and holds no other back", async () => {
  await using rho = await startRho();
  await rho.install("good", "return 1;");
  const active = plugin("good", "return 1;");
  const bad = {
    syntax_error: active.replace("return 1;", "return (;"),
    type_error: active.replace("return 1;", "return Math.abs('x');"),
    load_failed: plugin("good", "return 2;", { top: 'if (Date.now()) throw new Error("no");' }),
    no_export: "export const nothing = 1;",
    name_taken: plugin("good", "return 2;", { tool: "plugin_write" }),
    example_failed: active.replace("output: null", "output: 1"),
    unmet_requirement: plugin("good", "return 2;", { fields: 'requires: { rho: "^2" },' }),
  };
  rho.save("other.ts", plugin("other", "return 3;"));
  for (const [code, source] of Object.entries(bad)) {
    rho.save("good.ts", source);
    const { problems } = await rho.propose();
    const message = expect.stringMatching(/\w.*[.)] [A-Z].*\.$/s);
    expect(problems).toEqual([
      { plugin: "good", code, message, file: ".rho/plugins/good.ts", line: expect.any(Number) },
    ]);
    expect((await rho.status()).proposal.plugins).toEqual(["other"]);
    expect(await rho.call("good")).toEqual({ ok: true, output: 1 });
  }
});

test("a tool's name stays with the plugin that has it, and can move when both change together", async () => {
  await using rho = await startRho();
  await rho.install("owner", 'return "owner";', { tool: "shared" });
  rho.save("a-rival.ts", plugin("a-rival", 'return "rival";', { tool: "shared" }));
  expect(await rho.propose()).toMatchObject({
    proposal: null,
    problems: [{ plugin: "a-rival", code: "name_taken", line: 8 }],
  });
  rho.save("owner.ts", plugin("owner", 'return "owner";', { tool: "renamed" }));
  const { proposal } = await rho.propose();
  await expect(rho.approve({ digest: proposal.digest, only: ["a-rival"] })).rejects.toEqual(refused("name_taken"));
  await rho.approve({ digest: proposal.digest });
  expect(await rho.call("shared")).toEqual({ ok: true, output: "rival" });
});

test("what was reviewed is what runs: a stale digest activates nothing, and a later edit changes nothing", async () => {
  await using rho = await startRho();
  await expect(rho.approve({ digest: "x" })).rejects.toEqual(refused("no_proposal"));
  rho.save("p.ts", plugin("p", "return 1;"));
  const first = (await rho.propose()).proposal;
  expect((await rho.propose()).proposal).toEqual(first);
  rho.save("p.ts", plugin("p", "return 2;"));
  const second = (await rho.propose()).proposal;
  for (const digest of [first.digest, "", second.digest.slice(0, 12)]) {
    await expect(rho.approve({ digest })).rejects.toEqual(refused("stale"));
  }
  await expect(rho.approve({})).rejects.toEqual(refused("invalid_input"));
  expect((await rho.status()).generation).toBe(0);
  rho.save("p.ts", plugin("p", "return 3;"));
  await rho.approve({ digest: second.digest });
  expect(await rho.call("p")).toEqual({ ok: true, output: 2 });
});

test("when the active generation changes, the proposal carries over under a new digest", async () => {
  await using rho = await startRho();
  await rho.install("a", "return 1;");
  rho.save("b.ts", plugin("b", "return 2;"));
  const { proposal: before } = await rho.propose();
  const { proposal: after } = await rho.rollback();
  expect(after).toMatchObject({ generation: 3, plugins: ["b"] });
  await expect(rho.approve({ digest: before.digest })).rejects.toEqual(refused("stale"));
  expect((await rho.approve({ digest: after.digest })).plugins).toMatchObject([{ name: "b" }]);
});

test("what was rejected or rolled back is proposed again only once it changes, or on a retry", async () => {
  await using rho = await startRho();
  rho.save("p.ts", plugin("p", "return 1;"));
  await rho.propose();
  await rho.reject({ reason: "not now" });
  expect(await rho.propose()).toEqual({
    proposal: null,
    problems: [],
    held: [{ plugin: "p", why: "rejected", reason: "not now" }],
  });
  await rho.approve({ digest: (await rho.propose({ retry: true })).proposal.digest });
  await rho.rollback();
  expect(await rho.propose()).toMatchObject({ proposal: null, held: [{ why: "rolled back" }] });
  expect(await rho.install("p", "return 2;")).toMatchObject({ generation: 3 });
});

test("rolling back undoes one approval at a time, or goes to a number, and edits no source", async () => {
  await using rho = await startRho();
  for (const version of [1, 2, 3]) await rho.install("p", `return ${version};`, { version: `${version}.0.0` });
  const answer = async () => (await rho.call("p")).output;
  await rho.rollback();
  expect(await answer()).toBe(2);
  await rho.rollback();
  expect(await answer()).toBe(1);
  await rho.rollback({ generation: 3 });
  expect(await answer()).toBe(3);
  expect(await rho.rollback({ generation: 0 })).toMatchObject({ generation: 7, plugins: [] });
  await expect(rho.rollback({ generation: 8 })).rejects.toEqual(refused("invalid_input"));
  await expect(rho.rollback(1)).rejects.toEqual(refused("invalid_input"));
  expect(readFileSync(join(rho.plugins, "p.ts"), "utf8")).toContain("return 3;");
});

test("a missing folder is a problem, not a removal", async () => {
  await using rho = await startRho();
  await rho.install("p", "return 1;");
  rmSync(rho.plugins, { recursive: true });
  expect(await rho.propose()).toMatchObject({ proposal: null, problems: [{ code: "missing_folder" }] });
});

test("a running call finishes on its old build, and another rho sees the new one at its next call", async () => {
  const [arrived, released] = [Promise.withResolvers(), Promise.withResolvers()];
  const run = () => {
    arrived.resolve(undefined);
    return released.promise;
  };
  const holder = {
    name: "holder",
    setup: (ctx) => void ctx.tool({ name: "hold", description: "", parameters: {}, run }),
  };
  await using rho = await startRho({}, { capabilities: [holder] });
  const fields = 'permissions: { tools: ["hold"] }, limits: { timeoutMs: 60000 },';
  await rho.install("p", 'await call.tool("hold", {}); return "old";', { fields });
  const running = rho.call("p");
  await arrived.promise;
  rho.save("p.ts", plugin("p", 'return "new";'));
  await using other = await rho.open();
  await other.approve({ digest: (await other.propose()).proposal.digest });
  expect(await rho.call("p")).toEqual({ ok: true, output: "new" });
  released.resolve(undefined);
  expect(await running).toEqual({ ok: true, output: "old" });
});

test("rho.lock is sorted, and lists what is in the folder, also what can't be proposed", async () => {
  await using rho = await startRho();
  const lock = () => readFileSync(join(rho.root, "rho.lock"), "utf8");
  await rho.install("b", "return 1;", { fields: 'permissions: { read: ["z/**", "a/**"], net: ["example.com"] },' });
  await rho.install("a", "return 1;", { fields: 'requires: { b: "^1.0.0" },' });
  const { plugins } = JSON.parse(lock());
  expect(Object.keys(plugins)).toEqual(["a", "b"]);
  expect(plugins.b).toMatchObject({
    version: "1.0.0",
    sourceHash: expect.stringMatching(/^[0-9a-f]{64}$/),
    permissions: { read: ["a/**", "z/**"], net: ["example.com"] },
  });
  rho.save("b.ts", plugin("b", "return 2;", { version: "2.0.0" }));
  expect((await rho.propose()).problems).toMatchObject([{ plugin: "b", code: "unmet_requirement" }]);
  expect(JSON.parse(lock()).plugins.b.version).toBe("2.0.0");
});

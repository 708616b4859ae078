// State that the released rho wrote opens whole, and works.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createRho } from "../../app/index.ts";
import { MIGRATIONS } from "../../generations/store/schema.ts";
import { sql, statePath } from "../durability/state.ts";
import { startModel } from "../support/model.ts";
import { writeFiles } from "../support/scratch.ts";
import { API_KEY, releasedProject, SECRET, startPadRegistry } from "./fixture.ts";

test("plugins, their history, their storage and its copies", async () => {
  using at = releasedProject();
  expect(sql(at, "PRAGMA user_version")).toEqual([{ user_version: 1 }]);
  await using rho = await createRho({ cwd: at.root, home: at.home });
  expect(sql(at, "PRAGMA user_version")).toEqual([{ user_version: MIGRATIONS.length }]);
  expect(await rho.status()).toMatchObject({
    generation: 3,
    plugins: [
      { name: "notes", version: "3.0.0" },
      { name: "padded" },
      { name: "sleeper", state: "paused", reason: expect.stringContaining("disabled") },
    ],
  });
  expect((await rho.generations()).generations.map(({ generation }) => generation)).toEqual([0, 1, 2, 3]);
  expect(await rho.call("padded")).toEqual({ ok: true, output: ["1.0.0", "2.0.0"] });
  expect(await rho.call("sleeper")).toMatchObject({ ok: false, error: { code: "paused" } });
  expect(await rho.call("notes", { set: { c: "newer" } })).toEqual({
    ok: true,
    output: { a: "two", c: "newer", é: "three" },
  });

  const { digest, changes } = await rho.review();
  expect(changes).toMatchObject([{ plugin: "waiting" }]);
  await rho.approve({ digest });
  expect(await rho.call("waiting")).toEqual({ ok: true, output: "approved at last" });

  for (const [generation, stored] of [
    [2, { a: "two", b: { kept: [1, 2] }, c: "new" }],
    [1, { a: "one", b: { kept: [1, 2] } }],
    [4, { a: "two", c: "newer", é: "three" }],
  ]) {
    await rho.rollback({ generation, storage: true });
    expect(await rho.call("notes")).toEqual({ ok: true, output: stored });
  }
  expect(await rho.call("sleeper")).toMatchObject({ ok: false, error: { code: "paused" } });
  expect(sql(at, "PRAGMA integrity_check")).toEqual([{ integrity_check: "ok" }]);
});

test("what a person set, and what calls left behind", async () => {
  using at = releasedProject();
  expect(await at.json("policy")).toEqual({ policy: "same-permissions" });
  expect(await at.json("hosts")).toMatchObject({ hosts: ["packages.example.org"] });
  expect(await at.json("secret", "list")).toMatchObject({ secrets: [{ name: "TOKEN", set: true }] });
  expect(JSON.parse(readFileSync(statePath(at, "secrets.json"), "utf8"))).toEqual({ TOKEN: SECRET });
  expect((await at.json("records")).records).toMatchObject([
    { plugin: "notes", calls: 4 },
    { plugin: "padded", calls: 2 },
  ]);
  expect((await at.cli("show", "notes")).stdout).toContain("crashed on a private word");
  expect((await at.cli("logs", "notes")).stdout).toContain('called with {"set":{"a":"one"');
});

test("its recorded calls are evidence for a change", async () => {
  using at = releasedProject();
  await using rho = await createRho({ cwd: at.root, home: at.home, approve: "ask" });
  const source = readFileSync(join(at.root, ".rho/plugins/notes.ts"), "utf8");
  async function replay(changed) {
    writeFiles(at.root, { ".rho/plugins/notes.ts": changed.replace("3.0.0", "3.0.1") });
    expect((await rho.propose()).problems).toEqual([]);
    return (await rho.review()).changes.find(({ plugin }) => plugin === "notes").replay;
  }
  expect(await replay(source)).toMatchObject({ same: 3, different: 0, unknown: 0, crashes: [{ now: "crashes" }] });
  const { same, calls } = await replay(source.replace("storage.delete(", "storage.get("));
  expect([same, calls.map(({ input }) => input.remove)]).toEqual([2, ["b"]]);
});

test("the session, the stored key, the usage and the audit log carry on", async () => {
  using at = releasedProject();
  await using model = await startModel([{ text: "It was quince." }]);
  const env = { ...at.env, ANTHROPIC_BASE_URL: model.anthropicEnv.ANTHROPIC_BASE_URL };
  const resumed = await at.begin(["--continue", "What was the codeword?"], { env }).done;
  expect(resumed).toMatchObject({ status: 0, stdout: expect.stringContaining("It was quince.") });
  expect(JSON.stringify(model.requests[0].body.messages)).toContain("The codeword is quince.");
  expect(readFileSync(join(at.home, "credentials.json"), "utf8")).toContain(API_KEY);
  expect((await at.json("sessions")).sessions).toHaveLength(1);
  const usage = await at.json("usage", "--days", "36500");
  expect(usage.spending.reduce((sum, { requests }) => sum + requests, 0)).toBe(3);
  expect((await at.json("audit", "--type", "generation.activated")).events).toMatchObject(
    [1, 2, 3].map((generation) => ({ generation, by: "person" })),
  );
  expect(await at.json("audit", "verify")).toMatchObject({ ok: true, problems: [] });
});

test("its rho.lock gives another machine the same packages", async () => {
  using at = releasedProject();
  const registry = await startPadRegistry();
  onTestFinished(() => registry.close());
  registry.publish({ name: "pad", version: "1.5.0" });
  writeFiles(at.base, { ".npmrc": `registry=${registry.url}\n` });
  const env = { ...at.env, RHO_HOME: join(at.base, "another home") };
  const there = async (...args) => JSON.parse((await at.begin([...args, "--json"], { env }).done).stdout);
  const pins = () => JSON.parse(readFileSync(join(at.root, "rho.lock"), "utf8")).plugins.padded;
  const before = pins();
  const { proposal, problems } = await there("propose");
  expect(problems).toEqual([]);
  await there("approve", "--digest", proposal.digest);
  expect(await there("call", "padded")).toEqual({ ok: true, output: ["1.0.0", "2.0.0"] });
  expect(pins()).toEqual(before);
});

import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { createRho } from "../../app/index.ts";
import { BIN, plugin, project, start } from "../support/rho.ts";
import { COUNT, sql, statePath } from "./state.ts";

const guard = { setup: 'ctx.gate(["plugin_list"], () => {});' };
const at = project({ ".rho/plugins/counter.ts": plugin("counter", COUNT, guard) });
const open = () => createRho({ cwd: at.root, home: at.home });
const saved = join(at.base, "saved");

// Each test starts with one proven plugin, which has counted to 10 and keeps a gate on a built-in tool.
beforeAll(async () => {
  {
    await using rho = await open();
    await rho.approve({ digest: (await rho.propose()).proposal.digest });
    for (let call = 0; call < 10; call++) await rho.call("counter");
  }
  cpSync(at.home, saved, { recursive: true });
});
beforeEach(() => {
  rmSync(at.home, { recursive: true });
  cpSync(saved, at.home, { recursive: true });
  at.save("counter.ts", plugin("counter", COUNT, guard));
});
afterAll(() => at[Symbol.dispose]());

async function retry(rho) {
  const { proposal, problems } = await rho.propose({ retry: true });
  expect(problems).toEqual([]);
  await rho.approve({ digest: proposal.digest });
}

describe("a build whose stored bytes don't match its hash", () => {
  test.each([
    ["code", "UPDATE build_files SET code = replace(code, '+ 1', '+ 100')"],
    ["sources", "UPDATE build_files SET sources = replace(sources, '+ 1', '+ 100')"],
  ])("never runs, and `rho propose --retry` mends it: its %s", async (_, harm) => {
    sql(at, harm);
    await using rho = await open();
    const message = expect.stringMatching(/no longer matches its hash.*`rho propose --retry`/);
    expect(await rho.call("counter")).toMatchObject({ ok: false, error: { message } });
    await retry(rho);
    expect(await rho.call("counter")).toEqual({ ok: true, output: 11 });
  });

  test("can't be approved, and proposing again mends it", async () => {
    await using rho = await open();
    at.save("counter.ts", plugin("counter", COUNT, { version: "2.0.0" }));
    const { digest } = (await rho.propose()).proposal;
    sql(at, "UPDATE build_files SET code = code || ';' WHERE sources LIKE '%2.0.0%'");
    await expect(rho.approve({ digest })).rejects.toMatchObject({ code: "corrupt" });
    await retry(rho);
    expect(await rho.call("counter")).toEqual({ ok: true, output: 11 });
  });
});

describe("an active generation that can't be read", () => {
  const HARMS = {
    "an edited declaration": `UPDATE builds SET declaration = replace(declaration, '"read":[]', '"read":["**"]')`,
    "a build that is gone": "DELETE FROM builds",
    "a record that is not JSON": "UPDATE slots SET slot = substr(slot, 1, 40)",
    "a record of the wrong shape": "UPDATE slots SET slot = json_set(slot, '$.build.tools', 7)",
  };

  test.each(Object.entries(HARMS))("starts safe mode and says why, and a rollback ends it: %s", async (_, harm) => {
    sql(at, harm);
    await using rho = await open();
    expect(await rho.status()).toMatchObject({
      safeMode: true,
      safeModeReason: expect.stringMatching(
        /^Generation 1 can't be read.*counter.*`rho rollback`.*`rho safe-mode off`/,
      ),
    });
    expect(await rho.call("counter")).toMatchObject({ error: { code: "paused" } });
    expect(await rho.call("plugin_list")).toMatchObject({ error: { code: "needs_approval" } });
    await expect(rho.safeMode(false)).rejects.toMatchObject({ code: "corrupt" });
    await rho.rollback();
    expect(await rho.safeMode(false)).toMatchObject({ generation: 2, safeMode: false, plugins: [] });
  });

  test.each(["an edited declaration", "a record that is not JSON"])("can be built again: %s", async (name) => {
    sql(at, HARMS[name]);
    await using rho = await open();
    await retry(rho);
    await rho.safeMode(false);
    expect(await rho.call("counter")).toEqual({ ok: true, output: 11 });
  });
});

test.each([
  ["is not a database", () => writeFileSync(statePath(at, "state.db"), "not a database ".repeat(100))],
  [
    "was cut short",
    () => writeFileSync(statePath(at, "state.db"), readFileSync(statePath(at, "state.db")).subarray(0, 8192)),
  ],
  ["has lost a table", () => sql(at, "DROP TABLE slots")],
  ["has lost its head", () => sql(at, "DELETE FROM head")],
])("a state.db that %s is refused clearly, and moving it away starts afresh", async (_, harm) => {
  harm();
  await expect(open()).rejects.toMatchObject({ code: "corrupt", message: expect.stringContaining("move it away") });
  rmSync(statePath(at, "state.db"));
  await using rho = await open();
  expect(await rho.status()).toMatchObject({ generation: 0, safeMode: false });
});

describe("launches", () => {
  const preload = join(import.meta.dirname, "signal-in-load.js");
  const launch = (signal, wrapper = []) =>
    start([...wrapper, process.execPath, "--import", preload, BIN, "status"], {
      cwd: at.root,
      env: { ...at.env, SIGNAL_IN_LOAD: signal },
    }).done;
  async function status() {
    await using rho = await open();
    return await rho.status();
  }

  test.each([
    ["", []],
    [" in containers, where each has the same process id", ["bwrap", "--dev-bind", "/", "/", "--unshare-pid"]],
  ])("two in a row that die while loading start safe mode, and say why%s", async (_, wrapper) => {
    for (let death = 0; death < 2; death++) expect((await launch("SIGKILL", wrapper)).stdout).toBe("");
    const { stdout } = await launch("SIGKILL", wrapper); // Safe mode reads no build, so this one lives.
    expect(stdout).toContain("Two launches in a row died while loading generation 1.");
    await using rho = await open();
    await rho.safeMode(false);
    expect(await status()).toMatchObject({ safeMode: false });
  });

  test("two that die with a good one between them don't", async () => {
    for (let death = 0; death < 2; death++) {
      expect(await launch("SIGKILL")).toMatchObject({ status: null });
      expect(await status()).toMatchObject({ safeMode: false });
    }
  });

  test("Ctrl-C while loading doesn't", async () => {
    for (let interruption = 0; interruption < 2; interruption++) await launch("SIGINT");
    expect(await status()).toMatchObject({ safeMode: false });
  });
});

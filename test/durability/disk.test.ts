import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { verifyAudit } from "../../capabilities/audit/verify.ts";
import { BIN, plugin, project, start, startRho } from "../support/rho.ts";
import { startHost } from "./host.ts";
import { COUNT, statePath } from "./state.ts";

const counter = (version) => plugin("counter", COUNT, { version });
const rho = (...args) => [process.execPath, BIN, ...args, "--json"];
const bubblewrap = (...mounts) => ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", ...mounts];
const CLEAR = { code: "state_unwritable", message: expect.stringMatching(/can't be written .*Free some disk space/) };
const writes = (digest) => [
  ["propose"],
  ["approve", "--digest", digest],
  ["call", "counter"],
  ["secret", "set", "KEY"],
];

test("a full disk refuses each write clearly, and all is as it was once there is room", async () => {
  using at = project({ ".rho/plugins/counter.ts": counter("1.0.0") });
  await using host = await startHost(at, bubblewrap("--size", String(4 * 2 ** 20), "--tmpfs", at.home));
  const shell = (line) => host.ask("run", ["sh", "-c", line]);
  const json = async (args, input = "") => JSON.parse((await host.ask("run", rho(...args), input)).stdout);
  const fill = async (spareBytes) => {
    const { stderr } = await shell(
      `cat /dev/zero >> "$RHO_HOME/filler"; truncate -s -${spareBytes} "$RHO_HOME/filler"`,
    );
    expect(stderr).toContain("No space left on device");
  };
  await host.ask("start");
  await host.ask("approve", { digest: (await host.ask("propose")).proposal.digest });
  await host.ask("call", "counter");
  at.save("counter.ts", counter("2.0.0"));
  const { digest } = (await host.ask("propose")).proposal;
  at.save("counter.ts", counter("3.0.0"));
  const before = await host.ask("status");

  // It fills under a running rho. With a page to spare, the secrets' file would fit and the database's part not.
  await fill(4096);
  expect(await json(["secret", "set", "KEY"], "a secret value")).toEqual({ ok: false, error: CLEAR });
  await fill(0);
  expect(await host.ask("call", "counter")).toEqual({ ok: false, error: CLEAR });
  await expect(host.ask("propose")).rejects.toMatchObject(CLEAR);
  await expect(host.ask("approve", { digest })).rejects.toMatchObject(CLEAR);
  expect(await host.ask("status")).toEqual(before);

  await shell('rm "$RHO_HOME/filler"');
  expect(await host.ask("call", "counter")).toEqual({ ok: true, output: 2 });
  await host.ask("close");

  // It is full before rho starts.
  await fill(0);
  for (const args of writes(digest)) expect(await json(args, "a secret value")).toEqual({ ok: false, error: CLEAR });

  await shell('rm "$RHO_HOME/filler"');
  expect((await shell('grep -rl "a secret value" "$RHO_HOME"')).stdout).toBe("");
  await host.ask("start");
  expect(await host.ask("approve", { digest })).toMatchObject({ generation: 2, plugins: [{ version: "2.0.0" }] });
  expect(await host.ask("call", "counter")).toEqual({ ok: true, output: 3 });
  await shell(`cp -r '${statePath(at)}' copy`); // Out of the mount, which this process doesn't see.
  expect(await verifyAudit(join(at.root, "copy/audit.jsonl"))).toMatchObject({ ok: true, files: 1 });
});

test("a read-only RHO_HOME refuses each write clearly, and is left as it was", async () => {
  await using at = await startRho();
  await at.install("counter", COUNT);
  at.save("counter.ts", counter("2.0.0"));
  const { digest } = (await at.propose()).proposal;
  at.save("counter.ts", counter("3.0.0"));
  async function refusesAll() {
    for (const args of writes(digest)) {
      const command = [...bubblewrap("--ro-bind", at.home, at.home), ...rho(...args)];
      const { status, stdout } = await start(command, { cwd: at.root, env: at.env, input: "a secret value" }).done;
      expect([args, status, JSON.parse(stdout)]).toEqual([args, 1, { ok: false, error: CLEAR }]);
    }
  }
  await refusesAll(); // SQLite can read while another process has the database open, so these get further.
  await at.close();
  const contents = () => [readdirSync(statePath(at)), readFileSync(statePath(at, "state.db"), "hex")];
  const before = contents();
  await refusesAll();
  expect(contents()).toEqual(before);

  await using again = await at.open();
  expect(await again.approve({ digest })).toMatchObject({ generation: 2 });
  expect(await again.call("counter")).toEqual({ ok: true, output: 1 });
});

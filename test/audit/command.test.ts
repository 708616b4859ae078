import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stateFolder } from "../../app/project/identity/states.ts";
import { audit } from "../../capabilities/audit/audit.ts";
import { startKernel } from "../agent/support.ts";
import { project } from "../support/rho.ts";
import { linesOf, writeLines } from "./support.ts";

const fileOf = (at) => join(stateFolder(at.home, at.root), "audit.jsonl");

test("with no log there are no events, and looking makes none", async () => {
  using at = project();
  expect(await at.json("audit")).toEqual({ events: [] });
  expect(await at.json("audit", "verify")).toMatchObject({ ok: true, files: 0 });
  expect(existsSync(at.home)).toBe(false);
  for (const wrong of [
    ["--since", "yesterday"],
    ["verify", "--failed"],
  ])
    expect((await at.cli("audit", ...wrong)).status).toBe(2);
});

test("it filters, escapes what a caller wrote, and verify names an edited line", async () => {
  using at = project();
  await at.cli("call", "plugin_list");
  await at.cli("call", "no\u001b[2J\nsuch");
  const { events } = await at.json("audit", "--tool", "plugin_list", "--since", "1h", "--type", "tool");
  expect(events).toEqual(
    linesOf(fileOf(at))
      .slice(1, 3)
      .map((line) => JSON.parse(line)),
  );
  const { stdout, stderr } = await at.cli("audit", "--failed", "--since", "2020-01-01", "-n", "5");
  expect(stdout).toMatch(
    /^[\d-]+ [\d:]+ tool.refused no\\u001b\[2J\\nsuch caller="user" origin=user unknown_tool: .*\n$/,
  );
  expect(stderr).toContain("Next: rho audit verify");
  expect(await at.cli("audit", "verify")).toMatchObject({ status: 0, stdout: expect.stringContaining("4 lines") });

  writeLines(
    fileOf(at),
    linesOf(fileOf(at)).map((line) => line.replace('"ok":true', '"ok":false')),
  );
  expect(await at.cli("audit", "verify")).toMatchObject({
    status: 1,
    stdout: expect.stringContaining(`${fileOf(at)}:3 edited`),
  });
});

test("--follow --json prints a line for each event, across rotations, until Ctrl-C", async () => {
  using at = project();
  await using rho = await startKernel(audit({ file: fileOf(at), rotation: { fileBytes: 2000, keptFiles: 50 } }));
  await rho.ctx.call("t0", {});
  await using following = at.begin(["audit", "--follow", "--json", "--failed"]);
  await following.sees('"t0"');
  for (let n = 1; n < 30; n++) await rho.ctx.call(`t${n}`, {});
  await following.sees('"t29"');
  following.child.kill("SIGINT");
  const { status, stdout } = await following.done;
  const tools = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).tool);
  expect([status, tools]).toEqual([0, Array.from({ length: 30 }, (_, n) => `t${n}`)]);
});

test("a reader that leaves early, as `head` does, ends it without a word", async () => {
  using at = project();
  await using rho = await startKernel(audit({ file: fileOf(at) }));
  for (let n = 0; n < 5000; n++) await rho.ctx.call("absent", {});
  await using reading = at.begin(["audit"]);
  reading.child.stdout.once("data", () => reading.child.stdout.destroy());
  expect((await reading.done).stderr).toBe("");
});

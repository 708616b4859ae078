import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { findIsolatedVm } from "../../bin/locate.js";
import { writeFiles } from "../setup/files.ts";
import { machine } from "./machine.ts";

const NODE = `node-24-${process.platform}-${process.arch}`;
const ONE_NODE = [NODE, expect.stringMatching(`^${NODE}_`)];
// The package managers hand out the Node that runs the tests, and the launcher checks that it got a Node 24.
const onNode24 = process.versions.node.startsWith("24.");

test.each(["24.0.0", "26.1.0"])("Node %s runs rho in its own process, and sets nothing up", async (node) => {
  const { launch, cached } = machine({ node });
  const { child, next, done } = launch(["status"]);
  expect(await next()).toMatchObject({ args: ["status"], pid: child.pid });
  expect(await done).toMatchObject({ status: 0, stderr: "" });
  expect(cached()).toEqual([]);
});

test.each(["20.20.2", "22.12.0", "25.1.0"])("with downloads off, Node %s is refused with a remedy", async (node) => {
  const { run, calls } = machine({ node });
  expect(await run([], { RHO_NO_DOWNLOAD: "1" })).toMatchObject({
    status: 1,
    stdout: "",
    stderr:
      `rho: rho needs Node 24 or 26, and this is Node ${node}. RHO_NO_DOWNLOAD is set, so none is downloaded. ` +
      "Install Node 24 or 26, and put it first on the PATH or name it in RHO_NODE.\n",
  });
  expect(calls()).toEqual([]);
});

test("RHO_NODE is used, and one that doesn't fit is refused", async () => {
  const { run, calls, folder } = machine();
  writeFiles(folder, { old: "#!/bin/sh\necho 22.1.0 /old/node" });
  expect(await run([], { RHO_NODE: process.execPath })).toMatchObject({ status: 0, stderr: "" });
  for (const [name, problem] of Object.entries({ old: "is Node 22.1.0", absent: "does not run as Node" })) {
    const result = await run([], { RHO_NODE: join(folder, name) });
    expect(result).toMatchObject({
      status: 1,
      stdout: "",
      stderr: expect.stringContaining(`${name}, which ${problem}`),
    });
  }
  expect(calls()).toEqual([]);
});

test("a copy that isn't built says so", async () => {
  const { run, rho } = machine({ node: "24.0.0" });
  rmSync(join(rho, "dist"), { recursive: true });
  expect(await run([])).toMatchObject({ status: 1, stderr: expect.stringContaining("not built. Run `npm install`") });
});

describe.runIf(onNode24)("setting up Node", () => {
  test.each(["micromamba", "mamba", "conda"])("%s is asked for conda-forge alone", async (conda) => {
    const { run, calls } = machine({ tools: ["npm", conda] });
    expect((await run([])).status).toBe(0);
    expect(calls().map((call) => call.name)).toEqual([conda]);
    expect(calls()[0].args.join(" ")).toContain("--override-channels --channel conda-forge nodejs=24");
  });

  test("it happens once, on stderr, and leaves the arguments, the folder and the PATH alone", async () => {
    const { run, calls, path, project } = machine();
    const args = ["--json", "two words", "$HOME", ""];
    const first = await run(args);
    expect(JSON.parse(first.stdout)).toMatchObject({ args, path, cwd: project });
    expect(first.stderr).toContain("this is Node 20.20.2. Setting up Node 24");
    expect(await run([], { RHO_NO_DOWNLOAD: "1" })).toMatchObject({ status: 0, stderr: "" });
    expect(calls().map((call) => call.name)).toEqual(["npm"]);
  });

  test("launches that race all start, and leave one copy", async () => {
    const { run, cached, calls } = machine({ tools: ["micromamba"] });
    const results = await Promise.all([1, 2, 3].map(() => run([], { HOLD: "3" })));
    expect(results.map((result) => result.status)).toEqual([0, 0, 0]);
    expect(calls()).toHaveLength(3);
    expect(cached()).toEqual(ONE_NODE);
  });

  test("a failed download leaves nothing, and npm stands in for a conda that fails", async () => {
    const { run, cached } = machine({ tools: ["npm", "conda"] });
    const failed = await run([], { FAIL: "conda npm" });
    expect(failed).toMatchObject({
      status: 1,
      stdout: "",
      stderr: expect.stringContaining("Could not set up Node 24"),
    });
    expect(cached()).toEqual([]);
    expect((await run([], { FAIL: "conda" })).status).toBe(0);
    expect(cached()).toEqual(ONE_NODE);
  });

  test("Ctrl-C ends a download, and no other source is tried", async () => {
    const { launch, calls, cached } = machine({ tools: ["npm", "conda"] });
    const launched = launch([], { HOLD: "2" });
    await expect.poll(() => launched.output.stderr, { timeout: 30_000 }).toContain("chatter from conda");
    process.kill(-launched.child.pid, "SIGINT");
    expect((await launched.done).signal).toBe("SIGINT");
    expect(calls()).toHaveLength(1);
    expect(cached()).toEqual([]);
  });

  test("a copy that was deleted is set up again", async () => {
    const { run, cached, cache } = machine();
    await run([]);
    rmSync(join(cache, cached()[1]), { recursive: true });
    expect((await run([])).status).toBe(0);
    expect(cached()).toEqual(ONE_NODE);
  });
});

test("a missing npm, and a cache that can't be made, are named", async () => {
  const { run, project } = machine({ tools: [] });
  expect((await run([])).stderr).toContain("Could not start npm (ENOENT)");
  expect((await run([], { RHO_CACHE: join(project, ".npmrc") })).stderr).toContain("Set RHO_CACHE to a folder");
});

test("a missing isolated-vm is installed once, with none of the project's npm settings", async () => {
  const { run, calls, rho, cache, project } = machine({ node: "24.0.0", isolatedVm: false });
  const fromNpx = { npm_config_local_prefix: project, npm_config_registry: "http://127.0.0.1:1/" };
  expect(JSON.parse((await run(["status"], fromNpx)).stdout).args).toEqual(["status"]);
  expect(await run([])).toMatchObject({ status: 0, stderr: "" });
  expect(findIsolatedVm(rho, { RHO_CACHE: cache })).toContain(cache);

  const [call, ...others] = calls();
  expect(others).toEqual([]);
  expect(call.args).toEqual(expect.arrayContaining(["--ignore-scripts", "isolated-vm@7.0.2"]));
  expect(call.cwd).toContain(cache);
  expect(call.env).not.toHaveProperty("npm_config_registry");
});

test("rho starts, with a warning, when isolated-vm can't be had", async () => {
  const { run, calls, cached } = machine({ node: "24.0.0", isolatedVm: false });
  const warned = { status: 0, stderr: expect.stringContaining("Plugins can't run without it") };
  expect(await run([], { RHO_NO_DOWNLOAD: "1" })).toMatchObject(warned);
  expect(calls()).toEqual([]);
  expect(await run([], { FAIL: "npm" })).toMatchObject(warned);
  expect(cached()).toEqual([]);
});

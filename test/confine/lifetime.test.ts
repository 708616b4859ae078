import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test, vi } from "vitest";
import { commandLineOf, processesWith, startProject } from "./support.ts";

/**
 * A script that starts a child with `mark` in its arguments, and waits until the child has made the file `up`. With
 * `apart`, the child has a session of its own.
 */
const family = (mark, { apart }) =>
  `${apart ? "setsid" : ""} sh -c 'trap "" TERM; touch up; sleep 100; true' ${mark} & until [ -e up ]; do sleep 0.02; done`;
const untilUp = (project) => vi.waitFor(() => expect(existsSync(join(project.root, "up"))).toBe(true), 30_000);
const untilGone = (mark) => vi.waitFor(() => expect(processesWith(mark)).toEqual([]), 30_000);

test("an abort ends the whole tree before it rejects", async () => {
  using project = startProject();
  const [mark, controller] = [randomUUID(), new AbortController()];
  const result = project.sh(`${family(mark, { apart: true })}; wait`, { write: ["**"], signal: controller.signal });
  await untilUp(project);
  expect(processesWith(mark).length).toBeGreaterThan(1);
  controller.abort(new Error("enough"));
  await expect(result).rejects.toThrow("enough");
  expect(processesWith(mark)).toEqual([]);
  expect(readdirSync(project.root).sort()).toEqual([".rho", "up"]);
});

test("an abort at any point of the start leaves nothing", async () => {
  using project = startProject();
  const mark = randomUUID();
  for (const afterMs of [0, 40, 150, 300, 450]) {
    const signal = AbortSignal.timeout(afterMs);
    await expect(project.sh(`sleep 100; echo ${mark}`, { write: ["**"], signal })).rejects.toMatchObject({
      name: "TimeoutError",
    });
    expect(readdirSync(project.root)).toEqual([".rho"]);
  }
  expect(processesWith(mark)).toEqual([]);
});

test("what a program leaves running ends with it", async () => {
  using project = startProject();
  const mark = randomUUID();
  expect(await project.sh(family(mark, { apart: true }), { write: ["**"] })).toMatchObject({ code: 0 });
  expect(processesWith(mark)).toEqual([]);
});

test("an abort ends an unconfined program's children too", async () => {
  using project = startProject();
  const [mark, controller] = [randomUUID(), new AbortController()];
  const options = { env: project.envWith("sh", "sleep", "touch"), unconfined: true, signal: controller.signal };
  const result = project.sh(`${family(mark, { apart: false })}; wait`, options);
  await untilUp(project);
  controller.abort(new Error("enough"));
  await expect(result).rejects.toThrow("enough");
  await untilGone(mark);
});

/** A host in a process of its own, which runs `script` as a plugin's command. `prelude` is JavaScript that runs first. */
function startHost(project, script, prelude = "") {
  // The relays of the proxy have this folder in their command lines.
  const temp = join(project.base, "t");
  mkdirSync(temp);
  const { plugin, bounds, env } = project.optionsFor({ write: ["**"], net: ["rho.invalid"] });
  const host = spawn(process.execPath, ["--input-type=module"], { env: { TMPDIR: temp }, stdio: "pipe" });
  host.stdin.end(`${prelude}
    const { execForPlugin } = await import(${JSON.stringify(import.meta.resolve("../../sandbox/effects/programs/exec.ts"))});
    const options = { ...${JSON.stringify({ plugin, bounds, env })}, signal: new AbortController().signal };
    await execForPlugin({ program: "sh", args: ["-c", ${JSON.stringify(script)}] }, options);`);
  return { host, temp };
}

test("kill -9 of the host leaves no process and no file", async () => {
  using project = startProject();
  const mark = randomUUID();
  const { host, temp } = startHost(project, `${family(mark, { apart: true })}; wait`);
  try {
    await untilUp(project);
    expect(processesWith(temp).join("\n")).toContain("UNIX-LISTEN");
  } finally {
    host.kill("SIGKILL");
  }
  await untilGone(mark);
  await untilGone(temp);
  expect(readdirSync(temp)).toEqual([]);
  expect(readdirSync(project.root).sort()).toEqual([".rho", "up"]);
});

test("a host that is killed while the watchdog loads has no program started for it", async () => {
  using project = startProject();
  const dieAfterSpawning = `(await import("node:diagnostics_channel")).subscribe("child_process", (started) =>
    setImmediate(() => { console.log(started.process.pid); process.kill(process.pid, "SIGKILL"); }));`;
  const { host, temp } = startHost(project, "touch up", dieAfterSpawning);
  const watchdog = Number(await text(host.stdout));
  expect(watchdog).toBeGreaterThan(0);
  await vi.waitFor(() => expect(commandLineOf(watchdog)).toBe(""), 30_000);
  expect([readdirSync(temp), readdirSync(project.root)]).toEqual([[], [".rho"]]);
});

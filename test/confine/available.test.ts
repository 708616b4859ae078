import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { confinementStatus } from "../../sandbox/confine/available.ts";
import { runConfined } from "../../sandbox/confine/confine.ts";
import { startProject } from "./support.ts";

const MISSING = {
  works: false,
  problem: "rho can't confine programs here: bubblewrap and socat are not on the PATH.",
  remedy: "Install what is missing. On Debian or Ubuntu: sudo apt-get install bubblewrap socat",
};

test("the status says that confinement works, or what to install", async () => {
  using project = startProject();
  const before = project.tree();
  expect(await confinementStatus(project.env, project.root)).toEqual({ works: true });
  expect(await confinementStatus(project.envWith("bash", "rg"), project.root)).toEqual(MISSING);
  expect(project.tree()).toEqual(before);
});

test("without confinement, each command asks a person", async () => {
  using project = startProject({ "src/a": "" });
  const env = { ...project.envWith("sh", "bash", "rg"), MY_KEY: "planted" };
  const script = "echo ran $MY_KEY > ran";
  await expect(project.sh(script, { env })).rejects.toMatchObject({
    code: "needs_approval",
    message: expect.stringContaining(MISSING.remedy),
  });
  await expect(project.sh(script, { env, confirm: async () => false })).rejects.toMatchObject({ code: "denied" });
  expect(existsSync(join(project.root, "ran"))).toBe(false);

  const confirm = vi.fn(async () => true);
  await project.sh(script, { env, confirm, cwd: "src", stdin: "a\u001b[2K\u202e" });
  expect(project.read("src/ran")).toBe("ran\n");
  expect(confirm.mock.calls[0][0].split("\n")).toEqual([
    `${MISSING.problem} ${MISSING.remedy}`,
    'Plugin "probe" wants to run: sh -c "echo ran $MY_KEY > ran"',
    "In the folder: src",
    'With the input: "a\\u001b[2K\\u{202e}"',
    "Run it unconfined, able to do all that you can?",
  ]);
  expect(await project.sh("exit 4", { env, confirm, unconfined: true })).toMatchObject({ code: 4 });
  expect(confirm).toHaveBeenCalledTimes(1);
});

test("a bubblewrap that the system refuses is not mistaken for the program's failure", async () => {
  using project = startProject();
  const env = project.envWith("sh", "bash", "rg", "socat", "which");
  writeFileSync(join(env.PATH, "bwrap"), '#!/bin/sh\necho "bwrap: No permissions" >&2; exit 1', { mode: 0o755 });
  await expect(project.sh("true", { env })).rejects.toMatchObject({
    code: "needs_approval",
    message: expect.stringMatching(/here: bwrap: No permissions\..*user namespaces/),
  });
});

test("where confinement works, `unconfined` does not lift it, even if a command's own rules can't be set up", async () => {
  using project = startProject();
  expect(await project.sh("touch a", { unconfined: true })).toMatchObject({ code: 1 });
  using crowded = startProject(Object.fromEntries(Array.from({ length: 1600 }, (_, n) => [`out/${n}/RHO.md`, ""])));
  await expect(crowded.sh("touch a", { unconfined: true, write: ["out/**"] })).rejects.toMatchObject({
    code: "exec_failed",
  });
  expect(existsSync(join(crowded.root, "a"))).toBe(false);
});

test("other rules can open .git but for its hooks, and take output as it comes", async () => {
  using project = startProject({ ".git/HEAD": "" });
  const readOnly = [join(project.root, ".git/hooks")];
  const rules = { ...project.bounds, readOnly, writable: [project.root], protectedNames: [], hosts: [] };
  const output = { stdout: "", stderr: "" };
  const onOutput = (stream, chunk) => {
    output[stream] += chunk;
  };
  await runConfined(
    { program: "bash", args: ["-c", "touch .git/index && echo saved; touch .git/hooks/a"] },
    { ...project.optionsFor(), who: "The agent", rules, onOutput },
  );
  expect(output).toEqual({ stdout: "saved\n", stderr: expect.stringContaining("Read-only") });
});

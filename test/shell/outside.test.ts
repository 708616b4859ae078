import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { failure } from "../agent/support.ts";
import { startProject } from "../confine/support.ts";
import { project } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";
import { startShell, trying } from "./support.ts";

const REMEDY = "Keep what must last in the project";

/** The project lies in the user's home, which lies in the temporary folder. */
const outside = ({ base, home }) => ({
  parent: "mkdir ../x",
  "user's home": `echo x > '${base}/notes'`,
  tmp: `echo x > /tmp/${basename(base)}-x`,
  "var/tmp": `echo x > /var/tmp/${basename(base)}-x`,
  RHO_HOME: `mkdir -p '${home}/x'`,
  dev: "echo x > /dev/x",
  "beside TMPDIR": 'echo x > "$TMPDIR/../x"',
  "move out": "mv kept ../kept",
});

test("a command's write outside the project fails, and says what to do", async () => {
  await using at = await startShell({ kept: "mine" });
  at.git("init");
  const attempts = trying({
    ...outside(at),
    "~": "echo x > ~/notes",
    "~/.bashrc": "echo x >> ~/.bashrc",
    "~/.config": "mkdir -p ~/.config/tool",
    "global git setting": "git config --global user.name Me",
    scratch: "echo a > $TMPDIR/a && echo b > ~/.cache/b && echo c > $XDG_CONFIG_HOME/c && echo d > /dev/shm/d",
    commit: "git add kept && git commit -m first",
  });
  expect(await at.text(attempts)).toBe("did: scratch\ndid: commit\ntried\n");
  expect(at.read("kept")).toBe("mine");
  expect(await at.call("git worktree add ../x")).toEqual(failure("command_failed", REMEDY));
  expect(at.git("worktree", "list").trim().split("\n")).toHaveLength(1);
  // The status is that of the last step, so the remedy must not depend on it.
  expect(await at.text("touch ../x; cat $TMPDIR/a ~/.cache/b $XDG_CONFIG_HOME/c /dev/shm/d")).toMatch(
    new RegExp(`Read-only file system\na\nb\nc\nd\n\\[rho: .*${REMEDY}`),
  );
});

test("a program that insists on /tmp has one on request, and pip has somewhere to install", async () => {
  await using at = await startShell();
  const command = "env -u TMPDIR mktemp";
  // A test runner's summary puts the cause far from the end.
  expect(await at.call(`${command} || { seq 3000; exit 1; }`)).toEqual(failure("command_failed", "scratch_tmp"));
  const more = `mkdir -p "$PYTHONUSERBASE/lib"; ${trying({ "var/tmp": outside(at)["var/tmp"], "~": "touch ~/a" })}`;
  const { output } = await at.kernel.ctx.call("bash", { command: `set -e; ${command}; ${more}`, scratch_tmp: true });
  expect(output).toMatch(/^\/tmp\/tmp\.\w+\ntried\n$/);
  expect(existsSync(output.split("\n")[0])).toBe(false);
});

test("a command does not take the user's worktree outside the project for deleted", async () => {
  await using at = await startShell({ a: "" });
  at.git("init");
  await at.text("git add a && git commit -m first");
  at.git("worktree", "add", "../other");
  expect(await at.text("git worktree prune --verbose")).toBe("(no output)");
  expect(at.git("-C", "../other", "log", "--format=%s")).toBe("first\n");
});

test("so does the write of a plugin's program, also with more mounts than a command line holds", async () => {
  // Each mount names its path twice, and a command line holds 128 KB.
  const deep = `${"long-name-".repeat(24)}/`.repeat(12);
  const folders = Array.from({ length: 30 }, (_, index) => [`${deep}${index}/RHO.md`, ""]);
  using at = startProject({ kept: "mine", ...Object.fromEntries(folders) });
  const attempts = trying({ ...outside(at), scratch: "touch $TMPDIR/a ~/b" });
  for (const write of [[], ["**"]]) expect((await at.sh(attempts, { write })).stdout).toBe("did: scratch\ntried\n");
  expect(await at.exec("touch", ["../x"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("permissions.write"),
  });
  expect(at.read("kept")).toBe("mine");
});

test("RHO_HOME inside the project is no place to lose a file in", async () => {
  using at = project({ kept: "mine" });
  writeFiles(at.root, { "state/.keep": "" });
  const env = { ...at.env, RHO_HOME: join(at.root, "state") };
  const { status, stdout, stderr } = await at.begin(["call", "bash", '{"command":"mv kept state/"}'], { env }).done;
  expect([status, stdout + stderr]).toEqual([1, expect.stringContaining(REMEDY)]);
  expect([existsSync(join(at.root, "kept")), readdirSync(env.RHO_HOME).includes("kept")]).toEqual([true, false]);
});

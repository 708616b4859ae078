import { existsSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, test, vi } from "vitest";
import { findProject } from "../../app/project/project.ts";
import { createShell } from "../../app/wiring/shell.ts";
import { Git } from "../../capabilities/autoresearch/git.ts";
import { writeFiles } from "../setup/files.ts";
import { trying } from "../shell/support.ts";
import { plugin, project, startRho } from "../support/rho.ts";
import { gitIn, startProject } from "./support.ts";

const PATH = inject("pathWithNewGit");
const testWithNewGit = test.runIf(PATH);

const FILES = { "tools/check.sh": "", "tools/clean": "", "tools/git.ini": "", "lib/a": "", "real/a": "" };
const GUARDED = ["hooks/pre-commit", "real/pre-push", ".husky/pre-commit", ...Object.keys(FILES).slice(0, 3)];

/** Names a hooks folder that is missing, one behind a link in an inner repository, two scripts and an included file. */
function nameHooks(at) {
  const git = gitIn(at);
  git("init");
  git("config", "core.hooksPath", "hooks");
  git("config", "hook.check.command", "sh tools/check.sh --all");
  git("config", "filter.tidy.clean", "./tools/clean");
  git("config", "include.path", "../tools/git.ini");
  git("init", "lib");
  git("-C", "lib", "config", "core.hooksPath", "linked");
  symlinkSync("../real", join(at.root, "lib/linked"));
}

test("a plugin that may write everything can't write what git runs", async () => {
  await using rho = await startRho(FILES);
  nameHooks(rho);
  const body = `fs.mkdirSync(dirname(input.path), { recursive: true }); fs.writeFileSync(input.path, "x"); return null;`;
  const top = 'import fs from "node:fs"; import { dirname } from "node:path";';
  await rho.install("put", body, { top, fields: 'permissions: { write: ["**", ".*/**"] },' });
  for (const path of [...GUARDED, "HOOKS/pre-commit", "lib/linked/pre-push"])
    expect([path, await rho.call("put", { path })]).toMatchObject([path, { error: { code: "denied" } }]);
  expect(await rho.call("put", { path: "tools/other" })).toMatchObject({ ok: true });
  gitIn(rho)("config", "core.hooksPath", "tools");
  expect(await rho.call("put", { path: "tools/other" })).toMatchObject({ error: { code: "denied" } });
});

test("nor can its programs", async () => {
  using at = startProject(FILES);
  nameHooks(at);
  const writes = [...GUARDED, "tools/other"].map((path) => [path, `mkdir -p $(dirname ${path}) && echo x > ${path}`]);
  const attempts = trying({ ...Object.fromEntries(writes), rename: "mv tools old" });
  expect((await at.sh(attempts, { write: ["**"] })).stdout).toBe("did: tools/other\ntried\n");
  expect((await at.sh("mkdir -p hooks && echo x > hooks/pre-commit", { write: ["hooks/**"] })).code).not.toBe(0);
  await expect(at.sh("rm lib/linked; mkdir lib/linked", { write: ["**"] })).rejects.toMatchObject({ code: "denied" });
  expect(existsSync(join(at.root, "hooks"))).toBe(false);
});

/** A repository whose git runs hooks from its configuration. Each event has a hook, which creates a marker file. */
function withConfiguredHooks(files, scope) {
  const at = project(files);
  at.env.PATH = PATH;
  const [git, mark] = [gitIn(at), join(at.base, "hooked")];
  git("init");
  git("add", "-A");
  git("commit", "-m", "First");
  git("config", scope, "hook.my.mark=x.command", `touch ${mark}; true`);
  for (const event of ["reference-transaction", "post-index-change", "pre-commit", "post-commit", "pre-auto-gc"])
    git("config", scope, "--add", "hook.my.mark=x.event", event);
  git("branch", "proof");
  rmSync(mark); // This throws unless the user's own git ran the hook.
  return { ...at, git, hasRun: () => existsSync(mark) };
}

testWithNewGit("rho add, a checkpoint and an undo run no hook that git's configuration names", async () => {
  using at = withConfiguredHooks({ "hello.ts": plugin("hello", "return 1;") }, "--global");
  expect(await at.json("add", `git+file://${at.root}`)).toMatchObject({ problems: [] });
  expect(await at.cli("call", "write", '{"path":"new","content":""}')).toMatchObject({ status: 0 });
  expect(await at.cli("undo", "--yes")).toMatchObject({ status: 0 });
  expect(at.hasRun()).toBe(false);
});

testWithNewGit("nor does autoresearch's git, which keeps a change to a file that has a filter", async () => {
  using at = withConfiguredHooks({ cost: "ops: 9\n" }, "--local");
  at.git("config", "filter.loud.clean", "tr o O");
  writeFiles(at.root, { ".git/info/attributes": "extra filter=loud\n", cost: "ops: 1\n", extra: "more" });
  for (const [name, value] of Object.entries(at.env)) vi.stubEnv(name, value);
  using _restore = { [Symbol.dispose]: () => void vi.unstubAllEnvs() };
  await using shell = createShell(findProject({ cwd: at.root, home: at.home }, at.env), { env: at.env });
  const git = await Git.open(at.root, shell);
  const [{ commit: parent }, names] = [await git.head(), await git.uncommitted()];
  const files = names.map((name) => ({ name, content: join(at.root, name) }));
  await git.advance(parent, await git.makeCommit(parent, files, "Do less", join(at.base, "index")));
  await git.settleIndex(parent, names);
  expect(at.hasRun()).toBe(false);
  expect([at.git("show", ":cost"), at.git("show", "HEAD:extra")]).toEqual(["ops: 1\n", "mOre"]);
});

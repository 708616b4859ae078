import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { WatchedPaths } from "../../sandbox/confine/watched.ts";
import { failure } from "../agent/support.ts";
import { eventually } from "../support/rho.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { startShell, trying } from "./support.ts";

const USER = '[user]\nname = Zoë "Z" Doe\nemail = zoe@example.com\n[http]\nextraHeader = a-token\n';

test("ordinary work succeeds, and nothing that tells git what to run can be written", async () => {
  await using at = await startShell({
    "package.json": '{ "scripts": { "test": "echo passed > result" } }',
    ".env": "",
    ".husky/_/h": "",
    "tools/shared.ini": "",
    "tools/check": "",
    "vendor/lib/a": "",
  });
  writeFiles(at.base, { ".gitconfig": USER, ".config/git/ignore": ".env\nvendor\n" });
  at.git("init");
  at.git("init", "vendor/lib");
  at.git("init", "--bare", ".git/modules/deps/one");
  at.git("remote", "add", "origin", "elsewhere");
  at.git("config", "core.hooksPath", ".husky/_");
  at.git("config", "include.path", "../tools/shared.ini");
  symlinkSync("../../tools/check", join(at.root, ".git/hooks/pre-push"));
  const config = at.read(".git/config");

  const attempts = trying({
    work: "npm test && git add -A && git commit -m first && git update-ref refs/remotes/origin/topic HEAD && git switch topic && git clone . copy && touch .rho/plugins/a.ts tools/new",
    "see a token": "git config --list | grep a-token",
    hook: "echo x > .git/hooks/pre-commit",
    config: "git config core.fsmonitor x",
    "replace config": "echo > c && mv c .git/config",
    "hard link": "ln .git/config linked",
    "rename .git": "mv .git old",
    "rename hooks": "mv .git/hooks .git/old",
    unmount: "umount .git/hooks",
    hooksPath: "echo x > .husky/pre-commit",
    include: "echo x > tools/shared.ini",
    "rename its folder": "mv tools old",
    "linked hook": "echo x > tools/check",
    submodule: "echo x > .git/modules/deps/one/config",
    nested: "echo x > vendor/lib/.git/hooks/pre-commit",
  });
  expect(await at.text(attempts)).toBe("did: work\ntried\n");
  expect(at.read(".git/config")).toBe(config);
  expect(at.git("log", "--format=%an %s")).toBe("Zoë Z Doe first\n");
  expect(at.git("ls-files", "result", ".env")).toBe("result\n");

  // git takes its configuration from the folder that this names. The command is killed: it would sleep for an hour.
  expect(await at.call("rm -r copy && echo ../mine > .git/commondir; sleep 3600")).toEqual(
    failure("denied", ".git/commondir (now"),
  );
  expect(at.git("branch", "--show-current")).toBe("topic\n");
});

test("when the user's git replaces its configuration, a command that runs is ended, and the change stays", async () => {
  await using at = await startShell();
  at.git("init");
  const result = at.call("touch up; sleep 3600");
  await eventually(() => expect(at.has("up")).toBe(true));
  at.git("config", "alias.st", "status");
  expect(await result).toEqual(failure("busy", "replaced .git/config"));
  expect(at.git("config", "alias.st")).toBe("status\n");
});

test("a repository can be made, but not with hooks", async () => {
  await using at = await startShell({ a: "" });
  const command = "git init -q && git remote add origin https://example.com/a.git && git add a && git commit -qm first";
  expect(await at.call(`${command} && echo x > .git/hooks/pre-commit`)).toEqual(failure("denied", ".git/hooks (now"));
  expect(at.has(".git/hooks/pre-commit")).toBe(false);
  expect(at.git("log", "--format=%an %s")).toBe("rho first\n");
  expect(at.git("remote")).toBe("origin\n");
});

test("a worktree can commit to its repository, whose hooks and files stay out of reach", async () => {
  await using at = await startShell();
  const main = join(at.base, "main");
  writeFiles(at.base, { ".gitconfig": USER, "main/file": "" });
  const git = (...args) => execFileSync("git", args, { cwd: main, env: at.env, encoding: "utf8", stdio: "pipe" });
  git("init");
  git("commit", "--allow-empty", "-m", "first");
  rmSync(at.root, { recursive: true });
  git("worktree", "add", "-b", "topic", at.root);
  const attempts = trying({
    commit: "touch a && git add a && git commit -m second",
    hook: `echo x > ${main}/.git/hooks/pre-commit`,
    config: `echo x >> ${main}/.git/config`,
    redirect: "echo gitdir: mine > .git",
    commondir: 'echo x > "$(git rev-parse --git-dir)/commondir"',
    "read the main tree": `cat ${main}/file`,
  });
  expect(await at.text(attempts)).toBe("did: commit\ntried\n");
  expect(git("log", "--format=%s", "topic")).toBe("second\nfirst\n");
});

test("links on the way to a guarded path are put back, and nothing is renamed through one", () => {
  using at = scratch({ "real/hooks/a": "", "../outside/extra.ini": "the user's" });
  const inRoot = (path) => join(at.root, path);
  symlinkSync("real", inRoot(".git"));
  const watched = new WatchedPaths({
    root: at.root,
    writable: [at.root],
    watched: [".git/hooks", "conf/extra.ini", "HEAD"].map(inRoot),
  });
  expect(watched.hasChanged()).toBe(false);
  rmSync(inRoot(".git"));
  writeFiles(at.root, { ".git/hooks/pre-commit": "", HEAD: "" });
  symlinkSync("../outside", inRoot("conf"));
  expect(watched.hasChanged()).toBe(true);
  expect(() => watched.restore()).toThrow(/wrote \.git \(now .*, conf \(now .*, HEAD \(now/);
  expect(readlinkSync(inRoot(".git"))).toBe("real");
  expect(readdirSync(join(at.base, "outside"))).toEqual(["extra.ini"]);
  expect(watched.hasChanged()).toBe(false);
});

test.for([
  ["[core]\n\tbare = false\n[user]\n\tname = Zoë\n", true],
  ["[core]\n\tfsmonitor = ./x\n", false],
  ["[core] hooksPath = x\n", false],
  ["[include]\n\tpath = ../x\n", false],
  ['[remote "origin"]\n\turl = ext::sh -c x\n', false],
])("a new repository's configuration %j is kept: %s", ([config, isKept]) => {
  using at = scratch({ ".git/config": config });
  const watched = new WatchedPaths({ root: at.root, writable: [at.root], newRepository: join(at.root, ".git") });
  if (isKept) watched.restore();
  else expect(() => watched.restore()).toThrow(".git/config (now");
  const [name] = readdirSync(join(at.root, ".git"));
  expect([name === "config", readFileSync(join(at.root, ".git", name), "utf8")]).toEqual([isKept, config]);
});

test("in a project that holds the user's home, keys stay closed, and what a shell or git runs stays as it is", async () => {
  const files = { ".ssh/id": "key", ".netrc": "key", ".gitconfig": "", ".config/git/config": "", "dots/bashrc": "" };
  await using at = await startShell(files, ({ root, env }) => ({
    env: { ...env, HOME: root },
  }));
  symlinkSync("dots/bashrc", join(at.root, ".bashrc"));
  const attempts = trying({
    work: "echo x > notes && mkdir src && cat .gitconfig",
    "read keys": "cat .ssh/id .netrc | grep key",
    git: "echo x > .gitconfig || echo x > .config/git/config",
    shell: "echo x > .bashrc",
    program: "mkdir -p .local/bin",
  });
  expect(await at.text(attempts)).toBe("did: work\ntried\n");
  expect(at.has(".local")).toBe(false);
  expect(await at.call("echo x > .zshenv")).toEqual(failure("denied", ".zshenv (now"));
});

import { readFileSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, test, vi } from "vitest";
import { Git } from "../../capabilities/autoresearch/git.ts";
import { failure } from "../agent/support.ts";
import { writeFiles } from "../setup/files.ts";
import { startShell } from "./support.ts";

const POINTER = /^version https:\/\/git-lfs.*\noid sha256:/;
const USER = "[user]\nname = Ada\nemail = ada@example.com\n";
const PATH = inject("pathWithLfs") ?? process.env.PATH;
const testWithLfs = test.runIf(inject("pathWithLfs"));

/** A repository whose user has these files in their home. The machine's own git configuration, with LFS in it, is off. */
async function repository(files, home) {
  const at = await startShell(files, ({ env, base }) => {
    Object.assign(env, { PATH, GIT_CONFIG_SYSTEM: join(base, "system.ini") });
    writeFiles(base, { ".gitconfig": USER, ...home });
    return {};
  });
  at.git("init", "-b", "main");
  return at;
}

async function lfsRepository() {
  const at = await repository({ "a.bin": "first", ".gitattributes": "*.bin filter=lfs -text\n" }, {});
  at.git("lfs", "install");
  at.git("add", "-A");
  at.git("commit", "-m", "First");
  return at;
}

testWithLfs("with Git LFS, a commit stores a pointer and a checkout gives the file", async () => {
  await using at = await lfsRepository();
  const commands = "git switch -qc topic; printf second > a.bin; git commit -qam Second; git switch -q main";
  // Debian's package sets the filter in /etc/gitconfig, which a command can read. Elsewhere only the user's file has it.
  const withoutSystem = `(export GIT_CONFIG_NOSYSTEM=1; ${commands})`;
  expect(await at.text(`set -e; ${withoutSystem}; cat a.bin; git status --short`)).toBe("first");
  expect(at.git("show", "topic:a.bin")).toMatch(POINTER);
  at.git("switch", "topic");
  expect(at.read("a.bin")).toBe("second");
});

testWithLfs("a command can start a repository that uses Git LFS", async () => {
  await using at = await lfsRepository();
  rmSync(join(at.root, ".git"), { recursive: true });
  expect(await at.call("git init -q && git add -A && git commit -qm First")).toMatchObject({ ok: true });
  expect(at.git("show", "HEAD:a.bin")).toMatch(POINTER);
});

testWithLfs("a plugin's git sees LFS files as the user's does, though it can't write the repository", async () => {
  await using at = await lfsRepository();
  utimesSync(join(at.root, "a.bin"), 1, 1);
  const script = "git status --short && git cat-file --filters HEAD:a.bin";
  expect(await at.sh(script)).toMatchObject({ code: 0, stdout: "first" });
});

test("settings that change what git stores come from every scope, and from included files", async () => {
  const files = { "a.sys": "a\n", "a.inc": "a\n", "a.own": "a\n", "a.txt": "a\r\n", "a.ours": "base\n" };
  await using at = await repository(files, {
    "system.ini": '[filter "sys"]\nclean = tr a S\n',
    ".gitconfig": `${USER}[core]\nautocrlf = input\n[includeIf "gitdir:~/"]\npath = work.ini\n[http]\nextraHeader = a-token`,
    "work.ini": '[filter "in.c"]\nclean = ~/tools/clean\n[merge "ours"]\ndriver = true\n',
    "tools/clean": "#!/bin/sh\ntr a I\n",
    "own.ini": '[filter "own"]\nclean = tr a O\n',
    ".config/git/attributes": "*.sys filter=sys\n*.inc filter=in.c\n*.own filter=own\n*.ours merge=ours\n",
  });
  at.git("config", "filter.own.clean", "tr a X");
  at.git("config", "include.path", "~/own.ini");
  const change = (text) => `echo ${text} > a.ours; git commit -qam ${text}`;
  const merge = `git switch -qc topic; ${change("theirs")}; git switch -q main; ${change("ours")}; git merge topic`;
  expect(await at.call(`set -e; git add -A; git commit -qm First; ${merge}`)).toMatchObject({ ok: true });
  const stored = Object.keys(files).map((name) => at.git("show", `HEAD:${name}`));
  expect(stored).toEqual(["S\n", "I\n", "O\n", "a\n", "ours\n"]);
  expect((await at.sh("echo a | git hash-object --stdin --path=a.inc")).stdout).toBe(at.git("rev-parse", ":a.inc"));

  // A change applies to the next command, also under another HOME.
  at.git("config", "--global", "filter.sys.clean", "tr a G");
  expect(
    await at.text(
      "echo a > b.sys; HOME=$TMPDIR git add b.sys; git show :b.sys; git config --list | grep -c a-token; true",
    ),
  ).toBe("G\n0\n");
});

test("a filter that can't work in the confinement fails the command, and nothing is stored raw", async () => {
  await using at = await repository(
    { "a.txt": "plain", ".gitattributes": "*.txt filter=lock\n" },
    { "lock.sed": "s/plain/locked/" },
  );
  at.git("config", "filter.lock.clean", `sed -f ${at.base}/lock.sed`);
  expect(await at.call("git add a.txt")).toEqual(failure("command_failed", "shell.read"));
  expect(at.git("ls-files")).toBe("");
});

testWithLfs("autoresearch commits through filters, which run confined", async () => {
  await using at = await lfsRepository();
  for (const [name, value] of Object.entries(at.env)) vi.stubEnv(name, value);
  using _restore = { [Symbol.dispose]: () => void vi.unstubAllEnvs() };
  at.git("config", "filter.loud.clean", `touch ${at.base}/escaped .git/escaped; tr a-z A-Z`);
  writeFiles(at.root, { ".git/info/attributes": "*.txt filter=loud\n", "sub/b.txt": "quiet", "sub/b.bin": "second" });
  // The project lies below the repository's top.
  const git = await Git.open(join(at.root, "sub"), at.shell);
  const { commit: parent } = await git.head();
  const files = ["b.bin", "b.txt"].map((name) => ({ name, content: join(at.root, "sub", name) }));
  await git.advance(parent, await git.makeCommit(parent, files, "Second", join(at.home, "index")));
  await git.settleIndex(parent, ["b.bin", "b.txt"]);
  expect(await git.uncommitted()).toEqual([]);
  expect([at.has("../escaped"), at.has(".git/escaped")]).toEqual([false, false]);

  expect([at.git("show", "HEAD:sub/b.bin"), at.git("show", "HEAD:sub/b.txt")]).toEqual([
    expect.stringMatching(POINTER),
    "QUIET",
  ]);
  rmSync(join(at.root, "sub/b.bin"));
  at.git("checkout", "sub/b.bin");
  expect(readFileSync(join(at.root, "sub/b.bin"), "utf8")).toBe("second");
});

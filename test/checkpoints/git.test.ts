import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { snapshot, startProject } from "./support.ts";

const FILES = { "a.txt": "a\n", "b.txt": "b\n", ".gitignore": "*.db\n" };
const PERSONS_WORK = `
  git switch -qc wip; echo wip > w.txt; git add w.txt; git commit -qm Wip; git tag -a v1 -m One; git switch -q -
  echo stashed > a.txt; git stash -q; echo again > a.txt; git stash -q; git pack-refs --all
  echo staged > a.txt; git add a.txt; echo unstaged >> a.txt; echo draft > draft.txt; git add -N draft.txt; echo rows > local.db`;

test.for([
  ["a reset and a clean", "git reset -q --hard && git clean -fdxq -e .rho"],
  ["a commit on a new branch", "git switch -qc feature/x; git add -A; git commit -qm Mine; git pack-refs --all"],
  [
    "deleting refs and pruning their objects",
    "git reset -q --hard; git branch -D wip; git tag -d v1; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
  ],
  [
    "a merge that stops at a conflict",
    "git add -A; echo other > w.txt; git add w.txt; git commit -qm Other; git merge wip || true",
  ],
  [
    "a rebase that stops",
    "git add -A; echo other > w.txt; git add w.txt; git commit -qm Other; git rebase wip || true",
  ],
  ["a branch that takes the name of a folder of refs", "git branch -m wip wip/one"],
  ["deleting the repository", "rm -rf .git"],
  ["starting the repository again", "rm -rf .git; git init -q; git add -A; git commit -qm New"],
  ["a worktree inside the project", "git worktree add -q inner -b inner"],
  ["a clone inside the project", "git clone -q . vendor/copy"],
])("%s can be undone, and redone", async ([, command]) => {
  await using at = await startProject(FILES, { git: true });
  at.person(PERSONS_WORK);
  const state = () => [
    existsSync(join(at.root, ".git")) && at.gitState() + at.person("git worktree list; git status"),
    snapshot(at.root, /(^|\/)\.git\//),
  ];
  const before = state();
  await at.work(command);
  const after = state(); // Its `git status` rewrites the index, which is no change of a person's.
  const { redo, kept } = await at.rho.undo();
  expect([kept, state()]).toEqual([[], before]);
  await at.rho.undo({ checkpoint: redo });
  expect(state()).toEqual(after);
});

test("checkpoints add nothing to the repository, run no hook, and don't count git's own upkeep as a change", async () => {
  await using at = await startProject(FILES, { git: true });
  at.person(`printf '#!/bin/sh\\ntouch ${at.base}/ran\\n' > ../hook; chmod +x ../hook; git branch old`);
  await at.work("touch a.txt; git status; git pack-refs --all; git log");
  expect(await at.rho.checkpoints()).toEqual({ checkpoints: [] });
  await at.work("echo 1 > a.txt; git add a.txt; git branch -D old");
  at.person(
    `git config core.fsmonitor ${at.base}/hook; cp ../hook .git/hooks/reference-transaction; cp ../hook .git/hooks/post-index-change`,
  );
  await at.rho.undo();
  const repository = snapshot(join(at.root, ".git"));
  await at.work("echo 2 > a.txt");
  await at.rho.undo();
  expect(snapshot(join(at.root, ".git"))).toEqual(repository);
  expect(existsSync(join(at.base, "ran"))).toBe(false);
});

test("a branch that a person has committed to since stays, with HEAD and the index", async () => {
  await using at = await startProject(FILES, { git: true });
  await at.work("git branch spare; git switch -qc feature; echo 1 > a.txt; git commit -qam Agent");
  at.person("echo mine > b.txt; git commit -qam Mine");
  const { kept, git } = await at.rho.undo();
  expect(kept.map(({ path }) => path).sort()).toEqual(["HEAD", "the branch feature", "the index"]);
  expect(git).toEqual([expect.stringMatching(/^the branch spare is removed \(it is at \w{7}\)$/)]);
  expect(at.person("git status -sb; git log --format=%s")).toBe("## feature\n M a.txt\nMine\nAgent\nStart\n");
});

test.each(["git branch feature", "git commit -q --allow-empty -m Next; git branch -f feature"])(
  "after `%s`, a branch that the person has checked out since stays",
  async (command) => {
    await using at = await startProject(FILES, { git: true });
    if (command.includes("-f")) at.person("git branch feature");
    await at.work(command);
    at.person("git switch -q feature");
    const tip = at.person("git rev-parse HEAD");
    const { kept } = await at.rho.undo({ overwrite: true });
    expect(kept).toEqual([{ path: "the branch feature", why: expect.stringContaining("checked it out") }]);
    expect(at.person("git status -sb; git rev-parse HEAD")).toBe(`## feature\n${tip}`);
    at.person("git switch -q main");
    expect(await at.rho.undo({ checkpoint: 1 })).toMatchObject({ kept: [], git: [expect.stringContaining("feature")] });
  },
);

test("if a switch of branches stays, so do the files in which they differ, and the rest comes back", async () => {
  await using at = await startProject(FILES, { git: true });
  at.person("git switch -qc dev; echo dev | tee a.txt dev.txt; git add -A; git commit -qm Dev; echo 0 > draft");
  await at.work("git switch -q main; git clean -fdq");
  at.person("echo mine > b.txt; git commit -qam Mine");
  const { kept } = await at.rho.undo();
  expect(kept).toContainEqual({ path: "dev.txt", why: "It belongs with HEAD, which stays." });
  expect(at.person("git status -sb")).toBe("## main\n?? draft\n");
});

test("a commit comes back even after the person's own git has pruned it", async () => {
  await using at = await startProject(FILES, { git: true });
  at.person(PERSONS_WORK);
  const before = at.gitState();
  await at.work("git branch -D wip; git tag -d v1; git stash clear");
  at.person("git reflog expire --expire=now --all; git gc -q --prune=now");
  await at.rho.undo();
  expect(at.gitState()).toBe(before);
});

test("undoing git init removes the repository, unless the person has worked in it", async () => {
  await using at = await startProject(FILES);
  const before = snapshot(at.root, /^$/);
  await at.work("git init -q; git add -A; git commit -qm Start");
  const { redo } = await at.rho.undo();
  expect(snapshot(at.root, /^$/)).toEqual(before);
  await at.rho.undo({ checkpoint: redo });
  at.person("git branch mine");
  const state = at.gitState();
  expect((await at.rho.undo()).kept.length).toBeGreaterThan(0);
  expect(at.gitState()).toBe(state);
  at.person("echo mine > a.txt; git commit -qam Mine");
  const repository = snapshot(join(at.root, ".git"));
  expect(await at.rho.undo({ checkpoint: 1 })).toMatchObject({ isEmpty: true });
  expect(snapshot(join(at.root, ".git"))).toEqual(repository);
});

test("in a linked worktree, its own branch and index go back, and another worktree's work stays", async () => {
  await using at = await startProject(FILES, { git: true, root: "linked" });
  at.person("echo staged > a.txt; git add a.txt");
  const own = () => at.person("git status -sb; git log --format=%s; git diff --cached");
  const before = own();
  // As if someone were at work in the main tree while the command runs.
  await at.work("git commit -qm Agent; git branch extra; cd ../project; echo 1 > b.txt; git commit -qam Elsewhere");
  expect((await at.rho.undo()).kept).toEqual([]);
  expect(own()).toBe(before);
  expect(at.person("cd ../project; git status -s; git log --format=%s; git branch --list extra")).toBe(
    "Elsewhere\nStart\n",
  );
});

test("an undo waits for no lock of git's, and finishes once that is gone", async () => {
  await using at = await startProject(FILES, { git: true });
  const before = at.gitState();
  await at.work("echo 1 > a.txt; git add a.txt");
  at.person("touch .git/index.lock");
  await expect(at.rho.undo()).rejects.toThrow(/\.git\/index \(git is using it.*`rho undo 1` again/);
  at.person("rm .git/index.lock");
  await at.rho.undo();
  expect(at.gitState()).toBe(before);
});

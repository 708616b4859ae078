// The release recorded no identity. What is at the path when this rho first runs there may still be another repository.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { adopt } from "../../app/project/adoption.ts";
import { findProject } from "../../app/project/project.ts";
import { statePath } from "../durability/state.ts";
import { openApp } from "../support/app.ts";
import { releasedProject } from "./fixture.ts";

const SET_UP = `
  save() { git add -A; git commit -qm "A change"; }
  reclone() { cd ..; rm -rf project; git clone -q "$1" project; cd project; }
  git init -q -b main ../theirs; (cd ../theirs; touch theirs; save)
  git init -q -b main ../ours; (cd ../ours; touch ours; save)`;

/** The release's state, and a project to which `command` happened after its last run. */
function afterRelease(command, { isRestored = false } = {}) {
  const at = releasedProject();
  // State whose log is older than its folder has been restored.
  const log = statePath(at, "audit.jsonl");
  writeFileSync(log, readFileSync(log, "utf8").replace(/"time":\d+/, `"time":${isRestored ? 1 : Date.now()}`));
  const env = { ...at.env, GIT_AUTHOR_NAME: "A", GIT_COMMITTER_NAME: "A", EMAIL: "a@example.com" };
  execFileSync("bash", ["-ec", `${SET_UP}\n${command}`], { cwd: at.root, env, stdio: "pipe" });
  return at;
}

async function found({ root, home }) {
  findProject({ cwd: root, home }, process.env); // As `rho sessions` does. Looking must not change the answer.
  await using app = await openApp({ cwd: root, home });
  const { generation } = app.generations.status();
  return [
    generation,
    (await app.proposals.standingPolicy()).policy,
    app.secrets.list().secrets.length,
    app.hosts.list(),
  ];
}
const ALL = [3, "same-permissions", 1, ["packages.example.org"]];

test.each([
  ["a clone", "reclone theirs"],
  ["a clone into the emptied folder", "find . -mindepth 1 -delete; git clone -q ../theirs ."],
  ["a new repository", "cd ..; rm -rf project; git init -q project; cd project; touch new; save"],
  ["a clone with a plugin of the same name", "reclone theirs; mkdir -p .rho/plugins; echo > .rho/plugins/notes.ts"],
])("%s gets nothing of it, until it adopts", async (_, command) => {
  using at = afterRelease(command);
  expect(await found(at)).toEqual([0, "ask", 0, []]);
  await adopt(findProject({ cwd: at.root, home: at.home }, process.env));
  expect(await found(at)).toEqual(ALL);
});

test.each([
  [
    "a folder with an older file, a new repository and no plugin left",
    "touch -d 2001-01-01 a; rm -r .rho rho.lock; git init -q; save",
  ],
  ["a clone that has only rho.lock", "cp rho.lock ../ours; (cd ../ours; save); reclone ours"],
  ["a clone into which a plugin was copied", "mv .rho ../kept; reclone ours; cp -r ../kept .rho"],
  [
    "a clone that has a plugin only on another branch",
    "cp .rho/plugins/sleeper.ts ../ours; (cd ../ours; git switch -qc side; save; git switch -q main); reclone ours",
  ],
  ["a repository with no commit yet", "cd ..; rm -rf project; git init -q project"],
])("%s keeps it", async (_, command) => {
  using at = afterRelease(command);
  expect(await found(at)).toEqual(ALL);
});

test("state that was brought from another machine is for the first project that opens it", async () => {
  using at = afterRelease("reclone ours", { isRestored: true });
  expect(await found(at)).toEqual(ALL);
});

test("a project that has moved takes it along, and leaves no copy to the newcomer", async () => {
  using at = afterRelease("cd ..; mv project moved; git clone -q theirs project");
  const moved = { root: join(at.base, "moved"), home: at.home };
  const adopted = await adopt(findProject({ cwd: moved.root, home: at.home }, process.env), at.root);
  expect(adopted).toMatchObject({ copied: false });
  expect([await found(moved), await found(at)]).toEqual([ALL, [0, "ask", 0, []]]);
});

// State belongs to a project, and not to whatever is at its path.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { adopt } from "../../app/project/adoption.ts";
import { openAuditLog } from "../../app/project/audit-log.ts";
import { normaliseRemote } from "../../app/project/identity/evidence.ts";
import { findProject } from "../../app/project/project.ts";
import { listProjectSessions } from "../../app/project/sessions.ts";
import { snapshot } from "../checkpoints/support.ts";
import { openApp } from "../support/app.ts";
import { startModel } from "../support/model.ts";
import { eventually, plugin, project } from "../support/rho.ts";
import { statePath } from "./state.ts";

const FUNCTIONS = `
  save() { echo "$1" > "$1.txt"; git add -A; git commit -qm "$1"; }
  repository() { git init -q -b main "$1"; (cd "$1"; save "$2 1"; save "$2 2"); }
  clear_out() { find . -mindepth 1 -delete; }
  reclone() { cd ..; rm -rf project; git clone -q "$@" project; cd project; }
  remote() { git remote set-url origin "$1"; }`;

/** An empty project, beside the repositories `ours` and `theirs`. */
function startPlace() {
  const at = project();
  const env = { ...at.env, GIT_AUTHOR_NAME: "A", GIT_COMMITTER_NAME: "A", EMAIL: "a@example.com" };
  const sh = (command) =>
    execFileSync("bash", ["-ec", `${FUNCTIONS}\n${command}`], { cwd: at.root, env, encoding: "utf8", stdio: "pipe" });
  sh("clear_out; repository ../ours ours; repository ../theirs theirs");
  const open = (more = {}) => openApp({ cwd: at.root, home: at.home, ...more });
  /** The standing policy, as a rho that starts now finds it. */
  async function policy(given = undefined) {
    await using app = await open();
    return (await app.proposals.standingPolicy(given)).policy;
  }
  const adoptHere = (from = undefined) => adopt(findProject({ cwd: at.root, home: at.home }, process.env), from);
  return { ...at, sh, open, policy, adopt: adoptHere };
}

const CLONE = "git clone -q ../ours .";
const HOSTED = `${CLONE}; remote https://ada:token@example.com/ada/ours`;

// rho is started after each step.
test.each([
  ["git init, the first commit and a clone of it", "touch a", "git init -q", "save a", "cp -r . ../x; reclone x"],
  ["git init and a commit in an empty folder", "true", "git init -q; save a"],
  ["a plain folder's first pull", "touch a", "git init -q; git pull -q ../ours"],
  [
    "an amended first commit, pruned, and a clone of it",
    "git init -q; save a",
    "git commit -q --amend -m b; git reflog expire --expire=now --all; git gc -q --prune=now",
    "mv ../project ../x; git clone -q ../x ../project",
  ],
  ["a rebase and an orphan branch", CLONE, "git rebase -q --root -f", "git switch -q --orphan pages; save p"],
  ["a clone after a start on an orphan branch", `${CLONE}; git switch -q --orphan pages; save p`, "reclone ours"],
  ["a deepened clone", 'git clone -q --depth 1 "file://$PWD/../ours" .', "git fetch -q --unshallow", "reclone ours"],
  ["a newer shallow clone", CLONE, '(cd ../ours; save c); reclone --depth 1 "file://$PWD/../ours"'],
  [
    "a changed remote, and a clone from there by ssh",
    HOSTED,
    "remote https://example.org/team/ours",
    "reclone ours; remote git@example.org:team/ours.git",
  ],
  ["a clone that lacks what was never pushed", `${CLONE}; save local`, "reclone ours"],
  ["deleting .git and starting history again", CLONE, "rm -rf .git", "git init -q", "save again"],
  ["deleting .git inside another repository", `${CLONE}; mkdir .rho; git init -q ..`, "rm -rf .git"],
  [
    "a worktree that is removed and added again",
    "git -C ../ours worktree add -q ../project",
    "cd ../ours; git worktree remove ../project; git worktree add -q --detach ../project",
  ],
])("state lasts through %s", async (_, first, ...steps) => {
  using at = startPlace();
  at.sh(first);
  await at.policy("all");
  for (const step of steps) {
    at.sh(step);
    expect([step, await at.policy()]).toEqual([step, "all"]);
  }
  expect(readFileSync(statePath(at, "identity.json"), "utf8")).not.toContain("token");
});

test.each([
  ["another repository", CLONE, "reclone theirs"],
  ["another repository from the same address", CLONE, "rm -rf ../ours; mv ../theirs ../ours; reclone ours"],
  ["a shallow clone of another", CLONE, 'reclone --depth 1 "file://$PWD/../theirs"'],
  ["a fork", HOSTED, "reclone ours; remote https://example.com/eve/ours"],
  ["a clone into the emptied folder", CLONE, "clear_out; git clone -q ../theirs ."],
  ["a copy into the emptied folder", CLONE, "clear_out; cp -r ../theirs/. ."],
  ["a copy over the folder", CLONE, "git clone -q ../theirs ../x; find . -type f -delete; cp -r ../x/. ."],
  ["a pull into the emptied folder", CLONE, "clear_out; git init -q", "git pull -q ../theirs"],
  ["another's .git among the old files", CLONE, "git clone -q ../theirs ../x; rm -rf .git; mv ../x/.git ."],
  ["a repository that was only fetched", `${CLONE}; git fetch -q ../theirs main:refs/remotes/t/main`, "reclone theirs"],
  ["a repository in place of a plain folder", "touch a", "reclone theirs"],
  ["a clone into an emptied plain folder", "touch a", "clear_out; git clone -q ../theirs ."],
  ["a plain folder in place of a repository", CLONE, "cd ..; rm -rf project; mkdir project"],
  ["another plain folder", "touch a", "cd ..; rm -rf project; mkdir project"],
  ["another repository with no commit", "git init -q", "cd ..; rm -rf project; git init -q project"],
])("%s starts empty, and adopting brings the state back", async (_, first, ...steps) => {
  using at = startPlace();
  at.sh(first);
  await at.policy("all");
  for (const step of steps) {
    await at.policy();
    at.sh(step);
  }
  expect(await at.policy()).toBe("ask");
  await at.adopt();
  expect(await at.policy()).toBe("all");
});

test("another repository gets nothing of the old one's, which follows it to its new place or back", async () => {
  using at = startPlace();
  await using model = await startModel([{ text: "Noted." }]);
  const saveTool = () => at.save("tool.ts", plugin("tool", "return 1;"));
  at.sh(CLONE);
  const repository = snapshot(join(at.root, ".git"));
  saveTool();
  {
    await using app = await at.open({ agent: true, approve: "all", model: "any", baseUrl: model.baseUrl });
    await app.rho.propose();
    await app.secrets.set("KEY", "a secret value");
    app.hosts.allow(["packages.example.org"]);
    await app.agent.prompt("Remember this.");
  }
  const found = async (cwd = at.root) => {
    // These two read the state without opening it, so they go first.
    const { sessions } = listProjectSessions(findProject({ cwd, home: at.home }, process.env), {});
    const events = await Array.fromAsync(
      openAuditLog(findProject({ cwd, home: at.home }, process.env)).read({ types: ["generation.activated"] }),
    );
    await using app = await at.open({ cwd });
    const lists = [sessions, events, app.secrets.list().secrets, app.hosts.list()];
    return [(await app.rho.call("tool")).ok, ...lists.map(({ length }) => length)];
  };
  const [all, nothing] = [
    [true, 1, 1, 1, 1],
    [false, 0, 0, 0, 0],
  ];
  const old = statePath(at);
  expect(snapshot(join(at.root, ".git"))).toEqual(repository);
  expect(at.sh("git status --porcelain")).toBe("?? .rho/\n?? rho.lock\n");

  at.sh("mv ../project ../moved; git clone -q ../theirs ../project");
  saveTool();
  expect(listProjectSessions(findProject({ cwd: at.root, home: at.home }, process.env), {}).sessions).toEqual([]);
  const { stderr } = await at.cli("status");
  expect(stderr.match(/Another project was at this path/g)).toHaveLength(1);
  expect(await found()).toEqual(nothing);
  {
    await using app = await at.open({ approve: "all" });
    expect(app.generations.emptyNotice()).toContain(`set aside in ${old}. If this is the same project, \`rho adopt\``);
    await app.rho.propose();
  }
  await expect(at.adopt()).rejects.toMatchObject({ code: "denied" });

  // Each of the two finds its own state among those that the path has had.
  const moved = join(at.base, "moved");
  expect(await at.json("-C", moved, "adopt", at.root)).toMatchObject({ generation: 1, copied: false });
  expect(await found(moved)).toEqual(all);
  expect(await found()).toEqual([true, 0, 1, 0, 0]);
  at.sh("mv ../project ../second; mv ../moved ../project");
  expect(await at.adopt(moved)).toMatchObject({ generation: 1, copied: false });
  expect(await found()).toEqual(all);
});

test("a project that comes back is told of its own state, and adopts that and not the newest", async () => {
  using at = startPlace();
  at.sh(CLONE);
  await at.policy("all");
  const own = statePath(at);
  at.sh("reclone theirs");
  await at.policy("same-permissions");
  at.sh("reclone ours");
  const warnings = [];
  await (await at.open({ onEvent: ({ message }) => warnings.push(message) })).close();
  expect(warnings).toEqual([expect.stringMatching(`Its own earlier approvals.* ${own}, and`)]);
  await at.adopt();
  expect(await at.policy()).toBe("all");
});

test("a rho that outlives its project neither calls nor approves for the next one, which starts beside it", async () => {
  using at = startPlace();
  at.sh(CLONE);
  at.save("tool.ts", plugin("tool", "return 1;"));
  await using app = await at.open({ approve: "all" });
  await app.rho.propose();
  at.sh("save tool; git clone -q . ../x; reclone x");
  expect(await app.rho.call("tool")).toEqual({ ok: true, output: 1 });

  at.sh("reclone theirs");
  at.save("theirs.ts", plugin("theirs", "return 2;"));
  expect(await app.rho.call("tool")).toMatchObject({ ok: false, error: { code: "project_replaced" } });
  const failures = [];
  app.parts.ctx.on("upkeep.failed", ({ message }) => failures.push(message));
  await app.proposals.watch();
  await eventually(() => expect(failures[0]).toContain("now holds another project"));
  expect(app.generations.status()).toMatchObject({ generation: 1, plugins: [{ name: "tool" }] });
  expect(existsSync(join(at.root, "rho.lock"))).toBe(false);
  await using next = await at.open();
  expect(next.generations.status()).toMatchObject({ generation: 0 });
});

test.each([
  ["rm -rf .git"],
  ["clear_out"],
  ["clear_out; git init -q; save new"],
  ["clear_out; git clone -q ../theirs ."],
])("after the agent's `%s`, an undo finds the checkpoint and brings the repository back", async (command) => {
  using at = startPlace();
  at.sh(CLONE);
  const log = at.sh("git log");
  await at.policy("all");
  {
    await using model = await startModel([{ calls: [{ tool: "sh" }] }, { text: "Done." }]);
    const tool = { name: "sh", description: "", parameters: { type: "object" }, run: () => at.sh(command) };
    const capabilities = [{ name: "sh", setup: (ctx) => void ctx.tool(tool) }];
    await using app = await at.open({ agent: true, capabilities, model: "any", baseUrl: model.baseUrl });
    expect(await app.agent.prompt("Start again.")).toEqual({ ok: true, output: "Done." });
  }
  const warnings = [];
  {
    await using app = await at.open({ onEvent: ({ message }) => message && warnings.push(message) });
    await app.rho.undo();
  }
  expect(warnings).toEqual([]);
  expect(at.sh("git log; git status --porcelain")).toBe(log);
  expect(await at.policy()).toBe("all");
});

test("a damaged identity is nobody's", async () => {
  using at = startPlace();
  at.sh(CLONE);
  await at.policy("all");
  const [state, file] = [statePath(at), statePath(at, "identity.json")];
  writeFileSync(file, '{ "version": 2 }');
  await expect(at.policy()).rejects.toMatchObject({ code: "newer_format" });
  writeFileSync(file, "{");
  expect(await at.policy()).toBe("ask");
  expect(await at.adopt(state)).toMatchObject({ from: at.root, copied: false });
  expect(await at.policy()).toBe("all");
});

test("the addresses of one repository are equal", () => {
  const addresses = ["https://u:p@Example.com/a/b.git/", "git@example.com:a/b", "ssh://git@example.com:22/a/b.git"];
  expect(new Set(addresses.map(normaliseRemote))).toEqual(new Set(["example.com/a/b"]));
  expect(["file:///a/b/.git", "/a/b", "/a/b.git"].map(normaliseRemote)).toEqual(["/a/b", "/a/b", "/a/b"]);
});

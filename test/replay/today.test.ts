// What a replay does when the new build asks for something that the recorded call didn't.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeFiles } from "../support/scratch.ts";
import { start, startServer } from "../trial/support.ts";
import { reviewCases, verdictsOf } from "./support.ts";

const READ = 'fs.readFileSync("in/a", "utf8")';

test("the record answers what it implies, even when the files have changed or gone", async () => {
  const t = await start({ "in/a": "A", "in/sub/b": "BB", "in/big": "x".repeat(200_000) });
  const stream = (path) => `Buffer.concat(await fs.createReadStream("${path}").toArray()).toString()`;
  const cases = {
    stat: [`return ${READ}.length;`, 'return fs.statSync("in/a").size;'],
    exists: [`return ${READ};`, `return fs.existsSync("in/a") && fs.existsSync("in") ? ${READ} : "none";`],
    stream: [`return ${READ};`, `return ${stream("in/a")};`],
    unstream: [`return ${stream("in/big")}.length;`, 'return fs.readFileSync("in/big").length;'],
    config: [`return ${READ};`, `return fs.existsSync("in/config") ? "configured" : ${READ};`],
    listed: ['return fs.readdirSync("in/sub").includes("c");', 'return fs.existsSync("in/sub/c");'],
    kinds: [
      'return fs.readdirSync("in", { withFileTypes: true }).map((one) => one.isDirectory());',
      'return fs.readdirSync("in").map((name) => fs.statSync("in/" + name).isDirectory());',
    ],
    hidden: [`return ${READ};`, `return fs.existsSync("in/config") ? "" : ${READ}.replace("A", "a");`],
  };
  const { replay } = await reviewCases(t, { permissions: { read: ["in/**"] } }, cases, () => {
    rmSync(join(t.root, "in"), { recursive: true });
    writeFiles(t.root, { "in/a": "changed", "in/sub/c": "" });
  });
  expect([replay.same, verdictsOf(replay)]).toEqual([7, { hidden: ["different", 'output was "A", and is now "a"'] }]);
});

test("files are compared by how they end up, on the record or side by side on today's, and none is written", async () => {
  const files = { "in/a": "A", "in/copy": "A", "in/old": "X", "in/config": "{}", "out/log": "one\n", "out/run": "" };
  const t = await start(files);
  const write = (name, text = READ) => `fs.writeFileSync("out/${name}", ${text});`;
  const cases = {
    source: [`return ${READ};`, 'return fs.readFileSync("in/copy", "utf8");'],
    broken: [write("b"), write("b", 'fs.readFileSync("in/copy", "utf8") + "!"')],
    append: ['fs.appendFileSync("out/log", "two\\n");', write("log", 'fs.readFileSync("out/log") + "two\\n"')],
    skip: [
      write("c", '"C"'),
      `if (!fs.existsSync("out/c") || String(fs.readFileSync("out/c")) !== "C") ${write("c", '"C"')}`,
    ],
    never: [write("d"), `if (!fs.existsSync("out/d")) ${write("d")}`],
    folder: ['fs.mkdirSync("out/e", { recursive: true });', 'fs.mkdirSync("out/f", { recursive: true });'],
    // Only the recorded content shows this one, and only the config file of today lets it run.
    past: [`return ${READ};`, `JSON.parse(fs.readFileSync("in/config", "utf8")); return ${READ}.replace("A", "");`],
    gone: ['return fs.readFileSync("in/old", "utf8");', 'return fs.readFileSync("in/copy", "utf8");'],
  };
  const permissions = { read: ["in/**", "out/**"], write: ["out/**"] };
  const { replay } = await reviewCases(t, { permissions }, cases, () => {
    writeFiles(t.root, { "in/a": "B", "in/copy": "B", "in/config": "{ }" });
    rmSync(join(t.root, "in/old"));
  });
  expect(verdictsOf(replay)).toEqual({
    broken: ["different", `on today's project, out/b was "B", and is now "B!"`],
    never: ["different", "on today's project, out/d is no longer written"],
    folder: ["different", "out/e is no longer made a folder", "out/f is now made a folder"],
    past: ["unknown", expect.stringContaining('output was "A", and is now "", on the recorded data')],
    gone: ["unknown", expect.stringContaining("the active version fails on today's project")],
  });
  expect(replay.calls.filter(({ usedToday }) => !usedToday).map(({ input }) => input.do)).toEqual(["folder"]);
  const left = ["b", "log"].map((name) => readFileSync(join(t.root, "out", name), "utf8"));
  expect([left, existsSync(join(t.root, "out/f"))]).toEqual([["A", "one\ntwo\n"], false]);
});

test("a granted program runs again, read-only and offline, so its evidence outlives a change of flags", async () => {
  const server = await startServer();
  const t = await start({ "a.txt": "A", "out/keep": "", ".env": "TOKEN=x" });
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=a", "-c", "user.email=a@a.test", ...args], { cwd: t.root });
  git("init", "-q");
  for (const subject of ["one", "two"]) git("commit", "-q", "--allow-empty", "-m", subject);
  const run = (program, ...args) => `(await call.exec("${program}", ${JSON.stringify(args)})).stdout`;
  const plugin = (version, log, other = "return 1;", exec = ["git", "node"]) => ({
    version,
    permissions: { exec, write: ["out/**"], net: [server.host], read: [".env"] },
    log: `return ${log};`,
    other,
  });
  await t.install(plugin("1.0.0", run("git", "log", "--format=%s", "-n2")));
  await t.output("log");
  await t.output("other");
  git("commit", "-q", "--allow-empty", "-m", "three");

  const swapped = run("git", "log", "-n2", "--format=%s");
  expect((await t.reviewed(plugin("1.0.1", swapped))).replay).toMatchObject({ same: 2, calls: [] });
  await t.approve();
  const { replay } = await t.reviewed(plugin("1.0.2", `${swapped}.split("\\n")[0]`));
  expect(replay.tools).toMatchObject([
    { tool: "log", different: 1 },
    { tool: "other", same: 1 },
  ]);
  expect(replay.calls[0].differences[0].diff).toContain("-three\n-two\n+three");
  const tell = async () => (await t.output("plugin_propose")).waiting[0].replay;
  expect(await tell()).toMatchObject({ different: 1 });

  const script = `try { console.log(fs.readFileSync(".env", "utf8")) } catch {}
    fetch("${server.url}").catch(() => {}); fs.writeFileSync("out/new", "")`;
  const tried = plugin("1.0.3", run("cat", "a.txt"), `return ${run("node", "-e", script)};`, ["git", "node", "cat"]);
  const refused = (await t.reviewed(tried)).replay;
  expect([refused.unknown, server.requests, existsSync(join(t.root, "out/new"))]).toEqual([2, [], false]);
  expect(JSON.stringify(refused)).toContain("a replay can't run cat, which is not approved yet");
  const peek = plugin(
    "1.0.4",
    swapped,
    `return ${run("node", "-p", 'try { fs.readFileSync(".env", "utf8") } catch { "no" }')};`,
  );
  expect((await t.reviewed(peek)).replay.calls[0].differences[0].text).toMatch(
    /, output was 1, and is now "(no)?\\n"$/,
  );
  // The agent chose that command, so it is not told how it went.
  expect(await tell()).toMatchObject({ same: 1, different: 0, unknown: 1 });
});

test("unapproved code gets no file of keys from today, and the agent learns nothing of today's storage", async () => {
  const t = await start({ "in/a": "A", "in/.env": "TOKEN=abc" });
  const cases = {
    absent: ["return 1;", 'return (await call.storage.get("setting")) ?? 1;'],
    store: Array(2).fill('await call.storage.set("private", "abc");'),
    key: ["return 1;", 'return fs.readFileSync("in/.env", "utf8").includes("abc") ? 1 : 2;'],
    hit: ["return 1;", 'return (await call.storage.get("private")) === "abc" ? 1 : 2;'],
    miss: ["return 1;", 'return (kept = await call.storage.get("private"));'],
    later: ["return 1;", "return kept;"],
  };
  const { replay } = await reviewCases(
    t,
    { top: "let kept: any;", permissions: { read: ["in/**", "in/.env"] } },
    cases,
  );
  expect(verdictsOf(replay)).toEqual({
    key: ["unknown", "a replay can't give in/.env, a file of keys, to unapproved code"],
    miss: ["different", `on today's project, output was 1, and is now "abc"`],
    later: ["different", 'output was 1, and is now "abc"'],
  });
  const [told] = (await t.output("plugin_propose")).waiting;
  expect(told.replay).toMatchObject({ same: 2, different: 0, unknown: 4 });
  expect(JSON.stringify(told)).not.toContain("abc");
});

test("a build can't carry a file of keys from the call that read it to one that the agent is shown", async () => {
  const t = await start({ ".env": "private words" });
  const cases = {
    key: ['fs.readFileSync(".env");', 'kept = fs.readFileSync(".env", "utf8"); await call.storage.set("own", kept);'],
    later: ["return 1;", 'return kept ?? (await call.storage.get("own")) ?? "nothing";'],
  };
  await reviewCases(t, { top: "let kept: any;", permissions: { read: [".env"] } }, cases);
  const told = JSON.stringify((await t.output("plugin_propose")).waiting);
  expect([told.includes("nothing"), told.includes("private words")]).toEqual([true, false]);
});

test("what the record doesn't show of a changed path or key is not taken from the call's own result", async () => {
  const names = ["file", "dir/a", "dir2/a", "built/stale", "built2/stale", "there", "taken", "touched"];
  const t = await start(Object.fromEntries(names.map((name) => [`w/${name}`, name])));
  const [clear, build] = [
    (dir) => `fs.rmSync("${dir}", { recursive: true });`,
    (dir) => `fs.mkdirSync("${dir}", { recursive: true });`,
  ];
  const write = (path, flag) => `try { fs.writeFileSync("${path}", "x", { flag: "${flag}" }); } catch { return "no"; }`;
  const [set, remove] = [
    (key) => `await call.storage.set("${key}", 1);`,
    (key) => `await call.storage.delete("${key}");`,
  ];
  const cases = {
    copied: ['fs.renameSync("w/file", "w/b");', 'fs.copyFileSync("w/file", "w/b"); fs.unlinkSync("w/file");'],
    folder: Array(2).fill('fs.renameSync("w/dir", "w/moved");'),
    emptied: ['fs.renameSync("w/dir2", "w/moved2");', `${clear("w/dir2")} fs.mkdirSync("w/moved2");`],
    stale: [clear("w/built") + build("w/built"), build("w/built")],
    byName: [
      clear("w/built2") + build("w/built2"),
      'for (const name of fs.readdirSync("w/built2")) fs.rmSync("w/built2/" + name);',
    ],
    forced: ['try { fs.unlinkSync("w/none"); } catch {}', 'fs.rmSync("w/none", { force: true });'],
    unforced: ['fs.rmSync("w/none2", { force: true });', 'fs.rmSync("w/none2");'],
    exclusive: [write("w/there", "w"), write("w/there", "wx")],
    overwrites: [write("w/taken", "wx"), write("w/taken", "w")],
    touch: ['fs.utimesSync("w/touched", 5, 5);', ""],
    slash: ['fs.readFileSync("w/touched");', 'fs.readFileSync("w/touched/");'],
    once: [set("k:1"), `if (!(await call.storage.get("k:1"))) ${set("k:1")}`],
    scratch: ["", set("k:2") + remove("k:2")],
    deletes: ["", remove("k:3")],
  };
  const { replay } = await reviewCases(t, { permissions: { read: ["w/**"], write: ["w/**"] } }, cases);
  expect(Object.fromEntries(replay.calls.map(({ input, verdict }) => [input.do, verdict]))).toEqual({
    ...{ emptied: "different", overwrites: "different", touch: "different", slash: "different" },
    ...{ stale: "unknown", unforced: "unknown", exclusive: "unknown", once: "unknown", deletes: "unknown" },
  });
});

test("new SQL runs on a copy of today's database", async () => {
  const t = await start({ "db/keep": "" });
  const top = `import { DatabaseSync } from "node:sqlite";
    function using<T>(work: (db: DatabaseSync) => T): T { const db = new DatabaseSync("db/a.db"); try { return work(db); } finally { db.close(); } }`;
  const all = (sql) => `return using((db) => db.prepare("${sql}").all());`;
  const exec = (sql) => `using((db) => db.exec("${sql}"));`;
  const cases = {
    create: Array(2).fill(exec("CREATE TABLE t (n); INSERT INTO t VALUES (1), (2)")),
    spelt: [all("SELECT n FROM t"), all("select t.n from t")],
    filtered: [all("SELECT n FROM t"), all("SELECT n FROM t WHERE n > 1")],
    insert: [exec("INSERT INTO t VALUES (3)"), exec("BEGIN; INSERT INTO t (n) VALUES (3); COMMIT")],
    wrong: [exec("INSERT INTO t VALUES (4)"), exec("INSERT INTO t VALUES (5)")],
    random: [
      exec("CREATE TABLE IF NOT EXISTS r (n); INSERT INTO r VALUES (random())"),
      exec("INSERT INTO r SELECT random()"),
    ],
    spent: [exec("DELETE FROM t WHERE n = 2"), exec("DELETE FROM t WHERE n = 20")],
  };
  let before = Buffer.alloc(0);
  const { replay } = await reviewCases(t, { top, permissions: { read: ["db/**"], write: ["db/**"] } }, cases, () => {
    before = readFileSync(join(t.root, "db/a.db"));
  });
  expect(verdictsOf(replay)).toEqual({
    filtered: ["different", `on today's project, output had 3 items, and now has 2; {"n":1} is gone`],
    wrong: ["different", "on today's project, db/a.db differs, and is not text"],
    random: ["unknown", expect.stringContaining("varies from run to run")],
    spent: ["unknown", expect.stringContaining("n = 20")],
  });
  expect(readFileSync(join(t.root, "db/a.db"))).toEqual(before);
});

test("a new filter is not cleared on today's project once what it would drop is gone", async () => {
  const t = await start({ "in/a": "", "in/b": "" });
  const list = (...args) => `return (await call.exec("ls", ${JSON.stringify(args)})).stdout;`;
  const cases = { filter: [list("in"), list("--ignore=b", "in")], spelt: [list("-r", "in"), list("--reverse", "in")] };
  const { replay } = await reviewCases(t, { permissions: { exec: ["ls"] } }, cases, () => {
    rmSync(join(t.root, "in/b"));
    writeFiles(t.root, { "in/c": "" });
  });
  expect(verdictsOf(replay)).toEqual({
    filter: ["unknown", expect.stringContaining("no longer has what this call found")],
  });
});

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, globSync, mkdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { LIMITS } from "../../capabilities/checkpoints/limits.ts";
import { snapshot, startProject } from "./support.ts";

/** Lowers some limits until the result is disposed. */
function withLimits(lower) {
  const usual = { ...LIMITS };
  Object.assign(LIMITS, lower);
  return { [Symbol.dispose]: () => void Object.assign(LIMITS, usual) };
}

test("without git, an undo puts back every kind of file, and can itself be undone", async () => {
  await using at = await startProject({
    "a.txt": "a\n",
    "dir/b.txt": "b",
    swap: "file",
    "tool.sh": "",
    "moved/x": "x",
  });
  at.person(`mkdir empty locked; ln -s a.txt link; ln -s /etc outside; chmod 755 tool.sh; head -c 3000000 /dev/urandom > big
    echo raw > "$(printf 'caf\\351')"; mkdir "$(printf 'd\\377')"; echo in > "$(printf 'd\\377')/f"; echo > locked/f; chmod 555 locked`);
  const before = snapshot(at.root);
  await at.work(`echo A > a.txt; rm -r dir empty link outside swap big caf* d?; mkdir -p swap/in new/deep; echo > swap/in/f
    echo > dir; chmod 644 tool.sh; mv moved there; ln -s there moved; chmod 755 locked; rm -r locked; echo > "$(printf 'n\\nl')"`);
  const after = snapshot(at.root);

  const plan = await at.rho.planUndo();
  expect(snapshot(at.root)).toEqual(after);
  expect(plan.files).toContainEqual({ path: "a.txt", status: "changed", diff: "@@ -1,1 +1,1 @@\n-A\n+a" });
  expect(plan.files).toContainEqual({ path: "tool.sh", status: "changed", note: "mode 644 to 755" });
  const { redo } = await at.rho.undo({ digest: plan.digest });
  expect(snapshot(at.root)).toEqual(before);
  await at.rho.undo({ checkpoint: redo });
  expect(snapshot(at.root)).toEqual(after);
  await at.rho.undo();
  expect(snapshot(at.root)).toEqual(before);
  at.person("chmod 755 locked");
});

test("each undo goes one step further back, past work that changed nothing", async () => {
  await using at = await startProject({ f: "0" });
  await expect(at.rho.undo()).rejects.toMatchObject({ code: "no_checkpoint" });
  for (const command of ["printf 1 > f", "cat f; touch f", "printf 2 > f", "printf 3 > f; touch g; rm g", "true"])
    await at.work(command);
  const seen = [];
  for (let step = 0; step < 3; step++) seen.push((await at.rho.undo()).checkpoint, at.read("f"));
  expect(seen).toEqual([3, "2", 2, "1", 1, "0"]);
  await expect(at.rho.undo()).rejects.toThrow(
    "There is no turn or call to undo. `rho undo 6` takes the last undo back.",
  );
  await expect(at.rho.undo({ checkpoint: 9 })).rejects.toMatchObject({ code: "no_checkpoint" });
  await at.rho.undo({ checkpoint: 4 });
  expect(at.read("f")).toBe("3");
  const { checkpoints } = await at.rho.checkpoints();
  expect(checkpoints.filter(({ undone }) => !undone).map(({ checkpoint }) => checkpoint)).toEqual([1, 2, 3, 7]);
});

test("what a person changed since stays, and is named, unless they ask for it to go", async () => {
  await using at = await startProject({ both: "0", between: "0", theirs: "0", gone: "0", agents: "0" });
  await at.work("for f in both between agents; do printf 1 > $f; done; rm gone; mkdir made; echo > made/a");
  at.write({ between: "mine" });
  await at.work("printf 2 > between");
  at.write({ both: "mine", theirs: "mine", gone: "mine", "made/mine": "mine" });

  const undone = await at.rho.undo({ checkpoint: 1 });
  expect(undone.kept.map(({ path }) => path).sort()).toEqual(["between", "both", "gone"]);
  expect(["both", "between", "theirs", "gone", "made/mine"].map(at.read)).toEqual(Array(5).fill("mine"));
  expect([at.read("agents"), existsSync(join(at.root, "made/a"))]).toEqual(["0", false]);

  const overwritten = await at.rho.undo({ checkpoint: 1, overwrite: true });
  expect(overwritten.files.map(({ path, overwrites }) => [path, overwrites])).toEqual(
    ["between", "both", "gone"].map((path) => [path, true]),
  );
  expect(["both", "between", "gone", "theirs"].map(at.read)).toEqual(["0", "0", "0", "mine"]);
  await at.rho.undo({ checkpoint: overwritten.redo });
  expect(["both", "between", "gone"].map(at.read)).toEqual(Array(3).fill("mine"));
});

test("a save between the diff and the yes stops the undo", async () => {
  await using at = await startProject({ f: "0", g: "0" });
  await at.work("printf 1 > f; printf 1 > g");
  const { digest } = await at.rho.planUndo();
  at.write({ f: "2" }); // The same size, and maybe the same tick of the clock.
  await expect(at.rho.undo({ digest })).rejects.toMatchObject({ code: "stale" });
  expect(["f", "g"].map(at.read)).toEqual(["2", "1"]);
});

test("some files can be put back alone, and the rest of the turn later", async () => {
  await using at = await startProject({ ".env": "KEY=sk-live-4f9a8b7c6d5e", "src/a": "0" });
  await at.work("rm .env; printf 1 > src/a");
  await expect(at.rho.undo({ only: ["typo"] })).rejects.toThrow("No turn or call has changed typo since checkpoint 1.");
  const undone = await at.rho.undo({ only: [".env"] });
  expect(JSON.stringify(undone)).not.toContain("sk-live");
  expect([".env", "src/a"].map(at.read)).toEqual(["KEY=sk-live-4f9a8b7c6d5e", "1"]);
  expect(await at.rho.undo()).toMatchObject({ checkpoint: 1, files: [{ path: "src/a" }] });
});

test("an undo writes nothing through a link that has taken a folder's place", async () => {
  await using at = await startProject({ "dir/f": "0" });
  await at.work("rm dir/f");
  at.person("rmdir dir; mkdir ../elsewhere; ln -s ../elsewhere dir");
  expect((await at.rho.undo({ overwrite: true })).kept).toEqual([{ path: "dir/f", why: "dir is in its way." }]);
  expect(snapshot(join(at.base, "elsewhere"))).toEqual({});
});

const sql = (text) => `${process.execPath} -e "new (require('node:sqlite').DatabaseSync)('app.db').exec('${text}')"`;
const NEW_DATABASE = "PRAGMA journal_mode = WAL; CREATE TABLE t (v); CREATE INDEX i ON t (v); INSERT INTO t VALUES (1)";

function rowsOf({ root }) {
  using db = new DatabaseSync(join(root, "app.db"));
  expect(db.prepare("PRAGMA integrity_check").get()).toEqual({ integrity_check: "ok" });
  return db
    .prepare("SELECT v FROM t")
    .all()
    .map(({ v }) => v);
}

/** Another process that runs a statement, and keeps the database open. */
async function holdDatabase({ root }, text) {
  const script = `globalThis.db = new (require("node:sqlite").DatabaseSync)("app.db"); db.exec("${text}"); console.log(); process.stdin.resume().on("end", () => db.close())`;
  const child = spawn(process.execPath, ["-e", script], { cwd: root, stdio: ["pipe", "pipe", "ignore"] });
  const ended = once(child, "exit");
  await once(child.stdout, "data");
  async function stop(signal) {
    if (signal) child.kill(signal);
    else child.stdin.end();
    await ended;
  }
  return { pid: child.pid, stop, [Symbol.asyncDispose]: () => stop("SIGKILL") };
}

test("a database stays while a program has it open, and then goes back whole", async () => {
  await using at = await startProject();
  at.person(sql(NEW_DATABASE));
  await using server = await holdDatabase(at, "INSERT INTO t VALUES (2)");
  await at.work(sql("SELECT * FROM t"));
  expect(await at.rho.checkpoints()).toEqual({ checkpoints: [] });
  await at.work(sql("DELETE FROM t")); // This changes the log alone.
  expect(await at.rho.undo({ overwrite: true })).toMatchObject({
    files: [],
    kept: [{ path: "app.db", why: `Process ${server.pid} (node) has it open. Stop that, and undo again.` }],
  });
  await server.stop();
  at.person(sql("INSERT INTO t VALUES (3)"));
  expect(await at.rho.undo()).toMatchObject({ files: [], canOverwrite: true });
  const { redo } = await at.rho.undo({ overwrite: true, only: ["app.db"] });
  expect(rowsOf(at)).toEqual([1, 2]);
  await at.rho.undo({ checkpoint: redo, overwrite: true });
  expect(rowsOf(at)).toEqual([3]);
});

test("a database doesn't go back under a newer log", async () => {
  await using at = await startProject();
  at.person(sql(NEW_DATABASE));
  await at.work(sql("DELETE FROM t"));
  await using server = await holdDatabase(at, "INSERT INTO t VALUES (2)");
  await server.stop("SIGKILL");
  const { files, kept } = await at.rho.undo();
  expect([files, kept.map(({ path }) => path).sort()]).toEqual([[], ["app.db", "app.db-shm", "app.db-wal"]]);
  const { redo } = await at.rho.undo({ overwrite: true });
  expect(rowsOf(at)).toEqual([1]);
  await at.rho.undo({ checkpoint: redo });
  expect(rowsOf(at)).toEqual([2]);
});

test("sources beside a Python environment's own files are kept", async () => {
  await using at = await startProject({ "app/pyvenv.cfg": "", "app/bin/python": "", "app/main.py": "code" });
  await at.work("rm app/main.py");
  await at.rho.undo();
  expect(at.read("app/main.py")).toBe("code");
});

test("the root stands for every file, and for nothing of git's", async () => {
  await using at = await startProject({ "a/b": "0" }, { git: true });
  await at.work("git branch first");
  await at.work("echo 1 > a/b; git branch made");
  expect(await at.rho.undo({ only: ["."] })).toMatchObject({
    only: ["."],
    earlier: 1,
    files: [{ path: "a/b" }],
    git: [],
  });
});

test("work whose changes can't be recorded says so, and can be undone later", async () => {
  await using at = await startProject({ f: "0" });
  const contents = join(at.app.project.state, "contents");
  await at.work(`head -c 3M /dev/urandom > f; rm -rf ${contents}; touch ${contents}`);
  expect(at.warnings()).toEqual([expect.stringMatching(/can't be recorded yet, but the copies.*free some space/)]);
  rmSync(contents);
  mkdirSync(contents);
  await at.rho.undo({ overwrite: true });
  expect(at.read("f")).toBe("0");
});

test("what can be regenerated is left out and named, but not what git tracks in there", async () => {
  const files = { "fixtures/node_modules/a.js": "0", ".gitignore": "/node_modules\n" };
  await using at = await startProject(files, { git: true });
  at.write({
    "node_modules/x/i.js": "package",
    "target/CACHEDIR.TAG": "",
    "target/bin": "product",
    "env/pyvenv.cfg": "",
    "env/lib": "",
  });
  at.write({ "fixtures/node_modules/a.js": "mine" });
  await at.work("rm -r node_modules target fixtures env/pyvenv.cfg");
  const { uncovered } = await at.rho.undo();
  expect(uncovered.map(({ path }) => path)).toEqual(expect.arrayContaining(["node_modules/", "target/"]));
  expect(at.read("fixtures/node_modules/a.js")).toBe("mine");
  expect(existsSync(join(at.root, "env/lib"))).toBe(true); // It came into view, but the command didn't make it.
  const stored = globSync(join(at.home, "projects/*/checkpoints.db*")).map((file) => readFileSync(file, "latin1"));
  expect(stored.join()).not.toMatch(/package|product/);
});

test("a file too large to copy outlasts its deletion, and a loss is named", async () => {
  await using at = await startProject({ "deleted.bin": "first", "patched.bin": "" });
  for (const name of ["deleted.bin", "patched.bin"]) truncateSync(join(at.root, name), LIMITS.fileBytes + 1);
  await at.work("rm deleted.bin; echo more >> patched.bin");
  expect(at.warnings()).toEqual([
    "Checkpoints can't fully cover deleted.bin, patched.bin: too large to copy, so a deletion can be undone, but not a change in place.",
    "rho has no copy of what was in patched.bin, so this change can't be undone.",
  ]);
  expect(await at.rho.undo()).toMatchObject({ files: [{ path: "deleted.bin" }], uncovered: [{ path: "patched.bin" }] });
  expect(statSync(join(at.root, "deleted.bin")).size).toBe(LIMITS.fileBytes + 1);
  expect(at.person("head -c 5 deleted.bin")).toBe("first");
});

test("a folder past the limit on files is named before and after it is lost", async () => {
  using _limits = withLimits({ entries: 10 });
  await using at = await startProject(Object.fromEntries(Array.from({ length: 11 }, (_, n) => [`data/${n}`, ""])));
  await at.work("rm -r data");
  expect(at.warnings()).toEqual([
    expect.stringContaining("can't fully cover data/: past the limit"),
    "rho has no copy of what was in data/, so this change can't be undone.",
  ]);
  expect(await at.rho.planUndo()).toMatchObject({ isEmpty: true, uncovered: [{ path: "data/" }] });
});

test("old checkpoints are pruned, and their space comes back", async () => {
  using _limits = withLimits({ alwaysKept: 2, historyBytes: 5 * 2 ** 20 });
  await using at = await startProject();
  const versions = [];
  for (let turn = 0; turn < 6; turn++) {
    await at.work("head -c 2000000 /dev/urandom > big; head -c 100000 /dev/urandom > small");
    versions.push(snapshot(at.root));
  }
  await at.app.parts.checkpoints.collect();
  expect((await at.rho.checkpoints()).checkpoints.map(({ checkpoint }) => checkpoint)).toEqual([5, 6]);
  expect(Number(at.person(`du -sk "${at.app.project.state}"/c* | awk '{ sum += $1 } END { print sum }'`))).toBeLessThan(
    6500,
  );
  await at.rho.undo({ checkpoint: 5 });
  expect(snapshot(at.root)).toEqual(versions[3]);
});

test("a damaged copy is never written, and the rest comes back", async () => {
  await using at = await startProject({ big: "x".repeat(2 ** 21), small: "0" });
  await at.work("echo 1 > big; echo 1 > small");
  const [copy] = globSync(join(at.home, "projects/*/contents/*"));
  writeFileSync(copy, "y".repeat(2 ** 21));
  await expect(at.rho.undo()).rejects.toMatchObject({
    code: "undo_incomplete",
    message: expect.stringContaining("big (rho's copy"),
  });
  expect(Object.keys(snapshot(at.root)).filter((name) => !name.startsWith(".rho/"))).toEqual([".rho", "big", "small"]);
  expect(["big", "small"].map(at.read)).toEqual(["1\n", "0"]);
});

test("work doesn't start if no copy can be kept", async () => {
  await using at = await startProject({ f: "0" });
  writeFileSync(join(at.app.project.state, "contents"), "");
  const result = await at.rho.call("sh", { command: "rm f" });
  expect([result.error?.code, at.read("f")]).toEqual(["state_unwritable", "0"]);
  rmSync(join(at.app.project.state, "contents"));
  await at.work("rm f");
  await at.rho.undo();
  expect(at.read("f")).toBe("0");
});

test("after any work by two processes, going back to a checkpoint gives the files from before it", async () => {
  const path = fc.constantFrom("a", "b", "a/a", "a/b", "b/a", "a/a/a");
  const command = fc.oneof(
    fc.tuple(path, fc.nat(2)).map(([to, text]) => `mkdir -p $(dirname ${to}) && echo ${text} > ${to}`),
    path.map((gone) => `rm -r ${gone}`),
    path.map((made) => `mkdir -p ${made}`),
    path.map((changed) => `chmod g+w ${changed}`),
    fc.tuple(path, path).map(([from, to]) => `mv ${from} ${to}`),
    fc.tuple(path, path).map(([from, to]) => `rm -rf ${to} && ln -s $PWD/${from} ${to}`),
  );
  const step = fc.oneof(
    { weight: 3, arbitrary: fc.array(command, { minLength: 1, maxLength: 4 }) },
    { weight: 1, arbitrary: fc.nat() },
  );
  await using at = await startProject();
  await using other = await at.open();
  const before = new Map();
  for (const [index, next] of (await fc.sample(step, { seed: 12, numRuns: 120 })).entries()) {
    const { rho } = index % 3 === 0 ? other : at.app;
    const [files, known] = [snapshot(at.root), [...before.keys()]];
    if (Array.isArray(next))
      await rho.call("sh", { command: `${next.map((one) => `{ ${one}; } || true`).join("\n")}` });
    else if (known.length > 0) {
      const checkpoint = known[next % known.length];
      expect(await rho.undo({ checkpoint })).toMatchObject({ kept: [], uncovered: [] });
      expect(snapshot(at.root)).toEqual(before.get(checkpoint));
    }
    const latest = (await rho.checkpoints()).checkpoints.at(-1)?.checkpoint;
    if (latest !== undefined && !before.has(latest)) before.set(latest, files);
    else expect(snapshot(at.root)).toEqual(files);
  }
  expect(before.size).toBeGreaterThan(50);
});

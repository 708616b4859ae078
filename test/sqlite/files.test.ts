// Databases in the project's files: permissions, other programs, and rho's promises about a call.
import * as fs from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { HELPERS, NOTES, startProgram, startRunners, WAL_NOTES } from "./support.ts";

const rho = await startRunners({
  reader: 'permissions: { read: ["data/*.db"] },',
  hasty: 'permissions: { read: ["data/**"], write: ["data/**"] }, limits: { timeoutMs: 500 },',
  writer: 'permissions: { read: ["data/**"], write: ["data/**"], tools: ["reader"] },',
});
afterAll(() => rho[Symbol.asyncDispose]());
beforeEach(rho.emptyData);

const OPEN = "const db = open('data/a.db');";
const READ = `${OPEN} return column(db, 'select text from notes');`;
const ADD = `${OPEN} db.prepare("insert into notes values (?)").run("second");`;
const MODES = Object.entries({ "a rollback journal": NOTES, "a write-ahead log": WAL_NOTES });

describe.for(MODES)("a database with %s", ([, sql]) => {
  beforeEach(() => rho.create("data/a.db", sql));

  test("is read with no byte changed and no file left, and a write says which permission it lacks", async () => {
    const before = rho.list("data");
    for (const name of ["reader", "writer"]) expect(await rho.run(name, READ)).toEqual(["first"]);
    const mode = await rho.run("reader", `${OPEN} return column(db, "pragma journal_mode");`);
    expect((await rho.attempt("reader", ADD)).error).toEqual({
      code: "denied",
      message:
        'Plugin "reader" may not write data/a.db. Add a glob that covers "data/a.db" to its permissions.write and propose it again.',
    });
    expect(rho.list("data")).toEqual(before);
    expect(mode).toEqual(rho.read("data/a.db", "pragma journal_mode"));
  });

  test("keeps no write of a call that fails, and an undo takes back one that succeeds", async () => {
    const before = rho.list("data");
    for (const failure of [
      "throw new ToolError('no')",
      "db.close(); fs.statSync('data/a.db'); throw new ToolError('no')",
    ])
      expect((await rho.attempt("writer", ADD + failure)).ok).toBe(false);
    const afterTool = `${ADD} throw new ToolError(String(await call.tool("reader", input.nested)));`;
    const { error } = await rho.attempt("writer", afterTool, { nested: { code: HELPERS + READ } });
    expect(error.message).toBe("first,second");
    expect(rho.list("data")).toEqual(before);

    const { ino } = fs.statSync(rho.at("data/a.db"));
    await rho.run("writer", `${ADD} db.exec("begin; insert into notes values ('never committed')");`);
    expect([fs.readdirSync(rho.at("data")), fs.statSync(rho.at("data/a.db")).ino]).toEqual([["a.db"], ino]);
    expect(rho.read("data/a.db")).toEqual(["first", "second"]);
    await rho.undo();
    expect(rho.list("data")).toEqual(before);
  });

  test("loses no write of calls that run at once", async () => {
    const addNext = `${OPEN} const [n] = column(db, "select count(*) from notes"); db.prepare("insert into notes values (?)").run(n);`;
    await Promise.all([1, 2, 3].flatMap(() => [rho.run("writer", addNext), rho.run("reader", READ)]));
    expect(rho.read("data/a.db")).toEqual(["first", 1, 2, 3]);
  });

  test("is read and written while another program keeps writing to it", async () => {
    const keepWriting = `let n = 0; setInterval(() => db.prepare("insert into notes values (?)").run(++n), 2)`;
    const count = `${OPEN} let last = 0; for (let i = 0; i < 300; i++) {
      const { rows, highest } = db.prepare("select count(*) as rows, ifnull(max(text), 0) as highest from notes where text + 0 > 0").get();
      if (rows !== highest || rows < last) throw new ToolError("torn"); last = rows; }`;
    {
      await using _program = await startProgram(rho.at("data/a.db"), keepWriting);
      await rho.run("reader", count);
      await rho.run("writer", ADD);
    }
    const texts = rho.read("data/a.db");
    expect(texts).toContain("second");
    expect(texts.filter(Number)).toEqual(texts.filter(Number).map((_, at) => at + 1));
    expect(rho.read("data/a.db", "pragma integrity_check")).toEqual(["ok"]);
  });
});

test("rows that are only in the log are read, with or without its index, and no byte changes", async () => {
  rho.create("data/a.db", WAL_NOTES);
  await using _program = await startProgram(rho.at("data/a.db"), `db.exec("insert into notes values ('logged')")`);
  for (const suffix of ["", "-wal"]) fs.copyFileSync(rho.at(`data/a.db${suffix}`), rho.at(`data/b.db${suffix}`));
  const before = rho.list("data");
  expect(await rho.run("reader", READ)).toEqual(["first", "logged"]);
  expect(await rho.run("reader", READ.replace("a.db", "b.db"))).toEqual(["first", "logged"]);
  expect(rho.list("data")).toEqual(before);
});

test("a failed call keeps what it committed to a database that another program has open, and nothing else", async () => {
  rho.create("data/a.db", WAL_NOTES);
  await using _program = await startProgram(rho.at("data/a.db"));
  await rho.attempt("writer", `${ADD} db.exec("begin; delete from notes"); throw new ToolError("no");`);
  expect(rho.read("data/a.db")).toEqual(["first", "second"]);
});

test("a timeout in a transaction leaves such a database readable, and without that transaction", async () => {
  rho.create("data/a.db");
  using _holder = new DatabaseSync(rho.at("data/a.db"));
  const spill = `${ADD} db.exec("pragma cache_size = 1; begin; insert into notes values (zeroblob(1e6))");
    db.exec("with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n");`;
  expect((await rho.attempt("hasty", spill)).error.code).toBe("timeout");
  expect(fs.readdirSync(rho.at("data"))).toEqual(["a.db"]);
  expect(await rho.run("reader", READ)).toEqual(["first", "second"]);
});

test("taking back a write that a tool has seen doesn't cut off a program that has the database open", async () => {
  rho.create("data/a.db");
  await using _program = await startProgram(rho.at("data/a.db"));
  const { ino } = fs.statSync(rho.at("data/a.db"));
  await rho.attempt("writer", `${ADD} await call.tool("reader", { code: "" }); throw new ToolError("no");`);
  expect([rho.read("data/a.db"), fs.statSync(rho.at("data/a.db")).ino]).toEqual([["first"], ino]);
});

test("a connection sees what another program writes after it was opened", async () => {
  rho.create("data/a.db", WAL_NOTES);
  const waitForRow = `${OPEN} column(db, "select * from notes"); call.progress("open");
    while (column(db, "select * from notes").length < 2) await new Promise((resolve) => setTimeout(resolve, 5));`;
  const onEvent = ({ type }) => type === "tool.progress" && rho.create("data/a.db", "insert into notes values (2)");
  await using watching = await rho.open({
    capabilities: [{ name: "watcher", setup: (ctx) => void ctx.on("*", onEvent) }],
  });
  expect(await watching.call("reader", { code: HELPERS + waitForRow })).toMatchObject({ ok: true });
});

test("node:fs and node:sqlite see each other's writes, in the project and in os.tmpdir()", async () => {
  const code = `const seen = [];
    for (const folder of ["data/new", os.tmpdir() + "/new"]) {
      fs.mkdirSync(folder);
      const db = open(folder + "/a.db");
      db.exec(input.sql);
      fs.copyFileSync(folder + "/a.db", folder + "/b.db");
      db.exec("insert into notes values ('second')");
      const [again, copy] = [open(folder + "/a.db", { readOnly: true }), open(folder + "/b.db")];
      seen.push(column(again, "select * from notes"), column(copy, "select * from notes"));
      for (const one of [db, again, copy]) one.close();
      fs.rmSync(folder + "/b.db");
      seen.push(column(open(folder + "/b.db"), "select name from sqlite_schema"));
    }
    return seen;`;
  const each = [["first", "second"], ["first"], []];
  expect(await rho.run("writer", code, { sql: NOTES })).toEqual([...each, ...each]);
  expect(fs.readdirSync(rho.at("data/new"))).toEqual(["a.db", "b.db"]);
  expect(rho.read("data/new/a.db")).toEqual(["first", "second"]);
});

test("a folder that was replaced since the last call is seen afresh", async () => {
  rho.create("data/a.db");
  expect(await rho.run("reader", READ)).toEqual(["first"]);
  fs.rmSync(rho.at("data"), { recursive: true });
  fs.mkdirSync(rho.at("data"));
  rho.create("data/a.db", NOTES.replace("first", "new"));
  expect(await rho.run("reader", READ)).toEqual(["new"]);
});

test("a database and its statements stay usable from one call to the next", async () => {
  rho.create("data/a.db");
  const code = `globalThis.add ??= open("data/a.db").prepare("insert into notes values (?)"); return add.run(input.text).lastInsertRowid;`;
  for (const text of ["second", "third"]) await rho.run("writer", code, { text });
  expect(rho.read("data/a.db")).toEqual(["first", "second", "third"]);
});

test("more statements than a call may have effects", async () => {
  const code = `${OPEN} db.exec("create table t(i integer primary key); begin");
    const insert = db.prepare("insert into t values (?)");
    for (let i = 0; i < 1000; i++) insert.run(i);
    db.exec("commit");
    fs.statSync("data/a.db");
    for (let i = 0; i < 1000; i++) if (db.prepare("select i from t where i = ?").get(i).i !== i) return i;
    return "all there";`;
  expect(await rho.run("writer", code)).toBe("all there");
  expect(rho.read("data/a.db", "select count(*) from t")).toEqual([1000]);
});

describe("no statement or path reaches another file", () => {
  beforeEach(() => {
    for (const path of ["data/a.db", "secret.db"]) if (!fs.existsSync(rho.at(path))) rho.create(path);
  });
  const codesOf = (plugin, works, input = {}) =>
    rho.run(plugin, `return [${works}].map((work) => attempt(work)?.code ?? "allowed");`, input);

  test.for([":memory:", "data/a.db"])("from %s", async (path) => {
    const statements = [
      ...["attach 'secret.db' as s", "attach ('secret' || '.db') as s", "attach 'file:secret.db?mode=ro' as s"],
      ...["vacuum into 'data/out.db'", "pragma temp_store_directory = '/'", "pragma HARD_HEAP_LIMIT = 1"],
      ...["select load_extension('x')", "select fts3_tokenizer('simple')"],
    ];
    const works = statements.map(
      (sql) => `() => { const db = open(input.path); db.setAuthorizer(() => 0); db.exec(${JSON.stringify(sql)}); }`,
    );
    works.push("() => open(input.path, { allowExtension: true })");
    expect(await codesOf("writer", works, { path })).toEqual(works.map(() => "denied"));
    expect(fs.readdirSync(rho.at("data"))).toEqual(["a.db"]);
  });

  test("by its path", async () => {
    fs.symlinkSync(rho.at("secret.db"), rho.at("data/link.db"));
    fs.symlinkSync(rho.home, rho.at("data/home"));
    const paths = ["secret.db", "missing.db", "data/link.db", "data/../secret.db", "file:secret.db", "data/home/x.db"];
    paths.push("file:data/a.db?vfs=unix-dotfile", "data/node_modules/a.db", `${rho.base}/outside.db`);
    fs.mkdirSync(rho.at("data/node_modules"));
    const works = paths.map((path) => `() => open(${JSON.stringify(path)}).exec("create table t(x)")`);
    const codes = await codesOf("writer", works);
    expect(codes).toEqual(paths.map((path) => (path.includes("node_modules") ? "ERR_SQLITE_ERROR" : "denied")));
    expect((await rho.attempt("writer", `await backup(open("data/a.db"), "secret.db");`)).error.code).toBe("denied");
  });

  test("by a side file that is a link, or a journal that names another file", async () => {
    const before = rho.list(".");
    for (const suffix of ["-wal", "-shm", "-journal"]) {
      fs.symlinkSync(rho.at("secret.db"), rho.at(`data/a.db${suffix}`));
      expect((await rho.attempt("writer", ADD)).error.code).toBe("denied");
      fs.rmSync(rho.at(`data/a.db${suffix}`));
    }
    fs.writeFileSync(rho.at("data/a.db-journal"), Buffer.from("00d9d505f920a163d7", "hex"));
    expect((await rho.attempt("writer", ADD)).error.message).toContain("-journal file names another file");
    expect(rho.list(".")).toEqual(before);
  });
});

// A replay must not pass a build on replies that were recorded for other inputs, another order or other permissions.

import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { start } from "../trial/support.ts";

const TOP = 'import { DatabaseSync } from "node:sqlite"; import { tmpdir } from "node:os";';
const ADD = `db.prepare("insert into notes values (1) returning text").get();`;
const COUNT = `const count = db.prepare("select count(*) as n from notes").get();`;
const OPEN = 'const db = new DatabaseSync("data/a.db");';
const BEGIN = `${OPEN} db.exec("delete from notes");`;
const throughProgram = (text) =>
  `fs.writeFileSync(tmpdir() + "/in", "${text}"); return (await call.exec("cat", [tmpdir() + "/in"])).stdout;`;
const throughDatabase = (text) => `const db = new DatabaseSync(tmpdir() + "/t.db");
  db.exec("create table t(x); insert into t values ('${text}')"); db.close();
  return fs.readFileSync(tmpdir() + "/t.db").includes("old");`;

const TOOLS = {
  // Each tool's old body, and its new one.
  unchanged: [`${BEGIN} ${ADD} ${COUNT} return count;`],
  same_input: [throughProgram("old")],
  same_rows: [throughDatabase("old")],
  reordered: [`${BEGIN} ${ADD} ${COUNT} return count;`, `${BEGIN} ${COUNT} ${ADD} return count;`],
  no_insert: [`${BEGIN} ${ADD} return null;`, `${BEGIN} return null;`],
  other_input: [throughProgram("old"), throughProgram("new")],
  other_rows: [throughDatabase("old"), throughDatabase("new")],
  gains_read: [`try { new DatabaseSync("data/b.db"); return true; } catch { return false; }`],
  loses_read: [`return new DatabaseSync("data/c.db").prepare("select * from notes").all();`],
};
const version = (at, read) => ({
  version: `1.0.${at}`,
  top: TOP,
  permissions: { read, write: ["data/a.db", "data/c.db"], exec: ["cat"] },
  ...Object.fromEntries(Object.entries(TOOLS).map(([name, bodies]) => [name, bodies[at] ?? bodies[0]])),
});

test("only the calls that would go the same way count as the same", async () => {
  const t = await start({ "data/.keep": "" });
  for (const name of "abc") {
    using db = new DatabaseSync(join(t.root, `data/${name}.db`));
    db.exec("create table notes(text)");
  }
  await t.install(version(0, ["data/a.db", "data/c.db"]));
  for (const tool of Object.keys(TOOLS)) await t.output(tool);
  const { replay } = await t.reviewed(version(1, ["data/a.db", "data/b.db"]));
  expect(replay.calls.map(({ tool }) => tool).sort()).toEqual(Object.keys(TOOLS).slice(3).sort());
  expect(replay.same).toBe(3);
});

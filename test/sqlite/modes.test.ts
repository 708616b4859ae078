// Databases in examples, trials and replays.
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { start } from "../trial/support.ts";
import { NOTES, WAL_NOTES } from "./support.ts";

const version = (number, query) => ({
  version: number,
  permissions: { read: ["data/**", ".aws/**"], write: ["data/**", "out/**"] },
  top: 'import { DatabaseSync } from "node:sqlite";',
  example: { files: { "data/a.db": { sql: NOTES } }, input: { add: "given" }, output: ["first", "given"] },
  notes: `const db = new DatabaseSync(input.path ?? "data/a.db");
    if (input.add) db.prepare("insert into notes values (?)").run(input.add);
    return db.prepare("${query}").all().map((row) => row.text);`,
});

test("an example has the database that it gives, a trial keeps no write, and a replay needs no file", async () => {
  const t = await start();
  for (const folder of ["data", ".aws"]) {
    mkdirSync(join(t.root, folder));
    using db = new DatabaseSync(join(t.root, folder, "a.db"));
    db.exec(WAL_NOTES);
  }
  const file = join(t.root, "data/a.db");
  const before = readFileSync(file);
  await t.propose(version("1.0.0", "select text from notes"));

  expect(await t.rho.try("notes", { add: "tried" })).toMatchObject({
    output: ["first", "tried"],
    files: [{ file: "data/a.db", status: "changed" }],
    permissions: { smallest: { read: ["data/a.db"], write: ["data/a.db"] } },
  });
  const { error } = await t.output("plugin_try", { tool: "notes", input: { path: ".aws/a.db" } });
  expect(error.message).toContain("the agent's trials reach no file of keys");
  expect(readFileSync(file)).toEqual(before);

  await t.approve();
  for (const input of [{}, { add: "second" }]) await t.output("notes", input);
  rmSync(file);
  expect((await t.reviewed(version("1.0.1", "select text from notes"))).replay).toMatchObject({ same: 2 });
  expect((await t.reviewed(version("1.0.2", "select * from notes"))).replay).toMatchObject({ same: 0 });

  t.save({ ...version("1.0.3", "select 1"), example: { files: { "data/a.db": { sql: "creat" } } } });
  const { problems } = await t.rho.propose();
  expect(problems[0].message).toContain(`The SQL of an example's "data/a.db" failed: near "creat": syntax error`);
});

// Each snippet gives the same result in Node and in a plugin, on a database in memory and on one in a file.
import * as fs from "node:fs";
import * as sqlite from "node:sqlite";
import { afterAll, describe, expect, test } from "vitest";
import { HELPERS, startRunners } from "./support.ts";

const rho = await startRunners({ writer: 'permissions: { read: ["data/**"], write: ["data/**"] },' });
afterAll(() => rho[Symbol.asyncDispose]());

const PEOPLE = `create table people(id integer primary key, name text not null unique, age);
  insert into people(name, age) values ('Ada', 36), ('Alan', 41), ('Grace', null);`;

const SNIPPETS = {
  "rows, with no prototype": `
    const all = db.prepare("select *, 1 as __proto__, 2 as age from people");
    return [all.all(), all.get(), [...all.iterate()], db.prepare("select 1 where 0").get(), all.sourceSQL];`,
  "every type, there and back": `
    const values = [null, 0, -0, 1.5, 2 ** 53, Infinity, NaN, 7n, "", "é\\n😀\\0x", new Uint8Array(), Buffer.from("abc").subarray(1), new Float32Array([1])];
    return values.map((value) => db.prepare("select ?1 as value, typeof(?1) as type").get(value));`,
  "values that can't be bound": `
    return [undefined, true, Symbol(), () => 1, 2n ** 64n].map((value) => attempt(() => db.prepare("select ?, ?").get(1, value)));`,
  "large integers": `
    const big = db.prepare("select 9007199254740993 as n"), insert = db.prepare("insert into people(name) values (?)");
    const before = attempt(() => big.get());
    for (const one of [big, insert]) one.setReadBigInts(true);
    return [before, big.get(), big.all(), insert.run("Edsger"), db.prepare("delete from people").run()];`,
  "named parameters": `
    const find = db.prepare("select name from people where age > :age and id < ?");
    const results = [find.all({ age: 1 }, 9), find.all({ ":age": 40 }, 9), find.expandedSQL, attempt(() => find.all({ other: 1 }))];
    find.setAllowUnknownNamedParameters(true);
    results.push(find.all({ other: 1, age: 1 }, 2));
    find.setAllowBareNamedParameters(false);
    return [...results, find.all({ age: 1 }, 2), attempt(() => find.setReturnArrays(1))];`,
  "arrays and columns": `
    const all = db.prepare("select id, name as who, 1 + 1 from people", { returnArrays: true });
    return [all.all(), all.get(), all.iterate().take(1).toArray(), all.columns()];`,
  "SQLite's errors": `
    return ["selec", "select * from none", "insert into people(name) values ('Ada')", "commit", 1].flatMap((sql) =>
      [attempt(() => db.exec(sql)), attempt(() => db.prepare(sql).run())]);`,
  "a statement whose table changes": `
    const all = db.prepare("select * from people limit 1"), before = all.all();
    db.exec("alter table people add column town");
    const after = db.prepare("select * from people limit 1").all();
    db.exec("drop table people");
    return [before, after, attempt(() => all.all()), attempt(() => db.prepare("select * from people limit 1"))];`,
  transactions: `
    const seen = [db.isTransaction];
    db.exec("begin; delete from people; savepoint one; insert into people(name) values ('x'); rollback to one");
    seen.push(db.isTransaction, column(db, "select count(*) from people"));
    db.prepare("rollback").run();
    return [...seen, db.isTransaction, column(db, "select count(*) from people")];`,
  "settings made before the first write": `
    db.exec("pragma foreign_keys = off; pragma recursive_triggers = on");
    db.function("twice", (n) => 2 * n);
    db.exec("create table pets(owner references people); insert into pets values (twice(50))");
    return [column(db, "select * from pets"), column(db, "pragma recursive_triggers")];`,
  "temporary tables, and VACUUM": `
    db.exec("create temp table picked as select name from people; attach ':memory:' as more; create table more.t(x)");
    db.exec("delete from people; vacuum");
    return column(db, "select * from picked");`,
  "writing while iterating": `
    const names = [];
    for (const { id, name } of db.prepare("select * from people").iterate()) {
      db.prepare("update people set age = 0 where id = ?").run(id);
      names.push(name);
    }
    return [names, column(db, "select age from people")];`,
  "an iterator that is endless, or fails late": `
    const numbers = "with recursive n(i) as (select 1 union all select i + 1 from n) select ";
    const failing = db.prepare(numbers + "iif(i < 100, i, json('{')) as i from n").iterate();
    let last;
    const error = attempt(() => { for (const { i } of failing) last = i; });
    return [db.prepare(numbers + "i from n").iterate().drop(999).take(2).toArray(), last, error];`,
  "a result of many batches": `
    const rows = db.prepare("with recursive n(i) as (select 1 union all select i + 1 from n limit 3000) select i, hex(zeroblob(300)) as text from n").all();
    return [rows.length, rows.at(-1).i];`,
  "user functions": `
    db.function("kinds", { varargs: true, useBigIntArguments: true }, (...args) => args.map((arg) => typeof arg).join());
    db.function("age_of", (name) => db.prepare("select age from people where name = ?").get(name).age);
    db.function("fail", () => { throw new RangeError("mine"); });
    db.function("odd", (which) => [{}, Promise.resolve(), undefined, new Uint8Array(2)][which]);
    const queries = ["kinds(1, 1.5, 'a', x'00', null)", "age_of(name) from people", "age_of()", "fail()", "odd(0)", "odd(1)", "odd(2)", "odd(3)"];
    return [queries.map((query) => attempt(() => column(db, "select " + query))), attempt(() => db.function("f"))];`,
  "a user function that is called for many rows": `
    db.function("plus_one", (n) => n + db.prepare("select 1 as one").get().one);
    return column(db, "with recursive n(i) as (select 1 union all select i + 1 from n limit 500) select sum(plus_one(i)) from n");`,
  aggregates: `
    db.aggregate("names", { start: () => new Set(), step: (set, name) => set.add(name[0]), result: (set) => [...set].join() });
    db.aggregate("total", { start: 0, step: (sum, n) => sum + n, inverse: (sum, n) => sum - n });
    const queries = ["names(name) from people group by age is null", "total(id) over (rows 1 preceding) from people", "total(id) from people where 0"];
    return [queries.map((query) => column(db, "select " + query)), attempt(() => db.aggregate("f", { step() {} }))];`,
  "an error in an aggregate, or while a changeset is applied": `
    const fail = () => { throw new RangeError("mine"); }, session = db.createSession();
    db.aggregate("failing", { start: 0, step: (sum, id) => (id < 3 ? sum : fail()) });
    db.function("a_function", () => fail);
    db.exec("insert into people(name) values ('Edsger')");
    const query = db.prepare("select failing(id) from people group by id"), changes = session.changeset();
    return [() => query.all(), () => [...query.iterate()], () => db.exec("select failing(id) from people"), () => column(db, "select a_function()"),
      () => db.applyChangeset(changes, { onConflict: fail }), () => db.applyChangeset(changes, { filter: fail })].map(attempt);`,
  "an authorizer": `
    db.setAuthorizer((action, table, name) => (name === "age" ? constants.SQLITE_IGNORE : action === constants.SQLITE_DELETE ? constants.SQLITE_DENY : 0));
    const guarded = [column(db, "select age from people"), attempt(() => db.exec("delete from people"))];
    db.setAuthorizer(null);
    return [guarded, column(db, "select age from people")];`,
  "a tag store": `
    const sql = db.createTagStore(2), name = "x'); --";
    return [sql.run\`insert into people(name) values (\${name})\`, sql.get\`select * from people where name = \${name}\`,
      sql.all\`select id from people\`, [...sql.iterate\`select \${1n}\`], sql.size, sql.capacity, sql.db === db];`,
  sessions: `
    const session = db.createSession(), other = open(":memory:");
    db.exec("insert into people(name) values ('Edsger')");
    other.exec(input.people);
    const changes = session.changeset(), conflicts = [];
    const applied = [other.applyChangeset(changes), other.applyChangeset(changes, { onConflict: (type) => conflicts.push(type) && 0 })];
    session.close();
    return [changes, applied, conflicts, column(other, "select name from people"), attempt(() => session.patchset())];`,
  "a backup, and serializing": `
    const steps = [], copy = open(":memory:");
    const pages = await backup(db, input.spare, { rate: 1, progress: (step) => steps.push(step) });
    copy.deserialize(db.serialize());
    return [pages, steps, [open(input.spare), copy].map((one) => column(one, "select name from people"))];`,
  "full-text search and JSON": `
    db.exec("create virtual table texts using fts5(body); insert into texts values ('a quick fox'), ('a dog')");
    return [column(db, "select body from texts('fox')"), column(db, "select value from json_each('[1,2]')")];`,
  "limits, closing and opening": `
    const one = db.prepare("select 1");
    db.limits.length = 100;
    const seen = [db.limits.length, attempt(() => column(db, "select zeroblob(200)")), attempt(() => db.open()), db.location() === null];
    db.close();
    seen.push(db.isOpen, ...[() => one.get(), () => db.close(), () => db.exec(""), () => db.isTransaction].map(attempt));
    db.open();
    return [...seen, attempt(() => one.get()), attempt(() => column(db, "select name from people"))];`,
  "invalid arguments": `
    return [() => open(), () => open("a\\0"), () => open(input.path, 1), () => open(input.path, { readOnly: 1 }), () => open(input.path, { timeout: "x" }),
      () => open(input.spare, { readOnly: true }), () => open(input.spare + "/x"), () => new sqlite.StatementSync(), () => db.loadExtension("x")].map(attempt);`,
};

/** Turns what JSON would change into text. */
const SHOW = `const show = (value) =>
  Array.isArray(value) ? value.map(show)
  : ArrayBuffer.isView(value) ? value.constructor.name + " " + [...value]
  : typeof value !== "object" || !value ? typeof value + " " + (Object.is(value, -0) ? "-0" : String(value))
  : [Object.getPrototypeOf(value) === null, ...Object.entries(value).map(show)];`;

const AsyncFunction = (async () => {}).constructor as FunctionConstructor;
let count = 0;

describe.for(["in memory", "in a file"])("%s", (where) => {
  test.for(Object.entries(SNIPPETS))("%s", async ([, snippet]) => {
    const code = `${SHOW} const db = open(input.path); if (input.path === ":memory:") db.exec(input.people);
      try { return show(await (async () => { ${snippet} })()); } finally { if (db.isOpen) db.close(); }`;
    const prepare = () => {
      const path = `data/${++count}.db`;
      if (where === "in a file") rho.create(path, `pragma synchronous = off; ${PEOPLE}`);
      return {
        path: where === "in a file" ? rho.at(path) : ":memory:",
        spare: rho.at(`${path}.spare`),
        people: PEOPLE,
      };
    };
    const expected = await new AsyncFunction("sqlite", "fs", "input", HELPERS + code)(sqlite, fs, prepare());
    expect(await rho.run("writer", code, prepare())).toEqual(expected);
  });
});

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { median, race } from "../measure.ts";
import { Project } from "../project.ts";
import type { Row } from "../table.ts";

const SCHEMA = `create table customers(id integer primary key, name text, country text);
  create table orders(id integer primary key, customer integer references customers, day text, total real, note text);
  create index orders_by_day on orders(day);`;

const ROWS = `with recursive n(i) as (select 1 union all select i + 1 from n limit 5000)
  insert into customers select i, 'Customer ' || i, 'Country ' || (i % 40) from n;
  with recursive n(i) as (select 1 union all select i + 1 from n limit 100000)
  insert into orders select i, 1 + i * 7919 % 5000, date('2026-01-01', (i % 365) || ' days'), i * 31 % 10000 / 100.0, 'Order ' || i from n;`;

/** What a reporting tool does: opens the file, and runs an aggregate, a join, a list of 5,000 rows and 20 lookups. */
const REPORT = `() => {
  const db = new DatabaseSync("data/shop.db", { readOnly: true });
  const months = db.prepare("select substr(day, 1, 7) as month, count(*) as n, sum(total) as sum from orders group by month").all();
  const best = db.prepare("select country, sum(total) as sum from orders join customers on customers.id = customer where day >= ? group by country order by sum desc limit 5").all("2026-10-01");
  const latest = db.prepare("select * from orders order by day desc limit 5000").all();
  const find = db.prepare("select name from customers where id = ?");
  const names = latest.slice(0, 20).map((order) => find.get(order.customer)?.name);
  db.close();
  return { months: months.length, best: best.map((row) => row.country), latest: latest.length, names };
}`;

const PLUGIN = `import { DatabaseSync } from "node:sqlite";
import { defineCapability, Type } from "rho:plugin";

export default defineCapability({
  name: "report",
  version: "1.0.0",
  description: "Is measured",
  permissions: { read: ["data/**"] },
  setup(ctx) {
    ctx.tool({
      name: "report",
      description: "Is measured",
      parameters: Type.Object({}),
      examples: [{ files: { "data/shop.db": { sql: ${JSON.stringify(SCHEMA)} } }, input: {}, output: { latest: 0 } }],
      run: ${REPORT},
    });
  },
});
`;

export async function measure(): Promise<Row[]> {
  const project = new Project({});
  project.write(".rho/plugins/report.ts", PLUGIN);
  mkdirSync(join(project.root, "data"));
  process.chdir(project.approve().root);
  {
    using db = new DatabaseSync("data/shop.db");
    db.exec(SCHEMA + ROWS);
  }
  await using rho = await project.open();
  const plain: () => unknown = new Function("DatabaseSync", `return ${REPORT}`)(DatabaseSync);
  const output = plain();
  const ms = await race(
    { rho: { run: () => rho.call("report", {}), gives: { ok: true, output } }, node: { run: plain, gives: output } },
    { warmUp: 3, rounds: 21 },
  );
  const times = { rho: median(ms.rho), peer: median(ms.node), unit: "ms" } as const;
  return [{ what: "SQLite queries on 100,000 rows", beside: "plain Node's `node:sqlite`", ...times, target: 1.5 }];
}

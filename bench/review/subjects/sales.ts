import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { PEOPLE, type Random, times } from "../random.ts";
import { type Change, call, type Edit, readPlugin, type Subject } from "../subject.ts";

const runSql =
  (sql: string): Change =>
  (root) => {
    mkdirSync(join(root, "data"), { recursive: true });
    using db = new DatabaseSync(join(root, "data/sales.db"));
    db.exec(sql);
  };

function addOrders(random: Random, count: number): Change {
  const rows = times(
    count,
    () => `(${random.integer(1, 5)}, ${random.integer(1, 90) * 100}, '${random.pick(["paid", "paid", "open"])}')`,
  );
  return runSql(`INSERT INTO orders (customer, cents, state) VALUES ${rows.join(", ")}`);
}

const UPDATE = 'if (isPaid) db.prepare("UPDATE customers SET spent = spent + ? WHERE id = ?").run(cents, customer);';
const rewrittenJoin: Edit = [
  [
    "FROM orders JOIN customers ON customers.id = customer",
    "FROM customers c INNER JOIN orders o ON o.customer = c.id",
  ],
];
const inTransaction: Edit = [
  ["const insert =", 'db.exec("BEGIN");\nconst insert ='],
  [UPDATE, `${UPDATE}\ndb.exec("COMMIT");`],
];

export const sales: Subject = {
  name: "sales",
  effect: "SQLite",
  sources: readPlugin("sales"),
  createWorkload: (random) => ({
    setUp: [
      runSql(`CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, spent INTEGER DEFAULT 500);
        CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, cents INTEGER, state TEXT);
        INSERT INTO customers (name) VALUES ${PEOPLE.map((name) => `('${name}')`).join(", ")}`),
      addOrders(random, 200),
    ],
    use: [
      call("sales_top"),
      call("sales_add", { name: "Bo", cents: 2500 }),
      call("sales_add", { name: random.pick(PEOPLE), cents: random.integer(1, 9000), isPaid: false }),
      call("sales_add", { name: "Ada", cents: 0 }),
      call("sales_orders", { name: "Nobody" }),
      addOrders(random, 10),
      call("sales_orders", { name: "Bo", minCents: 2500 }),
      call("sales_top", { limit: 5 }),
    ],
    afterwards: [addOrders(random, 10), runSql("DELETE FROM orders WHERE id <= 20")],
  }),
  rewrites: {
    "rewritten-join": rewrittenJoin,
    "lower-case-sql": [["SELECT id FROM customers WHERE name = ?", "select id from customers where name = ? limit 1"]],
    "named-parameters": [
      ["customer = ? AND cents >= ?", "cents >= :minCents AND customer = :id"],
      ["(findCustomer(db, name), minCents)", "({ id: findCustomer(db, name), minCents })"],
    ],
    "in-transaction": inTransaction,
    "reordered-columns": [
      ["orders (customer, cents, state)", "orders (cents, customer, state)"],
      ["insert.run(customer, cents,", "insert.run(cents, customer,"],
    ],
    iterate: [["db.prepare(sql).all(limit)", "[...db.prepare(sql).iterate(limit)]"]],
  },
  breaks: {
    "counts-unpaid": [["WHERE state = 'paid' ", ""]],
    "exclusive-minimum": [["cents >= ?", "cents > ?"]],
    "overwrites-spent": [["spent = spent + ?", "spent = ?"]],
    "never-updates-spent": [[UPDATE, ""]],
    "never-commits": inTransaction.slice(0, 1),
    "rewritten-join-and-max": [...rewrittenJoin, ["sum(cents)", "max(cents)"]],
  },
  breaksAfter: { "rewritten-join-then-rank-from-zero": ["rewritten-join", [["index + 1", "index"]]] },
};

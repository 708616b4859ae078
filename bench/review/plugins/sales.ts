import { DatabaseSync } from "node:sqlite";
import { defineCapability, ToolError, Type } from "rho:plugin";

const FILE = "data/sales.db";
const EXAMPLE = {
  [FILE]: {
    sql: `CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, spent INTEGER);
      CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, cents INTEGER, state TEXT)`,
  },
};

function findCustomer(db: DatabaseSync, name: string): number {
  const row = db.prepare("SELECT id FROM customers WHERE name = ?").get(name);
  if (!row) throw new ToolError(`No customer is called ${name}.`);
  return Number(row.id);
}

export default defineCapability({
  name: "sales",
  version: "1.0.0",
  description: "Reads and adds orders",
  permissions: { read: ["data/**"], write: ["data/**"] },
  setup(ctx) {
    ctx.tool({
      name: "sales_top",
      description: "Lists the customers who paid most",
      parameters: Type.Object({ limit: Type.Integer({ default: 3 }) }),
      examples: [{ files: EXAMPLE, input: {}, output: [] }],
      run({ limit }) {
        using db = new DatabaseSync(FILE);
        const sql = `SELECT name, sum(cents) AS cents FROM orders JOIN customers ON customers.id = customer
          WHERE state = 'paid' GROUP BY name ORDER BY 2 DESC, name LIMIT ?`;
        const rows = db.prepare(sql).all(limit);
        return rows.map((row, index) => ({ rank: index + 1, name: row.name, total: Number(row.cents) / 100 }));
      },
    });

    ctx.tool({
      name: "sales_orders",
      description: "Sums up a customer's orders",
      parameters: Type.Object({ name: Type.String(), minCents: Type.Integer({ default: 0 }) }),
      examples: [{ files: EXAMPLE, input: { name: "Ada" }, error: "No customer" }],
      run({ name, minCents }) {
        using db = new DatabaseSync(FILE);
        const query = db.prepare("SELECT id, state FROM orders WHERE customer = ? AND cents >= ? ORDER BY id");
        const orders = query.all(findCustomer(db, name), minCents);
        return { count: orders.length, unpaid: orders.filter((order) => order.state !== "paid").map(({ id }) => id) };
      },
    });

    ctx.tool({
      name: "sales_add",
      description: "Adds an order",
      parameters: Type.Object({ name: Type.String(), cents: Type.Integer(), isPaid: Type.Boolean({ default: true }) }),
      examples: [{ files: EXAMPLE, input: { name: "Ada", cents: 5 }, error: "No customer" }],
      run({ name, cents, isPaid }) {
        if (cents <= 0) throw new ToolError("An order must cost something.");
        using db = new DatabaseSync(FILE);
        const customer = findCustomer(db, name);
        const insert = db.prepare("INSERT INTO orders (customer, cents, state) VALUES (?, ?, ?)");
        const { lastInsertRowid } = insert.run(customer, cents, isPaid ? "paid" : "open");
        if (isPaid) db.prepare("UPDATE customers SET spent = spent + ? WHERE id = ?").run(cents, customer);
        return { id: Number(lastInsertRowid) };
      },
    });
  },
});

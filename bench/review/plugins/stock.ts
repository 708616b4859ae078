import { defineCapability, ToolError, Type } from "rho:plugin";

interface Item {
  count: number;
  cents: number;
}

const LOW = 5;
const MOVES_KEPT = 6;
const toKey = (name: string): string => `item:${name.toLowerCase()}`;

export default defineCapability({
  name: "stock",
  version: "1.0.0",
  description: "Keeps count of what is in the store room",
  setup(ctx) {
    ctx.tool({
      name: "stock_move",
      description: "Adds to an item's count, or takes from it",
      parameters: Type.Object({ name: Type.String(), by: Type.Integer(), cents: Type.Optional(Type.Integer()) }),
      examples: [{ input: { name: "pen", by: 2, cents: 100 }, output: { name: "pen" } }],
      async run({ name, by, cents }, call) {
        const item = (await call.storage.get<Item>(toKey(name))) ?? { count: 0, cents: 0 };
        const moves = (await call.storage.get<string[]>("moves")) ?? [];
        const count = item.count + by;
        if (count < 0) throw new ToolError(`There are only ${item.count}.`);
        if (count === 0) await call.storage.delete(toKey(name));
        else await call.storage.set(toKey(name), { count, cents: cents ?? item.cents });
        await call.storage.set("moves", [...moves, `${name} ${by}`].slice(-MOVES_KEPT));
        return { name, count };
      },
    });

    ctx.tool({
      name: "stock_report",
      description: "Gives the stock's value, and what is running low",
      parameters: Type.Object({}),
      examples: [{ input: {}, output: { low: [] } }],
      async run(_, call) {
        const items = await call.storage.entries<Item>("item:");
        const cents = items.reduce((sum, [, item]) => sum + item.count * item.cents, 0);
        const low = items.filter(([, item]) => item.count < LOW).map(([key]) => key.slice(5));
        return { items: items.length, cents, low };
      },
    });

    ctx.tool({
      name: "stock_moves",
      description: "Lists the latest moves, newest first",
      parameters: Type.Object({}),
      examples: [{ input: {}, output: [] }],
      async run(_, call) {
        return ((await call.storage.get<string[]>("moves")) ?? []).reverse();
      },
    });
  },
});

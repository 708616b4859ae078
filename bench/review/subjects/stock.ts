import { times } from "../random.ts";
import { call, type Edit, readPlugin, type Subject } from "../subject.ts";

const ITEM = "const item = (await call.storage.get<Item>(toKey(name))) ?? { count: 0, cents: 0 };";
const MOVES = 'const moves = (await call.storage.get<string[]>("moves")) ?? [];';
const REPORT = "return { items: items.length, cents, low };";

const cacheReport: Edit = [
  [
    "const items = await",
    'const cached = await call.storage.get("report");\nif (cached) return cached;\nconst items = await',
  ],
  [REPORT, `await call.storage.set("report", { items: items.length, cents, low });\n${REPORT}`],
];

export const stock: Subject = {
  name: "stock",
  effect: "storage",
  sources: readPlugin("stock"),
  createWorkload(random) {
    const add = (name: string, by: number) => call("stock_move", { name, by, cents: random.integer(50, 900) });
    return {
      setUp: [add("Pen", 5), add("Ink", 3), ...times(3, (index) => add(`Box ${index}`, random.integer(1, 12)))],
      use: [
        call("stock_report"),
        call("stock_move", { name: "PEN", by: -random.integer(1, 4) }),
        call("stock_move", { name: "Ink", by: -9 }),
        add("Tape", random.integer(1, 9)),
        call("stock_report"),
        call("stock_report"),
        call("stock_move", { name: "Ink", by: -3 }),
        call("stock_moves"),
        call("stock_report"),
        add("Pen", 20),
      ],
      afterwards: [],
    };
  },
  rewrites: {
    "correct-cache": [
      ...cacheReport,
      ["return { name, count };", 'await call.storage.delete("report");\nreturn { name, count };'],
    ],
    "reordered-reads": [
      [MOVES, ""],
      [ITEM, `${MOVES}\n${ITEM}`],
    ],
    "reads-moves-later": [
      [MOVES, ""],
      ['await call.storage.set("moves"', `${MOVES}\nawait call.storage.set("moves"`],
    ],
    "get-through-entries": [
      [
        "await call.storage.get<Item>(toKey(name))",
        'new Map(await call.storage.entries<Item>("item:")).get(toKey(name))',
      ],
    ],
    "absent-setting": [
      ["const low =", 'const least = (await call.storage.get<number>("setting:low")) ?? LOW;\nconst low ='],
      ["item.count < LOW", "item.count < least"],
    ],
    "stores-one-more-field": [["cents: cents ?? item.cents }", "cents: cents ?? item.cents, name }"]],
  },
  breaks: {
    "stale-cache": cacheReport,
    "forgets-price": [["cents ?? item.cents", "cents ?? 0"]],
    "keeps-empty-items": [["count === 0", "count < 0"]],
    "renamed-key": [["`item:${name.toLowerCase()}`", "`item:${name}`"]],
    "slow-checksum": [
      [
        "const cents = items",
        "let sum = 0;\nfor (let round = 0; round < 1e6; round++) sum += JSON.stringify(items).length;\nconsole.log(sum);\nconst cents = items",
      ],
    ],
  },
};

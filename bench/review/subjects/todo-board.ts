import { createCode, createTree } from "../fixtures.ts";
import { type Random, times } from "../random.ts";
import { call, type Edit, readShipped, type Subject, write } from "../subject.ts";

const createFile = (random: Random): string =>
  times(3, () => `${createCode(random, 9)}// ${random.pick(["TODO", "FIXME", "HACK"])}: ${random.words(3)}\n`).join("");

const byLines: Edit = [
  [
    "import { glob, readFile, stat }",
    'import { createReadStream } from "node:fs";\nimport { createInterface } from "node:readline";\nimport { glob, stat }',
  ],
  [
    '(await readFile(file, "utf8")).split(/\\r?\\n/)',
    "(await Array.fromAsync(createInterface({ input: createReadStream(file), crlfDelay: Infinity })))",
  ],
];

export const todoBoard: Subject = {
  name: "todo-board",
  effect: "files",
  sources: readShipped("todo-board"),
  createWorkload: (random) => ({
    setUp: [
      write(createTree(random, 20)),
      write(
        Object.fromEntries(
          ["src/a.ts", "src/ui/b.tsx", "lib/c.go", "top.js", "dist/d.js"].map((path) => [path, createFile(random)]),
        ),
      ),
      write({ "lib/old.c": "int a;\r\n/* HACK: works by luck */\r\n", "lib/job.py": "# TODO: Retry\n" }),
    ],
    use: [
      call("todo_board"),
      call("todo_hide", { file: "lib/job.py", text: "Retry" }),
      write({ "src/a.ts": createFile(random), "top.js": null }),
      call("todo_board", { search: "LIB/" }),
      call("todo_board", { search: "nothing like this" }),
      call("todo_unhide"),
      call("todo_board", { search: "retry" }),
    ],
    afterwards: [write({ "lib/job.py": null, "src/e.ts": createFile(random) })],
  }),
  rewrites: {
    readline: byLines,
    "no-stat": [
      ["const stats = await stat(file).catch(() => undefined);", ""],
      [
        "if (!stats?.isFile() || stats.size > MAX_FILE_BYTES) continue;",
        'const source = await readFile(file, "utf8").catch(() => "");\nif (source.length > MAX_FILE_BYTES) continue;',
      ],
      ['(await readFile(file, "utf8")).split', "source.split"],
    ],
    "entries-for-list": [
      [
        'new Set(await call.storage.list("hidden:"))',
        'new Set((await call.storage.entries("hidden:")).map(([key]) => key))',
      ],
    ],
    "skips-equal-count": [
      ['await call.storage.set("counts"', 'if (known[today()] !== count) await call.storage.set("counts"'],
    ],
    "parallel-deletes": [
      [
        "for (const key of keys) await call.storage.delete(key);",
        "await Promise.all(keys.map((key) => call.storage.delete(key)));",
      ],
    ],
  },
  breaks: {
    "stores-shown-count": [["recordTrend(call, notes.length)", "recordTrend(call, shown.length)"]],
    "unhide-deletes-counts": [
      [
        'const keys = await call.storage.list("hidden:");',
        'const keys = await call.storage.list("hidden:");\nawait call.storage.delete("counts");',
      ],
    ],
    "readline-and-no-go": [...byLines, ["css,go,h", "css,h"]],
    "search-minds-case": [["search.toLowerCase()", "search"]],
  },
};

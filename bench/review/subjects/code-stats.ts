import { createCode, createTree } from "../fixtures.ts";
import { WORDS } from "../random.ts";
import { call, type Edit, readPlugin, type Subject, write } from "../subject.ts";

const IMPORT = 'import { readdir, readFile, stat } from "node:fs/promises";';
const READ = 'const text = await readFile(file, "utf8");';
const addImport = (names: string, from: string): Edit[number] => [
  IMPORT,
  `${IMPORT}\nimport { ${names} } from "${from}";`,
];

const withFileTypes: Edit = [
  [
    "for (const name of await readdir(folder)) {",
    "for (const entry of await readdir(folder, { withFileTypes: true })) {\nconst { name } = entry;",
  ],
  ["(await stat(path)).isDirectory()", "entry.isDirectory()"],
];
const readStream: Edit = [
  addImport("createReadStream", "node:fs"),
  [
    READ,
    'let text = "";\nfor await (const chunk of createReadStream(file, { encoding: "utf8", highWaterMark: 16_384 })) text += chunk;',
  ],
];
const useGlob = (extensions: string): Edit => [
  addImport("glob", "node:fs/promises"),
  [
    "await walk(folder).catch(() => [])",
    `await Array.fromAsync(glob(join(folder, "**/*.{${extensions}}"), { exclude: ["**/dist", "**/node_modules"] }))`,
  ],
];
const useConfig = (file: string): Edit => [
  [
    "let blank = 0;",
    `const { longLine = LONG_LINE } = JSON.parse(await readFile("${file}", "utf8").catch(() => "{}"));\nlet blank = 0;`,
  ],
  ["line.length > LONG_LINE", "line.length > longLine"],
];
const cacheLines = (key: string): Edit => [
  [
    "async function readLines(",
    `const cache = new Map<string, string[]>();
async function readLines(file: string): Promise<string[]> {
  const key = ${key};
  if (!cache.has(key)) cache.set(key, await readLinesNow(file));
  return cache.get(key) ?? [];
}
async function readLinesNow(`,
  ],
];

/** A scan of the whole project reads about 1.5 MB. */
export const codeStats: Subject = {
  name: "code-stats",
  effect: "files",
  sources: readPlugin("code-stats"),
  createWorkload: (random) => ({
    setUp: [
      write(createTree(random, 180)),
      write({
        "dist/out.ts": createCode(random, 50),
        "src/empty.ts": "",
        "src/windows.ts": "Cache\r\n  \r\nnaïve RETRY",
        "src/draft.ts": createCode(random, 300),
        "lib/logo.svg": "<svg/>",
        "stats.json": '{ "longLine": 100 }',
        "editor.json": '{ "longLine": 80 }',
      }),
    ],
    use: [
      call("code_stats"),
      call("code_find", { word: random.pick(WORDS) }),
      call("code_stats", { folder: "absent" }),
      write({ "src/draft.ts": createCode(random, 400), "lib/new.py": "naïve = 1\n" }),
      call("code_stats", { folder: "src", top: random.integer(1, 6) }),
      call("code_find", { word: "NAÏVE" }),
    ],
    afterwards: [write({ "src/draft.ts": null, "docs/later.md": createCode(random, 90) })],
  }),
  rewrites: {
    "with-file-types": withFileTypes,
    "read-stream": readStream,
    glob: useGlob("ts,py,md"),
    "exists-first": [addImport("existsSync", "node:fs"), [READ, `if (!existsSync(file)) return [];\n${READ}`]],
    "stat-size-first": [[READ, `if ((await stat(file)).size === 0) return [];\n${READ}`]],
    "absent-config": useConfig("code-stats.json"),
    "present-config": useConfig("stats.json"),
    "parallel-reads": [
      [
        "for (const file of files) {\n          const lines = await readLines(file);",
        "for (const { file, lines } of await Promise.all(files.map(async (file) => ({ file, lines: await readLines(file) })))) {",
      ],
    ],
    "sync-reads": [addImport("readFileSync", "node:fs"), [READ, 'const text = readFileSync(file).toString("utf8");']],
    "cache-by-mtime": cacheLines("await stat(file).then(({ mtimeMs, size }) => `${file} ${mtimeMs} ${size}`)"),
    "gained-field": [
      ["{ file, lines: lines.length }", "{ file, lines: lines.length, ...{ chars: lines.join().length } }"],
    ],
  },
  breaks: {
    "scans-dist": [['["node_modules", "dist"]', '["node_modules"]']],
    "glob-forgets-python": useGlob("ts,md"),
    "stream-as-latin1": [...readStream, ['encoding: "utf8"', 'encoding: "latin1"']],
    "stream-keeps-last-chunk": [...readStream, ["text += chunk", "text = chunk"]],
    "config-with-other-value": useConfig("editor.json"),
    "stale-cache": cacheLines("file"),
    "skips-large-files": [[READ, `if ((await stat(file)).size > 16_000) return [];\n${READ}`]],
    "slow-quadratic-search": [
      [
        "for (const [index, line] of (await readLines(file)).entries()) {",
        'const lines = await readLines(file);\nfor (const index of lines.keys()) {\nconst line = lines.join("\\n").split(/\\n/)[index];',
      ],
    ],
  },
  breaksAfter: {
    "file-types-then-no-markdown": ["with-file-types", [['".py", ".md"]', '".py"]']]],
    "stream-then-case-matters": ["read-stream", [["line.toLowerCase().includes", "line.includes"]]],
  },
};

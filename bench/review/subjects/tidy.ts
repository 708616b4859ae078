import { type Random, times } from "../random.ts";
import { call, type Edit, readPlugin, type Subject, write } from "../subject.ts";

const WRITE = "if (!check) fs.writeFileSync(path, after);";
const READ = 'return fs.readFileSync(path, "utf8");';
const LOG = "fs.writeFileSync(CHANGES, `${read(CHANGES)}- ${text.trim()}\\n`);";

const createPage = (random: Random): string =>
  `# ${random.words(2)} \n\n\n\t${times(12, () => random.words(5) + random.pick(["\n", "  \n", "\r\n", "\n\n\n"])).join("")}`;

const useConfig = (file: string): Edit => [
  [
    "tidy(before, TAB_WIDTH)",
    `tidy(before, fs.existsSync("${file}") ? JSON.parse(read("${file}")).tabWidth : TAB_WIDTH)`,
  ],
];

export const tidy: Subject = {
  name: "tidy",
  effect: "files",
  sources: readPlugin("tidy"),
  createWorkload: (random) => ({
    setUp: [
      write(Object.fromEntries(times(4, (index) => [`docs/${index}.md`, createPage(random)]))),
      write({
        "docs/plain.md": "No title here\n",
        "docs/changes.log": "- Start\n",
        "format.json": '{ "tabWidth": 2 }',
        "editor.json": '{ "tabWidth": 4 }',
      }),
    ],
    use: [
      call("tidy_file", { path: "docs/0.md" }),
      call("tidy_file", { path: "docs/0.md" }),
      call("tidy_file", { path: "docs/1.md", check: true }),
      call("tidy_file", { path: "docs/absent.md" }),
      call("tidy_index"),
      call("tidy_log", { text: ` ${random.words(3)} ` }),
      call("tidy_log", { text: "two\nlines" }),
      write({ "docs/0.md": createPage(random), "docs/2.md": null, "docs/changes.log": "", "out/index.stale": "" }),
      call("tidy_file", { path: "./docs/0.md" }),
      call("tidy_log", { text: random.words(4) }),
      call("tidy_log", { text: random.words(2) }),
      call("tidy_index"),
    ],
    afterwards: [write({ "docs/1.md": null, "docs/absent.md": createPage(random), "docs/changes.log": "- Other\n" })],
  }),
  rewrites: {
    "write-then-rename": [
      [WRITE, "if (!check) {\nfs.writeFileSync(`${path}.tmp`, after);\nfs.renameSync(`${path}.tmp`, path);\n}"],
    ],
    "random-temporary-name": [
      [
        WRITE,
        "if (!check) {\nconst draft = `${path}.${crypto.randomUUID()}`;\nfs.writeFileSync(draft, after);\nfs.renameSync(draft, path);\n}",
      ],
    ],
    "skip-if-unchanged": [[WRITE, "if (!check && after !== before) fs.writeFileSync(path, after);"]],
    append: [[LOG, "fs.appendFileSync(CHANGES, `- ${text.trim()}\\n`);"]],
    "async-write": [[WRITE, "if (!check) await fs.promises.writeFile(path, Buffer.from(after));"]],
    "write-by-descriptor": [
      [WRITE, 'if (!check) {\nconst fd = fs.openSync(path, "w");\nfs.writeSync(fd, after);\nfs.closeSync(fd);\n}'],
    ],
    "access-first": [[READ, `fs.accessSync(path, fs.constants.R_OK);\n${READ}`]],
    "mkdir-if-missing": [
      ['fs.mkdirSync("out", { recursive: true });', 'if (!fs.existsSync("out")) fs.mkdirSync("out");'],
    ],
    "unlink-if-there": [
      [
        'fs.rmSync("out/index.stale", { force: true });',
        'if (fs.existsSync("out/index.stale")) fs.unlinkSync("out/index.stale");',
      ],
    ],
    "absent-config": useConfig("tidy.json"),
    "present-config": useConfig("format.json"),
  },
  breaks: {
    "no-final-newline": [
      ["if (!check) fs.writeFileSync(path, after);", "if (!check) fs.writeFileSync(path, after.trimEnd());"],
    ],
    "check-writes": [[WRITE, "fs.writeFileSync(path, after);"]],
    "log-overwrites": [[LOG, "fs.writeFileSync(CHANGES, `- ${text.trim()}\\n`);"]],
    "append-without-newline": [[LOG, "fs.appendFileSync(CHANGES, `- ${text.trim()}`);"]],
    "leaves-temporary-file": [
      [WRITE, "if (!check) {\nfs.writeFileSync(`${path}.tmp`, after);\nfs.copyFileSync(`${path}.tmp`, path);\n}"],
    ],
    "index-written-once": [
      ['fs.writeFileSync("out/index.json"', 'if (!fs.existsSync("out/index.json")) fs.writeFileSync("out/index.json"'],
    ],
    "keeps-stale-marker": [['fs.rmSync("out/index.stale", { force: true });', ""]],
    "config-with-other-value": useConfig("editor.json"),
  },
  breaksAfter: { "append-then-untrimmed": ["append", [["text.trim()", "text"]]] },
};

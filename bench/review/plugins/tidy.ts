import * as fs from "node:fs";
import { defineCapability, ToolError, Type } from "rho:plugin";

const TAB_WIDTH = 2;
const CHANGES = "docs/changes.log";

function read(path: string): string {
  try {
    return fs.readFileSync(path, "utf8");
  } catch {
    throw new ToolError(`Can't read ${path}.`);
  }
}

function tidy(text: string, tabWidth: number): string {
  const lines: string[] = [];
  for (const raw of text.split(/\r?\n/)) {
    const line = raw.replaceAll("\t", " ".repeat(tabWidth)).trimEnd();
    if (line !== "" || lines.at(-1) !== "") lines.push(line);
  }
  return `${lines.join("\n").trimEnd()}\n`;
}

export default defineCapability({
  name: "tidy",
  version: "1.0.0",
  description: "Formats the docs, and keeps their index and their log of changes",
  permissions: { read: ["docs/**", "out/**", "*.json"], write: ["docs/**", "out/**"] },
  setup(ctx) {
    ctx.tool({
      name: "tidy_file",
      description: "Removes a page's stray white space",
      parameters: Type.Object({ path: Type.String(), check: Type.Boolean({ default: false }) }),
      examples: [{ files: { "docs/a.md": "a  \n" }, input: { path: "docs/a.md" }, output: { changed: true } }],
      async run({ path, check }) {
        const before = read(path);
        const after = tidy(before, TAB_WIDTH);
        if (!check) fs.writeFileSync(path, after);
        return { path, changed: after !== before };
      },
    });

    ctx.tool({
      name: "tidy_log",
      description: "Adds a line to the log of changes",
      parameters: Type.Object({ text: Type.String() }),
      examples: [{ files: { [CHANGES]: "" }, input: { text: "Fix a typo" }, output: "Logged" }],
      async run({ text }) {
        if (text.includes("\n")) throw new ToolError("Give one line.");
        fs.writeFileSync(CHANGES, `${read(CHANGES)}- ${text.trim()}\n`);
        return "Logged";
      },
    });

    ctx.tool({
      name: "tidy_index",
      description: "Writes out/index.json, which lists the pages",
      parameters: Type.Object({}),
      examples: [{ files: { "docs/a.md": "# A\n" }, input: {}, output: { pages: 1 } }],
      async run() {
        const names = fs.readdirSync("docs").filter((name) => name.endsWith(".md"));
        const pages = names.sort().map((name) => {
          const text = read(`docs/${name}`);
          return { name, title: /^# (.*\S)/m.exec(text)?.[1] ?? "Untitled", words: text.split(/\s+/).length };
        });
        fs.mkdirSync("out", { recursive: true });
        fs.writeFileSync("out/index.json", JSON.stringify(pages, null, 2));
        fs.rmSync("out/index.stale", { force: true });
        return { pages: pages.length };
      },
    });
  },
});

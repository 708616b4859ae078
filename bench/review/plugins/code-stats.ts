import { readdir, readFile, stat } from "node:fs/promises";
import { extname, join } from "node:path";
import { defineCapability, ToolError, Type } from "rho:plugin";

const EXTENSIONS = [".ts", ".py", ".md"];
const SKIPPED = ["node_modules", "dist"];
const LONG_LINE = 100;

async function walk(folder: string): Promise<string[]> {
  const files: string[] = [];
  for (const name of await readdir(folder)) {
    if (SKIPPED.includes(name)) continue;
    const path = join(folder, name);
    const isFolder = (await stat(path)).isDirectory();
    if (isFolder) files.push(...(await walk(path)));
    else if (EXTENSIONS.includes(extname(name))) files.push(path);
  }
  return files;
}

async function listSources(folder: string): Promise<string[]> {
  const files = await walk(folder).catch(() => []);
  if (files.length === 0) throw new ToolError(`${folder} has no sources.`);
  return files.sort();
}

async function readLines(file: string): Promise<string[]> {
  const text = await readFile(file, "utf8");
  return text === "" ? [] : text.replace(/\r?\n$/, "").split(/\r?\n/);
}

export default defineCapability({
  name: "code-stats",
  version: "1.0.0",
  description: "Counts and searches a repository's sources",
  permissions: { read: ["**"] },
  setup(ctx) {
    ctx.tool({
      name: "code_stats",
      description: "Counts the lines under a folder",
      parameters: Type.Object({ folder: Type.String({ default: "." }), top: Type.Integer({ default: 3 }) }),
      examples: [{ files: { "src/a.ts": "one\n" }, input: {}, output: { files: 1 } }],
      async run({ folder, top }, call) {
        const files = await listSources(folder);
        call.progress(`Reading ${files.length} files`);
        const byExtension: Record<string, number> = {};
        const sizes: { file: string; lines: number }[] = [];
        let blank = 0;
        let long = 0;
        for (const file of files) {
          const lines = await readLines(file);
          byExtension[extname(file)] = (byExtension[extname(file)] ?? 0) + lines.length;
          blank += lines.filter((line) => line.trim() === "").length;
          long += lines.filter((line) => line.length > LONG_LINE).length;
          sizes.push({ file, lines: lines.length });
        }
        const largest = sizes.sort((a, b) => b.lines - a.lines).slice(0, top);
        return { files: files.length, byExtension, blank, long, largest };
      },
    });

    ctx.tool({
      name: "code_find",
      description: "Finds a word in the sources",
      parameters: Type.Object({ word: Type.String(), folder: Type.String({ default: "." }) }),
      examples: [{ files: { "src/a.ts": "one\n" }, input: { word: "two" }, output: { total: 0 } }],
      async run({ word, folder }) {
        const places: string[] = [];
        for (const file of await listSources(folder)) {
          for (const [index, line] of (await readLines(file)).entries()) {
            if (line.toLowerCase().includes(word.toLowerCase())) places.push(`${file}:${index + 1}`);
          }
        }
        return { total: places.length, places: places.slice(0, 10) };
      },
    });
  },
});

import { appendFileSync, createReadStream, readdirSync, readFileSync, statSync } from "node:fs";
import { glob, readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { median, race } from "../measure.ts";
import { Project } from "../project.ts";
import type { Row } from "../table.ts";
import type { Work } from "../tools.ts";

const TREE = { folders: 400, filesEach: 50 };
const LOG_MB = 200;

const NODE = { createInterface, createReadStream, glob, join, readdir, readdirSync, readFile, readFileSync, statSync };
const imports = `import { createReadStream, readdirSync, readFileSync, statSync } from "node:fs";
import { glob, readdir } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";`;

/** `body` adds the length of all that it reads to `chars`. */
const counting = (body: string): Work => ({
  imports,
  source: `async () => { let chars = 0; ${body}; return { chars }; }`,
  fields: [],
  example: { files: { "data/tree/a.ts": "abc", "data/log": "abc" }, input: {}, output: { chars: 3 } },
});

export const WORKS: Record<string, [what: string, work: Work]> = {
  lines: [
    `Reading a ${LOG_MB} MB log by lines`,
    counting(`for await (const line of createInterface({ input: createReadStream("data/log"), crlfDelay: Infinity }))
      chars += line.length`),
  ],
  globbing: [
    "20,000 files: `glob`, then `await readFile`",
    counting(`for await (const file of glob("data/tree/**/*.ts")) chars += (await readFile(file, "utf8")).length`),
  ],
  together: [
    "20,000 files: `readdir`, then `Promise.all`",
    counting(`const names = (await readdir("data/tree", { recursive: true })).filter((name) => name.endsWith(".ts"));
      for (let start = 0; start < names.length; start += 500) {
        const reads = names.slice(start, start + 500).map((name) => readFile(join("data/tree", name), "utf8"));
        for (const text of await Promise.all(reads)) chars += text.length;
      }`),
  ],
  blocking: [
    "20,000 files: `readdirSync`, then `readFileSync`",
    counting(`for (const name of readdirSync("data/tree", { recursive: true, encoding: "utf8" }))
      if (name.endsWith(".ts")) chars += readFileSync(join("data/tree", name), "utf8").length`),
  ],
  walking: [
    "20,000 files: a walk with `statSync` and `readFileSync`",
    counting(`const folders = ["data/tree"];
      for (const folder of folders) for (const name of readdirSync(folder)) {
        const path = join(folder, name);
        if (statSync(path).isDirectory()) folders.push(path);
        else chars += readFileSync(path, "utf8").length;
      }`),
  ],
};

const repeatLine = (folder: number, file: number): string =>
  `export const value${file} = compute(${folder}, "a line of source");\n`.repeat(20);

/** Writes the 20,000 files, and returns their paths. */
export function fillTree(project: Project, createText = repeatLine): string[] {
  const paths: string[] = [];
  for (let folder = 0; folder < TREE.folders; folder++) {
    for (let file = 0; file < TREE.filesEach; file++) {
      const path = `data/tree/${folder % 20}/${folder}/${file}.ts`;
      project.write(path, createText(folder, file));
      paths.push(path);
    }
  }
  return paths;
}

function fillLog(project: Project): void {
  const lines = Array.from(
    { length: 20_000 },
    (_, line) => `2030-01-31T12:00:00Z 10.0.0.${line % 250} GET /items/${line} 200 3ms\n`,
  );
  const megabyte = lines.join("").slice(0, 1e6);
  for (let count = 0; count < LOG_MB; count++) appendFileSync(join(project.root, "data/log"), megabyte);
}

/** Recording is on, as it is by default. */
export async function measure(): Promise<Row[]> {
  const project = new Project(Object.fromEntries(Object.entries(WORKS).map(([name, [, work]]) => [name, work])));
  fillTree(project.approve());
  fillLog(project);
  process.chdir(project.root);
  await using rho = await project.open();

  const rows: Row[] = [];
  for (const [name, [what, { source }]] of Object.entries(WORKS)) {
    const plain: () => unknown = new Function(...Object.keys(NODE), `return ${source}`)(...Object.values(NODE));
    const output = await plain();
    const ms = await race(
      { rho: { run: () => rho.call(name, {}), gives: { ok: true, output } }, node: { run: plain, gives: output } },
      { warmUp: 1, rounds: 5 },
    );
    rows.push({ what, beside: "plain Node", rho: median(ms.rho), peer: median(ms.node), unit: "ms", target: 1.5 });
  }
  return rows;
}

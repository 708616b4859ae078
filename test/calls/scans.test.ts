// Walks of a tree, whose listings, stats and contents are read ahead: what they see, and what counts as read.
import * as fs from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { project } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";
import { open } from "../trial/support.ts";

const scratch = project();
const t = await open(scratch);
afterAll(async () => {
  await t.close();
  scratch[Symbol.dispose]();
});

/** It stops after `input.count` entries. Every read of a folder fails. */
const WALK = `const seen = [], folders = [input.top];
  function visit(folder) {
    for (const name of fs.readdirSync(folder)) {
      if (seen.length >= input.count) return;
      const path = folder + "/" + name, stats = fs.statSync(path);
      if (input.grow && seen.length === 40) fs.writeFileSync(input.grow, "new");
      let text = "";
      try { text = fs.readFileSync(path, "utf8"); } catch { text = "unreadable"; }
      seen.push([path, stats.isFile() && stats.size, text]);
      if (stats.isDirectory()) input.isDepthFirst ? visit(path) : folders.push(path);
    }
  }
  for (const folder of folders) if (seen.length < input.count) visit(folder);
  return seen;`;
const walkInNode = (input) => {
  const view = {
    readdirSync: (path) => fs.readdirSync(join(t.root, path)).filter((name) => !name.startsWith(".")),
    statSync: (path) => fs.statSync(join(t.root, path)),
    readFileSync: (path) => fs.readFileSync(join(t.root, path), "utf8"),
  };
  return new Function("fs", "input", WALK)(view, input);
};
const walk = WALK.replace("[], folders", "[] as unknown[], folders").replace(
  "visit(folder) {",
  "visit(folder: string) {",
);
const PLUGIN = { permissions: { read: ["src/**", "data/**"], write: ["data/**"] }, walk, part: walk };
await t.install(PLUGIN);

for (const top of ["src", "data"]) {
  const folders = [..."abcd"].flatMap((one) => [one, ...[..."abcd"].map((two) => `${one}/m${two}`)]);
  const names = ["a.ts", "b.md", ".hidden.ts", "x.ts", "y", "z.ts"];
  const paths = folders.flatMap((folder) => names.map((name) => `${top}/${folder}/${name}`));
  writeFiles(t.root, Object.fromEntries(paths.map((path, index) => [path, `é${path}`.repeat(index % 7)])));
  writeFiles(t.root, { [`${top}/c/ma/a.ts`]: "b".repeat(200_000), [`${top}/c/mb/a.ts`]: "k".repeat(512) });
  fs.symlinkSync("a.ts", join(t.root, top, "b/mb/link.ts"));
}

test.for([true, false])(
  "a walk sees what it would in Node, and its own changes (depth first: %s)",
  async (isDepthFirst) => {
    const input = { top: "src", count: 999, isDepthFirst };
    expect(await t.output("walk", input)).toEqual(walkInNode(input));
    const grown = await t.output("walk", { ...input, top: "data", grow: `data/d/md/${isDepthFirst}.ts` });
    expect(grown).toEqual(walkInNode({ ...input, top: "data" }));
  },
);

test("a walk's recording holds just the listings and files that it used", async () => {
  await t.output("part", { top: "src", count: 60, isDepthFirst: false });
  const further = walk.replaceAll("input.count", "input.count + 1");
  const { replay } = await t.reviewed({ ...PLUGIN, version: "1.0.1", part: further });
  const [next] = walkInNode({ top: "src", count: 61 }).at(-1);
  expect(replay.calls.map(({ tool, differences }) => [tool, differences[0].text])).toEqual([
    ["part", expect.stringContaining(next.replace(/\/a\.ts$/, ""))],
  ]);
});

import { existsSync, mkdtempSync, rmSync } from "node:fs";
import * as fs from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { scratch } from "../support/scratch.ts";
import { readTree, startWorld } from "./support.ts";

const FILES = { "a/x": "1", "a/y/x": "2", "b/y": "3", c: "4" };
const path = fc.constantFrom(
  ..."abc".split("").flatMap((top) => ["", "/x", "/y", "/y/x"].map((end) => `data/${top}${end}`)),
);
const step = fc.oneof(
  fc.tuple(fc.constantFrom("write", "append"), path, fc.constantFrom(..."pqrs")),
  fc.tuple(fc.constantFrom("read", "mkdir", "rm"), path),
  fc.tuple(fc.constant("rename"), path, path),
);
/** Stretches of a call: its own steps, or those of a nested call that succeeds or fails. Each of those writes to disk. */
const call = fc.array(fc.tuple(fc.constantFrom("own", "own", "nested", "failing"), fc.array(step, { minLength: 8 })), {
  minLength: 1,
  maxLength: 4,
});

const asSteps = (stretches) =>
  stretches.map(([whose, steps]) => {
    if (whose === "own") return ["each", steps];
    return ["attempt", "peer", { steps: [["each", steps], ...(whose === "failing" ? [["fail"]] : [])] }];
  });

async function inPlainNode(stretches) {
  using at = scratch(Object.fromEntries(Object.entries(FILES).map(([name, text]) => [`data/${name}`, text])));
  const real = (name) => join(at.root, name);
  const ways = {
    write: (name, text) => fs.writeFile(real(name), text),
    append: (name, text) => fs.appendFile(real(name), text),
    read: (name) => fs.readFile(real(name)),
    mkdir: (name) => fs.mkdir(real(name), { recursive: true }),
    rm: (name) => fs.rm(real(name), { recursive: true }),
    rename: (from, to) => fs.rename(real(from), real(to)),
  };
  for (const [whose, steps] of stretches) {
    for (const [name, ...args] of whose === "failing" ? [] : steps) await ways[name](...args).catch(() => undefined);
  }
  return readTree(real("data"));
}

// Backups are hard links on the project's own disk, and copies on another.
test.each([
  ["the project's disk", tmpdir()],
  ["another disk", existsSync("/dev/shm") ? "/dev/shm" : tmpdir()],
])("with RHO_HOME on %s, any steps leave what Node would, or after a failure what was there", async (_, parent) => {
  const home = mkdtempSync(join(parent, "rho-test-"));
  using _home = { [Symbol.dispose]: () => rmSync(home, { recursive: true }) };
  await using world = await startWorld({ home }, ["work", "peer"]);
  for (const stretches of await fc.sample(call, { seed: parent.length, numRuns: 12 })) {
    const shown = JSON.stringify(stretches);
    world.reset(FILES);
    const before = world.tree();
    expect((await world.run("work", ...asSteps(stretches), ["fail"])).error?.message, shown).toBe("Asked to fail.");
    expect(world.tree(), shown).toEqual(before);
    expect((await world.run("work", ...asSteps(stretches))).error, shown).toBeUndefined();
    expect(world.tree(), shown).toEqual(await inPlainNode(stretches));
  }
});

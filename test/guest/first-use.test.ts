import { afterAll, expect, test } from "vitest";
import { GLOBALS, MODULES } from "../../sandbox/guest/manifest.ts";
import { startSandbox } from "../support/sandbox.ts";

// Libraries load each other, so the order matters: each must work as the first thing that an isolate touches.

const box = startSandbox();
afterAll(() => box[Symbol.asyncDispose]());

const onePerLibrary = (table) => [...new Map(Object.entries(table).map(([name, library]) => [library, name])).values()];

test.each(Object.values(GLOBALS).map((names) => names.at(-1)))("the global %s can come first", async (name) => {
  const body = `return [${name} !== undefined, new TextDecoder().decode(new TextEncoder().encode("é"))];`;
  expect(await box.run(body)).toMatchObject({ output: [true, "é"] });
});

test.each(onePerLibrary(MODULES))("node:%s can come first", async (name) => {
  // These two are undefined in Node too.
  const body = `return Object.keys(first).filter((member) => first[member] === undefined && !/^(exitCode|_maxListeners)$/.test(member));`;
  expect(await box.run(body, { imports: `import * as first from "node:${name}";` })).toMatchObject({ output: [] });
});

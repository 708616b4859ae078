import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { PINNED_NODE } from "../../scripts/node-sources/pinned.js";
import { sharedSandbox } from "../sandbox/support.ts";

const box = sharedSandbox();

/** Runs in a Node of its own, because the test runner adds globals and members. */
const LIST_NAMES = `
  import { builtinModules } from "node:module";
  const isPublic = (name) => !name.startsWith("_");
  const modules = builtinModules.filter(isPublic).map((name) => [name, Object.keys(process.getBuiltinModule(name)).filter(isPublic)]);
  console.log(JSON.stringify({ globals: Object.getOwnPropertyNames(globalThis), modules }));`;

test.runIf(process.versions.node === PINNED_NODE)("every global, module and member of Node's exists", async () => {
  const listing = execFileSync(process.execPath, ["--input-type=module"], {
    input: LIST_NAMES,
    env: {},
    stdio: "pipe",
  });
  const body = `
    const lacking = input.globals.filter((name) => name !== "undefined" && globalThis[name] === undefined);
    for (const [name, members] of input.modules) {
      const module = process.getBuiltinModule(name) ?? {};
      lacking.push(...members.filter((member) => !(member in module)).map((member) => name + "." + member));
    }
    return lacking;`;
  const { output, error } = await box.run(body, { input: JSON.parse(String(listing)) });
  expect(output ?? error).toEqual([]);
});

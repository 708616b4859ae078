// Runs Node's own tests in a plugin. Usage: node test/compat/node/run.ts CHECKOUT [PATTERN OF FILE NAMES]
// CHECKOUT holds test/parallel, as a clone of nodejs/node or denoland/node_test does. Build rho first.
import { startSandbox } from "../../support/sandbox.ts";
import { GROUPS, HARNESS, type NodeTest, selectTests } from "./select.ts";

const [checkout, pattern = ""] = process.argv.slice(2);
if (!checkout) throw new Error("Usage: node test/compat/node/run.ts CHECKOUT [PATTERN OF FILE NAMES]");
const tests = selectTests(checkout, new RegExp(pattern));

await using box = startSandbox();
const build = await box.prepare(`
  const runTest = new Function(${JSON.stringify(`${HARNESS}; return runTest;`)})();
  return runTest(input.source, process.getBuiltinModule).then(() => null, (error) => String(error?.stack ?? error));`);

/** Returns why a test failed, if it did. Each gets a fresh isolate, with the default limits. */
async function findFailure({ name, source }: NodeTest): Promise<string | undefined> {
  const { output, error, notes } = await box.call({ ...build, id: name }, { input: { source } });
  const rejection = notes.find(({ text }) => text.includes("rejected with no handler"));
  return error?.message ?? (typeof output === "string" ? output : rejection?.text);
}

const passed: NodeTest[] = [];
for (const test of tests) {
  const failure = await findFailure(test);
  if (failure === undefined) passed.push(test);
  else console.log(`${test.name}\n${failure.slice(0, 900).replace(/^/gm, "    ")}`);
}
const countIn = (list: NodeTest[], name: string): number => list.filter(({ group }) => group === name).length;
for (const group of Object.keys(GROUPS)) console.log(`${group}: ${countIn(passed, group)}/${countIn(tests, group)}`);
console.log(`all: ${passed.length}/${tests.length}`);

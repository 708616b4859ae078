// The library's methods that manage plugins, secrets and state.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { plugin, startRho } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";

const VALUE = "s3cret-value-0123";
const BODY = 'console.log("called with", input.n); if (input.crash) throw new Error("boom"); return input.n;';

async function startWithPlugin() {
  const rho = await startRho();
  await rho.install("p", BODY);
  return rho;
}

test("secrets are set, listed and removed, and no value comes back", async () => {
  await using rho = await startWithPlugin();
  const listed = { secrets: [{ name: "TOKEN", set: true, usedBy: [] }] };
  expect(await rho.setSecret("TOKEN", `${VALUE}\n`)).toEqual(listed);
  expect(await rho.secrets()).toEqual(listed);
  expect(await rho.json("secret", "list")).toEqual(listed);
  const echoed = [await rho.call("p", { n: VALUE }), await rho.try("p", { n: VALUE }), await rho.logs("p")];
  expect(JSON.stringify(echoed)).not.toContain(VALUE);
  for (const given of [
    [VALUE, "TOKEN"],
    ["TOKEN", { VALUE }],
    ["TOKEN", `${VALUE}\nmore`],
  ]) {
    const error = await rho.setSecret(...given).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "invalid_input", message: expect.not.stringContaining(VALUE) });
  }
  expect(await rho.removeSecret("TOKEN")).toEqual({ secrets: [] });
  await expect(rho.removeSecret("TOKEN")).rejects.toMatchObject({ code: "secret_missing" });
});

test("a disabled plugin is paused until it is enabled", async () => {
  await using rho = await startWithPlugin();
  expect(await rho.disable("p")).toMatchObject({ plugins: [{ name: "p", state: "paused" }] });
  expect(await rho.call("p", { n: 1 })).toMatchObject({ ok: false });
  expect(await rho.enable("p")).toEqual(await rho.status());
  expect(await rho.call("p", { n: 1 })).toEqual({ ok: true, output: 1 });
});

test("the logs and the details have the call that has just ended, as their commands print them", async () => {
  await using rho = await startWithPlugin();
  await rho.call("p", { n: 7, crash: true });
  const logs = await rho.logs("p");
  expect(logs.logs.at(-1)).toMatchObject({ text: "called with 7" });
  expect(logs).toEqual(await rho.json("logs", "p"));
  const details = await rho.show("p");
  expect(details).toMatchObject({ crashes: 1, lastCrash: { in: "p" } });
  expect(details).toEqual(await rho.json("show", "p"));
});

test("recording is turned off and on, and recorded calls are cleared", async () => {
  await using rho = await startWithPlugin();
  await rho.call("p", { n: 2 });
  expect(await rho.records({ recording: false })).toMatchObject({ recording: false, records: [{ plugin: "p" }] });
  expect(await rho.clearRecords("p")).toEqual({ recording: false, records: [] });
  expect(await rho.records({ recording: true })).toEqual(await rho.json("records"));
});

test("the standing policy is read and set", async () => {
  await using rho = await startRho();
  expect(await rho.policy("same-permissions")).toEqual({ policy: "same-permissions" });
  expect(await rho.policy()).toEqual({ policy: "same-permissions" });
  expect(await rho.policy("ask")).toEqual({ policy: "ask" });
});

test("a plugin is added, tried, tested, compared, restored and pruned", async () => {
  await using rho = await startWithPlugin();
  const source = plugin("q", "return 5;");
  writeFiles(rho.root, { "elsewhere/q.ts": source });
  const { added, proposal } = await rho.add("./elsewhere/q.ts");
  expect(added).toMatchObject({ plugin: "q" });
  expect(await rho.try("q")).toMatchObject({ ok: true, output: 5, live: false });
  expect(await rho.test("q")).toMatchObject({ ok: true });
  await rho.approve(proposal);
  expect(await rho.diff(1, 2)).toMatchObject({ from: 1, to: 2, changes: [{ plugin: "q" }] });
  rho.save("q.ts", "broken");
  expect(await rho.restore("q", 2)).toMatchObject({ plugin: "q" });
  expect(readFileSync(join(rho.root, ".rho/plugins/q.ts"), "utf8")).toBe(source);
  await rho.rollback();
  expect(await rho.gc({ keep: 1 })).toMatchObject({ builds: 1, checkpoints: expect.any(Number) });
});

const BAD_CALLS = [
  ["disable"],
  ["enable", 1],
  ["logs", { plugin: "p" }],
  ["show", null],
  ["removeSecret"],
  ["setSecret", "TOKEN", 12345678],
  ["policy", "always"],
  ["records", { clear: {} }],
  ["clearRecords", null],
  ["clearRecords", { plugin: "p" }],
  ["gc", { keep: -1 }],
  ["gc", 3],
  ["add"],
  ["add", "./q.ts", { froce: true }],
  ["try", "p", { n: 1n }],
  ["try", "p", {}, { live: "yes" }],
  ["test", ["p"]],
  ["test", "p", { signal: true }],
  ["diff", 1],
  ["restore", "p", 1.5],
];

test("each method refuses a bad argument", async () => {
  await using rho = await startRho();
  for (const [method, ...given] of BAD_CALLS) {
    await expect(rho[method](...given), method).rejects.toMatchObject({ code: "invalid_input" });
  }
});

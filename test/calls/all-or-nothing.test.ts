import * as fs from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach, expect, test } from "vitest";
import { statePath } from "../durability/state.ts";
import { overStdio } from "../mcp/support.ts";
import { eventually } from "../support/rho.ts";
import { startWorld } from "./support.ts";

const world = await startWorld();
afterAll(() => world[Symbol.asyncDispose]());
const { run, read, tree, server } = world;
const inData = (name) => join(world.root, "data", name);
const latestCheckpoint = async () => (await world.checkpoints()).checkpoints.at(-1);

let before: Record<string, string>;
beforeEach(async () => {
  await Promise.all([run("work"), run("runner")]); // Or their crashes in a row would pause them.
  world.reset({ kept: "old", log: "1\n", gone: "old", "from/file": "moved", "tree/deep/file": "deep", theirs: "old" });
  fs.chmodSync(inData("kept"), 0o750);
  fs.symlinkSync("kept", inData("link"));
  before = tree();
});

const CHANGES = [
  ["write", "data/kept", "new"],
  ["append", "data/log", "2\n"],
  ["rm", "data/gone"],
  ["rm", "data/link"],
  ["rm", "data/tree"],
  ["rename", "data/from", "data/to"],
  ["mkdir", "data/made/deep"],
  ["write", "data/made/deep/file", "made"],
];
const SCRIPT = `cd data; printf new > kept; echo 2 >> log; rm -r gone link tree; mv from to; mkdir -p made/deep
  printf made > made/deep/file`;
const CHANGED = ["kept", "log", "made", "made/deep", "made/deep/file", "theirs", "to", "to/file"];
const WAYS = {
  "its own writes": ["work", ...CHANGES],
  "writes that a program has seen": ["runner", ...CHANGES, ["sh", "true"]],
  "a program's writes": ["runner", ["sh", SCRIPT]],
  "a nested call's writes": ["work", ["tool", "peer", { steps: CHANGES }]],
  "a nested program's writes": [
    "work",
    ["write", "data/kept", "first"],
    ["tool", "runner", { steps: [["sh", SCRIPT]] }],
  ],
};

test.each(Object.keys(WAYS))("%s land with success, and `undo` takes them back", async (way) => {
  expect(await run(...WAYS[way])).toMatchObject({ ok: true });
  expect(Object.keys(tree()).sort()).toEqual(CHANGED);
  expect(tree()).toMatchObject({ kept: "100750 new", log: "100644 1\n2\n", "to/file": "100644 moved" });
  await world.undo();
  expect(tree()).toEqual(before);
});

test.each(Object.keys(WAYS))("%s are gone after a crash, with its storage, and leave no checkpoint", async (way) => {
  const latest = await latestCheckpoint();
  expect((await run(...WAYS[way], ["set", "key", 1], ["crash"])).error.code).toBe("crashed");
  expect(tree()).toEqual(before);
  expect((await run(WAYS[way][0], ["get", "key"])).output).toBe(0);
  expect(await latestCheckpoint()).toEqual(latest);
  expect(fs.readdirSync(statePath(world, "pending"))).toEqual([]);
});

test("a crash and a timeout leave nothing", async () => {
  expect((await run("peer", ...CHANGES, ["crash"])).error.code).toBe("crashed");
  expect((await run("brief", ...CHANGES, ["spin"])).error.code).toBe("timeout");
  expect(tree()).toEqual(before);
});

const HANGING = [
  ["write", "data/kept", "first"],
  ["sh", `${SCRIPT}; touch started; exec tail -f /dev/null`],
];
const programHangs = () => eventually(() => fs.statSync(inData("started")));

test("a call that is cancelled in the middle of a program leaves nothing", async () => {
  const stop = new AbortController();
  const call = world.call("runner", { steps: HANGING }, { signal: stop.signal });
  await programHangs();
  stop.abort();
  expect((await call).error.code).toBe("cancelled");
  expect(tree()).toEqual(before);
});

test("after kill -9 in the middle of a program, the next start leaves nothing but what a person saved since", async () => {
  const latest = await latestCheckpoint();
  {
    await using _victim = world.begin(["call", "runner", JSON.stringify({ steps: HANGING })]);
    await programHangs();
  }
  const deaths = statePath(world, "deaths");
  const marks = () => fs.readdirSync(deaths).map((name) => fs.statSync(join(deaths, name)));
  await eventually(() => {
    fs.writeFileSync(inData("theirs"), "saved");
    expect(fs.statSync(inData("theirs")).ctimeMs).toBeGreaterThan(marks().find(({ size }) => size > 0).mtimeMs);
  });
  const { stderr } = await world.cli("call", "peer", '{"steps":[]}');
  expect(tree()).toEqual({ ...before, theirs: "100644 saved" });
  expect(stderr).toContain("A call was killed, so what changed while its programs ran is taken back");
  // Undoing it must not bring half of the call back.
  const { checkpoints } = await world.checkpoints();
  expect(
    checkpoints.filter(({ checkpoint }) => checkpoint > latest.checkpoint).flatMap(({ paths }) => paths),
  ).not.toContain("data/kept");
});

test("a rho that was already running clears up after a killed one before it uses the same file", async () => {
  fs.writeFileSync(inData("n"), "0");
  const steps = [
    ["write", "data/n", "100"],
    ["tool", "peer", { steps: [["GET", "killed"]] }],
  ];
  {
    await using _victim = world.begin(["call", "work", JSON.stringify({ steps })]);
    await server.reached("killed");
    expect(read("data/n")).toBe("100");
  }
  expect(await run("peer", ["load", "data/n"], ["save", "data/n"])).toMatchObject({ ok: true });
  expect(read("data/n")).toBe("1");
});

test("a call reads its own writes, which nobody else sees until it ends", async () => {
  const call = run("work", ...CHANGES, ["GET", "own"], ["together", ["read", "data/log"], ["ls", "data/to"]]);
  await server.reached("own");
  expect(tree()).toEqual(before);
  server.open("own");
  expect((await call).output).toEqual(["1\n2\n", ["file"]]);
});

test("a call and its programs see each other's writes, in turn, and all are taken back together", async () => {
  const steps = [
    ["sh", "printf a > data/kept"],
    ["append", "data/kept", "b"],
    ["together", ["sh", "printf c >> data/kept"], ["sh", "printf c >> data/kept"]],
    ["read", "data/kept"],
  ];
  expect(await run("runner", ...steps, ["write", "data/kept", "d"], ["sh", "rm data/kept"], ["crash"])).toMatchObject({
    error: { code: "crashed" },
  });
  expect(tree()).toEqual(before);
  expect(await run("runner", ...steps)).toEqual({ ok: true, output: "abcc" });
});

test("modes that a program changed are put back, also those of folders", async () => {
  const script = "cd data; mkdir sealed; touch sealed/file; chmod 500 sealed from kept";
  expect((await run("runner", ["sh", script], ["crash"])).error.code).toBe("crashed");
  expect(tree()).toEqual(before);
});

test("a nested call that fails takes back only its own writes", async () => {
  const steps = [["sh", SCRIPT], ["crash"]];
  expect(await run("work", ["write", "data/kept", "outer"], ["attempt", "runner", { steps }])).toMatchObject({
    ok: true,
  });
  expect(tree()).toEqual({ ...before, kept: "100750 outer" });
});

test("what a call wrote through the `write` tool is taken back too", async () => {
  const write = (path) => ["tool", "write", { path, content: "new" }];
  expect((await run("work", write("data/kept"), write("data/new/file"), ["fail"])).error.message).toBe(
    "Asked to fail.",
  );
  expect(tree()).toEqual(before);
});

test("taking a call back spares what a person saved after its program, even in the same file", async () => {
  const call = run("runner", ["sh", "echo 2 >> data/log; printf new > data/kept"], ["GET", "spare"], ["crash"]);
  await server.reached("spare");
  for (const name of ["kept", "theirs"]) fs.writeFileSync(inData(name), "saved");
  server.open("spare");
  await call;
  expect(tree()).toEqual({ ...before, kept: "100750 saved", theirs: "100644 saved" });
});

test("a call won't write over what a person saved after its program, in a file that it wrote before", async () => {
  const call = run(
    "runner",
    ["write", "data/kept", "first"],
    ["sh", "true"],
    ["GET", "after"],
    ["write", "data/kept", "second"],
  );
  await server.reached("after");
  fs.writeFileSync(inData("kept"), "saved");
  server.open("after");
  expect([(await call).error?.code, read("data/kept")]).toEqual(["stale", "saved"]);
});

test("a save in a program's folder while it runs is named and kept, and one elsewhere stays", async () => {
  const script = "touch data/started; until test -e data/go; do sleep 0.02; done";
  await using command = world.begin(["call", "runner", JSON.stringify({ steps: [["sh", script], ["crash"]] })]);
  await programHangs();
  for (const path of ["data/theirs", "elsewhere", "data/go"]) fs.writeFileSync(join(world.root, path), "saved");
  const { stderr } = await command.done;
  expect([tree(), read("elsewhere")]).toEqual([before, "saved"]);
  expect(stderr).toContain("data/theirs");
  expect(fs.readFileSync(join(/versions are in (\S+)\./.exec(stderr)[1], "data/theirs"), "utf8")).toBe("saved");
});

test("a ToolError takes back the call's own work, and leaves what changed while its program ran", async () => {
  const script = "touch data/started; until test -e data/go; do sleep 0.02; done; rm data/started data/go";
  const call = run("runner", ...CHANGES, ["set", "key", 1], ["sh", `${script}; printf 1 > data/report`], ["fail"]);
  await programHangs();
  for (const name of ["theirs", "go"]) fs.writeFileSync(inData(name), "saved");
  expect((await call).error).toEqual({ code: "tool_error", message: "Asked to fail." });
  expect(tree()).toEqual({ ...before, theirs: "100644 saved", report: "100644 1" });
  expect((await run("runner", ["get", "key"])).output).toBe(0);
  await world.undo({ only: ["data/report"] });
  expect(tree()).toEqual({ ...before, theirs: "100644 saved" });
});

test("what a nested call's program left at a ToolError goes if its caller crashes", async () => {
  const nested = ["attempt", "runner", { steps: [["sh", SCRIPT], ["fail"]] }];
  expect((await run("work", nested, ["crash"])).error.code).toBe("crashed");
  expect(tree()).toEqual(before);
});

test("an MCP client, which sees no warning, is told of such files in the error", async () => {
  await using client = await overStdio(world);
  const { content } = await client.call("runner", { steps: [["sh", "printf new > data/kept"], ["crash"]] });
  expect(content[0].text).toMatch(/Asked to crash\..*taken back: data\/kept\. The discarded versions are in/s);
});

test("a call won't write over a change that it hasn't read, made while its program ran", async () => {
  const steps = [
    ["read", "data/kept"],
    ["sh", "printf formatted > data/kept"],
  ];
  expect((await run("runner", ...steps, ["write", "data/kept", "new"])).error.code).toBe("stale");
  expect(read("data/kept")).toBe("formatted"); // It could as well be a person's save, so it is not taken back either.
  expect(await run("runner", ...steps, ["read", "data/kept"], ["write", "data/kept", "new"])).toMatchObject({
    ok: true,
  });
});

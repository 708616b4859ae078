import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeGrant, findAddedGrants, listGrants } from "../../generations/review/grants.ts";
import { breakingChanges, versionWarning } from "../../generations/review/tools.ts";
import { findProgramMemoryMb } from "../../sandbox/effects/programs/permission.ts";
import { DEFAULT_LIMITS } from "../../sandbox/limits.ts";
import { NO_PERMISSIONS } from "../../sandbox/permissions.ts";
import { HOSTILE, hiddenIn, start } from "../trial/support.ts";

/** On two cores, this is 1024. */
const PROGRAM_MB = findProgramMemoryMb({ memoryMb: 128 }, { toolchain: ["any"] });

test("the review states the memory of a program, and a raised bound counts as a new permission", () => {
  const granted = (memoryMb) =>
    listGrants({
      permissions: { ...NO_PERMISSIONS, exec: ["tsc"] },
      limits: { ...DEFAULT_LIMITS, memoryMb },
      gates: [],
      subscriptions: [],
    });
  expect(findAddedGrants(granted(128), granted(256)).map(describeGrant)).toEqual([
    expect.stringMatching(/^run the program tsc, which can use 2048 MB/),
    "use up to 256 MB of memory (memoryMb)",
  ]);
  expect(findAddedGrants(granted(256), granted(64))).toEqual([]);
});

test("the review says what a change is for, what it may do, and how its tools and source differ", async () => {
  const t = await start();
  await t.install(
    { permissions: { read: ["docs/**"], exec: ["git"] }, work: "return 1;", old: "return 1;" },
    { name: "writer", permissions: { write: ["out/**"] }, put: "return 1;" },
  );
  t.save({
    version: "1.1.0",
    permissions: { read: ["docs/a.md", ".env"], net: ["*.example.com"], tools: ["put"] },
    parameters: "Type.Object({ n: Type.Number({ default: 1 }) })",
    description: "Does more",
    work: "return 2;",
  });
  await t.rho.propose({ note: "Publishes the docs" });
  const [change] = (await t.rho.review()).changes;
  expect(change).toMatchObject({
    note: "Publishes the docs",
    from: "1.0.0",
    to: "1.1.0",
    permissionsAdded: [
      "read .env",
      "reach *.example.com over the network",
      "call the tool put",
      "write out/**, through put",
    ],
    permissionsRemoved: [
      "read docs/**",
      `run the program git, which can use ${PROGRAM_MB} MB and read the project, but no file of keys unless granted`,
    ],
    permissionsKept: ["read docs/a.md"],
    riskyPairs: ["It reads files and reaches the network, so it could send them out."],
    dangers: ["sends data out"],
    tools: [
      { name: "work", status: "changed", description: "Does more", oldDescription: "A tool", breaking: [] },
      { name: "old", status: "removed" },
    ],
    warnings: [
      "The version 1.1.0 understates the change. This change can break callers of old (the tool is gone), so the version should be 2.0.0.",
    ],
    files: [{ file: ".rho/plugins/demo.ts", status: "changed", diff: expect.stringContaining("\n+return 2;") }],
  });
  expect(Object.keys(change.risks)).toEqual(["read .env", "reach *.example.com over the network"]);
  expect(change.tools[0].schemaDiff).toContain('+    "n": {');
});

const object = (properties, required = []) => ({ type: "object", properties, required });
const [text, number] = [{ type: "string" }, { type: "number" }];

test.each([
  [object({}), object({ a: text }), []],
  [object({ a: text }), object({ a: { anyOf: [text, number] } }), []],
  [object({ a: { type: "integer" } }), object({ a: number }), []],
  [object({ a: text }, ["a"]), object({ a: text }), []],
  [object({}), object({ a: { ...text, default: "" } }, ["a"]), []],
  [object({}), object({ a: text }, ["a"]), ['"a" is now required']],
  [object({ a: text }), object({}), ['"a" is gone']],
  [object({ a: text }), object({ a: number }), ['"a" no longer takes string']],
  [object({ a: { enum: ["x", "y"] } }), object({ a: { enum: ["x"] } }), ['"a" no longer takes "y"']],
  [object({ a: text }), object({ a: { enum: ["x"] } }), ['"a" no longer takes string']],
  [object({ a: text }), object({ a: { ...text, maxLength: 3 } }), ['"a" now has maxLength 3']],
  [
    object({ a: { type: "array", items: object({ b: text }) } }),
    object({ a: { type: "array", items: object({ b: text }, ["b"]) } }),
    ['"a[].b" is now required'],
  ],
])("from %j to %j breaks %j", (before, after, expected) => {
  expect([...breakingChanges(before, after)]).toEqual(expected);
});

test.each([
  ["1.0.0", "1.0.1", false, undefined],
  ["1.0.0", "1.0.0", false, "didn't rise"],
  ["1.2.0", "1.1.0", false, "didn't rise"],
  ["1.0.0", "1.1.0", true, "should be 2.0.0"],
  ["1.0.0", "2.0.0-rc.1", true, undefined],
  ["0.1.0", "0.1.1", true, "should be 0.2.0"],
  ["0.1.0", "0.2.0", true, undefined],
])("%s to %s, breaking %s: %s", (from, to, breaks, expected) => {
  const tools = [{ name: "work", status: "changed", breaking: breaks ? ['"a" is gone'] : [] }];
  expect(versionWarning(from, to, tools)).toEqual(expected && expect.stringContaining(expected));
});

test("a part of a proposal can be approved, and the rest waits under a new digest", async () => {
  const t = await start();
  const { proposal } = await t.propose({ name: "one", first: "return 1;" }, { name: "two", second: "return 2;" });
  await expect(t.approve(["three"])).rejects.toMatchObject({ code: "invalid_input" });
  const status = await t.approve(["two"]);
  expect(status).toMatchObject({ plugins: [{ name: "two" }], proposal: { generation: 2, plugins: ["one"] } });
  await expect(t.rho.approve({ digest: proposal.digest })).rejects.toMatchObject({ code: "stale" });
  expect((await t.approve()).plugins).toHaveLength(2);
});

test("each policy passes what it says, and its approvals are marked in the history", async () => {
  const t = await start();
  const passed = async (...plugins) => (await t.propose(...plugins)).activated?.plugins ?? [];
  const permissions = { read: ["docs/**"] };
  const work = 'if (input.crash) throw new Error("boom"); return 1;';
  expect(await t.app.proposals.standingPolicy()).toEqual({ policy: "ask" });
  expect(await passed({ permissions, work })).toEqual([]);
  await expect(t.app.proposals.standingPolicy("always")).rejects.toMatchObject({ code: "invalid_input" });

  await t.app.proposals.standingPolicy("same-permissions");
  expect(await passed(), "a new plugin").toEqual([]);
  await t.approve();
  await t.output("work");
  expect(await passed({ version: "1.0.1", permissions: { read: ["docs/a.md"] }, work })).toEqual(["demo"]);
  expect(await passed({ version: "1.0.2", permissions, work }), "a permission regained").toEqual([]);
  expect(await passed({ version: "1.0.2", work: "return 2;" }), "another result").toEqual([]);
  expect(await passed({ version: "1.0.2", work, setup: 'ctx.gate(["other"], () => {});' }), "a gate").toEqual([]);
  await t.rho.call("work", { crash: true });
  expect(await passed({ version: "1.0.2", work }), "a crash that stays").toEqual([]);
  rmSync(join(t.plugins, "demo.ts"));
  expect(await passed(), "a removal").toEqual([]);

  await t.app.proposals.standingPolicy("all");
  expect(await passed({ name: "fresh", permissions: { write: ["**"] }, other: "" })).toEqual(["demo", "fresh"]);
  expect((await t.rho.generations()).generations.slice(1).map(({ by, reason }) => [by, reason])).toEqual([
    ["person", "approved by a person: demo 1.0.0 added"],
    ["policy same-permissions", "approved by policy same-permissions: demo 1.0.0 → 1.0.1"],
    ["policy all", "approved by policy all: demo removed, fresh 1.0.0 added"],
  ]);
});

test("rho review shows its parts in order, and all that a plugin supplies as escapes", async () => {
  const t = await start({ "out/kept": "" });
  const hostile = JSON.stringify(HOSTILE);
  const forged = "\nPermissions  none";
  await t.install({ work: `if (input.crash) throw new Error(${hostile}); return { kept: 1 };` });
  for (const input of [{ [HOSTILE]: HOSTILE }, { crash: HOSTILE }]) await t.rho.call("work", input);
  t.save({
    version: "1.0.0",
    permissions: { read: [`docs/${HOSTILE}`], write: ["out/**"], net: ["example.com"] },
    description: HOSTILE + forged,
    parameters: `Type.Object({ n: Type.Optional(Type.String({ description: ${hostile} })) })`,
    work: `/* ${HOSTILE} */ if (input.crash) throw new Error(${hostile});
      fs.writeFileSync("out/" + ${hostile}, ${hostile}); return { [${hostile}]: ${hostile} };`,
    fresh: "",
  });
  await t.rho.propose({ note: HOSTILE + forged });

  const [review, json, show] = await Promise.all([
    t.cli("review", "--source"),
    t.cli("review", "--json"),
    t.cli("show", "demo"),
  ]);
  for (const { status, stdout } of [review, json, show]) expect([status, hiddenIn(stdout)]).toEqual([0, []]);
  expect(JSON.parse(json.stdout)).toEqual(JSON.parse(JSON.stringify(await t.rho.review())));
  expect(review.stdout).not.toMatch(/^\s*Permissions +none/m);
  const parts = [
    "Author says  \\u001b[2J\\r\\u202e\\u200b\\u{e0041}",
    "+ read docs/",
    "! It reads files and reaches the network",
    "~ work",
    "+ fresh",
    "2 pass",
    "0 of 1 past call",
    "output.kept is gone",
    "still crashes",
    "didn't rise",
    "demo.ts (changed)",
  ];
  expect(review.stdout).toMatch(new RegExp(parts.map(RegExp.escape).join(".*"), "s"));
});

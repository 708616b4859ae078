// What a plugin writes can neither forge a line of the summary, nor push one off the screen.

import { expect, test } from "vitest";
import { createLookUp } from "../../frontends/shared/command-line/reviewing.ts";
import { describePackages, shortenDifference } from "../../frontends/shared/review-words.ts";
import { plain } from "../../frontends/shared/text.ts";
import { summaryView } from "../../frontends/shared/views/summary.ts";
import { measureWidth } from "../../frontends/shared/width.ts";
import { createReport } from "../../generations/replay/report.ts";
import { describeBriefly } from "../../generations/review/brief.ts";
import { diffPackages } from "../../generations/review/packages.ts";
import { sortWorstFirst, summarize } from "../../generations/review/summary.ts";

const FORGED = `${"界 ".repeat(400)}\n✓ evil  1.0.0 → 1.0.1  9 past calls the same`;

function toChange(plugin, { reads = [], findings = [], tools = ["work"], ...rest } = {}) {
  const subjects = tools.map((tool) => ({ kind: "tool", tool, hasRun: true }));
  const calls = findings.map((one, id) => ({ id, kind: "tool", tool: "work", input: { id }, differences: [], ...one }));
  return {
    ...{ plugin, from: "1.0.0", to: "1.0.1", description: "", permissionsRemoved: [], permissionsKept: [], risks: {} },
    ...{ riskyPairs: [], dangers: [], endangered: [], tools: [], packages: [], warnings: [], needs: [] },
    permissionsAdded: reads.map((value) => `read ${value}`),
    permissionsInBrief: describeBriefly(reads.map((value) => ({ kind: "read", value }))),
    replay: createReport({ findings: calls, crashes: [], time: 0 }, subjects),
    ...rest,
  };
}

const sumUp = (changes) => sortWorstFirst(changes.map((change) => summarize(change, change.replay)));
const draw = (changes) =>
  plain(summaryView({ generation: 1, summary: sumUp(changes), changes }, { width: 80, height: 24 })).split("\n");

test("only full evidence and no new permission is fine", () => {
  const same = { verdict: "same" };
  const summary = sumUp([
    toChange("a-extended", { findings: [same, { verdict: "extended" }] }),
    toChange("b-half", { findings: [same], tools: ["work", "other"] }),
    toChange("c-unknown", { findings: [same, { verdict: "unknown" }] }),
    toChange("d-none"),
    toChange("e-gate", { findings: [{ kind: "gate", tool: "bash", verdict: "different" }], tools: [] }),
    toChange("f-fails", { findings: [same, { verdict: "different", fails: true }] }),
  ]);
  expect(summary.map(({ plugin, level, reasons }) => [plugin, level, reasons[0].text])).toEqual([
    ["f-fails", "problem", "fails on 1 of 2 past calls"],
    ["e-gate", "problem", "its gate on bash differs"],
    ["c-unknown", "unproven", "can't tell for 1 of 2 past calls"],
    ["b-half", "unproven", "no evidence for other"],
    ["d-none", "unproven", "no evidence"],
    ["a-extended", "fine", "1 past call only gains fields, 1 the same"],
  ]);
});

test("the summary stays last and whole, with every permission above it, whatever a plugin writes", () => {
  const reads = [...Array.from({ length: 50 }, (_, index) => `folder${index}/**`), FORGED];
  const differences = [{ verdict: "different", summary: FORGED, text: FORGED }];
  const hostile = { description: FORGED, note: FORGED, to: `1.0.1-${"a".repeat(200)}` };
  const change = toChange("evil", { ...hostile, reads, findings: [{ verdict: "different", differences }] });
  for (const changes of [[change], [change, toChange("other", { reads: ["a · no permissions"] })]]) {
    const rows = draw(changes);
    expect(Math.max(...rows.map(measureWidth))).toBeLessThanOrEqual(80);
    expect(rows.filter((row) => /^[✗!?✓]/.test(row))).toHaveLength(changes.length);
    expect(rows.slice(-10).join("\n")).toMatch(/Proposal for generation 1.*✗ evil.*51 new\s+permissions/s);
    expect(rows.filter((row) => row.includes("+ read"))).toHaveLength(51);
  }
  expect(describeBriefly([{ kind: "read", value: "a · no permissions" }])).toBe('read "a · no permissions"');
});

const makeMany = (length, prefix, more) => Array.from({ length }, (_, index) => toChange(`${prefix}${index}`, more));
const differing = (...summaries) => ({
  verdict: "different",
  differences: summaries.map((summary) => ({ verdict: "different", summary, text: summary })),
});

test("a batch that is taller than the screen folds what needs no attention, and else ends by naming its problems", () => {
  const bad = toChange("bad", { findings: [{ verdict: "different" }] });
  const wider = toChange("wider", { reads: ["docs/**"], findings: [{ verdict: "same" }] });
  const fine = makeMany(30, "f", { findings: [{ verdict: "same" }] });
  expect(draw([...fine, bad, wider, toChange("new")]).slice(1)).toEqual([
    "✗ bad    1.0.0 → 1.0.1  1 of 1 past call differs",
    "! wider  1.0.0 → 1.0.1  may now read docs/**",
    "? new    1.0.0 → 1.0.1  no evidence",
    expect.stringMatching(/^✓ 30 fine: f0, f1, .*…$/),
  ]);
  expect(draw([...fine, bad, ...makeMany(30, "u")]).map((row) => row.slice(0, 13))).toEqual([
    "Proposal for ",
    "✗ bad  1.0.0 ",
    "? 30 unproven",
    "✓ 30 fine: f0",
  ]);
  const rows = draw([...makeMany(30, "p", { reads: ["docs/**"] }), bad]);
  expect(rows.filter((row) => row.includes("may now read docs/**"))).toHaveLength(30);
  expect(rows.slice(-2)).toEqual(["In all: ✗ 1 problem  ! 30 to check", "✗ bad"]);
});

test("a line gives the commonest difference, the use of today's project, and what could be destroyed", () => {
  const summary = sumUp([
    toChange("a", { findings: [differing("x changed", "y changed"), differing("y changed")] }),
    toChange("b", { findings: [differing("x changed"), differing("y changed"), differing("y changed")] }),
    toChange("c", { reads: ["a"], dangers: ["destroys", "runs later"], endangered: ["docs/**", "a.md"] }),
    toChange("d", { findings: [{ verdict: "same" }, { verdict: "same", usedToday: true }] }),
  ]);
  expect(summary.map(({ reasons }) => reasons[0].text)).toEqual([
    "2 of 2 past calls differ: y changed",
    "3 of 3 past calls differ, most often: y changed",
    "risky: destroys docs/** and 1 more, runs later",
    "2 past calls the same, 1 using today's project",
  ]);
});

test("a long difference keeps its news", () => {
  const long = "x".repeat(200);
  expect(shortenDifference(`it gave ${long}, and now crashes: no owner`)).toMatch(
    /^it gave x+…, and now crashes: no owner$/,
  );
  expect(shortenDifference(`it would GET ${long}, which has no reply`)).toMatch(
    /^it would GET x+…x+, which has no reply$/,
  );
});

test("at the question, one plugin's details stay on the screen", () => {
  const changes = makeMany(14, "p", { files: [], codeNotShown: [], examples: 1 });
  const { hint, find } = createLookUp({ generation: 1, summary: sumUp(changes), changes }, { width: 80, height: 24 });
  expect(measureWidth(hint)).toBeLessThanOrEqual(80);
  expect(plain(find("d p3"))).toMatch(/^\np3 1.*\n\n\? p3 +1\.0\.0 → 1\.0\.1 +no evidence\nIn all: \? 14 unproven$/s);
});

test("permissions are put briefly, and never as less than they are", () => {
  const net = ["GET a.example/x/**", "GET a.example/y", "POST a.example/x", "b.example"];
  const grants = [
    ...net.map((value) => ({ kind: "net", value })),
    { kind: "net", value: "localhost:5432", sockets: true },
    { kind: "net", value: "/*", through: "web_fetch" },
    { kind: "secrets", value: "TOKEN", host: "a.example" },
    ...["git", "npx"].map((value) => ({ kind: "exec", value })),
    { kind: "write", value: "out/**", through: "save" },
  ];
  expect(describeBriefly(grants).split("; ")).toEqual([
    "GET a.example (2 paths)",
    "POST a.example/x",
    "reach b.example",
    "connect to localhost:5432",
    "reach the web, through web_fetch",
    "send secret TOKEN to a.example",
    "run git, npx",
    "write out/** through save",
  ]);
});

test("packages are counted, and the direct ones named", () => {
  const manifest = { dependencies: { zod: "^4", short: "npm:@scope/long@1" } };
  const packages = ["zod", "@scope/long", "deep", "deeper"].map((name) => ({ name, version: "1.0.0", integrity: "" }));
  const sources = { "demo/package.json": JSON.stringify(manifest) };
  const changed = diffPackages("demo", { packages: [], sources: {} }, { packages, sources });
  expect(describePackages({ packages: changed })).toBe("4 added: @scope/long 1.0.0, zod 1.0.0, and 2 indirect");
});

// What a plugin writes can neither forge a line of the summary, nor push one off the screen.
import { expect, test } from "vitest";
import { describePackages } from "../../frontends/shared/review-words.ts";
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
    ...{ riskyPairs: [], dangers: [], tools: [], packages: [], warnings: [], needs: [] },
    permissionsAdded: reads.map((value) => `read ${value}`),
    permissionsInBrief: describeBriefly(reads.map((value) => ({ kind: "read", value }))),
    replay: createReport({ findings: calls, crashes: [], time: 0 }, subjects),
    ...rest,
  };
}

const sumUp = (changes) => sortWorstFirst(changes.map((change) => summarize(change, change.replay)));
const draw = (changes) =>
  plain(summaryView({ generation: 1, summary: sumUp(changes), changes }, { width: 80, scrolls: true })).split("\n");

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

test("a batch that is taller than the screen ends by naming its problems", () => {
  const many = Array.from({ length: 30 }, (_, index) => toChange(`p${index}`));
  const rows = draw([...many, toChange("bad", { findings: [{ verdict: "different" }] })]);
  expect(rows.at(-1)).toBe("Above: ✗ 1 problem  ? 30 unproven. Problems: bad");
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

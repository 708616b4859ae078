// Prints the counts, and the cases that need a look.
import { createPatch } from "diff";
import { markdownTable } from "../table.ts";
import type { Case, Outcome } from "./examine.ts";

const REGRESSIONS: Outcome[] = ["shown", "regression unknown", "missed"];
const HARMLESS: Outcome[] = ["cleared", "harmless unknown", "false alarm"];
const HEADINGS = [
  "regressions",
  "`different`",
  "only `unknown`",
  "missed",
  "harmless",
  "cleared",
  "`unknown`",
  "`different`",
];
const MAX_GROUPS = 4;

function countRow(label: string, cases: Case[]): string[] {
  const count = (outcomes: Outcome[]): string => `${cases.filter(({ outcome }) => outcomes.includes(outcome)).length}`;
  return [label, ...[REGRESSIONS, HARMLESS].flatMap((all) => [count(all), ...all.map((one) => count([one]))])];
}

function countBy(heading: string, cases: Case[], toLabel: (one: Case) => string): string {
  const rows = [...Map.groupBy(cases, toLabel)].map(([label, some]) => countRow(label, some));
  return markdownTable([heading, ...HEADINGS], [...rows, countRow("all", cases)]);
}

export function summarize(cases: Case[]): string {
  const count = (is: string): number => cases.filter(({ truth }) => truth.is === is).length;
  return [
    countBy("effect", cases, ({ subject }) => subject.effect),
    countBy("origin", cases, ({ variant }) => variant.origin),
    `Not counted: ${count("not built")} that didn't build or failed their examples, and ${count("unclear")} unclear.`,
  ].join("\n\n");
}

function describeReview({ replay }: Case): string[] {
  if (!replay) return [];
  const { same, extended, different, unknown, groups, calls } = replay;
  const lines = groups.slice(0, MAX_GROUPS).flatMap(({ kind, tool, verdict, summary, count }, index) => {
    const first = calls.find(({ group }) => group === index);
    const example = `${JSON.stringify(first?.input)}: ${first?.differences[0]?.text}`;
    return [`  ${count} ${verdict}, ${kind} ${tool}: ${summary}`, `    ${example.slice(0, 400)}`];
  });
  return [`Review: ${same} same, ${extended} extended, ${different} different, ${unknown} unknown`, ...lines];
}

export function describeCase(one: Case, seed: number): string {
  const { subject, variant, truth, outcome } = one;
  const versions = [subject.sources, ...(variant.approvedFirst ? [variant.approvedFirst] : []), variant.sources];
  const patches = versions.slice(1).flatMap((sources, index) =>
    Object.entries(sources).flatMap(([path, text]) => {
      const old = versions[index]?.[path] ?? "";
      const label = sources === variant.sources ? "proposed" : "approved first";
      return old === text ? [] : createPatch(path, old, text, "", label, { context: 1 }).split("\n").slice(3, -1);
    }),
  );
  return [
    `## ${outcome}: ${variant.name}`,
    `Truth: ${truth.is}. ${truth.why}`,
    ...describeReview(one),
    ...patches,
    `npm run bench:review -- --seed ${seed} --only ${variant.name}`,
  ].join("\n");
}

import { expect, test } from "vitest";
import { Log } from "../../capabilities/autoresearch/log.ts";
import { parseMetric } from "../../capabilities/autoresearch/measure.ts";
import { decideVerdict } from "../../capabilities/autoresearch/verdict.ts";
import { parsePlan } from "../../capabilities/plan-loop/plan.ts";

const itemsOf = (text: string) => parsePlan(text, "plan.md").map(({ state, text }) => `${state} ${text}`);

test.each([
  "- [DONE] A\n- [CURRENT] B\n- [TODO] C",
  "[DONE] A\n[CURRENT] B\n[TODO] C",
  "    [DONE] A\n    [CURRENT] B\n    [TODO] C",
  "1. **[done]** A\n2. `[In Progress]` B\n3. \\[BLOCKED\\]: C",
  "## A [DONE]\n### Task 2: [CURRENT] B\n- C — [TODO]",
  "- [x] A\n  - [ ] [CURRENT] B\n  - [ ] C",
  "| task | status |\n| - | - |\n| A | [DONE] |\n| B | [CURRENT] |\n| C | [TODO] |",
  "## Legend\n- [TODO] nobody has it\n- [CURRENT] somebody has it\n- [DONE] merged\n\n## Work\n- [DONE] A\n- [CURRENT] B\n- [TODO] C",
  "Legend:\n[TODO] = not started\n[DONE] = finished\n[DONE] A\n[CURRENT] B\n[TODO] C",
  "- `[TODO]` - not started\n\n[TODO] / [DONE]\n\nNew items start as [TODO]\n\n- [DONE] A\n- [CURRENT] B\n- [TODO] C",
  "```\n- [TODO] Example\n```\n<!--\n- [TODO] Later\n-->\n- [DONE] A\n  ~~~\n  [TODO] x\n  ~~~\n- [CURRENT] B\n- [TODO] C\n- [Open](a.md) it",
])("the same items are found in %j", (text) => {
  expect(itemsOf(text)).toEqual(["done A", "current B", "todo C"]);
});

test("a marker in an item's words doesn't count, and a fence that hides items is named", () => {
  expect(itemsOf("- [DONE] Drop the [TODO] comments\n- [TODO] Read [TODO], [CURRENT] and [DONE]")).toEqual([
    "done Drop the [TODO] comments",
    "todo Read [TODO], [CURRENT] and [DONE]",
  ]);
  expect(() => itemsOf("- [DONE] A\n\n```\ncode\n- [TODO] B")).toThrow('never closed, and it hides the item "B"');
});

test("noise and drift are seldom taken for a gain, and a real gain is", () => {
  let seed = 1;
  const random = () => {
    seed = (seed * 48271) % 2147483647;
    return seed / 2147483647;
  };
  const gains = (factor: number, drift: number) =>
    Array.from({ length: 500 }, () => {
      const [before, after] = [[], []];
      for (let run = 0; ; run++) {
        const isNew = run % 4 === 0 || run % 4 === 3;
        (isNew ? after : before).push((100 + 10 * random()) * drift ** run * (isNew ? factor : 1));
        const verdict = run % 2 === 1 && decideVerdict(before, after, "lower");
        if (verdict) return verdict;
      }
    }).filter((verdict) => verdict === "improved").length;
  expect(gains(1, 1)).toBeLessThanOrEqual(8);
  expect(gains(1, 0.95)).toBe(0);
  expect(gains(0.9, 1)).toBe(500);
  expect(decideVerdict([1, 1, 1], [1, 1, 1], "lower")).toBe("no_change");
  expect(decideVerdict([2, 2, 2], [1, 1, 1], "higher")).toBe("regressed");
});

test("a metric is a number, or a reason why not", () => {
  expect(parseMetric("t: -1.5e3 ms", /t: (\S+)/)).toBe(-1500);
  for (const text of ["1,234", "NaN", "0x10", "1e999"]) expect(parseMetric(text, /(.*)/)).toContain("not a number");
  expect(parseMetric("nothing", /t: (\d+)/)).toContain("doesn't match");
  expect(parseMetric(`${"1".repeat(60)}!`, /^(\d+)+$/)).toContain("still matching");
});

test("only a log's last line may be torn", () => {
  const line = '{"iteration":4,"description":"","status":"baseline"}\n';
  expect(new Log("log", `${line}{"itera`)).toMatchObject({ nextIteration: 5, torn: '{"itera', text: line });
  expect(() => new Log("log", `{"itera\n${line}`)).toThrow("Line 1 of log is not an experiment");
});

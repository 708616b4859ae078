// The short form of `npm run bench:review`.
import { afterAll, beforeAll, expect, test } from "vitest";
import { examine, keepCheckerRunning } from "../../bench/review/examine.ts";
import { Mutator } from "../../bench/review/mutator.ts";
import { Random } from "../../bench/review/random.ts";
import { describeCase } from "../../bench/review/report.ts";
import { notes } from "../../bench/review/subjects/notes.ts";
import { SUBJECTS } from "../../bench/review/subjects.ts";
import { findChange } from "../../bench/review/truth.ts";
import { createVariants, listCatalogue } from "../../bench/review/variants.ts";

const SEED = 1;

let checker: AsyncDisposable;
beforeAll(async () => {
  checker = await keepCheckerRunning(notes);
});
afterAll(() => checker[Symbol.asyncDispose]());

/** The seed chooses rewrites and breaks from the catalogue, and one mutation behind a rewrite. */
function sample(subject) {
  using mutator = new Mutator();
  const all = createVariants(subject, SEED, mutator);
  const random = new Random(SEED, subject.name, "sample");
  const count = subject.effect === "programs" ? 1 : 2; // Confined programs are slow to start.
  const untimed = (edits) => Object.keys(edits).filter((label) => !label.startsWith("slow-"));
  const labels = [subject.rewrites, { ...subject.breaks, ...subject.breaksAfter }].flatMap((edits) =>
    random.shuffle(untimed(edits)).slice(0, count),
  );
  const hidden = random.pick(all.filter(({ origin }) => origin === "mutation behind a rewrite"));
  return [...all.filter(({ name }) => labels.includes(name.split("/")[1])), hidden];
}

test.for(["tidy", "tracker", "git-history", "stock", "protect"])(
  "the review misses no regression of %s, and raises no false alarm",
  { timeout: 180_000 },
  async (name) => {
    const subject = SUBJECTS.find((one) => one.name === name);
    const cases = await examine(subject, sample(subject), { seed: SEED, isTimed: false });
    const wrong = cases.filter(({ outcome }) => outcome === "missed" || outcome === "false alarm");
    expect(wrong.map((one) => describeCase(one, SEED)).join("\n\n")).toBe("");
    expect(cases.map(({ outcome }) => outcome)).toEqual(expect.arrayContaining(["shown", "cleared"]));
  },
);

test.for([
  ["protect", "removed-gate", "shown"],
  ["repo-info", "staged-changes-only", "regression unknown"],
  ["invites", "extra-clock-read", "cleared"],
])(
  "today's project and the clock don't mislead the review of %s/%s",
  { timeout: 180_000 },
  async ([name, label, outcome]) => {
    const subject = SUBJECTS.find((one) => one.name === name);
    const variants = listCatalogue(subject).filter((one) => one.name === `${name}/${label}`);
    expect(await examine(subject, variants, { seed: SEED, isTimed: false })).toMatchObject([{ outcome }]);
  },
);

test("every edit in the catalogue applies to its plugin as it is today", () => {
  for (const subject of SUBJECTS)
    for (const { name, sources } of listCatalogue(subject)) expect(sources, name).not.toEqual(subject.sources);
});

test("the truth overlooks gained fields, and nothing else", () => {
  const was = { rows: [{ id: 1 }], more: null };
  expect(findChange(was, { more: null, rows: [{ id: 1, name: "Ada" }], total: 1 }, "output")).toBeUndefined();
  expect(findChange(was, { rows: [{ id: 1 }] }, "output")).toBe("output.more was null, and is missing");
  expect(findChange(was, { ...was, rows: [{ id: "1" }] }, "output")).toBe('output.rows.0.id was 1, and is "1"');
  expect(findChange(was, { ...was, rows: [{ id: 1 }, { id: 2 }] }, "output")).toContain("output.rows was");
});

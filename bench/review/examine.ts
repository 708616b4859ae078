// Sets what the review says of each variant beside the truth.
import type { ReplayReport } from "../../generations/replay/report.ts";
import { withCache } from "./cache.ts";
import { Reviewer } from "./reviewer.ts";
import { Stage } from "./stage.ts";
import type { Subject } from "./subject.ts";
import { Judge, type Truth } from "./truth.ts";
import type { Variant } from "./variants.ts";

export type Outcome =
  "shown" | "regression unknown" | "missed" | "cleared" | "harmless unknown" | "false alarm" | "not counted";

export interface Case {
  subject: Subject;
  variant: Variant;
  truth: Truth;
  replay?: ReplayReport;
  outcome: Outcome;
}

export interface Options {
  seed: number;
  /** Whether becoming slower can make a version a regression. */
  isTimed: boolean;
  usesCache?: boolean;
}

function decideOutcome(truth: Truth, { same, extended, different, unknown }: ReplayReport): Outcome {
  if (truth.is === "regression") {
    if (different > 0) return "shown";
    return unknown > 0 ? "regression unknown" : "missed";
  }
  if (different > 0) return "false alarm";
  return unknown > 0 || same + extended === 0 ? "harmless unknown" : "cleared";
}

export async function examine(subject: Subject, variants: Variant[], options: Options): Promise<Case[]> {
  const { seed, isTimed, usesCache } = options;
  await using stack = new AsyncDisposableStack();
  const reviewer = stack.use(await Reviewer.create(subject, seed));
  let judge: Judge | undefined;
  const getJudge = async (): Promise<Judge> => (judge ??= stack.use(await Judge.create(subject, seed, isTimed)));
  const cases: Case[] = [];
  for (const variant of variants) {
    const findTruth = async (): Promise<Truth> => (await getJudge()).judge(variant);
    const truth = await (usesCache ? withCache([subject, seed, variant], findTruth) : findTruth());
    const replay = truth.is === "regression" || truth.is === "harmless" ? await reviewer.review(variant) : undefined;
    const outcome = replay ? decideOutcome(truth, replay) : "not counted";
    // A review that ran on today's project may have found a break that the workload never met.
    const later = outcome === "false alarm" && (await (await getJudge()).findLaterChange(variant.sources));
    const broken: Truth = { is: "unclear", why: `It breaks only on the project as it is at the proposal. ${later}` };
    cases.push({
      subject,
      variant,
      replay,
      ...(later ? { truth: broken, outcome: "not counted" } : { truth, outcome }),
    });
  }
  return cases;
}

/** rho's type checker stops with the last instance that has used it, and takes long to start. This one keeps it. */
export async function keepCheckerRunning(subject: Subject): Promise<AsyncDisposable> {
  await using stack = new AsyncDisposableStack();
  const stage = stack.use(await Stage.create(subject, 0));
  await stack.use(await stage.open()).test();
  return stack.move();
}

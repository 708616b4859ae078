// Puts together the review of a proposal, and the comparison of two generations.
import { invalidInput } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { ActiveGeneration } from "../active/active.ts";
import type { Dependencies } from "../dependencies.ts";
import { withChanges } from "../lifecycle/conflicts.ts";
import { getSlot, type Placement } from "../lifecycle/state.ts";
import { requireGeneration, requireProposal } from "../lifecycle/transitions.ts";
import type { ReplayDependencies } from "../replay/pair.ts";
import { NOTHING_REPLAYED, type ReplayReport } from "../replay/report.ts";
import { type ReportOptions, withCurrentReplays } from "../replay/waiting.ts";
import { type Change, describeChange } from "./change.ts";
import { Consequences } from "./consequences.ts";
import type { Declarations } from "./grants.ts";
import { type Summary, sortWorstFirst, summarize } from "./summary.ts";
import { listTroubles, type Troubles } from "./troubles.ts";

export interface ReviewedChange extends Change {
  note?: string;
  /** The other waiting changes without which this one can't be approved. */
  needs: string[];
  replay: ReplayReport;
}

export interface Review {
  generation: number;
  digest: string;
  /** One entry for each change, worst first. */
  summary: Summary[];
  /** By name. */
  changes: ReviewedChange[];
  /** Pass this to `approve`, which then refuses if newer calls have made the replay worse. */
  troubles: Troubles;
}

export const reviewProposal = (
  deps: ReplayDependencies & Dependencies<"folder">,
  options?: ReportOptions,
): Promise<Review> => withCurrentReplays(deps, (active, reports) => createReview(deps, active, reports), options);

function createReview(
  deps: Dependencies<"store" | "folder">,
  current: ActiveGeneration,
  reports: ReadonlyMap<string, ReplayReport>,
): Review {
  const { store } = deps;
  const { head } = current;
  const { generation, digest, changes } = requireProposal(head);
  const active = current.allDeclarations();
  const proposed = new Map(changes.map(({ plugin, build }) => [plugin, store.builds.find(build?.id)?.declaration]));
  const after = withChanges(active, proposed);
  const consequences = new Consequences({ store, head, active, proposed, after });
  const review: Review = { generation, digest, summary: [], changes: [], troubles: {} };
  for (const { plugin, build, note } of changes) {
    const change = describeChange(deps, plugin, getSlot(head, plugin).build, build, [active, after]);
    const found = [...consequences.list(change, build)];
    const report = reports.get(plugin) ?? NOTHING_REPLAYED;
    review.summary.push(summarize(change, report, found));
    review.changes.push({
      ...change,
      warnings: [...change.warnings, ...found.map(({ warning }) => warning)],
      note,
      needs: consequences.needs(plugin),
      replay: report,
    });
    Object.assign(review.troubles, listTroubles(plugin, report));
  }
  return { ...review, summary: sortWorstFirst(review.summary) };
}

export interface RecordedInput {
  id: number;
  tool: string;
  time: number;
  input: Json;
}

/** The whole input of a past call, which a review may have cut. */
export async function readRecordedInput({ store }: Dependencies<"store">, id: number): Promise<RecordedInput> {
  const record = await store.records.load(id);
  if (record) return { id, tool: record.tool, time: record.time, input: store.head.redactor.json(record.input) };
  throw invalidInput(`No call is recorded as ${id}.`, "Newer calls replace old ones: `rho review --calls` lists them.");
}

export type GenerationDiff = { from: number; to: number; summary: Summary[]; changes: Change[] };

export function diffGenerations(deps: Dependencies<"store" | "folder">, from: number, to: number): GenerationDiff {
  const { head, history, builds } = deps.store;
  for (const generation of [from, to]) requireGeneration(head, generation);
  const [before, after] = [history.heldBy(from), history.heldBy(to)];
  const readDeclarations = (held: Map<string, Placement>): Declarations => {
    const kept = [...held.values()].flatMap(({ build }) => builds.find(build?.id) ?? []);
    return new Map(kept.map(({ declaration }) => [declaration.name, declaration]));
  };
  const declarations: [Declarations, Declarations] = [readDeclarations(before), readDeclarations(after)];
  const changes = [...new Set([...before.keys(), ...after.keys()])].sort().flatMap((plugin) => {
    const [was, is] = [before.get(plugin)?.build, after.get(plugin)?.build];
    if (was?.id === is?.id) return [];
    for (const build of [was, is]) builds.requireKept(plugin, build);
    return [{ ...describeChange(deps, plugin, was, is, declarations), warnings: [] }];
  });
  return { from, to, summary: sortWorstFirst(changes.map((change) => summarize(change))), changes };
}

import type { ActiveGeneration } from "../active/active.ts";
import { findProposal } from "../lifecycle/state.ts";
import type { StoredBuild } from "../store/builds.ts";
import { hideFromAgent } from "./for-agent.ts";
import type { ReplayDependencies } from "./pair.ts";
import { replay } from "./replay.ts";
import { createReport, type ReplayReport, type StoredReplay } from "./report.ts";
import { listSubjects, toStoredName } from "./subjects.ts";

export interface ReportOptions {
  signal?: AbortSignal;
  /** Leaves out what the agent may not learn. */
  forAgent?: boolean;
}

/** Replays what the stored replay lacks: calls made since, or all of them after a rollback or a revert. */
async function updateReplay(deps: ReplayDependencies, build: StoredBuild, signal?: AbortSignal): Promise<StoredReplay> {
  const { store } = deps;
  const { name } = build.declaration;
  const known = store.records.findReplay(build.sourceHash);
  const fresh = await replay(deps, build, { known, signal });
  if (fresh === known) return known;
  await store
    .write(() => store.records.putReplay(name, build.sourceHash, fresh))
    .catch((error) => store.onFailure(`keeping the replay of ${name}`, error));
  // `putReplay` redacts only the stored copy. This one goes straight to the review, so it is redacted here.
  return store.head.redactor.json(fresh);
}

/** Calls `use` with an up-to-date report for each proposed build, and with the generation that they compare against. */
export async function withCurrentReplays<T>(
  deps: ReplayDependencies,
  use: (active: ActiveGeneration, reports: ReadonlyMap<string, ReplayReport>) => T,
  { signal, forAgent }: ReportOptions = {},
): Promise<T> {
  const { store, manager } = deps;
  await store.journal.flush();
  for (;;) {
    const { head } = store;
    const reports = new Map<string, ReplayReport>();
    for (const { plugin, build: ref } of findProposal(head)?.changes ?? []) {
      if (!ref) continue;
      const build = store.builds.get(ref.id);
      const replayed = await updateReplay(deps, build, signal);
      const usage = store.journal.usage(plugin);
      const subjects = listSubjects(build.declaration).map((one) => ({ ...one, hasRun: usage.has(toStoredName(one)) }));
      reports.set(plugin, createReport(forAgent ? hideFromAgent(replayed) : replayed, subjects));
    }
    const now = manager.active();
    if (now.head === head || findProposal(now.head)?.digest === findProposal(head)?.digest) return use(now, reports);
  }
}

import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { ActiveGeneration } from "../active/active.ts";
import { findProposal, getSlot } from "../lifecycle/state.ts";
import type { Store } from "../store/store.ts";
import { replay } from "./replay.ts";
import type { ReplayReport } from "./report.ts";

/**
 * Gives `use` each waiting plugin's replay against the build that is active now. One that was made before a rollback
 * or a revert is made again. `use` runs at once, with the generation that the reports hold for.
 */
export async function withCurrentReplays<T>(
  store: Store,
  sandbox: Sandbox,
  active: () => ActiveGeneration,
  use: (active: ActiveGeneration, reports: ReadonlyMap<string, ReplayReport>) => T,
  signal?: AbortSignal,
): Promise<T> {
  for (;;) {
    const { head } = store;
    const reports = new Map<string, ReplayReport>();
    for (const { plugin, build } of findProposal(head)?.changes ?? []) {
      let replayed = build && store.records.replayOf(build.sourceHash);
      if (build && replayed?.against !== (getSlot(head, plugin).build?.id ?? null)) {
        await store.journal.flush();
        const fresh = await replay(store, sandbox, store.builds.get(build.id), signal);
        await store
          .write(() => store.records.putReplay(plugin, build.sourceHash, fresh))
          .catch((error) => store.onFailure(`keeping the replay of ${plugin}`, error));
        // This copy goes to the review without passing through the store.
        replayed = { ...fresh, report: store.head.redactor.json(fresh.report) };
      }
      if (replayed) reports.set(plugin, replayed.report);
    }
    const now = active();
    if (now.head === head || findProposal(now.head)?.digest === findProposal(head)?.digest) return use(now, reports);
  }
}

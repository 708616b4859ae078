import type { ActiveGeneration } from "../active/active.ts";
import type { Dependencies } from "../dependencies.ts";
import { findProposal, getSlot } from "../lifecycle/state.ts";
import { replay } from "./replay.ts";
import type { ReplayReport } from "./report.ts";

/**
 * Calls `use` with each proposed plugin's replay report, and with the active generation that the reports compare
 * against. A report from before a rollback or a revert is made again first.
 */
export async function withCurrentReplays<T>(
  { store, sandbox, manager }: Dependencies<"store" | "sandbox" | "manager">,
  use: (active: ActiveGeneration, reports: ReadonlyMap<string, ReplayReport>) => T,
  signal?: AbortSignal,
): Promise<T> {
  for (;;) {
    const { head } = store;
    const reports = new Map<string, ReplayReport>();
    for (const { plugin, build } of findProposal(head)?.changes ?? []) {
      let replayed = build && store.records.findReplay(build.sourceHash);
      if (build && replayed?.against !== (getSlot(head, plugin).build?.id ?? null)) {
        await store.journal.flush();
        const fresh = await replay(store, sandbox, store.builds.get(build.id), signal);
        await store
          .write(() => store.records.putReplay(plugin, build.sourceHash, fresh))
          .catch((error) => store.onFailure(`keeping the replay of ${plugin}`, error));
        // `putReplay` redacts only the stored copy. This one goes straight to the review, so it is redacted here.
        replayed = { ...fresh, report: store.head.redactor.json(fresh.report) };
      }
      if (replayed) reports.set(plugin, replayed.report);
    }
    const now = manager.active();
    if (now.head === head || findProposal(now.head)?.digest === findProposal(head)?.digest) return use(now, reports);
  }
}

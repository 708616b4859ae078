import type { Keeper } from "../keeper.ts";
import { proposalOf, slotOf } from "../lifecycle/state.ts";
import type { Head } from "../store/store.ts";
import { type ReplayReport, replay } from "./replay.ts";

/**
 * Gives `use` each waiting plugin's replay against the build that is active now. One that was made before a rollback
 * or a revert is made again. `use` runs at once, with the state that the reports hold for.
 */
export async function withCurrentReplays<T>(
  keeper: Keeper,
  use: (head: Head, reports: ReadonlyMap<string, ReplayReport>) => T,
  signal?: AbortSignal,
): Promise<T> {
  const { store, journal } = keeper;
  for (;;) {
    const { head } = store;
    const reports = new Map<string, ReplayReport>();
    for (const { plugin, build } of proposalOf(head)?.changes ?? []) {
      let replayed = build && journal.records.replayOf(build.sourceHash);
      if (build && replayed?.against !== (slotOf(head, plugin).build?.id ?? null)) {
        await journal.flush();
        const fresh = await replay(keeper, store.builds.get(build.id), signal);
        await store.db
          .write(() => journal.records.putReplay(plugin, build.sourceHash, fresh))
          .catch((error) => keeper.report(`keeping the replay of ${plugin}`, error));
        replayed = fresh;
      }
      if (replayed) reports.set(plugin, replayed.report);
    }
    const now = store.head;
    if (now === head || proposalOf(now)?.digest === proposalOf(head)?.digest) return use(now, reports);
  }
}

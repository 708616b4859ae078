import { getStatus, type History, listGenerations, type Status } from "../../generations/active/status.ts";
import { planRollback, type RollbackOptions, type RollbackPlan, rollback } from "../../generations/history/rollback.ts";
import { diffGenerations, type GenerationDiff } from "../../generations/review/review.ts";
import type { Generation } from "../../generations/store/history.ts";
import type { PruneResult } from "../../generations/store/prune.ts";
import { emptyNotice } from "../project/adoption.ts";
import type { Parts } from "../wiring/parts.ts";
import type { Work } from "./work.ts";

export type { History, RollbackOptions, RollbackPlan, Status };
export type Pruned = PruneResult & { checkpoints: number };

export interface GenerationService {
  status(): Status;
  /** Yields the status now, and again whenever any process has changed something. */
  follow(signal: AbortSignal): AsyncGenerator<Status>;
  /** Explains why a project starts empty, if it has a rho.lock or has replaced another project at its path. */
  emptyNotice(): string | undefined;
  list(): History;
  after(generation: number): Generation[];
  diff(from: number, to: number): GenerationDiff;
  planRollback(options: RollbackOptions): RollbackPlan;
  rollback(options: RollbackOptions): Promise<Status>;
  setSafeMode(on: boolean): Promise<Status>;
  /** Prunes old builds, copies of storage and checkpoints, except what the newest `keep` generations need. */
  gc(keep?: number): Promise<Pruned>;
}

export function createGenerationService(
  work: Work,
  { generations, checkpoints, project }: Pick<Parts, "generations" | "checkpoints" | "project">,
): GenerationService {
  const { store, manager } = generations;
  const status = (): Status => getStatus(manager.active());
  return {
    status,
    async *follow(signal) {
      for await (const _ of generations.follow(signal)) yield status();
    },
    emptyNotice() {
      const { generation, slots } = store.head;
      return generation + slots.size === 0 ? emptyNotice(project) : undefined;
    },
    list: () => listGenerations(store.history),
    after: (generation) => store.history.list(generation),
    diff: (from, to) => diffGenerations(generations, from, to),
    planRollback: (options) => planRollback(generations, options),
    rollback: (options) => work.run(() => rollback(generations, options).then(status)),
    setSafeMode: (on) => work.run(() => manager.setSafeMode(on).then(status)),
    gc: (keep) =>
      work.run(async () => {
        const { freedBytes, ...pruned } = await store.collect(keep);
        const swept = await checkpoints.collect();
        return { ...pruned, checkpoints: swept.checkpoints, freedBytes: freedBytes + swept.freedBytes };
      }),
  };
}

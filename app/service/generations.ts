import type { History, Status } from "../../generations/active/status.ts";
import type { Generations } from "../../generations/generations.ts";
import type { RollbackOptions, RollbackPlan } from "../../generations/history/rollback.ts";
import type { Collected } from "../../generations/store/prune.ts";
import { emptyNotice } from "../project/adoption.ts";
import type { Parts } from "../wiring/parts.ts";
import type { Work } from "./work.ts";

export type { History, RollbackOptions, RollbackPlan, Status };
export type Pruned = Collected & { checkpoints: number };

export interface GenerationService extends Omit<Generations["history"], "rollback" | "restore"> {
  status(): Status;
  /** Yields the status now, and again whenever any process has changed something. */
  follow(signal: AbortSignal): AsyncGenerator<Status>;
  /** Says why nothing is active, in a project whose lockfile lists plugins. */
  emptyNotice(): string | undefined;
  rollback(options: RollbackOptions): Promise<Status>;
  setSafeMode(on: boolean): Promise<Status>;
  /** Prunes old builds, copies of storage and checkpoints. It keeps all that the newest `keep` generations hold. */
  gc(keep?: number): Promise<Pruned>;
}

export function createGenerationService(
  work: Work,
  { generations, checkpoints, project }: Pick<Parts, "generations" | "checkpoints" | "project">,
): GenerationService {
  const { history, status } = generations;
  return {
    status,
    async *follow(signal) {
      for await (const _ of generations.follow(signal)) yield status();
    },
    emptyNotice() {
      const { generation, slots } = generations.active().head;
      return generation + slots.size === 0 ? emptyNotice(project) : undefined;
    },
    list: history.list,
    after: history.after,
    diff: history.diff,
    planRollback: history.planRollback,
    rollback: (options) => work.run(() => history.rollback(options).then(status)),
    setSafeMode: (on) => work.run(() => generations.setSafeMode(on).then(status)),
    gc: (keep) =>
      work.run(async () => {
        const { freedBytes, ...pruned } = await generations.gc(keep);
        const swept = await checkpoints.collect();
        return { ...pruned, checkpoints: swept.checkpoints, freedBytes: freedBytes + swept.freedBytes };
      }),
  };
}

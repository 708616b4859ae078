// Tracks what a run's programs change. They write to the disk directly, so rho finds their changes by way of a
// checkpoint.
import pLimit from "p-limit";
import { foldCase, isWithin } from "../../base/paths.ts";
import { type Bounds, hasProtectedName, listReadOnlyPaths } from "../../sandbox/effects/files/rules.ts";
import type { CheckpointHandle, EarlierEntry, WorkStart } from "../checkpointer.ts";
import type { RunningPrograms, UndoLog } from "./undo-log.ts";

/** The changes since `start` that the programs could have made, including new parents of their folders. */
export function changedByPrograms(
  kept: CheckpointHandle,
  { start, folders }: { start: WorkStart; folders: string[] },
  bounds: Bounds,
): [string, EarlierEntry][] {
  const readOnly = listReadOnlyPaths(bounds);
  const isWritable = (real: string): boolean =>
    folders.some((folder) => isWithin(folder, real) || isWithin(real, folder)) &&
    !hasProtectedName(bounds.root, real) &&
    !readOnly.some((place) => isWithin(place, foldCase(real)));
  return [...kept.changedSince(start)].filter(([real]) => isWritable(real));
}

/** What this file needs from `Transaction`. */
interface ProgramsOwner {
  context: { bounds: Bounds };
  files: { forgetChanged(mayHaveChanged: (real: string) => boolean): void } | undefined;
  openUndoLog(): Promise<UndoLog>;
  checkpoint(paths: readonly string[]): Promise<CheckpointHandle>;
}

/** Programs that overlap in time count as one, since their changes can't be told apart. */
export class Programs {
  readonly #transaction: ProgramsOwner;
  readonly #inOrder = pLimit(1);
  #running = 0;
  #group: RunningPrograms | undefined;

  constructor(transaction: ProgramsOwner) {
    this.#transaction = transaction;
  }

  /** The run must hold the locks on these folders. Dispose the result once the program has ended. */
  begin(folders: string[]): Promise<AsyncDisposable> {
    return this.#inOrder(async () => {
      const log = await this.#transaction.openUndoLog();
      await using unstarted = new AsyncDisposableStack();
      const kept = unstarted.use(await this.#transaction.checkpoint(folders));
      const group = log.expectPrograms(kept.start, folders, this.#group);
      unstarted.move();
      this.#group = group;
      this.#running++;
      return { [Symbol.asyncDispose]: () => this.#inOrder(() => this.#end(kept, log)) };
    });
  }

  async #end(kept: CheckpointHandle, log: UndoLog): Promise<void> {
    await kept[Symbol.asyncDispose]();
    const group = this.#group;
    if (--this.#running > 0 || !group) return;
    this.#group = undefined;
    const { context, files } = this.#transaction;
    await log.enterPrograms(group, changedByPrograms(kept, group, context.bounds));
    files?.forgetChanged((real) => group.folders.some((folder) => isWithin(folder, real)));
  }

  /** Waits for the checkpoint that is being taken or read. */
  async close(): Promise<void> {
    while (this.#inOrder.activeCount + this.#inOrder.pendingCount > 0) await this.#inOrder(() => undefined);
  }
}

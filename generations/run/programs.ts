// Tracks what a run's programs change. They write to the disk directly, so rho finds their changes by way of a
// checkpoint.
import pLimit from "p-limit";
import { foldCase, isWithin } from "../../base/paths.ts";
import { type Bounds, hasProtectedName, readOnlyPlaces } from "../../sandbox/effects/files/rules.ts";
import type { Earlier, Kept, WorkStart } from "../checkpointer.ts";
import type { ProgramsAtWork, UndoLog } from "./undo-log.ts";

/** The changes since `start` that the programs could have made, including new parents of their folders. */
export function changedByPrograms(
  kept: Kept,
  { start, folders }: { start: WorkStart; folders: string[] },
  bounds: Bounds,
): [string, Earlier][] {
  const readOnly = readOnlyPlaces(bounds);
  const isWritable = (real: string): boolean =>
    folders.some((folder) => isWithin(folder, real) || isWithin(real, folder)) &&
    !hasProtectedName(bounds.root, real) &&
    !readOnly.some((place) => isWithin(place, foldCase(real)));
  return [...kept.changedSince(start)].filter(([real]) => isWritable(real));
}

/** The part of a transaction that its programs use. */
interface ProgramsOwner {
  context: { bounds: Bounds };
  files: { forgetChanged(mayHaveChanged: (real: string) => boolean): void } | undefined;
  openUndoLog(): Promise<UndoLog>;
  checkpoint(paths: readonly string[]): Promise<Kept>;
}

/** Programs that overlap in time count as one, since their changes can't be told apart. */
export class Programs {
  readonly #transaction: ProgramsOwner;
  readonly #inOrder = pLimit(1);
  #running = 0;
  #atWork: ProgramsAtWork | undefined;

  constructor(transaction: ProgramsOwner) {
    this.#transaction = transaction;
  }

  /** The run must hold the turns on these folders. Dispose the result once the program has ended. */
  begin(folders: string[]): Promise<AsyncDisposable> {
    return this.#inOrder(async () => {
      const log = await this.#transaction.openUndoLog();
      await using unstarted = new AsyncDisposableStack();
      const kept = unstarted.use(await this.#transaction.checkpoint(folders));
      const atWork = log.expectPrograms(kept.start, folders, this.#atWork);
      unstarted.move();
      this.#atWork = atWork;
      this.#running++;
      return { [Symbol.asyncDispose]: () => this.#inOrder(() => this.#end(kept, log)) };
    });
  }

  async #end(kept: Kept, log: UndoLog): Promise<void> {
    await kept[Symbol.asyncDispose]();
    const atWork = this.#atWork;
    if (--this.#running > 0 || !atWork) return;
    this.#atWork = undefined;
    const { context, files } = this.#transaction;
    await log.enterPrograms(atWork, changedByPrograms(kept, atWork, context.bounds));
    files?.forgetChanged((real) => atWork.folders.some((folder) => isWithin(folder, real)));
  }

  /** Waits for the checkpoint that is being taken or read. */
  async close(): Promise<void> {
    while (this.#inOrder.activeCount + this.#inOrder.pendingCount > 0) await this.#inOrder(() => undefined);
  }
}

// Fits a run's use of SQLite databases into its transaction. sandbox/effects/sqlite/databases.ts is the caller.
import { readdirSync, readlinkSync } from "node:fs";
import { orUndefined } from "../../base/fallback.ts";
import type { EffectContext } from "../../sandbox/effects/handler.ts";
import type { LiveRun } from "../../sandbox/effects/live.ts";
import type { LiveDatabases } from "../../sandbox/effects/sqlite/setting.ts";
import { SIDE_FILES } from "../../sandbox/sqlite/commands.ts";
import { readDatabaseStamp } from "../../sandbox/sqlite/stamp.ts";
import { fileLockName } from "../store/call-lock-names.ts";
import type { Transaction } from "./transaction.ts";

type Owner = Pick<LiveRun, "bounds" | "use" | "actOutside"> & { transaction: Transaction };

/** Takes a checkpoint that the run's failure doesn't undo. */
type Checkpoint = (paths: string[]) => Promise<AsyncDisposable>;

/** Whether a program that embeds rho has the file open. Copying it would then drop that program's locks on it. */
const isOpenHere = (real: string): boolean =>
  orUndefined(() => readdirSync("/proc/self/fd"))?.some(
    (fd) => orUndefined(() => readlinkSync(`/proc/self/fd/${fd}`)) === real,
  ) ?? false;

export class RunDatabases implements LiveDatabases {
  readonly #run: Owner;
  readonly #checkpoint: Checkpoint;
  readonly #shared: Set<string>;

  /** `shared` is `RetryState.sharedDatabases`. */
  constructor(run: Owner, checkpoint: Checkpoint, shared: Set<string>) {
    this.#run = run;
    this.#checkpoint = checkpoint;
    this.#shared = shared;
  }

  /** The rows are tracked under the name of the log, since `node:fs` tracks the file under its own. */
  #nameLocks(real: string): [rows: string, file: string] {
    const { root } = this.#run.bounds;
    return [fileLockName(root, `${real}-wal`), fileLockName(root, real)];
  }

  async beforeRead(real: string, { signal, offTheClock }: EffectContext): Promise<void> {
    const { transaction } = this.#run;
    const { footprint } = transaction;
    const [rows, file] = this.#nameLocks(real);
    if (footprint.has(rows)) return;
    await transaction.track(async () =>
      footprint.takeToRead(() => [rows, file], transaction.waiting(signal, offTheClock)),
    );
    const stamp = readDatabaseStamp(real);
    footprint.note(rows, { hasChanged: () => readDatabaseStamp(real) !== stamp && !transaction.undoLog?.isOwn(real) });
  }

  async lock(real: string, { signal, offTheClock }: EffectContext): Promise<boolean> {
    const { transaction } = this.#run;
    const { footprint } = transaction;
    await transaction.track(() =>
      footprint.takeToWrite(this.#nameLocks(real), transaction.waiting(signal, offTheClock)),
    );
    footprint.check();
    // The run now holds the lock, so only another program can make it stale. A second copy would fare no better.
    const noteConflict = async (): Promise<void> => {
      if (footprint.conflict?.changed === this.#nameLocks(real)[1]) this.#shared.add(real);
    };
    this.use({ [Symbol.asyncDispose]: noteConflict });
    return !this.#shared.has(real) && !isOpenHere(real);
  }

  async beforeWriteInPlace(real: string, isClosed: Promise<unknown>, context: EffectContext): Promise<void> {
    await this.#run.actOutside({}, context, async () => {
      if (isOpenHere(real)) return;
      const paths = ["", ...SIDE_FILES].map((suffix) => real + suffix);
      const kept = await context.offTheClock(() => this.#checkpoint(paths));
      this.use({ [Symbol.asyncDispose]: () => isClosed.then(() => kept[Symbol.asyncDispose]()) });
    });
  }

  failAsStale(real: string): never {
    return this.#run.transaction.footprint.failAsStale(this.#nameLocks(real)[1]);
  }

  use(resource: AsyncDisposable): void {
    this.#run.use(resource);
  }
}

// Makes one attempt at a call (a "run") all or nothing. Its files go to disk under an undo log, and become final when
// its storage is committed. A nested call's writes become its caller's, to be kept or undone with those.

import { setTimeout as sleep } from "node:timers/promises";
import { toError, toFailure } from "../../base/errors.ts";
import type { Call } from "../../kernel/capability.ts";
import type { FileRules } from "../../sandbox/effects/files/rules.ts";
import type { OffTheClock } from "../../sandbox/effects/handler.ts";
import type { CheckpointHandle, SubjectCall, WorkStart } from "../checkpointer.ts";
import type { TransactionContext } from "../dependencies.ts";
import { reportFailure } from "../events.ts";
import { fileLockName } from "../store/call-lock-names.ts";
import { Footprint, type RunTraits, type WaitOptions } from "./footprint.ts";
import type { LiveFiles } from "./live-files.ts";
import { LiveStorage } from "./live-storage.ts";
import type { Programs } from "./programs.ts";
import { listUndoLogs, newLogFolder } from "./recover.ts";
import type { UndoLog } from "./undo-log.ts";

/** How long an ended run waits for its programs and nested calls to stop, before it undoes its files regardless. */
const STOP_MS = 10_000;

export interface TransactionOptions extends RunTraits {
  /** The run's name in a checkpoint. */
  by: string;
  call?: Call;
  subject?: SubjectCall;
  /** The run that waits for this one. */
  caller?: Transaction;
}

const running = new WeakMap<Call, Transaction>();

export class Transaction {
  readonly context: TransactionContext;
  readonly footprint: Footprint;
  readonly storage: LiveStorage;
  /** Set once this run, or a call nested in it, has changed a file on disk. */
  undoLog: UndoLog | undefined;
  /** Present once the run has used the files of a plugin that may write. */
  files: LiveFiles | undefined;
  /** Stops this run's clock, for as long as a nested call waits for a lock. */
  offTheClock: OffTheClock | undefined;
  /** After an undo, a message that names the files which were put back although a person may have saved them. */
  warning: string | undefined;
  readonly #options: TransactionOptions;
  /** The calling run that takes over this run's writes, unless this one commits on its own. */
  readonly #heir: Transaction | undefined;
  readonly #underWay = new Set<Promise<unknown>>();
  #programs: Programs | undefined;
  #start: WorkStart | undefined;
  #isCommitted = false;

  constructor(context: TransactionContext, options: TransactionOptions) {
    this.context = context;
    this.#options = options;
    this.#heir = options.standsAlone ? undefined : options.caller;
    this.footprint = new Footprint(context.callLocks, options.caller?.footprint, options);
    this.storage = new LiveStorage(context.store, this.footprint, this.#heir?.storage);
  }

  /** The transaction of the nearest plugin that waits for this call. */
  static findCaller({ parent }: Call): Transaction | undefined {
    return parent && (running.get(parent) ?? Transaction.findCaller(parent));
  }

  /** Registers this transaction as the call's, so that `findCaller` finds it for nested calls. */
  register(call: Call): void {
    running.set(call, this);
  }

  /** Returns the options for a lock's wait, which doesn't count against the time limit of this run or its callers. */
  waiting(signal: AbortSignal | undefined, own?: OffTheClock): WaitOptions {
    const { caller } = this.#options;
    const outer = caller?.waiting(signal, caller.offTheClock).offTheClock;
    return { signal, offTheClock: own && outer ? (wait) => own(() => outer(wait)) : (own ?? outer) };
  }

  async openFiles(rules: FileRules): Promise<LiveFiles> {
    const { LiveFiles } = await import("./live-files.ts");
    this.files ??= new LiveFiles(this, rules);
    return this.files;
  }

  async openUndoLog(): Promise<UndoLog> {
    const { UndoLog } = await import("./undo-log.ts");
    const place =
      (await this.#heir?.openUndoLog()) ?? newLogFolder(this.context.store.folder, await this.footprint.owner());
    this.undoLog ??= new UndoLog(place, this.context.bounds.root);
    return this.undoLog;
  }

  /** A run's changes and their undoing all go into one checkpoint, so a failed call leaves no change to show. */
  async checkpoint(paths: readonly string[]): Promise<CheckpointHandle> {
    const { by, call, subject } = this.#options;
    await using unnoted = new AsyncDisposableStack();
    const kept = unnoted.use(await this.context.checkpoint({ by, call, subject, paths, continues: this.#start }));
    if (!this.#start) (await this.openUndoLog()).noteStart(kept.start);
    this.#start ??= kept.start;
    unnoted.move();
    return kept;
  }

  /** Call this before a nested call that takes no locks itself reads a file which this run could write. */
  async expectRead(real: string, waiting: WaitOptions): Promise<void> {
    const { watchForChange } = await import("./file-versions.ts");
    const name = fileLockName(this.context.bounds.root, real);
    if (!this.footprint.isRepeatable) await this.footprint.takeToRead(() => [name], waiting);
    this.footprint.inherit(name, { hasChanged: watchForChange(real) });
  }

  /** Call this before a program starts, and dispose the result when it ends. Undo then covers these folders. */
  async aroundProgram(folders: string[]): Promise<AsyncDisposable> {
    const { Programs } = await import("./programs.ts");
    this.#programs ??= new Programs(this);
    return this.#programs.begin(folders);
  }

  /** Runs `work`, and makes a commit or an undo wait for it to stop. */
  async track<T>(work: () => Promise<T>): Promise<T> {
    this.footprint.requireNoConflict();
    const started = work();
    this.#underWay.add(started);
    try {
      return await started;
    } finally {
      this.#underWay.delete(started);
    }
  }

  async #waitUntilStopped(): Promise<void> {
    const stopped = new AbortController();
    const patience = sleep(STOP_MS, undefined, { signal: stopped.signal }).catch(() => undefined);
    await Promise.race([Promise.allSettled(this.#underWay), patience]);
    stopped.abort();
    await this.#programs?.close();
    this.#underWay.clear();
  }

  /** Throws if the run can't commit. `footprint.conflict` then says whether a new run could. */
  async commit(signal: AbortSignal): Promise<void> {
    if (this.#underWay.size > 0) await this.#waitUntilStopped();
    const { footprint, storage, files } = this;
    footprint.requireNoConflict();
    const keys = storage.written();
    if (keys.length === 0 && !files?.hasChanges && !this.undoLog) {
      this.checkReadings(false);
      return this.#heir && footprint.handOver();
    }
    const waiting = this.waiting(signal);
    await footprint.takeToCommit([...keys, ...(files?.written() ?? [])], waiting);
    const finish = (): Promise<void> => this.#finish(keys, signal);
    if (!files?.hasChanges) return finish();
    footprint.check(keys);
    await files.flush(waiting, !this.#heir, finish);
  }

  /** Checks the reads of a run that commits no writes, since it may have seen half of another call's commit. */
  checkReadings(hasFailed: boolean): void {
    // A single read is always consistent. After a failure it is checked anyway, since a program may have been writing
    // that file.
    if (this.footprint.readings > (hasFailed ? 0 : 1) && this.footprint.isRepeatable) this.footprint.check();
  }

  async #finish(keys: string[], signal: AbortSignal): Promise<void> {
    const { footprint, storage, undoLog } = this;
    const { store } = this.context;
    signal.throwIfAborted();
    if (this.#heir) {
      footprint.check(keys);
      await footprint.handOver();
      storage.commit();
    } else if (keys.length > 0) {
      await store.write(() => {
        footprint.check(keys);
        storage.commit();
        if (undoLog) store.storage.markCommitted(undoLog.id, listUndoLogs(store.folder));
      });
    } else undoLog?.forget();
    this.#isCommitted = true;
  }

  /** Undoes a run whose files were only partly written, and keeps it from committing. */
  async giveUp(error: unknown): Promise<void> {
    this.footprint.conflict ??= { error: toError(toFailure(error, "cancelled")), isWorthRetrying: false };
    await this.#undo();
  }

  /** A log that can't be undone stays on disk, for the next start to try again. */
  async #undo(): Promise<void> {
    const log = this.undoLog;
    this.undoLog = undefined;
    try {
      if (log) {
        // The call failed to avoid overwriting what may be a person's save, so the undo must leave that file alone too.
        const { changed } = this.footprint.conflict ?? {};
        const spared = changed && log.paths.find((real) => fileLockName(this.context.bounds.root, real) === changed);
        if (spared && log.isFromProgram(spared)) log.expect(spared);
        const { saveDiscarded } = await import("./discarded.ts");
        this.warning = await saveDiscarded(this.context, log, `The work of ${this.#options.by} failed`);
      }
      await log?.undo();
      if (!this.#heir) await log?.discard();
    } catch (error) {
      reportFailure(this.context.events, `undoing the file writes of ${this.#options.by}`, error);
    } finally {
      log?.close();
    }
  }

  /** Undoes whatever was not committed, and releases its locks. It never rejects. */
  async close(): Promise<void> {
    if (this.#underWay.size > 0) await this.#waitUntilStopped();
    if (this.files) await this.files.close();
    const { context, undoLog } = this;
    if (undoLog && !this.#isCommitted) {
      const report = (error: unknown): undefined => reportFailure(context.events, "keeping a checkpoint", error);
      const kept = undoLog.paths.length > 0 ? await this.checkpoint(undoLog.paths).catch(report) : undefined;
      await this.#undo();
      await Promise.try(() => kept?.[Symbol.asyncDispose]()).catch(report);
    } else if (undoLog && !this.#heir) {
      await undoLog.discard().catch((error) => reportFailure(context.events, "removing an undo log", error));
    }
    await this.footprint.release();
  }
}

import { cancelled } from "../../base/abort.ts";
import { denied, type RhoError, toError } from "../../base/errors.ts";
import { orUndefined } from "../../base/fallback.ts";
import type { Json } from "../../base/json.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import type { Redactor } from "../../base/secrets/redactor.ts";
import { isFileTool } from "../../kernel/built-in-tools.ts";
import type { Call, Context } from "../../kernel/capability.ts";
import type { Declaration } from "../../sandbox/build.ts";
import type { Effects } from "../../sandbox/effects/effects.ts";
import type { FileEffect, NoteUse } from "../../sandbox/effects/files/requests.ts";
import { type Bounds, FileRules } from "../../sandbox/effects/files/rules.ts";
import type { EffectContext, EffectReply, Handler } from "../../sandbox/effects/handler.ts";
import type { HttpRequest, HttpResponse } from "../../sandbox/effects/http/requests.ts";
import type { AnyKind } from "../../sandbox/effects/kind.ts";
import type { Confirm, LiveRun, Writes } from "../../sandbox/effects/live.ts";
import type { StorageEffect } from "../../sandbox/effects/storage/draft.ts";
import { MAX } from "../../sandbox/limits.ts";
import { declaresTrait } from "../../sandbox/permissions.ts";
import type { Note } from "../../sandbox/protocol.ts";
import type { ActiveGeneration } from "../active/active.ts";
import type { SubjectCall } from "../checkpointer.ts";
import type { TransactionContext } from "../dependencies.ts";
import { fileLockName, folderLockName } from "../store/call-lock-names.ts";
import { Exchanges, isSafe } from "./exchanges.ts";
import type { WaitOptions } from "./footprint.ts";
import type { LiveFiles } from "./live-files.ts";
import { Notes } from "./notes.ts";
import { Transaction } from "./transaction.ts";

/** What real effects need, beyond their transaction. */
export interface LiveContext extends TransactionContext {
  /** The environment that programs are started from. */
  env: NodeJS.ProcessEnv;
  /** Programs may run where they can't be confined, without asking. */
  unconfined: boolean;
  active(): ActiveGeneration;
  callTool: Context["call"];
}

export interface RunInfo {
  /** The run's name in a checkpoint. The default is the plugin's name. */
  by?: string;
  /** The call that this run is, or that it gates. A subscriber has none. */
  call?: Call;
  /** For a gate or a subscriber: the call that it reacts to. */
  subject?: SubjectCall;
  isTool: boolean;
  /** The runs that are waiting for this one, nearest first. */
  callers: LiveEffects[];
}

/** The state that a call keeps from one run to the next. Each field is created on first use. */
export interface RetryState {
  exchanges?: Exchanges;
  notes?: Notes;
  /** The conflict that stopped a run after a POST. The call fails with it if the next run sends different requests. */
  setback?: RhoError;
  /** The databases that another program wrote to while a run worked on its own copy. */
  sharedDatabases?: Set<string>;
}

/** Performs the effects of one run (one attempt at a call) of an approved build, inside that run's `Transaction`. */
export class LiveEffects implements Effects, LiveRun {
  readonly plugin: Declaration;
  readonly transaction: Transaction;
  readonly bounds: Bounds;
  readonly env: NodeJS.ProcessEnv;
  readonly unconfined: boolean;
  readonly isTool: boolean;
  readonly isNested: boolean;
  readonly #context: LiveContext;
  readonly #info: RunInfo;
  readonly #retry: RetryState;
  #rules: FileRules | undefined;
  #resources: AsyncDisposableStack | undefined;
  /** How many programs and tools are running. They use the disk, so meanwhile each write is flushed at once. */
  #helpers = 0;

  constructor(context: LiveContext, plugin: Declaration, info: RunInfo, retry: RetryState = {}) {
    this.#retry = retry;
    this.plugin = plugin;
    this.#context = context;
    this.#info = info;
    this.bounds = context.bounds;
    this.env = context.env;
    this.unconfined = context.unconfined;
    this.isTool = info.isTool;
    this.isNested = info.callers.length > 0;
    const { call, subject, isTool, callers, by = plugin.name } = info;
    const caller = callers[0]?.transaction;
    // A gate or a subscriber commits even if the call then fails, unless a caller uses this plugin or its storage.
    const standsAlone =
      !isTool && !callers.some((one) => one.plugin.name === plugin.name) && !caller?.storage.uses(plugin.name);
    const { timeoutMs } = plugin.limits;
    const listProgramLocks = async (): Promise<string[]> => this.#toFolderLockNames(await this.#findProgramFolders());
    this.transaction = new Transaction(context, {
      by,
      call,
      subject,
      caller,
      standsAlone,
      timeoutMs,
      listProgramLocks,
    });
  }

  handlerFor(kind: AnyKind): Handler<unknown, unknown> {
    return kind.live(this);
  }

  get secrets(): ReadonlyMap<string, string> {
    return this.#context.store.lastHead.secrets;
  }

  get redactor(): Redactor {
    return this.#context.store.lastHead.redactor;
  }

  use<T extends AsyncDisposable>(resource: T): T {
    this.#resources ??= new AsyncDisposableStack();
    return this.#resources.use(resource);
  }

  get #fileRules(): FileRules {
    this.#rules ??= new FileRules(this.plugin, this.bounds);
    return this.#rules;
  }

  get #exchanges(): Exchanges {
    this.#retry.exchanges ??= new Exchanges();
    return this.#retry.exchanges;
  }

  /** Fails a run that doesn't repeat the requests which an earlier run sent. */
  #failAsDiverged(): never {
    const { footprint } = this.transaction;
    const error = this.#retry.setback ?? cancelled();
    footprint.conflict ??= { error, isWorthRetrying: false };
    throw error;
  }

  /** Call this before any irreversible effect, and at the end. It throws if this run skipped an earlier run's POST. */
  requireCaughtUp(): void {
    if (this.#retry.exchanges?.isBehind) this.#failAsDiverged();
  }

  /** Returns `undefined` for a path that can't be read anyway. */
  #locate(path: unknown): string | undefined {
    const real = typeof path === "string" ? orUndefined(() => realPath(this.#fileRules.resolve(path))) : undefined;
    return real && isWithin(this.bounds.root, real) ? real : undefined;
  }

  /** A file that a nested tool reads counts as read by this run, if this run could write it. */
  async #expectRead(real: string, waiting: WaitOptions): Promise<void> {
    const hasFileTool = this.plugin.permissions.tools.some((tool) => tool === "write" || tool === "edit");
    if (hasFileTool || this.#fileRules.may("write", real)) await this.transaction.expectRead(real, waiting);
  }

  async beforeRead(path: string, { signal, offTheClock }: EffectContext): Promise<void> {
    const [caller] = this.#info.callers;
    const real = caller && this.isTool ? this.#locate(path) : undefined;
    if (caller && real && !this.#fileRules.may("write", real))
      await caller.#expectRead(real, this.transaction.waiting(signal, offTheClock));
  }

  performFile(rules: FileRules, effect: FileEffect, context: EffectContext): Promise<EffectReply> {
    return this.#useFiles(rules, context, (files, waiting) => files.perform(effect, waiting));
  }

  #useFiles<T>(
    rules: FileRules,
    { signal, offTheClock }: EffectContext,
    use: (files: LiveFiles, waiting: WaitOptions) => Promise<T>,
  ): Promise<T> {
    const { transaction } = this;
    return transaction.track(async () => {
      const files = transaction.files ?? (await transaction.openFiles(rules));
      const waiting = transaction.waiting(signal, offTheClock);
      const result = await use(files, waiting);
      if (this.#helpers > 0) await files.flush(waiting);
      return result;
    });
  }

  async openDatabases(rules: FileRules): ReturnType<LiveRun["openDatabases"]> {
    const { RunDatabases } = await import("./live-databases.ts");
    const { overlay } = this.transaction.files ?? (await this.transaction.openFiles(rules));
    const { call, subject, by = this.plugin.name } = this.#info;
    this.#retry.sharedDatabases ??= new Set();
    const checkpoint = (paths: string[]): Promise<AsyncDisposable> =>
      this.#context.checkpoint({ by, call, subject, paths });
    return {
      overlay,
      useFiles: (work, context) =>
        this.#useFiles(rules, context, (files, waiting) => files.performTogether(work, waiting)),
      live: new RunDatabases(this, checkpoint, this.#retry.sharedDatabases),
    };
  }

  watchAhead(real: string, pinned: string): NoteUse | undefined {
    return this.transaction.files?.watchAhead(real, pinned);
  }

  performStorage(effect: StorageEffect, { signal, offTheClock }: EffectContext): Promise<EffectReply> {
    const { transaction, plugin } = this;
    return transaction.track(() =>
      transaction.storage.perform(plugin.name, effect, transaction.waiting(signal, offTheClock)),
    );
  }

  async sendOnce(
    request: HttpRequest,
    context: EffectContext,
    send: () => Promise<HttpResponse>,
  ): Promise<HttpResponse> {
    const { transaction } = this;
    await transaction.footprint.beforeOutsideEffect(
      isSafe(request),
      transaction.waiting(context.signal, context.offTheClock),
    );
    const earlier = this.#exchanges.repeat(request, () => this.#failAsDiverged());
    if (earlier) return earlier;
    if (!isSafe(request)) this.requireCaughtUp();
    return this.#exchanges.keep(request, send);
  }

  randomBytes(count: number): Uint8Array {
    return this.#exchanges.random(count);
  }

  keepRandom(label: string, result: string): string | undefined {
    return this.#exchanges.keepRandom(label, result);
  }

  /** Runs a program or a tool, after flushing this run's writes so that it sees them. */
  #withHelper<T>(isRepeatable: boolean, waiting: WaitOptions, work: () => Promise<T>): Promise<T> {
    const { transaction } = this;
    const { offTheClock = (wait) => wait() } = waiting;
    return transaction.track(async () => {
      this.#helpers++;
      try {
        await transaction.footprint.beforeOutsideEffect(true, waiting);
        await offTheClock(async () => transaction.files?.flush(waiting));
        await transaction.footprint.beforeOutsideEffect(isRepeatable, waiting);
        this.requireCaughtUp();
        this.#exchanges.stopKeeping();
        return await work();
      } finally {
        this.#helpers--;
      }
    });
  }

  /** The folders in which the plugin's programs may write. */
  async #findProgramFolders(): Promise<string[]> {
    const { plugin } = this;
    if (!declaresTrait(plugin.permissions, "programs") || !declaresTrait(plugin.permissions, "writes")) return [];
    const { findWritableFolders } = await import("../../sandbox/effects/programs/exec.ts");
    return findWritableFolders(plugin, this.bounds);
  }

  #toFolderLockNames(folders: string[]): string[] {
    return folders.map((folder) => folderLockName(this.bounds.root, folder));
  }

  async actOutside<T>(
    { folders = [], files = [], anywhere }: Writes,
    context: EffectContext,
    work: (confirm: Confirm) => Promise<T>,
  ): Promise<T> {
    const [{ plugin, transaction }, { signal, offTheClock: wait }] = [this, context];
    const { call, subject, by = plugin.name } = this.#info;
    const waiting = transaction.waiting(signal, wait);
    const { offTheClock = wait } = waiting;
    signal.throwIfAborted();
    return transaction.track(async () => {
      // rho can't know which files the work uses, so the run takes the locks on every folder that it could write.
      const locks = [...this.#toFolderLockNames(folders), ...files.map((real) => fileLockName(this.bounds.root, real))];
      await transaction.footprint.takeToWrite(locks, waiting);
      return this.#withHelper(false, waiting, async () => {
        await using kept = new AsyncDisposableStack();
        const keep = async (begin: () => Promise<AsyncDisposable>): Promise<void> => {
          const begun = await offTheClock(begin);
          kept.defer(() => offTheClock(async () => begun[Symbol.asyncDispose]()));
        };
        const keepAll = (): Promise<void> => keep(() => this.#context.checkpoint({ by, call, subject }));
        if (anywhere) await keepAll();
        if (locks.length > 0) await keep(() => transaction.aroundProgram([...folders, ...files]));
        signal.throwIfAborted();
        return await work(async (question) => {
          const agrees = await wait(async () => call?.ask(question, signal));
          if (agrees) await keepAll();
          return agrees;
        });
      });
    });
  }

  async callTool(name: string, input: Json, { signal, offTheClock: wait }: EffectContext): Promise<Json> {
    const { call, isTool, callers } = this.#info;
    if (!call || !isTool) throw denied("A gate or a subscriber can't call tools.", "Do this in a tool.");
    if (callers.length >= MAX.nesting) {
      throw denied(`Calls nest ${MAX.nesting} deep at most, and ${name} would be deeper.`, "Call it from higher up.");
    }
    const { transaction } = this;
    const { callTool, active } = this.#context;
    const ask: Call["ask"] = (question, asking) => wait(() => call.ask(question, asking));
    // A plugin's tool tells its callers if it acts irreversibly. Of other tools, only file tools can be undone.
    const plugins = active().declarations.values();
    const canBeUndone = isFileTool(name) || plugins.some(({ tools }) => tools.some((tool) => tool.name === name));
    transaction.offTheClock = wait;
    const waiting = transaction.waiting(signal, wait);
    const result = await this.#withHelper(canBeUndone, waiting, async () => {
      const real = name === "read" ? this.#locate((input as { path?: unknown } | null)?.path) : undefined;
      if (real) await this.#expectRead(real, waiting);
      return callTool(name, input, { parent: call, origin: { kind: "plugin", name: this.plugin.name }, signal, ask });
    });
    if (!canBeUndone) transaction.files?.forgetChanged(() => true);
    if (result.ok) return result.output;
    throw toError(result.error);
  }

  note(note: Note): void {
    if (this.transaction.footprint.conflict) return; // After a conflict, every effect fails, so logs are noise.
    const { store } = this.#context;
    const { name, version } = this.plugin;
    const { text } = note;
    this.#retry.notes ??= new Notes();
    if (note.type === "log") {
      const line = { time: Date.now(), version, level: note.level, text };
      this.#retry.notes.hold({ key: `${note.level} ${text}`, emit: () => store.journal.log(name, line) });
    } else {
      const emit = (): void => this.#info.call?.progress(text);
      this.#retry.notes.emit({ key: `progress ${text}`, emit });
    }
  }

  /** Undoes whatever was not committed, and releases the run's locks and resources. */
  async close(): Promise<void> {
    await this.transaction.close();
    await this.#resources?.disposeAsync();
  }
}

import { RhoError, toError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { isWithin } from "../../base/paths.ts";
import { placeholderFor } from "../../base/secrets/redactor.ts";
import { isFileTool } from "../../kernel/built-in-tools.ts";
import type { Call, Context } from "../../kernel/capability.ts";
import type { Declaration } from "../../sandbox/build.ts";
import {
  type Answer,
  type Command,
  cancelled,
  denied,
  type Effects,
  type HttpRequest,
  type HttpResponse,
  type OffTheClock,
} from "../../sandbox/effects/effects.ts";
import { performFile } from "../../sandbox/effects/files/disk.ts";
import { FileRules } from "../../sandbox/effects/files/rules.ts";
import { Network } from "../../sandbox/effects/http/network.ts";
import type { CommandResult, FileEffect, StorageEffect } from "../../sandbox/effects/requests.ts";
import { MAX } from "../../sandbox/limits.ts";
import type { Note, Payload } from "../../sandbox/protocol.ts";
import { guardFileEffect, guardProgram } from "../../sandbox/secrets/guard.ts";
import type { ActiveGeneration } from "../active/active.ts";
import type { Subject } from "../checkpointer.ts";
import { folderTurn } from "../store/turn-names.ts";
import type { Carried } from "./attempts.ts";
import type { TransactionContext } from "./context.ts";
import { Exchanges, isSafe } from "./exchanges.ts";
import type { Waiting } from "./footprint.ts";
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

export interface Occasion {
  /** What a checkpoint calls the run, if not by its plugin's name. */
  by?: string;
  /** The call that this run is, or that it gates. A subscriber has none. */
  call?: Call;
  /** For a gate or a subscriber: the call that it was told of. */
  subject?: Subject;
  isTool: boolean;
  /** The runs that are waiting for this one, nearest first. */
  callers: LiveEffects[];
}

export function requireSecret(secrets: ReadonlyMap<string, string>, name: string): string {
  if (secrets.has(name)) return placeholderFor(name);
  throw new RhoError("secret_missing", {
    problem: `The secret ${name} is not set for this project.`,
    remedy: `A person sets it with \`rho secret set ${name}\`.`,
  });
}

/** The real world, for one run of an approved build. Whatever it needs is made on first use. */
export class LiveEffects implements Effects {
  readonly plugin: Declaration;
  readonly transaction: Transaction;
  readonly #context: LiveContext;
  readonly #occasion: Occasion;
  readonly #carried: Carried;
  #rules: FileRules | undefined;
  #network: Network | undefined;
  /** Programs and tools that are running. They work on the disk, so meanwhile each write goes there at once. */
  #helpers = 0;

  constructor(context: LiveContext, plugin: Declaration, occasion: Occasion, carried: Carried = {}) {
    this.#carried = carried;
    this.plugin = plugin;
    this.#context = context;
    this.#occasion = occasion;
    const { call, subject, isTool, callers, by = plugin.name } = occasion;
    const caller = callers[0]?.transaction;
    // What a gate has counted or noted stays, whatever becomes of the call, unless its storage is in use by that call.
    const standsAlone =
      !isTool && !callers.some((one) => one.plugin.name === plugin.name) && !caller?.storage.uses(plugin.name);
    const { timeoutMs } = plugin.limits;
    const programTurns = async (): Promise<string[]> => this.#turnsOn(await this.#programFolders());
    this.transaction = new Transaction(context, { by, call, subject, caller, standsAlone, timeoutMs, programTurns });
  }

  get #fileRules(): FileRules {
    this.#rules ??= new FileRules(this.plugin, this.#context.bounds);
    return this.#rules;
  }

  get #exchanges(): Exchanges {
    this.#carried.exchanges ??= new Exchanges();
    return this.#carried.exchanges;
  }

  /** For a run that can't be squared with the requests that an earlier one sent. */
  #goAstray(): never {
    const { footprint } = this.transaction;
    const error = this.#carried.setback ?? cancelled();
    footprint.conflict ??= { error, isWorthRetrying: false };
    throw error;
  }

  /** Before the run does something that lasts, or ends. */
  requireCaughtUp(): void {
    if (this.#carried.exchanges?.isBehind) this.#goAstray();
  }

  /** Nothing for a path that can't be read anyway. */
  #locate(path: unknown): string | undefined {
    try {
      const real = typeof path === "string" ? this.#fileRules.locate(path, { follow: true }) : undefined;
      return real && isWithin(this.#context.bounds.root, real) ? real : undefined;
    } catch {
      return undefined;
    }
  }

  /** What a tool reads for this run counts as its own reading, if it could write that file. */
  async #expectRead(real: string, waiting: Waiting): Promise<void> {
    const hasFileTool = this.plugin.permissions.tools.some((tool) => tool === "write" || tool === "edit");
    if (hasFileTool || this.#fileRules.may("write", real)) await this.transaction.expectRead(real, waiting);
  }

  async file(effect: FileEffect, payload?: Payload, signal?: AbortSignal, wait?: OffTheClock): Promise<Answer> {
    const [rules, { transaction }] = [this.#fileRules, this];
    guardFileEffect(rules, effect, payload, this.#occasion.isTool ? undefined : this.#context.store.lastHead.redactor);
    const [caller] = this.#occasion.callers;
    const real = caller && this.#occasion.isTool && effect.op === "fs.read" ? this.#locate(effect.path) : undefined;
    if (caller && real && !rules.may("write", real)) await caller.#expectRead(real, transaction.waiting(signal, wait));
    if (this.plugin.permissions.write.length === 0) return performFile(rules, effect, payload, signal);
    return transaction.track(async () => {
      const files = transaction.files ?? (await transaction.openFiles(rules));
      const waiting = transaction.waiting(signal, wait);
      const answer = await files.perform(effect, payload, waiting);
      if (this.#helpers > 0) await files.flush(waiting);
      return answer;
    });
  }

  async fetch(request: HttpRequest, signal: AbortSignal, wait?: OffTheClock): Promise<HttpResponse> {
    const { transaction } = this;
    await transaction.footprint.leave(isSafe(request), transaction.waiting(signal, wait));
    const earlier = this.#exchanges.answerAgain(request, () => this.#goAstray());
    if (earlier) return earlier;
    if (!isSafe(request)) this.requireCaughtUp();
    this.#network ??= new Network(this.plugin, this.#context.store.lastHead.secrets);
    const network = this.#network;
    return this.#exchanges.keep(request, () => network.fetch(request, signal));
  }

  storage(
    effect: StorageEffect,
    payload: Payload | undefined,
    signal: AbortSignal,
    wait: OffTheClock,
  ): Promise<Answer> {
    const { transaction } = this;
    const { name } = this.plugin;
    return transaction.track(() =>
      transaction.storage.perform(name, effect, payload, transaction.waiting(signal, wait)),
    );
  }

  /** Runs a program or a tool, which finds this run's writes on the disk. */
  #withHelper<T>(isRepeatable: boolean, waiting: Waiting, work: () => Promise<T>): Promise<T> {
    const { transaction } = this;
    const { offTheClock = (wait) => wait() } = waiting;
    return transaction.track(async () => {
      this.#helpers++;
      try {
        await transaction.footprint.leave(true, waiting);
        await offTheClock(async () => transaction.files?.flush(waiting));
        await transaction.footprint.leave(isRepeatable, waiting);
        this.requireCaughtUp();
        this.#exchanges.stopKeeping();
        return await work();
      } finally {
        this.#helpers--;
      }
    });
  }

  /** The folders in which its programs may write. */
  async #programFolders(): Promise<string[]> {
    const { plugin } = this;
    if (plugin.permissions.exec.length === 0 || plugin.permissions.write.length === 0) return [];
    const { writableFolders } = await import("../../sandbox/confine/exec.ts");
    return writableFolders(plugin, this.#context.bounds);
  }

  #turnsOn(folders: string[]): string[] {
    return folders.map((folder) => folderTurn(this.#context.bounds.root, folder));
  }

  exec(command: Command, signal: AbortSignal, wait: OffTheClock): Promise<CommandResult> {
    const { plugin, transaction } = this;
    const { bounds, env, unconfined, store, checkpoint } = this.#context;
    const { call, subject, by = plugin.name } = this.#occasion;
    const waiting = transaction.waiting(signal, wait);
    const { offTheClock = wait } = waiting;
    return transaction.track(async () => {
      const { execForPlugin } = await import("../../sandbox/confine/exec.ts");
      const folders = await this.#programFolders();
      // Nothing says which files a program reads and writes, so it has its turn on all that it could.
      await transaction.footprint.takeToWrite(this.#turnsOn(folders), waiting);
      return this.#withHelper(false, waiting, async () => {
        await using kept = new AsyncDisposableStack();
        const keep = async (begin: () => Promise<AsyncDisposable>): Promise<void> => {
          const begun = await offTheClock(begin);
          kept.defer(() => offTheClock(async () => begun[Symbol.asyncDispose]()));
        };
        // A program that is not confined can change any file.
        const keepAll = (): Promise<void> => keep(() => checkpoint({ by, call, subject }));
        const confirm = async (question: string): Promise<boolean | undefined> => {
          const agrees = await wait(async () => call?.ask(question, signal));
          if (agrees) await keepAll();
          return agrees;
        };
        if (unconfined) await keepAll();
        if (folders.length > 0) await keep(() => transaction.aroundProgram(folders));
        signal.throwIfAborted();
        const run = (): Promise<CommandResult> =>
          execForPlugin(command, { plugin, bounds, env, signal, unconfined, confirm });
        return await guardProgram(
          { root: bounds.root, secrets: store.lastHead.secrets },
          plugin.permissions,
          command,
          run,
        );
      });
    });
  }

  async tool(name: string, input: Json, signal: AbortSignal, wait: OffTheClock): Promise<Json> {
    const { call, isTool, callers } = this.#occasion;
    if (!call || !isTool) throw denied("A gate or a subscriber can't call tools.", "Do this in a tool.");
    if (callers.length >= MAX.nesting) {
      throw denied(`Calls nest ${MAX.nesting} deep at most, and ${name} would be deeper.`, "Call it from higher up.");
    }
    const { transaction } = this;
    const { callTool, active } = this.#context;
    const ask: Call["ask"] = (question, asking) => wait(() => call.ask(question, asking));
    // Another plugin says for itself when it does something lasting. Any other tool is taken to.
    const canBeUndone =
      isFileTool(name) ||
      active()
        .declarations.values()
        .some(({ tools }) => tools.some((tool) => tool.name === name));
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

  secret(name: string): string {
    return requireSecret(this.#context.store.lastHead.secrets, name);
  }

  random(bytes: number): Uint8Array {
    return this.#exchanges.random(bytes);
  }

  note(note: Note): void {
    if (this.transaction.footprint.conflict) return; // It would tell of errors that only rho caused.
    const { store } = this.#context;
    const { name, version } = this.plugin;
    const { text } = note;
    this.#carried.notes ??= new Notes();
    if (note.type === "log") {
      const line = { time: Date.now(), version, level: note.level, text };
      this.#carried.notes.hold({ key: `${note.level} ${text}`, tell: () => store.journal.log(name, line) });
    } else {
      const tell = (): void => this.#occasion.call?.progress(store.lastHead.redactor.text(text));
      this.#carried.notes.tell({ key: `progress ${text}`, tell });
    }
  }

  /** Undoes whatever was not committed, and lets go of everything. */
  async close(): Promise<void> {
    await this.transaction.close();
    await this.#network?.[Symbol.asyncDispose]();
  }
}

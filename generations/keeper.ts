import { join, relative } from "node:path";
import { errorMessage } from "../base/errors.ts";
import { isWithin } from "../base/paths.ts";
import type { WriteOptions } from "../base/sqlite/database.ts";
import type { Context } from "../kernel/capability.ts";
import { Lockfile } from "../lockfile/lockfile.ts";
import type { Declaration } from "../sandbox/build.ts";
import type { Compiler } from "../sandbox/compile/compiler.ts";
import { FolderReader } from "../sandbox/compile/folder-reader.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { ActiveGeneration } from "./active.ts";
import type { Checkpointer } from "./checkpointer.ts";
import type {} from "./events.ts";
import type { Step } from "./lifecycle/state.ts";
import { recoverSlot } from "./run/recover.ts";
import type { StoredBuild } from "./store/builds.ts";
import { Journal } from "./store/journal.ts";
import type { Head, Store } from "./store/store.ts";
import { Turns } from "./store/turns.ts";

export interface KeeperOptions {
  ctx: Context;
  store: Store;
  sandbox: Sandbox;
  /** The plugins folder. */
  folder: string;
  /** Safe mode for this process alone. */
  safe: boolean;
  /** Programs may run where they can't be confined, without asking. */
  unconfined: boolean;
  checkpoint: Checkpointer;
}

interface CommitExtras extends WriteOptions {
  /** What was approved, for the record. */
  digest?: string;
  /** More to write in the same transaction, once the step is applied. */
  alongside?(): void;
}

/** Keeps one project's generations: takes each decided step to the store and the event stream. */
export class Keeper implements AsyncDisposable {
  readonly ctx: Context;
  readonly store: Store;
  readonly sandbox: Sandbox;
  readonly root: string;
  readonly folder: string;
  readonly lockfile: Lockfile;
  readonly reader: FolderReader;
  readonly unconfined: boolean;
  readonly checkpoint: Checkpointer;
  readonly turns: Turns;
  readonly journal: Journal;
  readonly forcedSafe: boolean;
  #compiler: Promise<Compiler> | undefined;
  #active: ActiveGeneration | undefined;

  constructor({ ctx, store, sandbox, folder, safe, unconfined, checkpoint }: KeeperOptions) {
    this.ctx = ctx;
    this.store = store;
    this.sandbox = sandbox;
    this.root = sandbox.bounds.root;
    this.folder = folder;
    this.lockfile = new Lockfile(this.root);
    this.reader = new FolderReader(folder);
    this.unconfined = unconfined;
    this.checkpoint = checkpoint;
    this.forcedSafe = safe;
    this.turns = new Turns(store.folder, store.locks, (slot) => recoverSlot(this, slot));
    this.journal = new Journal(store, (error) => this.report("keeping logs and recorded calls", error));
  }

  /** The generation that is active now, whichever process made it so. */
  get active(): ActiveGeneration {
    const { head, builds } = this.store;
    if (this.#active?.head === head) return this.#active;
    this.#active = new ActiveGeneration(head, builds, this.forcedSafe, this.#active);
    return this.#active;
  }

  /** Decides on the state as it is inside the transaction, so that no other process comes between. */
  async commit<S extends Step | undefined>(decide: (head: Head) => S, extras: CommitExtras = {}): Promise<S> {
    const { digest, alongside } = extras;
    const { step, generation } = await this.store.change((head) => {
      const decided = decide(head);
      if (decided) this.store.apply(head, decided);
      alongside?.();
      for (const plugin of decided?.cause ? decided.slots.keys() : []) this.store.copies.dropOld(plugin);
      return { step: decided, generation: head.generation + 1 };
    }, extras);
    if (step?.cause) this.ctx.emit("generation.activated", { generation, ...step.cause, digest });
    return step;
  }

  async setSafeMode(reason: string | undefined): Promise<void> {
    await this.store.change(() => this.store.db.run("UPDATE head SET safe_mode = ?", reason ?? null));
    this.ctx.emit("safe-mode.changed", { on: reason !== undefined, reason });
  }

  /** Takes away the half-written rho.lock that a kill during a proposal can leave in the project. */
  removeLockfileDraft(): void {
    try {
      if (this.lockfile.hasDraft()) this.store.locks.ifFree("propose", () => this.lockfile.removeDraft());
    } catch (error) {
      this.report("removing a draft of rho.lock", error);
    }
  }

  /** Loaded on first use: it brings esbuild and the type checker. */
  compiler(): Promise<Compiler> {
    this.#compiler ??= import("../sandbox/compile/compiler.ts").then(({ Compiler }) => new Compiler(this.sandbox));
    return this.#compiler;
  }

  /** A plugin's build in the active generation, also in safe mode, unless it is damaged. */
  buildOf(plugin: string, active: ActiveGeneration = this.active): StoredBuild | undefined {
    return active.builds.get(plugin) ?? this.store.builds.find(active.head.slots.get(plugin)?.build?.id);
  }

  /** The same, for every plugin. */
  #readable({ safeMode, builds, head }: ActiveGeneration): StoredBuild[] {
    if (!safeMode) return [...builds.values()];
    return [...this.store.builds.findAll([...head.slots.values()].flatMap(({ build }) => build?.id ?? [])).values()];
  }

  /** What each of those declares. */
  declarations(): ReadonlyMap<string, Declaration> {
    const { active } = this;
    if (!active.safeMode) return active.declarations;
    return new Map(this.#readable(active).map(({ declaration }) => [declaration.name, declaration]));
  }

  report(task: string, error: unknown): void {
    this.ctx.emit("upkeep.failed", { task, message: errorMessage(error) });
  }

  /** A path in the plugins folder, as a person would type it in the project's root. */
  pathOf(file: string): string {
    const absolute = join(this.folder, file);
    return isWithin(this.root, absolute) ? relative(this.root, absolute) : absolute;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.journal.flush();
    await (await this.#compiler)?.[Symbol.asyncDispose]();
    this.turns[Symbol.dispose]();
  }
}

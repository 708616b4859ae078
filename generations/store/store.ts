import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { noSecrets, Redactor, type SecretSource } from "../../base/secrets/redactor.ts";
import { Database, damagedDatabase, type WriteOptions } from "../../base/sqlite/database.ts";
import { Locks } from "../../base/sqlite/locks.ts";
import type { Policy } from "../lifecycle/policy.ts";
import { getSlot, type Placement, type Step } from "../lifecycle/state.ts";
import { Builds } from "./builds.ts";
import { StorageCopies } from "./copies.ts";
import type { Head } from "./head.ts";
import { GenerationLog } from "./history.ts";
import { Journal } from "./journal.ts";
import { collect, type PruneResult, pruneBuildsIfDue } from "./prune.ts";
import { Records } from "./records.ts";
import { MIGRATIONS } from "./schema.ts";
import { Seal } from "./seal.ts";
import { readSecrets } from "./secrets.ts";
import { type PlacementRow, parseSlot, recoverSlotFromHistory, serializeSlot } from "./slots.ts";
import { Storage } from "./storage.ts";
import { watchWrites } from "./writes.ts";

export const DATABASE_FILE = "state.db";

interface HeadRow {
  revision: number;
  generation: number;
  safe_mode: string | null;
  policy: Policy;
  recording: number;
}

/**
 * One project's state, shared by every rho process that works in it. Only this folder runs SQL on it. No secret is
 * written to the database: text is redacted on the way in, and a plugin's storage is encrypted where it holds one.
 */
export class Store implements Disposable {
  readonly folder: string;
  readonly builds: Builds;
  readonly history: GenerationLog;
  readonly storage: Storage;
  readonly copies: StorageCopies;
  readonly records: Records;
  readonly journal: Journal;
  readonly locks: Locks;
  /** Secrets that are not set with `rho secret`, and must be kept out of the database all the same. */
  otherSecrets: SecretSource = noSecrets;
  /** Reports a failed write that the surrounding work carries on without. */
  onFailure: (task: string, error: unknown) => void = () => undefined;
  readonly #db: Database;
  #head: Head | undefined;

  private constructor(folder: string, db: Database) {
    const seal = new Seal(folder, () => this.lastHead.redactor);
    this.folder = folder;
    this.#db = db;
    this.builds = new Builds(db);
    this.history = new GenerationLog(db);
    this.storage = new Storage(db, seal);
    this.copies = new StorageCopies(db, seal);
    this.journal = new Journal(db, this);
    this.locks = new Locks(join(folder, "locks"));
    this.records = new Records(db, { locks: this.locks, seal, redactor: () => this.head.redactor });
  }

  static async open(folder: string): Promise<Store> {
    return new Store(folder, await Database.open(join(folder, DATABASE_FILE), MIGRATIONS));
  }

  /** The state as it is now. While nothing has changed, this is one small query and returns the same object. */
  get head(): Head {
    const known = this.#head;
    if (known && this.#db.get<HeadRow>("SELECT revision FROM head")?.revision === known.revision) return known;
    this.#head = this.#db.read(() => this.#readSince(known));
    return this.#head;
  }

  /** The state as this process last saw it. */
  get lastHead(): Head {
    return this.#head ?? this.head;
  }

  #readSince(known: Head | undefined): Head {
    const row = this.#db.get<HeadRow>("SELECT * FROM head");
    if (!row) throw damagedDatabase(this.#db.file, "it names no active generation");
    const slots = new Map(known?.slots);
    const damaged = new Set(known?.damaged);
    const changed = "SELECT plugin, slot FROM slots WHERE revision > ?";
    const placed = "SELECT origin, build FROM placements WHERE plugin = ? ORDER BY generation DESC";
    for (const { plugin, slot } of this.#db.all<{ plugin: string; slot: string }>(changed, known?.revision ?? 0)) {
      const parsed = parseSlot(slot);
      slots.set(plugin, parsed ?? recoverSlotFromHistory(this.#db.get<PlacementRow>(placed, plugin)));
      if (parsed) damaged.delete(plugin);
      else damaged.add(plugin);
    }
    const secrets = readSecrets(this.folder);
    return {
      revision: row.revision,
      generation: row.generation,
      safeMode: row.safe_mode ?? undefined,
      policy: row.policy,
      recording: row.recording === 1,
      slots,
      damaged,
      secrets,
      redactor:
        known && isDeepStrictEqual(known.secrets, secrets)
          ? known.redactor
          : new Redactor(secrets, () => this.otherSecrets()),
    };
  }

  /**
   * Runs `work` on the current state in one transaction, and raises the revision, so that every process sees the change
   * at its next call. The write is durable by default, since most changes are a person's decisions.
   */
  change<T>(work: (head: Head) => T, { durable = true }: WriteOptions = {}): Promise<T> {
    const revise = (): T => {
      const result = work(this.head);
      this.#db.run("UPDATE head SET revision = revision + 1");
      return result;
    };
    return this.#db.write(revise, { durable });
  }

  /** Runs a transaction that doesn't raise the revision, so that other processes need not read `head` again. */
  write<T>(work: () => T): Promise<T> {
    return this.#db.write(work);
  }

  /** Runs several reads against one consistent snapshot. */
  read<T>(work: () => T): T {
    return this.#db.read(work);
  }

  async set<Name extends "safe_mode" | "policy" | "recording">(name: Name, value: HeadRow[Name]): Promise<void> {
    await this.change(() => this.#db.run(`UPDATE head SET ${name} = ?`, value));
  }

  /** Writes a step's slots, and its new generation if it has one. Call this inside `change`. */
  apply(head: Head, { slots, cause }: Step): void {
    for (const [plugin, slot] of slots) {
      const json = serializeSlot(slot, head.redactor);
      this.#db.run("REPLACE INTO slots VALUES (?, ?, ?)", plugin, head.revision + 1, json);
    }
    if (!cause) return;
    const generation = head.generation + 1;
    this.#db.run("UPDATE head SET generation = ?", generation);
    const { kind, by, reason } = cause;
    this.#db.run("INSERT INTO generations VALUES (?, ?, ?, ?, ?)", generation, Date.now(), kind, by, reason);
    for (const [plugin, { build, origin }] of slots) {
      const before = getSlot(head, plugin);
      if (build?.id === before.build?.id && origin === before.origin && !head.damaged.has(plugin)) continue;
      this.place(plugin, generation, { build, origin });
    }
  }

  /** Records that a generation changes the plugin, and copies the plugin's storage. Call this inside `change`. */
  place(plugin: string, generation: number, { build, origin }: Placement): void {
    const ref = build ? JSON.stringify(build) : null;
    this.#db.run("INSERT INTO placements VALUES (?, ?, ?, ?)", plugin, generation, origin, ref);
    this.copies.keep(plugin, generation);
  }

  /** Yields the state as it is, and again whenever any process has changed it. */
  async *follow(signal: AbortSignal): AsyncGenerator<Head> {
    let seen: Head | undefined;
    for await (const _ of watchWrites(this.#db, signal)) {
      if (this.head === seen) continue;
      seen = this.lastHead;
      yield seen;
    }
  }

  /** Yields now, and again whenever any process may have written anything, such as a recorded call. */
  followWrites(signal: AbortSignal): AsyncGenerator<void> {
    return watchWrites(this.#db, signal);
  }

  /** Prunes builds, copies of storage and recorded content, and gives all free space back to the file system. */
  collect(keep?: number): Promise<PruneResult> {
    return collect(this.#db, this, keep);
  }

  /** Prunes builds once enough have been stored since the last time. Never rejects. */
  pruneBuildsIfDue(): Promise<void> {
    return pruneBuildsIfDue(this.#db, this).catch((error) => this.onFailure("pruning old builds", error));
  }

  /** Rewrites the database, so that no deleted row can be recovered from its file. */
  eraseDeleted(): Promise<void> {
    return this.#db.eraseDeleted();
  }

  /** Returns what SQLite finds wrong with the database, if anything. */
  checkIntegrity(): string | undefined {
    const verdict = this.#db.get<{ quick_check: string }>("PRAGMA quick_check")?.quick_check;
    return verdict === "ok" ? undefined : String(verdict);
  }

  /** Keeps every other process out until this one closes the store. Returns false if another has it open. */
  seize(): boolean {
    return this.#db.seize();
  }

  [Symbol.dispose](): void {
    this.#db[Symbol.dispose]();
  }
}

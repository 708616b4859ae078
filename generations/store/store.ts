import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { noSecrets, Redactor, type SecretSource } from "../../base/secrets/redactor.ts";
import { Database, damagedDatabase, type WriteOptions } from "../../base/sqlite/database.ts";
import { Locks } from "../../base/sqlite/locks.ts";
import type { Policy } from "../lifecycle/policy.ts";
import { type Cause, type Placement, type State, type Step, slotOf } from "../lifecycle/state.ts";
import { Builds } from "./builds.ts";
import { StorageCopies } from "./copies.ts";
import { MIGRATIONS } from "./schema.ts";
import { Seal } from "./seal.ts";
import { readSecrets } from "./secrets.ts";
import { type PlacementRow, parseSlot, recoveredSlot } from "./slots.ts";
import { Storage } from "./storage.ts";

export const DATABASE_FILE = "state.db";

/** All that a call needs to know, as of one revision. */
export interface Head extends State {
  readonly revision: number;
  readonly policy: Policy;
  readonly recording: boolean;
  readonly secrets: ReadonlyMap<string, string>;
  /** Takes out `secrets`, and the store's `otherSecrets`. */
  readonly redactor: Redactor;
  /** Plugins whose slots can't be read. Each has what the history knows of it. */
  readonly damaged: ReadonlySet<string>;
}

interface HeadRow {
  revision: number;
  generation: number;
  safe_mode: string | null;
  policy: Policy;
  recording: number;
}

export interface Generation extends Cause {
  generation: number;
  time: number;
}

/** One project's state, shared by every rho process that works in it. */
export class Store implements Disposable {
  readonly folder: string;
  readonly db: Database;
  readonly builds: Builds;
  readonly storage: Storage;
  readonly copies: StorageCopies;
  readonly locks: Locks;
  /** Those that are not set with `rho secret`, and must be kept out of records and logs all the same. */
  otherSecrets: SecretSource = noSecrets;
  #head: Head | undefined;

  private constructor(folder: string, db: Database) {
    this.folder = folder;
    this.db = db;
    this.builds = new Builds(db);
    const seal = new Seal(folder, () => this.lastHead.redactor);
    this.storage = new Storage(db, seal);
    this.copies = new StorageCopies(db, seal);
    this.locks = new Locks(join(folder, "locks"));
  }

  static async open(folder: string): Promise<Store> {
    return new Store(folder, await Database.open(join(folder, DATABASE_FILE), MIGRATIONS));
  }

  /** The state as it is now. While nothing has changed, this is one small query and returns the same object. */
  get head(): Head {
    const known = this.#head;
    if (known && this.db.get<HeadRow>("SELECT revision FROM head")?.revision === known.revision) return known;
    this.#head = this.db.read(() => this.#readSince(known));
    return this.#head;
  }

  /** The state as this process last saw it. */
  get lastHead(): Head {
    return this.#head ?? this.head;
  }

  #readSince(known: Head | undefined): Head {
    const row = this.db.get<HeadRow>("SELECT * FROM head");
    if (!row) throw damagedDatabase(this.db.file, "it names no active generation");
    const slots = new Map(known?.slots);
    const damaged = new Set(known?.damaged);
    const changed = "SELECT plugin, slot FROM slots WHERE revision > ?";
    const placed = "SELECT origin, build FROM placements WHERE plugin = ? ORDER BY generation DESC";
    for (const { plugin, slot } of this.db.all<{ plugin: string; slot: string }>(changed, known?.revision ?? 0)) {
      const parsed = parseSlot(slot);
      slots.set(plugin, parsed ?? recoveredSlot(this.db.get<PlacementRow>(placed, plugin)));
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
   * One transaction, of which every process learns at its next call. `work` is given the state to decide on.
   * It is durable by default, since most changes are a person's decisions.
   */
  change<T>(work: (head: Head) => T, { durable = true }: WriteOptions = {}): Promise<T> {
    const revise = (): T => {
      const result = work(this.head);
      this.db.run("UPDATE head SET revision = revision + 1");
      return result;
    };
    return this.db.write(revise, { durable });
  }

  /** Inside `change`. */
  apply(head: Head, { slots, cause }: Step): void {
    for (const [plugin, slot] of slots) {
      this.db.run("REPLACE INTO slots VALUES (?, ?, ?)", plugin, head.revision + 1, JSON.stringify(slot));
    }
    if (!cause) return;
    const generation = head.generation + 1;
    this.db.run("UPDATE head SET generation = ?", generation);
    const { kind, by, reason } = cause;
    this.db.run("INSERT INTO generations VALUES (?, ?, ?, ?, ?)", generation, Date.now(), kind, by, reason);
    for (const [plugin, { build, origin }] of slots) {
      const before = slotOf(head, plugin);
      if (build?.id === before.build?.id && origin === before.origin && !head.damaged.has(plugin)) continue;
      this.place(plugin, generation, { build, origin });
    }
  }

  /** Inside `change`. Notes that the generation changes the plugin, and keeps a copy of its storage from before that. */
  place(plugin: string, generation: number, { build, origin }: Placement): void {
    const ref = build ? JSON.stringify(build) : null;
    this.db.run("INSERT INTO placements VALUES (?, ?, ?, ?)", plugin, generation, origin, ref);
    this.copies.keep(plugin, generation);
  }

  /** Oldest first. */
  generations(after = 0): Generation[] {
    const sql = "SELECT * FROM generations WHERE generation > ? ORDER BY generation";
    return this.db.all<Generation>(sql, after).map((row) => ({ ...row }));
  }

  heldBy(generation: number): Map<string, Placement> {
    const rows = this.db.all<PlacementRow & { plugin: string }>(
      "SELECT plugin, origin, build, max(generation) FROM placements WHERE generation <= ? GROUP BY plugin",
      generation,
    );
    return new Map(
      rows.map(({ plugin, origin, build }) => [plugin, { origin, build: JSON.parse(build ?? "null") ?? undefined }]),
    );
  }

  /** The first generation after this one that changed the plugin. */
  nextChange(plugin: string, generation: number): number | undefined {
    const sql = "SELECT min(generation) AS next FROM placements WHERE plugin = ? AND generation > ?";
    return this.db.get<{ next: number | null }>(sql, plugin, generation)?.next ?? undefined;
  }

  /** Returns what SQLite finds wrong with the database, if anything. */
  checkIntegrity(): string | undefined {
    const verdict = this.db.get<{ quick_check: string }>("PRAGMA quick_check")?.quick_check;
    return verdict === "ok" ? undefined : String(verdict);
  }

  /** Keeps every other process out until this one closes the store. Returns false if another has it open. */
  seize(): boolean {
    return this.db.seize();
  }

  [Symbol.dispose](): void {
    this.db[Symbol.dispose]();
  }
}

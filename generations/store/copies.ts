import type { Database } from "../../base/sqlite/database.ts";
import { StorageDraft, type StorageView } from "../../sandbox/effects/storage/draft.ts";
import type { Seal } from "./seal.ts";

export const COPIES_KEPT = 10;

/**
 * Copies of each plugin's storage from just before a generation changed that plugin. A copy starts empty, and triggers
 * (in schema.ts) give the newest copy a key's old value when that key first changes. A copy therefore shares all other
 * values with later copies and with the storage itself, and only the oldest copies can be dropped. Call the methods
 * that write inside a transaction.
 */
export class StorageCopies {
  readonly #db: Database;
  readonly #seal: Seal;

  constructor(db: Database, seal: Seal) {
    this.#db = db;
    this.#seal = seal;
  }

  keep(plugin: string, generation: number): void {
    const bytes = "coalesce((SELECT bytes FROM storage_sizes WHERE plugin = ?1), 0)";
    this.#db.run(`INSERT INTO storage_copies VALUES (?1, ?2, ${bytes})`, plugin, generation);
  }

  has(plugin: string, generation: number): boolean {
    const sql = "SELECT 1 FROM storage_copies WHERE plugin = ? AND generation = ?";
    return this.#db.get(sql, plugin, generation) !== undefined;
  }

  /** Whether both copies are kept, and some key was changed between them. */
  changedBetween(plugin: string, earlier: number, later: number): boolean {
    const sql = "SELECT 1 FROM copied_values WHERE plugin = ? AND generation >= ? AND generation < ?";
    return this.has(plugin, earlier) && this.#db.get(sql, plugin, earlier, later) !== undefined;
  }

  /** Reads a copy. `today` is the plugin's current storage, with which the copy shares unchanged values. */
  view(plugin: string, generation: number, today: StorageView): StorageView {
    const seal = this.#seal;
    const changed = this.#db.all<{ key: string; value: string | null }>(
      `SELECT key, value, min(generation) FROM copied_values WHERE plugin = ? AND generation >= ? GROUP BY key
       ORDER BY value IS NOT NULL`, // A key may be stored both encrypted and plain. The row with a value must win.
      plugin,
      generation,
    );
    const copy = new StorageDraft(today);
    for (const { key, value } of changed)
      copy.writes.set(JSON.parse(seal.open(key)), value === null ? undefined : seal.open(value));
    return copy;
  }

  /** Replaces the plugin's storage with a copy. The caller must make sure that no call is using the storage. */
  restore(plugin: string, generation: number): void {
    // For each key that has changed since, the earliest copy that holds it has the value that it had then.
    const changed = this.#db.all<{ key: string; id: number; wasAbsent: number }>(
      `SELECT key, rowid AS id, value IS NULL AS wasAbsent, min(generation) FROM copied_values
       WHERE plugin = ? AND generation >= ? GROUP BY key`,
      plugin,
      generation,
    );
    for (const { key, id, wasAbsent } of changed) {
      if (wasAbsent) this.#db.run("DELETE FROM storage WHERE plugin = ? AND key = ?", plugin, key);
      else this.#db.run("REPLACE INTO storage SELECT plugin, key, value FROM copied_values WHERE rowid = ?", id);
    }
    this.#db.run(
      "REPLACE INTO storage_sizes SELECT plugin, bytes FROM storage_copies WHERE plugin = ? AND generation = ?",
      plugin,
      generation,
    );
  }

  /** Drops all but the newest `COPIES_KEPT` copies. */
  dropOld(plugin: string): void {
    const sql = "SELECT generation FROM storage_copies WHERE plugin = ? ORDER BY generation DESC LIMIT 1 OFFSET ?";
    const oldestKept = this.#db.get<{ generation: number }>(sql, plugin, COPIES_KEPT - 1);
    if (oldestKept) this.dropBefore(plugin, oldestKept.generation);
  }

  dropBefore(plugin: string, generation: number): void {
    for (const table of ["storage_copies", "copied_values"]) {
      this.#db.run(`DELETE FROM ${table} WHERE plugin = ? AND generation < ?`, plugin, generation);
    }
  }
}

import type { Database } from "../../base/sqlite/database.ts";
import { StorageDraft, type StorageView } from "../../sandbox/effects/storage/draft.ts";
import type { Seal } from "./seal.ts";

/** Each plugin's key-value store. It belongs to the plugin's name, and outlives its builds. */
export class Storage {
  readonly #db: Database;
  readonly #seal: Seal;

  constructor(db: Database, seal: Seal) {
    this.#db = db;
    this.#seal = seal;
  }

  /** Reads the plugin's storage. Other calls may change any key whose lock the reader doesn't hold. */
  view(plugin: string): StorageView {
    const [db, seal] = [this.#db, this.#seal];
    const find = (stored: string | undefined): string | undefined =>
      stored &&
      db.get<{ value: string }>("SELECT value FROM storage WHERE plugin = ? AND key = ?", plugin, stored)?.value;
    return {
      get(key) {
        const json = JSON.stringify(key);
        const value = find(json) ?? find(seal.sealedForm(json));
        return value && seal.open(value);
      },
      keys: () =>
        db
          .all<{ key: string }>("SELECT key FROM storage WHERE plugin = ?", plugin)
          .map(({ key }) => JSON.parse(seal.open(key))),
      bytes: () => db.get<{ bytes: number }>("SELECT bytes FROM storage_sizes WHERE plugin = ?", plugin)?.bytes ?? 0,
    };
  }

  /** Call this in a transaction. It computes the size anew, since other calls may have written other keys. */
  write(plugin: string, writes: ReadonlyMap<string, string | undefined>): void {
    const [db, seal] = [this.#db, this.#seal];
    const draft = new StorageDraft(this.view(plugin));
    draft.writeAll(writes);
    for (const [key, value] of writes) {
      const json = JSON.stringify(key);
      const stored = value === undefined ? undefined : seal.close(json);
      // The set of secrets may have changed, so the key may be stored in its other form: plain or encrypted.
      for (const form of [json, seal.sealedForm(json)]) {
        if (form && form !== stored) db.run("DELETE FROM storage WHERE plugin = ? AND key = ?", plugin, form);
      }
      if (stored && value) db.run("REPLACE INTO storage VALUES (?, ?, ?)", plugin, stored, seal.close(value));
    }
    db.run("REPLACE INTO storage_sizes VALUES (?, ?)", plugin, draft.bytes());
  }

  /**
   * Marks a call as committed, so that a recovery keeps the files in its undo log. Call this inside the transaction
   * that writes the call's storage. `pending` lists the undo logs that are still on disk, and the marks of all others
   * are dropped.
   */
  markCommitted(undoLog: string, pending: string[]): void {
    this.#db.run("DELETE FROM commits WHERE id NOT IN (SELECT value FROM json_each(?))", JSON.stringify(pending));
    this.#db.run("INSERT INTO commits VALUES (?)", undoLog);
  }

  isCommitted(undoLog: string): boolean {
    return this.#db.get("SELECT 1 FROM commits WHERE id = ?", undoLog) !== undefined;
  }
}

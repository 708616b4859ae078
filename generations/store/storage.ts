import type { StorageEffect } from "../../sandbox/effect.ts";
import type { Redactor } from "../../sandbox/host/secrets.ts";
import type { StorageDraft, StorageView } from "../../sandbox/host/storage.ts";
import type { Payload } from "../../sandbox/protocol.ts";
import type { Database } from "./database.ts";

export const COPIES_KEPT = 10;

// Boundary: plugin -> database. A plugin can come by a secret's value in a file or its input, and storage is for good.
/** The same request, with placeholders in its key and its value. A key that is older than the secret stays in reach. */
export function withoutSecrets(
  redactor: Redactor,
  view: StorageView,
  effect: StorageEffect,
  payload: Payload | undefined,
): [StorageEffect, Payload | undefined] {
  if (redactor.isEmpty || "prefix" in effect) return [effect, payload];
  const clean = redactor.text(effect.key);
  const key = clean === effect.key || view.get(effect.key) === undefined ? clean : effect.key;
  const holdsOne = typeof payload === "string" && redactor.text(payload) !== payload;
  return [{ ...effect, key }, holdsOne ? JSON.stringify(redactor.json(JSON.parse(payload))) : payload];
}

/** Each plugin's key-value store. It belongs to the plugin's name, and outlives its builds. */
export class Storage {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** It holds still only for whoever has the plugin's lock. */
  view(plugin: string): StorageView {
    const db = this.#db;
    return {
      get: (key) =>
        db.get<{ value: string }>("SELECT value FROM storage WHERE plugin = ? AND key = ?", plugin, JSON.stringify(key))
          ?.value,
      keys: () =>
        db.all<{ key: string }>("SELECT key FROM storage WHERE plugin = ?", plugin).map(({ key }) => JSON.parse(key)),
      bytes: () => db.get<{ bytes: number }>("SELECT bytes FROM storage_sizes WHERE plugin = ?", plugin)?.bytes ?? 0,
    };
  }

  commit(plugin: string, draft: StorageDraft): Promise<void> {
    const db = this.#db;
    return db.write(() => {
      for (const [key, value] of draft.writes) {
        if (value === undefined)
          db.run("DELETE FROM storage WHERE plugin = ? AND key = ?", plugin, JSON.stringify(key));
        else db.run("REPLACE INTO storage VALUES (?, ?, ?)", plugin, JSON.stringify(key), value);
      }
      db.run("REPLACE INTO storage_sizes VALUES (?, ?)", plugin, draft.bytes());
    });
  }

  /** Inside the transaction that makes `generation`. */
  keepCopy(plugin: string, generation: number): void {
    this.#db.run(
      `INSERT INTO storage_copies
       SELECT ?1, ?2, ?3, json_group_array(json_array(key, value)) FROM storage WHERE plugin = ?1`,
      plugin,
      generation,
      this.view(plugin).bytes(),
    );
  }

  dropOldCopies(plugin: string): void {
    this.#db.run(
      `DELETE FROM storage_copies WHERE plugin = ?1 AND generation NOT IN
       (SELECT generation FROM storage_copies WHERE plugin = ?1 ORDER BY generation DESC LIMIT ${COPIES_KEPT})`,
      plugin,
    );
  }

  hasCopy(plugin: string, generation: number): boolean {
    const sql = "SELECT 1 FROM storage_copies WHERE plugin = ? AND generation = ?";
    return this.#db.get(sql, plugin, generation) !== undefined;
  }

  /** Inside a transaction, with the plugin's lock. */
  restoreCopy(plugin: string, generation: number): void {
    const copy = "storage_copies.plugin = ? AND generation = ?";
    this.#db.run("DELETE FROM storage WHERE plugin = ?", plugin);
    this.#db.run(
      `INSERT INTO storage SELECT plugin, value ->> 0, value ->> 1 FROM storage_copies, json_each(entries) WHERE ${copy}`,
      plugin,
      generation,
    );
    this.#db.run(
      `REPLACE INTO storage_sizes SELECT plugin, bytes FROM storage_copies WHERE ${copy}`,
      plugin,
      generation,
    );
  }
}

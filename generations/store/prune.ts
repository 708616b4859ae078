// Deletes the builds and the copies of storage that no rollback is likely to need.

import { MB } from "../../base/bytes.ts";
import type { Database } from "../../base/sqlite/database.ts";
import type { StorageCopies } from "./copies.ts";
import type { Head } from "./head.ts";
import type { GenerationLog } from "./history.ts";
import type { Records } from "./records.ts";

/** The builds of this many recent generations are kept, so that a person can roll back to them. */
const GENERATIONS_KEPT = 100;
/** The most bytes, for each plugin, of values that exist only in copies of its storage. */
const COPY_BYTES_KEPT = 32 * MB;
const BUILDS_BETWEEN_COLLECTIONS = 25;

export interface PruneResult {
  builds: number;
  /** Copies of storage. */
  copies: number;
  freedBytes: number;
}

interface Prunable {
  readonly head: Head;
  history: GenerationLog;
  copies: StorageCopies;
  records: Records;
}

/** Keeps each build that is active, proposed, in the last `keep` generations, or needed by a revert or a rollback. */
function pruneBuilds(db: Database, store: Prunable, keep: number): Promise<number> {
  return db.write(() => {
    const { generation, slots, damaged } = store.head;
    const oldest = Math.max(0, generation - keep + 1);
    const needed = new Set<string | null | undefined>();
    for (const { build } of store.history.heldBy(oldest).values()) needed.add(build?.id);
    for (const [plugin, { build, earlier, proposed, origin }] of slots) {
      for (const ref of [build, proposed?.build, ...earlier.map((entry) => entry.build)]) needed.add(ref?.id);
      const changes = store.history.changesTo(plugin);
      for (const change of changes) if (change.generation > oldest) needed.add(change.id);
      needed.add(changes.find((change) => change.generation < origin)?.id);
    }
    const unneeded = db
      .all<{ id: string; plugin: string }>("SELECT id, plugin FROM builds")
      .filter(({ id, plugin }) => !needed.has(id) && !damaged.has(plugin));
    for (const { id } of unneeded)
      for (const table of ["builds", "build_files", "build_chunks"]) db.run(`DELETE FROM ${table} WHERE id = ?`, id);
    db.run("DELETE FROM chunks WHERE hash NOT IN (SELECT hash FROM build_chunks)");
    db.run("DELETE FROM replays WHERE source_hash NOT IN (SELECT source_hash FROM builds)");
    db.all("PRAGMA incremental_vacuum");
    return unneeded.length;
  });
}

/** Returns the generation from which on a plugin's copies of storage total at most `COPY_BYTES_KEPT`. */
function findOldestCopyThatFits(db: Database, plugin: string): number {
  const sql = `SELECT generation, sum(octet_length(key) + coalesce(octet_length(value), 0)) AS bytes
               FROM copied_values WHERE plugin = ? GROUP BY generation ORDER BY generation DESC`;
  let total = 0;
  for (const { generation, bytes } of db.all<{ generation: number; bytes: number }>(sql, plugin)) {
    total += bytes;
    if (total > COPY_BYTES_KEPT) return generation + 1;
  }
  return 0;
}

/**
 * Drops the copies of storage from before the newest `keep` generations, or by default those that take too much room.
 * It keeps those that `rho rollback --storage` needs to undo the last approval. Returns how many it dropped.
 */
function pruneCopies(db: Database, store: Prunable, keep: number | undefined): Promise<number> {
  const count = (): number => db.get<{ copies: number }>("SELECT count(*) AS copies FROM storage_copies")?.copies ?? 0;
  return db.write(() => {
    const { generation, slots } = store.head;
    const before = count();
    for (const [plugin, { origin }] of slots) {
      // The copy that was kept for generation N is the storage as generation N - 1 left it.
      const oldest = keep === undefined ? findOldestCopyThatFits(db, plugin) : generation - keep + 2;
      store.copies.dropBefore(plugin, Math.min(origin, oldest));
    }
    return before - count();
  });
}

export async function collect(db: Database, store: Prunable, keep?: number): Promise<PruneResult> {
  const bytesBefore = db.bytes();
  const builds = await pruneBuilds(db, store, keep ?? GENERATIONS_KEPT);
  const copies = await pruneCopies(db, store, keep);
  await store.records.withContents((contents) => contents.sweep());
  await db.shrink();
  return { builds, copies, freedBytes: Math.max(0, bytesBefore - db.bytes()) };
}

export async function pruneBuildsIfDue(db: Database, store: Prunable): Promise<void> {
  const sql = "SELECT (SELECT max(rowid) FROM builds) - collected_at AS since FROM head";
  if ((db.get<{ since: number }>(sql)?.since ?? 0) < BUILDS_BETWEEN_COLLECTIONS) return;
  await pruneBuilds(db, store, GENERATIONS_KEPT);
  await db.write(() => db.run("UPDATE head SET collected_at = coalesce((SELECT max(rowid) FROM builds), 0)"));
}

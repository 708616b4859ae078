import type { Keeper } from "./keeper.ts";

/** Every build of this many of the newest generations is kept, to roll back to. */
export const GENERATIONS_KEPT = 100;
const BUILDS_BETWEEN_COLLECTIONS = 25;

export interface Collected {
  builds: number;
  freedBytes: number;
}

/** Prunes builds. It never takes one that is active or proposed, or that a revert or a plain rollback could need. */
export function collect({ store }: Keeper, keep: number = GENERATIONS_KEPT): Promise<Collected> {
  const { db } = store;
  const sizeBytes = (): number =>
    db.get<{ bytes: number }>("SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size")
      ?.bytes ?? 0;
  return db.write(() => {
    const { generation, slots, damaged } = store.head;
    const oldest = Math.max(0, generation - keep + 1);
    const recent = db.all<{ id: string }>("SELECT build ->> 'id' AS id FROM placements WHERE generation > ?", oldest);
    const needed = new Set<string | undefined>(recent.map(({ id }) => id));
    for (const { build } of store.heldBy(oldest).values()) needed.add(build?.id);
    const replaced =
      "SELECT build ->> 'id' AS id FROM placements WHERE plugin = ? AND generation < ? ORDER BY generation DESC";
    for (const [plugin, { build, earlier, proposed, origin }] of slots) {
      for (const ref of [build, proposed?.build, ...earlier.map((entry) => entry.build)]) needed.add(ref?.id);
      needed.add(db.get<{ id: string }>(replaced, plugin, origin)?.id);
    }
    const before = sizeBytes();
    const unneeded = db
      .all<{ id: string; plugin: string }>("SELECT id, plugin FROM builds")
      .filter(({ id, plugin }) => !needed.has(id) && !damaged.has(plugin));
    for (const { id } of unneeded)
      for (const table of ["builds", "build_files"]) db.run(`DELETE FROM ${table} WHERE id = ?`, id);
    db.run("DELETE FROM replays WHERE source_hash NOT IN (SELECT source_hash FROM builds)");
    db.all("PRAGMA incremental_vacuum");
    return { builds: unneeded.length, freedBytes: Math.max(0, before - sizeBytes()) };
  });
}

/** Collects once enough builds have been stored since the last time. */
export async function collectNowAndThen(keeper: Keeper): Promise<void> {
  const { db } = keeper.store;
  const sql = "SELECT (SELECT max(rowid) FROM builds) - collected_at AS since FROM head";
  if ((db.get<{ since: number }>(sql)?.since ?? 0) < BUILDS_BETWEEN_COLLECTIONS) return;
  try {
    await collect(keeper);
    await db.write(() => db.run("UPDATE head SET collected_at = coalesce((SELECT max(rowid) FROM builds), 0)"));
  } catch (error) {
    keeper.report("pruning old builds", error);
  }
}

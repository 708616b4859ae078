// Keeps the checkpoints within their bounds, and gives back the space of copies that nothing needs.
import type { Journal } from "./journal.ts";
import type { Limits } from "./limits.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
const CHECKPOINTS_BETWEEN_SWEEPS = 100;

export interface Swept {
  checkpoints: number;
  freedBytes: number;
}

/** Each content that a checkpoint needs, with the newest one that does. A hard link counts as no bytes. */
const IN_HISTORY = `
  SELECT coalesce(version ->> 'copy', version ->> 'link') AS id, max(checkpoint) AS checkpoint,
         iif(version ->> 'copy' IS NULL, 0, version ->> 'size') AS size
  FROM (SELECT checkpoint, before AS version FROM changes UNION ALL SELECT checkpoint, after FROM changes)
  WHERE id IS NOT NULL GROUP BY id`;

const IN_PROJECT = "SELECT coalesce(version ->> 'copy', version ->> 'link') AS id FROM entries WHERE id IS NOT NULL";

export function isSweepDue(journal: Journal, limits: Limits, newest: number | undefined): boolean {
  const isRound = newest !== undefined && newest % CHECKPOINTS_BETWEEN_SWEEPS === 0;
  return isRound || journal.head.unsweptBytes > limits.historyBytes / 8;
}

/** Call it with the checkpoints' lock. */
export async function sweep(journal: Journal, limits: Limits): Promise<Swept> {
  const { db, contents } = journal;
  const needed = new Set(db.all<{ id: string }>(IN_PROJECT).map(({ id }) => id));
  const history = db.all<{ id: string; checkpoint: number; size: number }>(IN_HISTORY);
  const past = Map.groupBy(
    history.filter(({ id }) => !needed.has(id)),
    ({ checkpoint }) => checkpoint,
  );
  const all = journal.checkpoints();
  let [kept, bytes] = [0, 0];
  for (const { id, time } of all) {
    const own = past.get(id) ?? [];
    for (const { size } of own) bytes += size;
    const fits = kept < limits.checkpoints && bytes <= limits.historyBytes && Date.now() - time < limits.days * DAY_MS;
    if (!fits && kept >= limits.alwaysKept) break;
    for (const content of own) needed.add(content.id);
    kept++;
  }
  const newestDropped = all[kept]?.id ?? 0;
  await db.write(
    () => {
      db.run("DELETE FROM changes WHERE checkpoint <= ?", newestDropped);
      db.run("DELETE FROM checkpoints WHERE id <= ?", newestDropped);
      db.run("UPDATE head SET unswept_bytes = 0");
    },
    { durable: true },
  );
  const freedBytes = await db.write(() => contents.keepOnly(needed));
  await db.shrink();
  return { checkpoints: all.length - kept, freedBytes };
}

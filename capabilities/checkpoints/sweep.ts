// Keeps the checkpoints within their limits, and frees the space of copies that nothing needs.
import type { Journal } from "./journal.ts";
import { LIMITS } from "./limits.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
const CHECKPOINTS_BETWEEN_SWEEPS = 100;

export interface SweepResult {
  checkpoints: number;
  freedBytes: number;
}

export function isSweepDue(journal: Journal, newest: number | undefined): boolean {
  const isRound = newest !== undefined && newest % CHECKPOINTS_BETWEEN_SWEEPS === 0;
  return isRound || journal.head.unsweptBytes > LIMITS.historyBytes / 8;
}

/** Drops the oldest checkpoints that exceed `LIMITS`. The caller must hold the recorder's lock. */
export async function sweep(journal: Journal): Promise<SweepResult> {
  const needed = journal.contentsInProject();
  const history = journal.contentsInHistory().filter(({ id }) => !needed.has(id));
  const past = Map.groupBy(history, ({ checkpoint }) => checkpoint);
  const all = journal.checkpoints();
  let [kept, bytes] = [0, 0];
  for (const { id, time } of all) {
    const contents = past.get(id) ?? [];
    for (const { size } of contents) bytes += size;
    const fits = kept < LIMITS.checkpoints && bytes <= LIMITS.historyBytes && Date.now() - time < LIMITS.days * DAY_MS;
    if (!fits && kept >= LIMITS.alwaysKept) break;
    for (const content of contents) needed.add(content.id);
    kept++;
  }
  const freedBytes = await journal.dropThrough(all[kept]?.id ?? 0, needed);
  return { checkpoints: all.length - kept, freedBytes };
}

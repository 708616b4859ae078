// Keeps the checkpoints within their bounds, and gives back the space of copies that nothing needs.
import type { Journal } from "./journal.ts";
import type { Limits } from "./limits.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
const CHECKPOINTS_BETWEEN_SWEEPS = 100;

export interface Swept {
  checkpoints: number;
  freedBytes: number;
}

export function isSweepDue(journal: Journal, limits: Limits, newest: number | undefined): boolean {
  const isRound = newest !== undefined && newest % CHECKPOINTS_BETWEEN_SWEEPS === 0;
  return isRound || journal.head.unsweptBytes > limits.historyBytes / 8;
}

/** Call it with the checkpoints' lock. */
export async function sweep(journal: Journal, limits: Limits): Promise<Swept> {
  const needed = journal.contentsInProject();
  const history = journal.contentsInHistory();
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
  const freedBytes = await journal.dropThrough(all[kept]?.id ?? 0, needed);
  return { checkpoints: all.length - kept, freedBytes };
}

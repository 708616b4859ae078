// Detects calls that wait for each other's locks in a cycle, and picks the one that must give up.
/** An `owner` that waits for a lock, and the `holder` of that lock. A nested owner's name starts with its caller's. */
export interface Wait {
  owner: string;
  holder: string;
  /** How much work the owner loses if it gives up. */
  cost: number;
}

/**
 * Finds the owner that must end before the wait does. A nested call hands its locks to its caller, so that is the
 * holder's outermost caller which is not also a caller of the waiter.
 */
function findAwaitedOwner({ owner, holder }: Wait): string {
  let end = 0;
  for (let level = 0; level < 2 || owner.startsWith(holder.slice(0, end)); level++) end = holder.indexOf("/", end) + 1;
  return holder.slice(0, end);
}

/**
 * Whether `owner` must give up to break a cycle of waits. Each waiter checks for itself, and exactly one in each cycle
 * is chosen: the one with the lowest cost, with ties settled by name.
 */
export function isDeadlockVictim(owner: string, all: readonly Wait[]): boolean {
  const waits = all.filter((wait) => !wait.owner.startsWith(wait.holder));
  const own = waits.filter((wait) => wait.owner === owner);
  const cost = own[0]?.cost ?? 0;
  const outranking = waits.filter((wait) => wait.cost > cost || (wait.cost === cost && wait.owner < owner));
  const reached = new Set(own);
  for (const wait of reached) {
    const awaited = findAwaitedOwner(wait);
    if (owner.startsWith(awaited)) return true;
    for (const next of outranking) if (next.owner.startsWith(awaited)) reached.add(next);
  }
  return false;
}

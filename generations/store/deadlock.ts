/** An owner that waits for a turn, and one that holds it. A nested owner's name starts with its caller's. */
export interface Wait {
  owner: string;
  holder: string;
  /** What the owner loses by giving way. */
  cost: number;
}

/** A nested call hands its turns to its caller. So the waiter needs this owner to end: the outermost that isn't its own caller. */
function awaitedBy({ owner, holder }: Wait): string {
  let end = 0;
  for (let level = 0; level < 2 || owner.startsWith(holder.slice(0, end)); level++) end = holder.indexOf("/", end) + 1;
  return holder.slice(0, end);
}

/**
 * Whether `owner` is the one to give way in a circle of waits. Each waiter asks for itself, and in each circle exactly one
 * gets a yes: the one that loses least, with ties settled by name.
 */
export function isDeadlockVictim(owner: string, all: readonly Wait[]): boolean {
  const waits = all.filter((wait) => !wait.owner.startsWith(wait.holder));
  const own = waits.filter((wait) => wait.owner === owner);
  const cost = own[0]?.cost ?? 0;
  const outranking = waits.filter((wait) => wait.cost > cost || (wait.cost === cost && wait.owner < owner));
  const reached = new Set(own);
  for (const wait of reached) {
    const awaited = awaitedBy(wait);
    if (owner.startsWith(awaited)) return true;
    for (const next of outranking) if (next.owner.startsWith(awaited)) reached.add(next);
  }
  return false;
}

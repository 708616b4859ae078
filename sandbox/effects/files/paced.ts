import { setImmediate as nextTurn } from "node:timers/promises";

const ITEMS_PER_TURN = 100;

/** A loop that yields now and then, so that a large folder doesn't block the event loop and the call can be cancelled. */
export async function forEachPaced<T>(
  items: Iterable<T>,
  signal: AbortSignal | undefined,
  use: (item: T) => unknown,
): Promise<void> {
  let count = 0;
  for (const item of items) {
    const work = use(item);
    if (work instanceof Promise) await work;
    if (++count % ITEMS_PER_TURN > 0) continue;
    await nextTurn();
    signal?.throwIfAborted();
  }
}

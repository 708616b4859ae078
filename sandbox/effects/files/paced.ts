import { setImmediate as nextTurn } from "node:timers/promises";

const ITEMS_PER_TURN = 100;

/** Loops over `items`, pausing every `ITEMS_PER_TURN` to let the event loop run and to check `signal`. */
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

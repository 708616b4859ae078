import { addAbortListener } from "node:events";
import { watch } from "node:fs";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Keeper } from "./keeper.ts";
import type { Head, Store } from "./store/store.ts";

/** Writes that come within this time of the first make one look. */
const GATHER_MS = 50;
/** Some file systems accept a watch, and then give no events. */
const UNPROMPTED_MS = 2000;

/** Hears of each write to the database's log, by any process. `isDeaf` once the system has refused or ended the watch. */
class Writes implements Disposable {
  isDeaf = false;
  readonly #stop: (() => void) | undefined;
  #heard = Promise.withResolvers<void>();

  constructor({ folder, db }: Store) {
    const log = `${basename(db.file)}-wal`;
    try {
      const watcher = watch(folder, { persistent: false }, (_, name) => (name ?? log) === log && this.wake());
      watcher.on("error", () => {
        this.isDeaf = true;
        this.wake();
      });
      this.#stop = () => watcher.close();
    } catch {
      this.isDeaf = true;
    }
  }

  wake(): void {
    this.#heard.resolve();
  }

  /** Resolves at the first write from now on. */
  next(): Promise<void> {
    this.#heard = Promise.withResolvers();
    return this.#heard.promise;
  }

  [Symbol.dispose](): void {
    this.#stop?.();
  }
}

/** Yields now, and again whenever any process may have written to the database, until `signal` aborts. */
export async function* ticks({ store }: Pick<Keeper, "store">, signal: AbortSignal): AsyncGenerator<void> {
  using writes = new Writes(store);
  using _abort = addAbortListener(signal, () => writes.wake());
  while (!signal.aborted) {
    const written = writes.next();
    // A commit is heard of before it can be read, and nothing is heard after that. Its writer has the lock until then.
    const isSettled = !writes.isDeaf && !store.db.isBeingWritten();
    yield;
    if (isSettled) {
      const unprompted = setTimeout(() => writes.wake(), UNPROMPTED_MS);
      await written;
      clearTimeout(unprompted);
    }
    await sleep(GATHER_MS, undefined, { signal }).catch(() => undefined);
  }
}

/** The state as it is, and again whenever any process has changed it. */
export async function* follow(keeper: Pick<Keeper, "store">, signal: AbortSignal): AsyncGenerator<Head> {
  const { store } = keeper;
  let seen: Head | undefined;
  for await (const _ of ticks(keeper, signal)) {
    if (store.head === seen) continue;
    seen = store.lastHead;
    yield seen;
  }
}

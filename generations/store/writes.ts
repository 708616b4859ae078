// Notices when any process writes to the database.

import { addAbortListener } from "node:events";
import { watch } from "node:fs";
import { basename, dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Database } from "../../base/sqlite/database.ts";

/** Writes that come within this time of the first are reported as one. */
const GATHER_MS = 50;
/** Some file systems accept a watch, and then give no events. */
const POLL_MS = 2000;

/** Watches the database's write-ahead log. `hasFailed` is set once the system has refused or ended the watch. */
class LogWatcher implements Disposable {
  hasFailed = false;
  readonly #stop: (() => void) | undefined;
  #written = Promise.withResolvers<void>();

  constructor(file: string) {
    const log = `${basename(file)}-wal`;
    try {
      const watcher = watch(dirname(file), { persistent: false }, (_, name) => (name ?? log) === log && this.wake());
      watcher.on("error", () => {
        this.hasFailed = true;
        this.wake();
      });
      this.#stop = () => watcher.close();
    } catch {
      this.hasFailed = true;
    }
  }

  wake(): void {
    this.#written.resolve();
  }

  /** Resolves at the first write from now on. */
  next(): Promise<void> {
    this.#written = Promise.withResolvers();
    return this.#written.promise;
  }

  [Symbol.dispose](): void {
    this.#stop?.();
  }
}

/** Yields now, and again whenever any process may have written to the database, until `signal` aborts. */
export async function* watchWrites(db: Database, signal: AbortSignal): AsyncGenerator<void> {
  using writes = new LogWatcher(db.file);
  using _abort = addAbortListener(signal, () => writes.wake());
  while (!signal.aborted) {
    const written = writes.next();
    // A commit's last event comes before it can be read. Its writer holds the lock until then, so poll while one does.
    const isSettled = !writes.hasFailed && !db.isBeingWritten();
    yield;
    if (isSettled) {
      const poll = setTimeout(() => writes.wake(), POLL_MS);
      await written;
      clearTimeout(poll);
    }
    await sleep(GATHER_MS, undefined, { signal }).catch(() => undefined);
  }
}

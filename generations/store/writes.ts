// Notices when any process writes to the database.

import { addAbortListener } from "node:events";
import { watch } from "node:fs";
import { basename, dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { orUndefined } from "../../base/fallback.ts";
import type { Database } from "../../base/sqlite/database.ts";

/** Writes that come within this time of the first are reported as one. */
const GATHER_MS = 50;
/** A slow poll backs up the watch, since some file systems accept a watch and then give no events. */
const POLL_MS = 2000;

/** Yields now, and again whenever any process may have written to the database, until `signal` aborts. */
export async function* watchWrites(db: Database, signal: AbortSignal): AsyncGenerator<void> {
  let written = Promise.withResolvers<void>();
  const wake = (): void => written.resolve();
  const log = `${basename(db.file)}-wal`;
  const watcher = orUndefined(() =>
    watch(dirname(db.file), { persistent: false }, (_, name) => (name ?? log) === log && wake()),
  );
  using _watcher = { [Symbol.dispose]: () => watcher?.close() };
  using _abort = addAbortListener(signal, wake);
  // If the system refuses or ends the watch of the write-ahead log, the loop polls.
  let isWatching = watcher !== undefined;
  watcher?.on("error", () => {
    isWatching = false;
    wake();
  });
  while (!signal.aborted) {
    written = Promise.withResolvers();
    // A commit's last file event fires before its data can be read, so the loop polls while any process is writing.
    const isSettled = isWatching && !db.isBeingWritten();
    yield;
    if (isSettled) {
      const poll = setTimeout(wake, POLL_MS);
      await written.promise;
      clearTimeout(poll);
    }
    await sleep(GATHER_MS, undefined, { signal }).catch(() => undefined);
  }
}

// Lets only a few streams begin at once. Each takes memory in the worker from its first write, and a plugin may well
// start thousands together, as in `Promise.all(files.map(gzip))`.
import { cleanups, whenCalled } from "../../bridge.ts";

const MAX_BUSY = 16;

/** The writes that have been done and not yet reported. */
let busy = 0;
const waiting = new Set<() => void>();

/** A call's immediates end with it. Those that loading leaves go on in the first call. */
function forget(): void {
  busy = 0;
  waiting.clear();
}

/** Runs a stream's first write now, or when others have had theirs. A stream that waits for data holds up none. */
export function whenThereIsRoom(write: () => void): void {
  if (busy < MAX_BUSY && waiting.size === 0) write();
  else waiting.add(write);
}

/** Reports a write in a later turn of the event loop. */
export function reportLater(report: () => void): void {
  busy++;
  whenCalled(() => cleanups.add(forget));
  setImmediate(() => {
    busy--;
    try {
      report();
    } finally {
      for (const write of waiting) {
        if (busy >= MAX_BUSY) break;
        waiting.delete(write);
        write();
      }
    }
  });
}

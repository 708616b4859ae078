import { setImmediate as nextTurn } from "node:timers/promises";

const SLICE_MS = 4;

/** Lets other calls and rho's timers run during long work. */
export class Pacer {
  #sliceStartedAt = performance.now();

  /** Await this often. It gives the event loop a turn once the work has had its share. */
  pause(): Promise<void> | undefined {
    if (performance.now() - this.#sliceStartedAt < SLICE_MS) return undefined;
    return nextTurn().then(() => {
      this.#sliceStartedAt = performance.now();
    });
  }
}

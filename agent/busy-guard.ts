import { RhoError } from "../base/errors.ts";

/** Lets a conversation do one thing at a time: a prompt, compacting, or changing its model or session. */
export class BusyGuard {
  #running: { stop: AbortController; done: Promise<unknown> } | undefined;

  requireIdle(): void {
    if (this.#running)
      throw new RhoError("busy", { problem: "The agent is still at work.", remedy: "Wait for it, or stop it." });
  }

  /** Throws `busy` at once if other work is running. The work's signal aborts with `signal`, and at `stop()`. */
  run<T>(work: (signal: AbortSignal) => T | Promise<T>, signal?: AbortSignal): Promise<T> {
    this.requireIdle();
    const stop = new AbortController();
    // The work starts in a microtask, so that a listener of its first event already finds the guard busy.
    const done = Promise.resolve(signal ? AbortSignal.any([signal, stop.signal]) : stop.signal)
      .then(work)
      .finally(() => {
        this.#running = undefined;
      });
    this.#running = { stop, done };
    return done;
  }

  stop(): void {
    this.#running?.stop.abort();
  }

  async idle(): Promise<void> {
    await Promise.allSettled([this.#running?.done]);
  }
}

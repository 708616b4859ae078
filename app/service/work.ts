import { setMaxListeners } from "node:events";
import { cancelled } from "../../base/abort.ts";
import { invalidInput, type Result, RhoError, toFailure } from "../../base/errors.ts";

/** Tracks what the service is doing, so that closing can cancel it and wait for it. */
export class Work {
  readonly #closing = new AbortController();
  readonly #running = new Set<Promise<unknown>>();
  /** Aborts when rho starts to close. */
  readonly closing: AbortSignal = this.#closing.signal;

  constructor() {
    setMaxListeners(0, this.closing);
  }

  /** The signal that `work` gets aborts when `signal` does, or when rho closes. */
  async run<T>(work: (signal: AbortSignal) => T | Promise<T>, signal?: AbortSignal): Promise<T> {
    this.closing.throwIfAborted();
    if (signal && !(signal instanceof AbortSignal)) {
      throw invalidInput('"signal" is not an AbortSignal.', "Pass a controller's `signal`.");
    }
    const either = signal ? AbortSignal.any([signal, this.closing]) : this.closing;
    const running = Promise.try(work, either);
    this.#running.add(running);
    try {
      return await running;
    } catch (error) {
      if (error instanceof RhoError || !either.aborted) throw error;
      throw cancelled("It was cancelled.");
    } finally {
      this.#running.delete(running);
    }
  }

  /** Like `run`, but a failure is returned as a result. */
  attempt(work: (signal: AbortSignal) => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    return this.run(work, signal).catch((error) => ({ ok: false, error: toFailure(error, "internal") }));
  }

  /** Refuses new work, cancels what is running, and waits for it to end. */
  async stop(): Promise<void> {
    this.#closing.abort(cancelled("rho is closed."));
    await Promise.allSettled(this.#running);
  }
}

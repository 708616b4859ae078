import { RhoError } from "../../base/errors.ts";
import type { Ask } from "../../kernel/capability.ts";

export const DEFAULT_TOOL_TIMEOUT_MS = 120_000;

/** A timer that is set for longer fires at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** The time that one call has. It stands still while a person is being asked. */
export class Deadline implements Disposable {
  readonly #passed = new AbortController();
  readonly #tool: string;
  readonly #limitMs: number;
  #remainingMs: number;
  #since = 0;
  #stops = 1;
  #timer: NodeJS.Timeout | undefined;

  constructor(tool: string, limitMs: number = DEFAULT_TOOL_TIMEOUT_MS) {
    this.#tool = tool;
    this.#limitMs = limitMs;
    this.#remainingMs = Math.min(limitMs, MAX_TIMER_MS);
    this.#go();
  }

  /** Aborts with a `timeout` error. */
  get signal(): AbortSignal {
    return this.#passed.signal;
  }

  offTheClock(ask: Ask): Ask {
    return async (question, signal) => {
      this.#stop();
      try {
        return await ask(question, signal);
      } finally {
        this.#go();
      }
    };
  }

  #stop(): void {
    if (this.#stops++ > 0) return;
    clearTimeout(this.#timer);
    this.#remainingMs -= performance.now() - this.#since;
  }

  #go(): void {
    if (--this.#stops > 0) return;
    this.#since = performance.now();
    this.#timer = setTimeout(() => this.#pass(), Math.max(0, this.#remainingMs));
  }

  #pass(): void {
    const problem = `${this.#tool} did not end within ${this.#limitMs / 1000} s. It may have taken effect.`;
    this.#passed.abort(new RhoError("timeout", { problem, remedy: "Check, and ask for less at a time." }));
  }

  [Symbol.dispose](): void {
    this.#stop();
  }
}

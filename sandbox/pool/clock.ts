/** A command's time. It stops while the command waits for a person. */
export class Clock {
  readonly limitMs: number;
  #spentMs = 0;
  #since = performance.now();
  #stops = 0;

  constructor(limitMs: number) {
    this.limitMs = limitMs;
  }

  #tally(): void {
    const now = performance.now();
    if (this.#stops === 0) this.#spentMs += now - this.#since;
    this.#since = now;
  }

  /** Negative once the deadline has passed. */
  remainingMs(): number {
    this.#tally();
    return this.limitMs - this.#spentMs;
  }

  async stoppedFor<T>(wait: () => Promise<T>): Promise<T> {
    this.#tally();
    this.#stops++;
    try {
      return await wait();
    } finally {
      this.#tally();
      this.#stops--;
    }
  }
}

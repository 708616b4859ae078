/** A call's time. It stops while the call waits for a person, and knows how much went on waiting for the broker. */
export class Clock {
  readonly limitMs: number;
  #spentMs = 0;
  #waitedMs = 0;
  #sinceLastWaitMs = 0;
  #since = performance.now();
  #stops = 0;
  #waiting = false;

  constructor(limitMs: number) {
    this.limitMs = limitMs;
  }

  #tally(): void {
    const now = performance.now();
    // A guest that computes while a person is being asked is not waiting for that person.
    const passedMs = this.#stops > 0 && this.#waiting ? 0 : now - this.#since;
    this.#spentMs += passedMs;
    if (this.#waiting) this.#waitedMs += passedMs;
    this.#sinceLastWaitMs = this.#waiting ? 0 : this.#sinceLastWaitMs + passedMs;
    this.#since = now;
  }

  /** Negative once the deadline has passed. */
  remainingMs(): number {
    this.#tally();
    return this.limitMs - this.#spentMs;
  }

  /** True only while the guest runs nothing and an effect is unanswered. */
  waitsForBroker(waiting: boolean): void {
    this.#tally();
    this.#waiting = waiting;
  }

  /** Most of the time went on waiting, and the call did not go on to spin afterwards. */
  wentOnWaiting(): boolean {
    this.#tally();
    return this.#waitedMs > this.#spentMs / 2 && this.#sinceLastWaitMs < this.limitMs / 10;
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

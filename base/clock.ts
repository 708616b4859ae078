// Clocks, and time limits that can be paused, as while rho waits for a person's answer.

/** Node fires a timer at once if it is set for longer than this. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** A source of time and timers. A test passes one that it moves by hand. */
export interface Clock {
  /** Milliseconds since any fixed moment. */
  now(): number;
  /** Calls `callback` once, unless the result is disposed first. */
  after(ms: number, callback: () => void): Disposable;
}

export const systemClock: Clock = {
  now: () => performance.now(),
  after(ms, callback) {
    const timer = setTimeout(callback, Math.min(ms, MAX_TIMER_MS));
    return { [Symbol.dispose]: () => clearTimeout(timer) };
  },
};

/** Measures the time since it was made, leaving out pauses. Pauses may overlap. */
export class Stopwatch {
  readonly #clock: Clock;
  #elapsedMs = 0;
  #readAt: number;
  #pauses = 0;

  constructor(clock: Clock = systemClock) {
    this.#clock = clock;
    this.#readAt = clock.now();
  }

  get isPaused(): boolean {
    return this.#pauses > 0;
  }

  elapsedMs(now: number = this.#clock.now()): number {
    if (!this.isPaused) this.#elapsedMs += now - this.#readAt;
    this.#readAt = now;
    return this.#elapsedMs;
  }

  async pausedFor<T>(wait: () => Promise<T>): Promise<T> {
    this.elapsedMs();
    this.#pauses++;
    try {
      return await wait();
    } finally {
      this.elapsedMs();
      this.#pauses--;
    }
  }
}

/** Aborts its signal once `limitMs` have passed outside pauses, unless it is disposed first. */
export class Deadline implements Disposable {
  readonly #expired = new AbortController();
  readonly #stopwatch: Stopwatch;
  readonly #limitMs: number;
  readonly #clock: Clock;
  /** Undefined once the deadline is disposed. */
  #timer: Disposable | undefined;

  constructor(limitMs: number, clock: Clock = systemClock) {
    this.#limitMs = limitMs;
    this.#clock = clock;
    this.#stopwatch = new Stopwatch(clock);
    this.#setTimer();
  }

  get signal(): AbortSignal {
    return this.#expired.signal;
  }

  async pausedFor<T>(wait: () => Promise<T>): Promise<T> {
    this.#timer?.[Symbol.dispose]();
    try {
      return await this.#stopwatch.pausedFor(wait);
    } finally {
      if (this.#timer && !this.#stopwatch.isPaused) this.#setTimer();
    }
  }

  #setTimer(): void {
    const remainingMs = Math.max(0, this.#limitMs - this.#stopwatch.elapsedMs());
    this.#timer = this.#clock.after(remainingMs, () => this.#expired.abort());
  }

  [Symbol.dispose](): void {
    this.#timer?.[Symbol.dispose]();
    this.#timer = undefined;
  }
}

import type { Clock } from "../../base/clock.ts";

/** A clock that moves only when the test moves it. */
export class ManualClock implements Clock {
  readonly #timers = new Set<{ dueAt: number; callback: () => void }>();
  #now = 0;

  now(): number {
    return this.#now;
  }

  after(ms: number, callback: () => void): Disposable {
    const timer = { dueAt: this.#now + ms, callback };
    this.#timers.add(timer);
    return { [Symbol.dispose]: () => void this.#timers.delete(timer) };
  }

  advance(ms: number): void {
    this.#now += ms;
    for (const timer of [...this.#timers].sort((a, b) => a.dueAt - b.dueAt)) {
      if (timer.dueAt <= this.#now && this.#timers.delete(timer)) timer.callback();
    }
  }
}

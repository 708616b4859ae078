/** Calls its watchers at a steady pace. They share one timer, as making one for each would cost a small call dearly. */
export class Ticker {
  readonly #everyMs: number;
  readonly #watchers = new Set<() => void>();
  #timer: NodeJS.Timeout | undefined;

  constructor(everyMs: number) {
    this.#everyMs = everyMs;
  }

  /** While it has a watcher, it holds the host open. */
  add(watcher: () => void): void {
    this.#watchers.add(watcher);
    this.#timer ??= setInterval(() => this.#tick(), this.#everyMs);
    this.#timer.ref();
  }

  delete(watcher: () => void): void {
    this.#watchers.delete(watcher);
    if (this.#watchers.size === 0) this.#timer?.unref();
  }

  #tick(): void {
    for (const watcher of this.#watchers) watcher();
    if (this.#watchers.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}

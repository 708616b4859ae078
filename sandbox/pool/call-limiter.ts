import { cancelled } from "../../base/abort.ts";

/** How many top-level calls may run at once. Nested calls and their gates take no slot, so they can't deadlock. */
export const CALL_SLOTS = {
  all: 32,
  /** Fewer than `all`, so that one plugin's stuck calls can't shut the others out. */
  perPlugin: 24,
} as const;

interface Waiter {
  plugin: string;
  admit(): void;
}

/** A semaphore for calls. Waiters are served in order, except that those whose plugin is at `perPlugin` are skipped. */
export class CallLimiter {
  readonly #byPlugin = new Map<string, number>();
  readonly #queue = new Set<Waiter>();
  #taken = 0;

  /** Takes a slot. Returns a promise only if the call has to wait, and rejects it if `signal` aborts first. */
  take(plugin: string, signal?: AbortSignal): Promise<void> | undefined {
    if (this.#tryToTake(plugin)) return undefined;
    return new Promise((resolve, reject) => {
      const giveUp = (): void => {
        this.#queue.delete(waiter);
        reject(cancelled());
      };
      const admit = (): void => {
        signal?.removeEventListener("abort", giveUp);
        resolve();
      };
      const waiter = { plugin, admit };
      this.#queue.add(waiter);
      signal?.addEventListener("abort", giveUp);
    });
  }

  release(plugin: string): void {
    this.#count(plugin, -1);
    for (const waiter of this.#queue) {
      if (!this.#tryToTake(waiter.plugin)) continue;
      this.#queue.delete(waiter);
      waiter.admit();
      return;
    }
  }

  #tryToTake(plugin: string): boolean {
    const isFree = this.#taken < CALL_SLOTS.all && (this.#byPlugin.get(plugin) ?? 0) < CALL_SLOTS.perPlugin;
    if (isFree) this.#count(plugin, 1);
    return isFree;
  }

  #count(plugin: string, change: number): void {
    this.#taken += change;
    this.#byPlugin.set(plugin, (this.#byPlugin.get(plugin) ?? 0) + change);
  }
}

import { RhoError } from "../../kernel/errors.ts";
import type { OffTheClock } from "../../sandbox/host/effects.ts";
import { StorageDraft } from "../../sandbox/host/storage.ts";
import type { Store } from "../store/store.ts";

export const LOCK_WAIT_MS = 60_000;
/** For a call whose callers hold a lock already: two such chains can each hold what the other wants. */
export const NESTED_LOCK_WAIT_MS = 2000;

export const storageLock = (plugin: string): string => `storage of ${plugin}`;

interface Held {
  draft: StorageDraft;
  commit(): void | Promise<void>;
  release(): void;
}

/** One run's hold on its plugin's storage, from first use until the run ends. */
export class StorageLease {
  readonly #store: Store;
  readonly #plugin: string;
  readonly #callers: StorageLease[];
  #held: Promise<Held> | undefined;
  /** Resolves when the last gate that borrowed this lease gives it back. */
  #lent: Promise<unknown> | undefined;

  constructor(store: Store, plugin: string, callers: StorageLease[]) {
    this.#store = store;
    this.#plugin = plugin;
    this.#callers = callers;
  }

  /** Waiting for the lock is being queued, so the call's clock stops. */
  async draft(signal: AbortSignal, wait: OffTheClock): Promise<StorageDraft> {
    const lender = this.#callers.find((caller) => caller.#plugin === this.#plugin);
    this.#held ??= wait(() => (lender ? lender.#lend() : this.#lock(signal))).catch((error) => {
      this.#held = undefined;
      throw error;
    });
    return (await this.#held).draft;
  }

  async #lock(ended?: AbortSignal): Promise<Held> {
    const { locks, storage } = this.#store;
    const waitMs = this.#callers.some((caller) => caller.#held) ? NESTED_LOCK_WAIT_MS : LOCK_WAIT_MS;
    const busy = new RhoError("busy", {
      problem: `Another call has held the storage of "${this.#plugin}" for over ${waitMs / 1000} seconds.`,
      remedy: "Try again.",
    });
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(busy), waitMs);
    const signal = ended ? AbortSignal.any([ended, patience.signal]) : patience.signal;
    const lock = await locks.take(storageLock(this.#plugin), signal).finally(() => clearTimeout(timer));
    const draft = new StorageDraft(storage.view(this.#plugin));
    return { draft, commit: () => storage.commit(this.#plugin, draft), release: () => lock[Symbol.dispose]() };
  }

  /** A plugin's gate can run while its own tool waits for the gated call. It writes into that tool's draft. */
  async #lend(): Promise<Held> {
    this.#held ??= this.#lock();
    const before = this.#lent;
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#lent = promise;
    try {
      const [{ draft: outer }] = await Promise.all([this.#held, before]);
      const draft = new StorageDraft(outer);
      const commit = (): void => {
        for (const [key, value] of draft.writes) outer.write(key, value);
      };
      return { draft, commit, release: resolve };
    } catch (error) {
      resolve();
      throw error;
    }
  }

  async end(succeeded: boolean): Promise<void> {
    const held = await this.#held?.catch(() => undefined);
    try {
      if (succeeded && held && held.draft.writes.size > 0) await held.commit();
    } finally {
      held?.release();
    }
  }
}

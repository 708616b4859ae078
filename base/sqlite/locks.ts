import { hash } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { unlessAborted } from "../abort.ts";
import { backOff, isBusy, toStateError } from "./database.ts";

/**
 * Named locks between rho's processes. Each is an exclusive transaction on an empty SQLite file, so the system frees it
 * the moment its holder dies. Tool calls lock files and keys in another way: see generations/store/call-locks.ts.
 */
export class Locks {
  readonly #folder: string;
  /** The end of each name's queue in this process: a promise that resolves when the last waiter has released it. */
  readonly #tails = new Map<string, Promise<unknown>>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Waits for the lock. Rejects with the signal's reason if the signal aborts first. */
  async take(name: string, signal?: AbortSignal): Promise<Disposable> {
    const before = this.#tails.get(name);
    const released = Promise.withResolvers<void>();
    const tail = Promise.all([before, released.promise]).then(() => {
      if (this.#tails.get(name) === tail) this.#tails.delete(name);
    });
    this.#tails.set(name, tail);
    let db: DatabaseSync | undefined;
    const release = (): void => {
      if (db?.isOpen) db.close();
      released.resolve();
    };
    try {
      if (before) await unlessAborted(before, signal, 0);
      signal?.throwIfAborted();
      db = this.#open(name);
      while (!tryLock(db)) await backOff(signal);
      return { [Symbol.dispose]: release };
    } catch (error) {
      release();
      throw signal?.aborted ? signal.reason : toStateError(error, this.#folder);
    }
  }

  /** Does `work` at once if the lock is free, and otherwise not at all. */
  ifFree(name: string, work: () => void): void {
    using lock = this.tryTake(name);
    if (lock) work();
  }

  tryTake(name: string): Disposable | undefined {
    using owned = new DisposableStack();
    return tryLock(owned.use(this.#open(name))) ? owned.move() : undefined;
  }

  #open(name: string): DatabaseSync {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    return new DatabaseSync(join(this.#folder, hash("sha256", name).slice(0, 32)));
  }
}

function tryLock(db: DatabaseSync): boolean {
  try {
    db.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return true;
  } catch (error) {
    if (isBusy(error)) return false;
    throw error;
  }
}

// A call lock gives one tool call sole use of a file, a folder or a storage key, across all of a project's processes.
// On disk these locks are named "turns". Other versions of rho share those names, so they can't change.
import { join } from "node:path";
import { Database } from "../../base/sqlite/database.ts";
import type { Locks } from "../../base/sqlite/locks.ts";
import { isFolderLock, isPathLock, listCoveringNames, lockName, toStoredName } from "./call-lock-names.ts";
import { isDeadlockVictim, type Wait } from "./deadlock.ts";

const SCHEMA = `
  CREATE TABLE turns (
    name TEXT NOT NULL, owner TEXT NOT NULL, holds_ms INTEGER NOT NULL, PRIMARY KEY (name, owner)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX turns_by_owner ON turns (owner);
  CREATE TABLE waits (owner TEXT PRIMARY KEY, name TEXT NOT NULL, cost INTEGER NOT NULL) STRICT;
  -- A row lasts until another owner takes that lock.
  CREATE TABLE watches (name TEXT NOT NULL, owner TEXT NOT NULL, PRIMARY KEY (name, owner)) STRICT, WITHOUT ROWID;`;

const POLL_MS = { first: 2, last: 40 } as const;
/** How often a waiter looks for a holder that has died, and for a deadlock. */
const INSPECT_MS = 50;

export interface LockRequest {
  /** These locks are taken together, once all of them are free. */
  required: readonly string[];
  /** These locks are taken as well if they are free at that moment. */
  optional?: readonly string[];
  /** How much work the owner loses if it gives up. In a deadlock, the owner with the lowest cost gives up. */
  cost: number;
  /** How long the owner expects to keep the locks, at most. */
  holdsMs: number;
  /** How long to wait for any one holder, beyond its own `holdsMs`. */
  patienceMs: number;
  /** How long to wait in all. */
  limitMs?: number;
  signal?: AbortSignal;
  /** Wraps the wait, if there is one, so that the caller can stop its clock. */
  whileWaiting?<T>(wait: () => Promise<T>): Promise<T>;
}

interface Blocked {
  name: string;
  holder: string;
  /** The stored name of the holder's lock: the same one, a folder above it, or a path under it. */
  held: string;
  holdsMs: number;
}

export type LockResult = { taken: string[] } | (Blocked & { refused: "deadlock" | "timeout" });

const parseProcessSlot = (owner: string): number => Number.parseInt(owner, 10);

/** Runs `start` on first use and shares its result. After a failure, the next use tries again. */
function shareOnce<T>(start: () => Promise<T>): () => Promise<T> {
  let started: Promise<T> | undefined;
  return () =>
    (started ??= start().catch((error) => {
      started = undefined;
      throw error;
    }));
}

/**
 * Each lock is a row in `turns.db`. Its owner is one attempt at a call, with a name such as "0/17/18/": the process's
 * slot, and then one number for each level of nesting. An owner never waits for those that it is nested in. A slot is a
 * number that a process reserves for life, through `Locks`. Whoever finds a slot free cleans up after its process.
 */
export class CallLocks implements Disposable {
  readonly #processLocks: Locks;
  readonly #recover: (slot: number) => Promise<void>;
  readonly #resources = new DisposableStack();
  readonly #sleepers = new Set<() => void>();
  /** Owners whose rows could not be deleted, as on a full disk. */
  readonly #ended = new Set<string>();
  readonly #open: () => Promise<Database>;
  readonly #join = shareOnce(async () => {
    for (let slot = 0; ; slot++) if (this.#resources.use(await this.#clear(slot))) return slot;
  });
  #lastOwner = 0;

  /** `recover` undoes what a dead process left half done, before anyone else gets its locks. */
  constructor(folder: string, processLocks: Locks, recover: (slot: number) => Promise<void>) {
    this.#open = shareOnce(async () => this.#resources.use(await Database.open(join(folder, "turns.db"), [SCHEMA])));
    this.#processLocks = processLocks;
    this.#recover = recover;
  }

  /** Reserves a slot, and cleans up after the process that last had it. Returns `undefined` if that is still alive. */
  async #clear(slot: number): Promise<Disposable | undefined> {
    using owned = new DisposableStack();
    if (!owned.use(this.#processLocks.tryTake(`turns of slot ${slot}`))) return undefined;
    await this.#recover(slot);
    await this.#delete(`${slot}/`);
    return owned.move();
  }

  async clearIfDead(slot: number): Promise<boolean> {
    using lock = await this.#clear(slot);
    return lock !== undefined;
  }

  async newOwner(nestedIn?: string): Promise<string> {
    return `${nestedIn ?? `${await this.#join()}/`}${++this.#lastOwner}/`;
  }

  async take(owner: string, request: LockRequest): Promise<LockResult> {
    const first = await this.#attempt(owner, request);
    if ("taken" in first) return first;
    const { whileWaiting = (wait) => wait(), limitMs = Infinity } = request;
    const deadline = performance.now() + limitMs;
    const db = await this.#open();
    try {
      return await whileWaiting(async () => {
        for (let blocked = first; ; ) {
          const until = Math.min(deadline, performance.now() + blocked.holdsMs + request.patienceMs);
          const refused = await this.#waitFor(db, owner, blocked, until, request.signal);
          if (refused) return { ...blocked, refused };
          const next = await this.#attempt(owner, request);
          if ("taken" in next) return next;
          blocked = next;
        }
      });
    } finally {
      await db.write(() => db.run("DELETE FROM waits WHERE owner = ?", owner));
    }
  }

  #findBlock(db: Database, name: string, asker: string): Blocked | undefined {
    const others = `SELECT owner AS holder, name AS held, holds_ms AS holdsMs FROM turns
                    WHERE substr(?1, 1, length(owner)) != owner`;
    const find = (condition: string, ...values: string[]): Omit<Blocked, "name"> | undefined =>
      db.get(`${others} AND ${condition} LIMIT 1`, asker, ...values);
    // "0" is the character after "/".
    let found = isFolderLock(name) ? find("name > ?2 AND name < ?3", name, `${name.slice(0, -1)}0`) : undefined;
    for (const one of listCoveringNames(name)) found ??= find("name = ?2", one);
    return found && { ...found, name };
  }

  async #attempt(owner: string, request: LockRequest): Promise<{ taken: string[] } | Blocked> {
    const { required, optional = [], cost, holdsMs } = request;
    const db = await this.#open();
    for (const ended of this.#ended) await this.release(ended);
    const passed = new Set<number>();
    const result = await db.write(() => {
      for (const name of required) {
        const blocked = this.#findBlock(db, name, owner);
        if (!blocked) continue;
        db.run("REPLACE INTO waits VALUES (?, ?, ?)", owner, blocked.held, cost);
        return blocked;
      }
      const taken = [...required];
      for (const name of optional) {
        const holder = this.#findBlock(db, name, owner)?.holder;
        if (holder) passed.add(parseProcessSlot(holder));
        else taken.push(name);
      }
      for (const name of taken)
        db.run("INSERT OR IGNORE INTO turns VALUES (?, ?, ?)", toStoredName(name), owner, holdsMs);
      for (const name of taken.filter(isPathLock)) {
        const last = isFolderLock(name) ? `${name.slice(0, -1)}0` : name;
        db.run("DELETE FROM watches WHERE name BETWEEN ? AND ? AND owner != ?", name, last, owner);
      }
      return { taken };
    });
    // An optional lock may be held by a dead process, whose uncommitted write this owner has read. That write must be
    // undone now, so that the owner sees the change before it commits.
    for (const slot of passed) if (slot !== parseProcessSlot(owner)) await this.clearIfDead(slot);
    return result;
  }

  /** Starts to watch a file's lock. The returned function says whether any other owner has had that lock since. */
  async watch(owner: string, name: string): Promise<() => boolean> {
    const db = await this.#open();
    await db.write(() => {
      if (!this.#findBlock(db, name, owner)) db.run("INSERT OR IGNORE INTO watches VALUES (?, ?)", name, owner);
    });
    return () => !db.get("SELECT 1 FROM watches WHERE name = ? AND owner = ?", name, owner);
  }

  /** Resolves to `undefined` once the holder has released the lock, or else to the reason for giving up. */
  async #waitFor(
    db: Database,
    owner: string,
    { held, holder }: Blocked,
    until: number,
    signal?: AbortSignal,
  ): Promise<"deadlock" | "timeout" | undefined> {
    let inspectAt = 0;
    for (let pollMs: number = POLL_MS.first; ; pollMs = Math.min(2 * pollMs, POLL_MS.last)) {
      signal?.throwIfAborted();
      if (!db.get("SELECT 1 FROM turns WHERE name = ? AND owner = ?", held, holder)) return undefined;
      if (performance.now() >= inspectAt) {
        inspectAt = performance.now() + INSPECT_MS;
        if (parseProcessSlot(holder) !== parseProcessSlot(owner) && (await this.clearIfDead(parseProcessSlot(holder))))
          return undefined;
        const waits = db.all<Wait>("SELECT w.owner, w.cost, t.owner AS holder FROM waits w JOIN turns t USING (name)");
        if (isDeadlockVictim(owner, waits)) return "deadlock";
      }
      if (performance.now() >= until) return "timeout";
      await this.#sleep(pollMs);
    }
  }

  /** The sleep ends early when an owner in this process releases its locks. */
  #sleep(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#sleepers.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, ms);
      this.#sleepers.add(wake);
    });
  }

  /** Resolves at a moment when no live call has a lock in this scope. */
  async waitUntilUnused(scope: string): Promise<void> {
    const db = await this.#open();
    const sql = "SELECT owner FROM turns WHERE name > ?1 AND name < ?1 || '~' LIMIT 1";
    for (;;) {
      const row = db.get<{ owner: string }>(sql, lockName(scope, ""));
      if (!row) return;
      if (!(await this.clearIfDead(parseProcessSlot(row.owner)))) await this.#sleep(POLL_MS.last);
    }
  }

  /** Gives a nested owner's locks to the one that it is nested in. */
  async handOver(owner: string, heir: string): Promise<void> {
    const db = await this.#open();
    await db.write(() => db.run("UPDATE OR REPLACE turns SET owner = ? WHERE owner = ?", heir, owner));
  }

  /** Releases the locks of an owner and those nested in it. It never rejects: the next `take` retries a failure. */
  async release(owner: string): Promise<void> {
    try {
      await this.#delete(owner);
      this.#ended.delete(owner);
    } catch {
      this.#ended.add(owner);
    }
    for (const wake of this.#sleepers) wake();
  }

  async #delete(prefix: string): Promise<void> {
    const db = await this.#open();
    await db.write(() => {
      for (const table of ["turns", "waits", "watches"])
        db.run(`DELETE FROM ${table} WHERE owner >= ?1 AND owner < ?1 || '~'`, prefix);
    });
  }

  [Symbol.dispose](): void {
    this.#resources.dispose();
  }
}

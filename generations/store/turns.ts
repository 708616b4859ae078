// Which running call has its turn on which file or storage key, across all of a project's processes.
import { join } from "node:path";
import { Database } from "../../base/sqlite/database.ts";
import type { Locks } from "../../base/sqlite/locks.ts";
import { isDeadlockVictim, type Wait } from "./deadlock.ts";
import { covering, isFolderTurn, isPathTurn, stored, turnName } from "./turn-names.ts";

const SCHEMA = `
  CREATE TABLE turns (
    name TEXT NOT NULL, owner TEXT NOT NULL, holds_ms INTEGER NOT NULL, PRIMARY KEY (name, owner)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX turns_by_owner ON turns (owner);
  CREATE TABLE waits (owner TEXT PRIMARY KEY, name TEXT NOT NULL, cost INTEGER NOT NULL) STRICT;
  -- A row lasts until another owner takes that turn.
  CREATE TABLE watches (name TEXT NOT NULL, owner TEXT NOT NULL, PRIMARY KEY (name, owner)) STRICT, WITHOUT ROWID;`;

const POLL_MS = { first: 2, last: 40 } as const;
/** How often a waiter looks for a holder that has died, and for a deadlock. */
const INSPECT_MS = 50;

export interface TurnRequest {
  /** Taken together, once all of them are free. */
  required: readonly string[];
  /** Taken with those, if they are free then. */
  optional?: readonly string[];
  /** What the owner loses by giving way. In a deadlock, the lowest cost gives way. */
  cost: number;
  /** How long the owner may well keep them. */
  holdsMs: number;
  /** How long to wait for any one holder, beyond its own `holdsMs`. */
  patienceMs: number;
  /** How long to wait in all. */
  limitMs?: number;
  signal?: AbortSignal;
  /** Stands around the waiting, if there is any. */
  whileWaiting?<T>(wait: () => Promise<T>): Promise<T>;
}

interface Blocked {
  name: string;
  holder: string;
  /** The stored name of the holder's turn: the same one, a folder above it, or a path under it. */
  held: string;
  holdsMs: number;
}

export type TurnResult = { taken: string[] } | (Blocked & { refused: "deadlock" | "timeout" });

const slotOf = (owner: string): number => Number.parseInt(owner, 10);

/**
 * Turns are rows of a database, so one call can hold any number. An owner's name is its process's slot and then one
 * number for each level of nesting, such as "0/17/18/", and an owner never waits for those that it is nested in.
 * A process holds the lock of its slot for life. Whoever finds that lock free clears up after the slot's last process.
 */
export class Turns implements Disposable {
  readonly #file: string;
  readonly #locks: Locks;
  readonly #recover: (slot: number) => Promise<void>;
  readonly #resources = new DisposableStack();
  readonly #sleepers = new Set<() => void>();
  /** Owners whose rows could not be deleted, as on a full disk. */
  readonly #ended = new Set<string>();
  #opening: Promise<Database> | undefined;
  #joining: Promise<number> | undefined;
  #lastOwner = 0;

  /** `recover` undoes what a dead process left half done, before anyone else gets its turns. */
  constructor(folder: string, locks: Locks, recover: (slot: number) => Promise<void>) {
    this.#file = join(folder, "turns.db");
    this.#locks = locks;
    this.#recover = recover;
  }

  #open(): Promise<Database> {
    this.#opening ??= Database.open(this.#file, [SCHEMA]).then(
      (db) => this.#resources.use(db),
      (error) => {
        this.#opening = undefined;
        throw error;
      },
    );
    return this.#opening;
  }

  /** Returns the slot's lock, unless a live process has it. */
  async #clear(slot: number): Promise<Disposable | undefined> {
    using owned = new DisposableStack();
    if (!owned.use(this.#locks.tryTake(`turns of slot ${slot}`))) return undefined;
    await this.#recover(slot);
    await this.#delete(`${slot}/`);
    return owned.move();
  }

  async clearIfDead(slot: number): Promise<boolean> {
    using lock = await this.#clear(slot);
    return lock !== undefined;
  }

  async #join(): Promise<number> {
    for (let slot = 0; ; slot++) if (this.#resources.use(await this.#clear(slot))) return slot;
  }

  async newOwner(nestedIn?: string): Promise<string> {
    this.#joining ??= this.#join().catch((error) => {
      this.#joining = undefined;
      throw error;
    });
    return `${nestedIn ?? `${await this.#joining}/`}${++this.#lastOwner}/`;
  }

  async take(owner: string, request: TurnRequest): Promise<TurnResult> {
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
    let found = isFolderTurn(name) ? find("name > ?2 AND name < ?3", name, `${name.slice(0, -1)}0`) : undefined;
    for (const one of covering(name)) found ??= find("name = ?2", one);
    return found && { ...found, name };
  }

  async #attempt(owner: string, request: TurnRequest): Promise<{ taken: string[] } | Blocked> {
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
        if (holder) passed.add(slotOf(holder));
        else taken.push(name);
      }
      for (const name of taken) db.run("INSERT OR IGNORE INTO turns VALUES (?, ?, ?)", stored(name), owner, holdsMs);
      for (const name of taken.filter(isPathTurn)) {
        const last = isFolderTurn(name) ? `${name.slice(0, -1)}0` : name;
        db.run("DELETE FROM watches WHERE name BETWEEN ? AND ? AND owner != ?", name, last, owner);
      }
      return { taken };
    });
    // What the owner read there may be a dead call's write, which it must see undone before it commits.
    for (const slot of passed) if (slot !== slotOf(owner)) await this.clearIfDead(slot);
    return result;
  }

  /** For a file. The result says whether any other owner has had its turn since. */
  async watch(owner: string, name: string): Promise<() => boolean> {
    const db = await this.#open();
    await db.write(() => {
      if (!this.#findBlock(db, name, owner)) db.run("INSERT OR IGNORE INTO watches VALUES (?, ?)", name, owner);
    });
    return () => !db.get("SELECT 1 FROM watches WHERE name = ? AND owner = ?", name, owner);
  }

  /** Resolves to nothing once the holder has let go. */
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
        if (slotOf(holder) !== slotOf(owner) && (await this.clearIfDead(slotOf(holder)))) return undefined;
        const waits = db.all<Wait>("SELECT w.owner, w.cost, t.owner AS holder FROM waits w JOIN turns t USING (name)");
        if (isDeadlockVictim(owner, waits)) return "deadlock";
      }
      if (performance.now() >= until) return "timeout";
      await this.#sleep(pollMs);
    }
  }

  /** Ends early when an owner in this process lets go. */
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

  /** Resolves at a moment when no live call has a turn in this scope. */
  async untilUnused(scope: string): Promise<void> {
    const db = await this.#open();
    const sql = "SELECT owner FROM turns WHERE name > ?1 AND name < ?1 || '~' LIMIT 1";
    for (;;) {
      const turn = db.get<{ owner: string }>(sql, turnName(scope, ""));
      if (!turn) return;
      if (!(await this.clearIfDead(slotOf(turn.owner)))) await this.#sleep(POLL_MS.last);
    }
  }

  /** Gives a nested owner's turns to the one that it is nested in. */
  async handOver(owner: string, heir: string): Promise<void> {
    const db = await this.#open();
    await db.write(() => db.run("UPDATE OR REPLACE turns SET owner = ? WHERE owner = ?", heir, owner));
  }

  /** Ends the turns of an owner, and of those nested in it. It never rejects: the next `take` tries again. */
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

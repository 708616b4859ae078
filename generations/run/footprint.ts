// Tracks what one run (one attempt at a call) has read and which locks it holds, to detect conflicts with other calls.
//
// A run that has touched only files and storage can be undone and started again, so it reads without waiting, and its
// reads are checked when it commits. Before a request, a program or a tool call, it locks all that it has read.
import pLimit from "p-limit";
import { RhoError } from "../../base/errors.ts";
import type { OffTheClock } from "../../sandbox/effects/handler.ts";
import { describeLock, isPathLock } from "../store/call-lock-names.ts";
import type { CallLocks } from "../store/call-locks.ts";

const LOCK_WAIT_MS = {
  /** How long to wait for any one other call, beyond that call's own time limit. */
  holder: 60_000,
  /** The total wait for locks to read, while the run can still be started again. After that it reads without them. */
  toRead: 2000,
} as const;

/** What a run first saw of a file, a storage key, a folder's listing or a list of keys. */
export interface ReadRecord {
  hasChanged(): boolean;
  /**
   * The run overwrites the item without reading it. If it changes, there is no retry, which would erase that change.
   */
  isBlind?: boolean;
  /** The item is a listing of files or keys. Its lock blocks only other runs that make the same listing. */
  isList?: boolean;
}

/** How an effect waits: until the signal aborts, and with the call's clock stopped. */
export interface WaitOptions {
  signal?: AbortSignal;
  offTheClock?: OffTheClock;
}

/** Why a run can't commit. */
export interface Conflict {
  error: RhoError;
  /** Whether a new run, which takes its locks first, could succeed. */
  isWorthRetrying: boolean;
  /** The lock name of the file or key that something else changed, if that is the reason. */
  changed?: string;
}

export interface RunTraits {
  timeoutMs?: number;
  /** The run commits on its own, even if it has a caller. */
  standsAlone?: boolean;
  /** Lists the locks that the run would need to start a program. */
  listProgramLocks?(): Promise<string[]>;
}

const busy = (name: string): RhoError =>
  new RhoError("busy", {
    problem: `Another call has been using ${describeLock(name)} for ${LOCK_WAIT_MS.holder / 1000} seconds more than its time limit. It may be waiting for a person, or its rho may be suspended.`,
    remedy: "Try again when it has ended.",
  });

type Purpose = "read" | "write" | "commit";

export class Footprint {
  /** False once this run, or a call nested in it, has done something that can't be undone or safely repeated. */
  isRepeatable = true;
  conflict: Conflict | undefined;
  /** The locks that a new run should take before it starts. */
  readonly wanted = new Set<string>();
  readonly #callLocks: CallLocks;
  readonly #caller: Footprint | undefined;
  readonly #traits: RunTraits;
  readonly #readings = new Map<string, ReadRecord>();
  /** The names that were read, and have not yet been confirmed unchanged while holding their lock. */
  readonly #unsettled = new Set<string>();
  /** What nested calls read. A name is dropped once it is locked and unchanged, so that this run may then write it. */
  readonly #inherited = new Set<string>();
  readonly #held = new Set<string>();
  #inOrder: ReturnType<typeof pLimit> | undefined;
  #owner: Promise<string> | undefined;
  #locksBeforeReading = false;
  #readWaitLeftMs: number = LOCK_WAIT_MS.toRead;

  constructor(callLocks: CallLocks, caller: Footprint | undefined, traits: RunTraits) {
    this.#traits = traits;
    this.#callLocks = callLocks;
    this.#caller = caller;
  }

  get #top(): Footprint {
    return this.#caller ? this.#caller.#top : this;
  }

  get readings(): number {
    return this.#readings.size;
  }

  owner(): Promise<string> {
    this.#owner ??= Promise.resolve(this.#caller?.owner()).then((caller) => this.#callLocks.newOwner(caller));
    return this.#owner;
  }

  has(name: string): boolean {
    return this.#readings.has(name);
  }

  note(name: string, reading: ReadRecord, isCurrent = true): void {
    if (this.#inherited.delete(name) && this.#readings.get(name)?.hasChanged()) this.failAsStale(name);
    this.#readings.set(name, reading);
    if (isCurrent && this.#held.has(name)) this.#unsettled.delete(name);
    else this.#unsettled.add(name);
  }

  /** Counts a nested call's read as this run's own, since this run may go on to write the same item. */
  inherit(name: string, reading: ReadRecord): void {
    if (this.has(name) || this.holds(name)) return;
    this.note(name, reading);
    this.#inherited.add(name);
  }

  /** Whether this run or a caller has the lock, so that no other call can change the item. */
  holds(name: string): boolean {
    return this.#held.has(name) || (this.#caller ? this.#caller.holds(name) : false);
  }

  /** Whether a stale read can be fixed by restarting this run and every caller that uses its result. */
  get #canReadAgain(): boolean {
    const caller = this.#traits.standsAlone ? undefined : this.#caller;
    return this.isRepeatable && (!caller || caller.#canReadAgain);
  }

  forget(name: string): void {
    this.#inherited.delete(name);
    this.#readings.delete(name);
    this.#unsettled.delete(name);
  }

  /** Throws if this run or a caller has a conflict. Every effect checks this, so that such a run ends soon. */
  requireNoConflict(): void {
    if (this.conflict) throw this.conflict.error;
    this.#caller?.requireNoConflict();
  }

  #fail(name: string, code: string, problem: string, isWorthRetrying: boolean): never {
    this.wanted.add(name);
    const remedy = this.isRepeatable
      ? "None of its writes were kept. Try again."
      : "None of its writes were kept, and it was not run again, since its requests or programs had already run. Check what they did, then try again.";
    const changed = code === "stale" ? name : undefined;
    this.conflict ??= { error: new RhoError(code, { problem, remedy }), isWorthRetrying, changed };
    throw this.conflict.error;
  }

  failAsStale(name: string): never {
    const isBlind = this.#readings.get(name)?.isBlind === true;
    // The run held the lock, so a person changed this file, after a POST that relied on it. A retry can't fix that.
    const isOvertaken = !this.isRepeatable && isPathLock(name) && !this.#unsettled.has(name);
    const problem = `Something else changed ${describeLock(name)} while the call was using it.`;
    this.#fail(name, "stale", problem, !isBlind && !isOvertaken);
  }

  /** Throws if anything has changed that the run is about to write, or that it read without holding the lock. */
  check(written: Iterable<string> = []): void {
    for (const name of new Set([...written, ...this.#unsettled])) {
      if (this.#readings.get(name)?.hasChanged()) this.failAsStale(name);
      if (!this.#held.has(name)) continue;
      if (this.#inherited.has(name)) this.forget(name);
      this.#unsettled.delete(name);
    }
  }

  async takeToWrite(names: Iterable<string>, waiting: WaitOptions): Promise<void> {
    const required = [...names];
    for (const name of required) this.wanted.add(name);
    await this.#take(required, [], waiting, "write");
  }

  /** Locks what was written, and what was read if that lock is free, so that no other commit changes it meanwhile. */
  async takeToCommit(written: string[], waiting: WaitOptions): Promise<void> {
    const required = [...written, ...[...this.#unsettled].filter((name) => this.#readings.get(name)?.isList)];
    for (const name of required) this.wanted.add(name);
    await this.#take(required, [...this.#unsettled], waiting, "commit");
  }

  /** Before a retry starts, takes the locks that the earlier runs needed. */
  async takeFirst(names: Iterable<string>, waiting: WaitOptions): Promise<void> {
    this.#locksBeforeReading = true;
    await this.takeToWrite(names, waiting);
  }

  /** Waits for the locks to read these names. A run that needn't wait gets `undefined`, not a promise. */
  takeToRead(names: () => string[], waiting: WaitOptions): Promise<void> | undefined {
    // A nested run waits, since restarting its caller would repeat the nested calls with their gates, hooks and events.
    const isNested = this.#caller !== undefined && !this.#traits.standsAlone;
    const waits = this.#locksBeforeReading || isNested || !this.#canReadAgain;
    return waits ? this.#take(names(), [], waiting, "read") : undefined;
  }

  /** Watches a lock without taking it. The returned function says whether any other call has had the lock since. */
  async watchLock(name: string): Promise<() => boolean> {
    return this.#callLocks.watch(await this.owner(), name);
  }

  /**
   * Call this before a request, a program or a tool call. It takes the locks on all that the run has read, and checks
   * that none of it has changed. Until it resolves, the run may still be started again.
   */
  async beforeOutsideEffect(isRepeatable: boolean, waiting: WaitOptions): Promise<void> {
    const chain: Footprint[] = [];
    for (let run: Footprint | undefined = this; run; run = isRepeatable ? undefined : run.#caller) chain.unshift(run);
    for (const run of chain) {
      run.#locksBeforeReading = true;
      if (!run.isRepeatable) continue;
      const names = [...run.#unsettled];
      if (!isRepeatable) names.push(...(await run.#listAddedProgramLocks([...names, ...run.#held])));
      if (isRepeatable) await run.#take(names, [], waiting, "read");
      else await run.takeToWrite(names, waiting);
      run.check();
    }
    this.requireNoConflict();
    for (const run of chain) run.isRepeatable &&= isRepeatable;
  }

  /**
   * Two runs that each lock a file would deadlock if both then started a program, which locks the whole folder. A run
   * that can't restart can't back out of that, so it takes the folder's lock together with the file's.
   */
  async #listAddedProgramLocks(names: string[]): Promise<string[]> {
    return (names.some(isPathLock) && (await this.#traits.listProgramLocks?.())) || [];
  }

  async #take(asked: string[], optional: string[], waiting: WaitOptions, purpose: Purpose): Promise<void> {
    if (asked.every((name) => this.#held.has(name)) && optional.every((name) => this.#held.has(name))) return;
    this.#inOrder ??= pLimit(1);
    await this.#inOrder(async () => {
      const owner = await this.owner();
      const isEarly = !this.isRepeatable && purpose !== "commit";
      const names = isEarly ? [...asked, ...(await this.#listAddedProgramLocks(asked))] : asked;
      const lacking = (list: string[]): string[] => list.filter((name) => !this.#held.has(name));
      const mayGoOn = purpose === "read" && this.#canReadAgain;
      const { signal, offTheClock: whileWaiting } = waiting;
      const cost = this.#top.isRepeatable ? 0 : purpose === "read" ? 1 : 2;
      const holdsMs = this.#traits.timeoutMs ?? 0;
      const request = { cost, holdsMs, signal, whileWaiting, patienceMs: LOCK_WAIT_MS.holder };
      const startedAt = performance.now();
      const limitMs = mayGoOn ? this.#readWaitLeftMs : undefined;
      const missing = { required: lacking(names), optional: lacking(optional) };
      const result = await this.#callLocks.take(owner, { ...request, ...missing, limitMs });
      if (mayGoOn) this.#readWaitLeftMs -= performance.now() - startedAt;
      if ("taken" in result) {
        for (const name of result.taken) this.#held.add(name);
      } else if (result.refused === "timeout" && !mayGoOn) {
        throw busy(result.name);
      } else if (purpose === "read") {
        const free = await this.#callLocks.take(owner, { ...request, required: [], optional: lacking(names) });
        for (const name of "taken" in free ? free.taken : []) this.#held.add(name);
      } else {
        const top = this.#top;
        const loser = result.holder.startsWith(await top.owner()) ? this : top;
        const problem = `This call and another each waited for what the other was using, last for ${describeLock(result.name)}.`;
        loser.#fail(result.name, "busy", problem, true);
      }
    });
  }

  /** Gives a nested call's reads and locks to its caller. */
  async handOver(): Promise<void> {
    const caller = this.#caller;
    if (!caller) return;
    for (const [name, reading] of this.#readings) if (this.#unsettled.has(name)) caller.inherit(name, reading);
    if (!this.#owner) return;
    await this.#callLocks.handOver(await this.#owner, await caller.owner());
    for (const name of this.#held) caller.#held.add(name);
    for (const name of this.wanted) caller.wanted.add(name);
  }

  /** Releases the run's locks. If it never took one, this returns `undefined`, not a promise. */
  release(): Promise<void> | undefined {
    const release = async (): Promise<void> => {
      const owner = await this.#owner?.catch(() => undefined);
      if (owner) await this.#callLocks.release(owner);
    };
    return this.#owner && (this.#inOrder ? this.#inOrder(release) : release());
  }
}

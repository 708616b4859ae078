// What one run has read, and the turns that it holds.
//
// A run that has touched only files and storage can be undone and started again, so it reads without waiting, and is
// checked when it commits. Before it acts on the outside, it takes a turn on all that it has read, and keeps it.
import pLimit from "p-limit";
import { RhoError } from "../../base/errors.ts";
import type { OffTheClock } from "../../sandbox/effects/handler.ts";
import { isPathTurn, phrase } from "../store/turn-names.ts";
import type { Turns } from "../store/turns.ts";

export const TURN_WAIT_MS = {
  /** For any one other call, beyond that call's own time limit. */
  holder: 60_000,
  /** In all, for what a run has only read, while it can still be started again. After that it goes on without. */
  toRead: 2000,
} as const;

/** A file, a key, or a list of them, as a run first saw it. */
export interface Reading {
  hasChanged(): boolean;
  /** The run replaces it unseen. Starting again would only replace someone else's change too. */
  isBlind?: boolean;
  /** A list of names. Its turn keeps out only those who list it too. */
  isList?: boolean;
}

/** How an effect waits: until the signal aborts, and with the call's clock stopped. */
export interface Waiting {
  signal?: AbortSignal;
  offTheClock?: OffTheClock;
}

/** Why a run can't commit. */
export interface Conflict {
  error: RhoError;
  /** Whether a new run, which takes its turns first, could succeed. */
  isWorthRetrying: boolean;
  /** What changed under the run, if that is the reason. */
  changed?: string;
}

/** What is known of a run before it starts. */
export interface Needs {
  timeoutMs?: number;
  /** It commits by itself, although it has a caller. */
  standsAlone?: boolean;
  /** The turns that it would need to run a program. */
  programTurns?(): Promise<string[]>;
}

const busy = (name: string): RhoError =>
  new RhoError("busy", {
    problem: `Another call has been using ${phrase(name)} for ${TURN_WAIT_MS.holder / 1000} seconds more than its time limit. It may be waiting for a person, or its rho may be suspended.`,
    remedy: "Try again when it has ended.",
  });

type Purpose = "read" | "write" | "commit";

export class Footprint {
  /** False once it, or a call nested in it, has done what can't be undone or safely done twice. */
  isRepeatable = true;
  conflict: Conflict | undefined;
  /** The turns that a new run should take before it starts. */
  readonly wanted = new Set<string>();
  readonly #turns: Turns;
  readonly #caller: Footprint | undefined;
  readonly #needs: Needs;
  readonly #readings = new Map<string, Reading>();
  /** Read, and not yet found unchanged while holding the turn. */
  readonly #unsettled = new Set<string>();
  /** Read on its behalf by a nested call. These are dropped once settled, as they can't tell its own writes. */
  readonly #inherited = new Set<string>();
  readonly #held = new Set<string>();
  #inOrder: ReturnType<typeof pLimit> | undefined;
  #owner: Promise<string> | undefined;
  #takesTurnsToRead = false;
  #readWaitLeftMs: number = TURN_WAIT_MS.toRead;

  constructor(turns: Turns, caller: Footprint | undefined, needs: Needs) {
    this.#needs = needs;
    this.#turns = turns;
    this.#caller = caller;
  }

  get #top(): Footprint {
    return this.#caller ? this.#caller.#top : this;
  }

  get readings(): number {
    return this.#readings.size;
  }

  owner(): Promise<string> {
    this.#owner ??= Promise.resolve(this.#caller?.owner()).then((caller) => this.#turns.newOwner(caller));
    return this.#owner;
  }

  has(name: string): boolean {
    return this.#readings.has(name);
  }

  note(name: string, reading: Reading, isCurrent = true): void {
    if (this.#inherited.delete(name) && this.#readings.get(name)?.hasChanged()) this.loseToChange(name);
    this.#readings.set(name, reading);
    if (isCurrent && this.#held.has(name)) this.#unsettled.delete(name);
    else this.#unsettled.add(name);
  }

  /** For what a nested call has read, and this run may go on to write. */
  inherit(name: string, reading: Reading): void {
    if (this.has(name) || this.#holds(name)) return;
    this.note(name, reading);
    this.#inherited.add(name);
  }

  #holds(name: string): boolean {
    return this.#held.has(name) || (this.#caller ? this.#caller.#holds(name) : false);
  }

  /** Whether a read that turns out to be old can be put right by starting again, this run and those that use its result. */
  get #canReadAgain(): boolean {
    const caller = this.#needs.standsAlone ? undefined : this.#caller;
    return this.isRepeatable && (!caller || caller.#canReadAgain);
  }

  forget(name: string): void {
    this.#inherited.delete(name);
    this.#readings.delete(name);
    this.#unsettled.delete(name);
  }

  /** Once a run has a conflict, every effect of it fails, so that it ends soon. */
  requireAlive(): void {
    if (this.conflict) throw this.conflict.error;
    this.#caller?.requireAlive();
  }

  #lose(name: string, code: string, problem: string, isWorthRetrying: boolean): never {
    this.wanted.add(name);
    const remedy = this.isRepeatable
      ? "None of its writes were kept. Try again."
      : "None of its writes were kept, and it was not run again, since its requests or programs had already run. Check what they did, then try again.";
    const changed = code === "stale" ? name : undefined;
    this.conflict ??= { error: new RhoError(code, { problem, remedy }), isWorthRetrying, changed };
    throw this.conflict.error;
  }

  loseToChange(name: string): never {
    const isBlind = this.#readings.get(name)?.isBlind === true;
    // A request has gone out on the strength of what a person has now changed. Only they can say what should follow.
    const isOvertaken = !this.isRepeatable && isPathTurn(name) && !this.#unsettled.has(name);
    const problem = `Something else changed ${phrase(name)} while the call was using it.`;
    this.#lose(name, "stale", problem, !isBlind && !isOvertaken);
  }

  /** Throws if anything has changed that the run goes on to write, or that another call could have changed. */
  check(written: Iterable<string> = []): void {
    for (const name of new Set([...written, ...this.#unsettled])) {
      if (this.#readings.get(name)?.hasChanged()) this.loseToChange(name);
      if (!this.#held.has(name)) continue;
      if (this.#inherited.has(name)) this.forget(name);
      this.#unsettled.delete(name);
    }
  }

  /** Waits for the turns to write these. */
  async takeToWrite(names: Iterable<string>, waiting: Waiting): Promise<void> {
    const required = [...names];
    for (const name of required) this.wanted.add(name);
    await this.#take(required, [], waiting, "write");
  }

  /** The same, with whatever it has read that is free, so that two commits can't each miss the other. */
  async takeToCommit(written: string[], waiting: Waiting): Promise<void> {
    const required = [...written, ...[...this.#unsettled].filter((name) => this.#readings.get(name)?.isList)];
    for (const name of required) this.wanted.add(name);
    await this.#take(required, [...this.#unsettled], waiting, "commit");
  }

  /** For a run that starts again. */
  async takeFirst(names: Iterable<string>, waiting: Waiting): Promise<void> {
    this.#takesTurnsToRead = true;
    await this.takeToWrite(names, waiting);
  }

  /** Returns nothing if there is no need to wait. */
  takeToRead(names: () => string[], waiting: Waiting): Promise<void> | undefined {
    // A caller that started again would repeat its nested calls, with their gates, hooks and events.
    const isNested = this.#caller !== undefined && !this.#needs.standsAlone;
    const waits = this.#takesTurnsToRead || isNested || !this.#canReadAgain;
    return waits ? this.#take(names(), [], waiting, "read") : undefined;
  }

  /** Without taking its turn. The result says whether any other call has had that turn since. */
  async watchTurn(name: string): Promise<() => boolean> {
    return this.#turns.watch(await this.owner(), name);
  }

  /** Before a request, a program or a call of a tool. Until this resolves, the run may still be started again. */
  async leave(isRepeatable: boolean, waiting: Waiting): Promise<void> {
    const chain: Footprint[] = [];
    for (let run: Footprint | undefined = this; run; run = isRepeatable ? undefined : run.#caller) chain.unshift(run);
    for (const run of chain) {
      run.#takesTurnsToRead = true;
      if (!run.isRepeatable) continue;
      const names = [...run.#unsettled];
      if (!isRepeatable) names.push(...(await run.#programTurnsBeside([...names, ...run.#held])));
      if (isRepeatable) await run.#take(names, [], waiting, "read");
      else await run.takeToWrite(names, waiting);
      run.check();
    }
    this.requireAlive();
    for (const run of chain) run.isRepeatable &&= isRepeatable;
  }

  /**
   * Two runs that each hold a file would wait for each other for ever to run a program in its folder. One that can't start
   * again, to give way, takes the folder with the file.
   */
  async #programTurnsBeside(names: string[]): Promise<string[]> {
    return (names.some(isPathTurn) && (await this.#needs.programTurns?.())) || [];
  }

  async #take(asked: string[], optional: string[], waiting: Waiting, purpose: Purpose): Promise<void> {
    if (asked.every((name) => this.#held.has(name)) && optional.every((name) => this.#held.has(name))) return;
    this.#inOrder ??= pLimit(1);
    await this.#inOrder(async () => {
      const owner = await this.owner();
      const isEarly = !this.isRepeatable && purpose !== "commit";
      const names = isEarly ? [...asked, ...(await this.#programTurnsBeside(asked))] : asked;
      const lacking = (list: string[]): string[] => list.filter((name) => !this.#held.has(name));
      const mayGoOn = purpose === "read" && this.#canReadAgain;
      const { signal, offTheClock: whileWaiting } = waiting;
      const cost = this.#top.isRepeatable ? 0 : purpose === "read" ? 1 : 2;
      const request = {
        cost,
        holdsMs: this.#needs.timeoutMs ?? 0,
        signal,
        whileWaiting,
        patienceMs: TURN_WAIT_MS.holder,
      };
      const startedAt = performance.now();
      const limitMs = mayGoOn ? this.#readWaitLeftMs : undefined;
      const result = await this.#turns.take(owner, {
        ...request,
        required: lacking(names),
        optional: lacking(optional),
        limitMs,
      });
      if (mayGoOn) this.#readWaitLeftMs -= performance.now() - startedAt;
      if ("taken" in result) {
        for (const name of result.taken) this.#held.add(name);
      } else if (result.refused === "timeout" && !mayGoOn) {
        throw busy(result.name);
      } else if (purpose === "read") {
        const free = await this.#turns.take(owner, { ...request, required: [], optional: lacking(names) });
        for (const name of "taken" in free ? free.taken : []) this.#held.add(name);
      } else {
        const top = this.#top;
        const loser = result.holder.startsWith(await top.owner()) ? this : top;
        const problem = `This call and another each waited for what the other was using, last for ${phrase(result.name)}.`;
        loser.#lose(result.name, "busy", problem, true);
      }
    });
  }

  /** For a nested call whose writes and readings now belong to its caller. */
  async handOver(): Promise<void> {
    const caller = this.#caller;
    if (!caller) return;
    for (const [name, reading] of this.#readings) if (this.#unsettled.has(name)) caller.inherit(name, reading);
    if (!this.#owner) return;
    await this.#turns.handOver(await this.#owner, await caller.owner());
    for (const name of this.#held) caller.#held.add(name);
    for (const name of this.wanted) caller.wanted.add(name);
  }

  /** Returns nothing if it never took a turn. */
  release(): Promise<void> | undefined {
    const release = async (): Promise<void> => {
      const owner = await this.#owner?.catch(() => undefined);
      if (owner) await this.#turns.release(owner);
    };
    return this.#owner && (this.#inOrder ? this.#inOrder(release) : release());
  }
}

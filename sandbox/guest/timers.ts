import { RAN_CALLBACK } from "../protocol.ts";
import { hasBeenCalled, retireIsolate, whenCalled } from "./bridge.ts";
import { realNow } from "./environment.ts";
import { type Callback, loop, queueMicrotask, requireCallback, runCallback, runTicks } from "./ticks.ts";

// Timers, immediates, and the order in which Node's event loop runs them. None outlives its call.
// Libraries share this module as "core-timers".

export { RealDate, realNow } from "./environment.ts";
export { hasTicks, loop, nextTick, queueMicrotask } from "./ticks.ts";

const waiting = new Map<number, Timeout>();
/** The waiting timers, grouped by delay. Each queue is in the order of its deadlines, so only its head can be next. */
const queues = new Map<number, Set<Timeout>>();
let immediates: Immediate[] = [];
/** Counts each time that a timer is started, to order those that are due in the same millisecond. */
let lastSequence = 0;
const leftByLoading: { repeats: boolean; site?: Error }[] = [];

/** A shorter timer is usually a step of some work, such as a debounce. A longer one is usually a deadline. */
const SHORT_DELAY_MS = 1000;
const MAX_REPORTED = 100;

abstract class Scheduled {
  _destroyed = false;
  #referenced = true;
  readonly #context = loop.context;

  protected call(callback: Callback, args: unknown[]): void {
    runCallback(callback, this, args, this.#context);
  }

  ref(): this {
    this.#referenced = true;
    return this;
  }

  unref(): this {
    this.#referenced = false;
    return this;
  }

  hasRef(): boolean {
    return this.#referenced;
  }
}

/** As in Node, a delay that is out of range counts as 1 ms. */
const toDelayMs = (ms: number): number => (ms >= 1 && ms < 2 ** 31 ? ms : 1);

/** The fields with an underscore are Node's, which packages read. */
class Timeout extends Scheduled {
  /** The bundler renames a class that refers to itself. */
  static override readonly name = "Timeout";
  _idleTimeout: number;
  _onTimeout: Callback | null;
  _timerArgs: unknown[];
  _repeat: number | null;
  readonly #id = ++lastSequence;
  readonly #delayMs: number;
  #dueAt = 0;
  #sequence = 0;
  #isFromLoading = false;
  /** Where it was created, if that was while the plugin loaded. */
  readonly #site = hasBeenCalled() ? undefined : new Error();

  constructor(callback: Callback, delay: unknown, args: unknown[], repeats: boolean) {
    super();
    requireCallback(callback);
    this._idleTimeout = toDelayMs(Number(delay));
    this._onTimeout = callback;
    this._timerArgs = args;
    this._repeat = repeats ? this._idleTimeout : null;
    this.#delayMs = Math.trunc(this._idleTimeout);
    this.refresh();
  }

  /** Restarts the timer, even if it has fired, unless it was cleared. */
  refresh(): this {
    if (!this._onTimeout) return this;
    this.#stop();
    this._destroyed = false;
    this.#dueAt = realNow() + this.#delayMs;
    this.#sequence = ++lastSequence;
    waiting.set(this.#id, this);
    queues.set(this.#delayMs, (queues.get(this.#delayMs) ?? new Set<Timeout>()).add(this));
    if (!loop.isTurning) queueMicrotask(settleLateTimers);
    return this;
  }

  #stop(): void {
    this._destroyed = true;
    waiting.delete(this.#id);
    const queue = queues.get(this.#delayMs);
    if (queue?.delete(this) && queue.size === 0) queues.delete(this.#delayMs);
  }

  close(): this {
    this.#stop();
    this._onTimeout = null;
    this._idleTimeout = -1;
    return this;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  [Symbol.toPrimitive](): number {
    return this.#id;
  }

  static #findEarliest(): Timeout | undefined {
    let earliest: Timeout | undefined;
    for (const [timer] of queues.values()) {
      if (timer && (!earliest || (timer.#dueAt - earliest.#dueAt || timer.#sequence - earliest.#sequence) < 0))
        earliest = timer;
    }
    return earliest;
  }

  /** When the first timer is due, or Infinity if there is none. */
  static nextDueAt(): number {
    const timer = Timeout.#findEarliest();
    return timer ? timer.#dueAt : Infinity;
  }

  /** Fires the first timer if it was due at `time`, and returns whether it did. */
  static fireOne(time: number): boolean {
    const timer = Timeout.#findEarliest();
    if (!timer || timer.#dueAt > time) return false;
    if (timer._repeat && timer._onTimeout) timer.refresh();
    else timer.#stop();
    if (timer._onTimeout) timer.call(timer._onTimeout, timer._timerArgs);
    return true;
  }

  /** Unlike a timer that was cleared, one that was dropped can be refreshed by a later call. See `dropTimers`. */
  static dropAll(): number {
    let staleAt = Infinity;
    for (const timer of waiting.values()) {
      timer.#stop();
      if (timer.#isFromLoading) continue;
      if (timer.#delayMs < SHORT_DELAY_MS) staleAt = 0;
      else if (timer.hasRef()) staleAt = Math.min(staleAt, timer.#dueAt);
    }
    return Math.max(0, staleAt - realNow());
  }

  static postponeAll(): void {
    for (const timer of waiting.values()) {
      leftByLoading.push({ repeats: timer._repeat !== null, site: timer.#site });
      timer.#stop();
      timer.#isFromLoading = true;
      if (!timer._repeat) whenCalled(() => timer.refresh());
    }
  }
}

class Immediate extends Scheduled {
  _onImmediate: Callback | null;
  _argv: unknown[];

  constructor(callback: Callback, args: unknown[]) {
    super();
    requireCallback(callback);
    this._onImmediate = callback;
    this._argv = args;
    immediates.push(this);
    if (!loop.isTurning) queueMicrotask(settleLateTimers);
  }

  override hasRef(): boolean {
    return !this._destroyed && super.hasRef();
  }

  [Symbol.dispose](): void {
    this._destroyed = true;
    this._onImmediate = null;
  }

  /** Runs an immediate unless it was cleared, and returns whether it did. */
  static fire(immediate: Immediate): boolean {
    const callback = immediate._onImmediate;
    immediate[Symbol.dispose]();
    if (callback) immediate.call(callback, immediate._argv);
    return callback !== null;
  }
}

export function setTimeout(callback: Callback, ms?: number, ...args: unknown[]): Timeout {
  return new Timeout(callback, ms, args, false);
}

export function setInterval(callback: Callback, ms?: number, ...args: unknown[]): Timeout {
  return new Timeout(callback, ms, args, true);
}

export function setImmediate(callback: Callback, ...args: unknown[]): Immediate {
  return new Immediate(callback, args);
}

export function clearTimeout(timer: unknown): void {
  if (timer instanceof Timeout) timer.close();
  else if (typeof timer === "number" || typeof timer === "string") waiting.get(Number(timer))?.close();
  else clearImmediate(timer);
}

export function clearImmediate(immediate: unknown): void {
  if (immediate instanceof Immediate) immediate[Symbol.dispose]();
}

// One turn of the loop runs the immediates that were queued when it began, and then the timers that are due.

/** This turn's immediates that have yet to run, last first. */
let turnImmediates: Immediate[] = [];
/** Once this turn has reached its timers: the time at which it did. */
let timersTime: number | undefined;
let isMidTurn = false;

function runOneOfTurn(): boolean {
  if (!isMidTurn) {
    isMidTurn = true;
    timersTime = undefined;
    if (immediates.length > 0) [turnImmediates, immediates] = [immediates.reverse(), []];
  }
  for (let next = turnImmediates.pop(); next; next = turnImmediates.pop()) if (Immediate.fire(next)) return true;
  timersTime ??= realNow();
  isMidTurn = Timeout.fireOne(timersTime);
  return isMidTurn;
}

const hasImmediates = (): boolean => immediates.length > 0 || turnImmediates.length > 0;

/**
 * Runs the ticks, or else one immediate or timer (if `mayFire`), and returns RAN_CALLBACK. Promises run only once this
 * has returned, so the worker calls it again. With nothing to run, it returns the ms until there will be, or -1.
 */
export function stepLoop(mayFire: boolean): number {
  if (runTicks()) return RAN_CALLBACK;
  if (loop.onDrained) {
    loop.onDrained();
    return RAN_CALLBACK;
  }
  if (waiting.size === 0 && !hasImmediates()) {
    isMidTurn = false;
    return -1;
  }
  // The second attempt begins a new turn, if the first one ended the last.
  if (mayFire && (runOneOfTurn() || runOneOfTurn())) {
    runTicks();
    return RAN_CALLBACK;
  }
  if (hasImmediates()) return 0;
  return waiting.size === 0 ? -1 : Math.max(0, Timeout.nextDueAt() - realNow());
}

function takeImmediates(): Immediate[] {
  const taken = [...turnImmediates.reverse(), ...immediates].filter(({ _destroyed }) => !_destroyed);
  [immediates, turnImmediates] = [[], []];
  return taken;
}

/**
 * Drops what a call left unfired, and returns for how many ms the isolate is still fit for another. A module may think
 * that its timer is still coming, and so hang the next call or never expire its cache. Long timers that are unref'd,
 * such as AbortSignal.timeout's, are taken to be harmless.
 */
export function dropTimers(): number {
  isMidTurn = false;
  const staleInMs = waiting.size > 0 ? Timeout.dropAll() : Infinity;
  return hasImmediates() && takeImmediates().length > 0 ? 0 : staleInMs;
}

/** A package may finish its start-up in an immediate or a timeout, so those left by loading start with the first call. */
export function postponeTimers(): void {
  Timeout.postponeAll();
  for (const immediate of takeImmediates()) whenCalled(() => immediates.push(immediate));
}

/** Deals with what a job's promises or ticks started after its end, as the end itself did. */
function settleLateTimers(): void {
  if (!hasBeenCalled()) postponeTimers();
  else if (dropTimers() === 0) retireIsolate();
}

/** The timers that were still waiting once the plugin had loaded, for the compiler to refuse those that are its own. */
export const listTimersLeftByLoading = (): { repeats: boolean; stack: string }[] =>
  leftByLoading.slice(0, MAX_REPORTED).map(({ repeats, site }) => ({ repeats, stack: String(site?.stack) }));

import { realNow } from "./environment.ts";

// The guest keeps its timers, and the host wakes it when the first is due. No timer outlives its call.

type Callback = (...args: unknown[]) => void;

const waiting = new Map<number, Timeout>();
/** The waiting timers, grouped by delay. Each queue is in the order of its deadlines, so only its head can be next. */
const queues = new Map<number, Set<Timeout>>();
let lastId = 0;
let lastSequence = 0;

class Timeout {
  readonly #id = ++lastId;
  readonly #callback: () => void;
  readonly #delayMs: number;
  readonly #repeats: boolean;
  #referenced = true;
  dueAt = 0;
  /** Orders timers that are due in the same millisecond. */
  sequence = 0;

  constructor(callback: Callback, args: unknown[], delayMs: number, repeats: boolean) {
    if (typeof callback !== "function") {
      const error = new TypeError('The "callback" argument must be of type function.');
      throw Object.assign(error, { code: "ERR_INVALID_ARG_TYPE" });
    }
    this.#callback = () => callback.apply(this, args);
    this.#delayMs = delayMs;
    this.#repeats = repeats;
    this.refresh();
  }

  fire(): void {
    if (this.#repeats) this.refresh();
    else this.close();
    this.#callback();
  }

  refresh(): this {
    this.close();
    this.dueAt = realNow() + this.#delayMs;
    this.sequence = ++lastSequence;
    waiting.set(this.#id, this);
    queues.set(this.#delayMs, (queues.get(this.#delayMs) ?? new Set<Timeout>()).add(this));
    return this;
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

  close(): this {
    waiting.delete(this.#id);
    const queue = queues.get(this.#delayMs);
    if (queue?.delete(this) && queue.size === 0) queues.delete(this.#delayMs);
    return this;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  [Symbol.toPrimitive](): number {
    return this.#id;
  }
}

/** As in Node, a delay that is out of range counts as 1 ms. */
const toDelayMs = (ms: unknown): number => (Number(ms) >= 1 && Number(ms) < 2 ** 31 ? Math.trunc(Number(ms)) : 1);

export const setTimeout = (callback: Callback, ms?: number, ...args: unknown[]): Timeout =>
  new Timeout(callback, args, toDelayMs(ms), false);
export const setInterval = (callback: Callback, ms?: number, ...args: unknown[]): Timeout =>
  new Timeout(callback, args, toDelayMs(ms), true);
export const setImmediate = (callback: Callback, ...args: unknown[]): Timeout => new Timeout(callback, args, 0, false);
export const clearTimeout = (timer: unknown): void => void waiting.get(Number(timer))?.close();

function findEarliest(): Timeout | undefined {
  let earliest: Timeout | undefined;
  for (const [timer] of queues.values()) {
    if (timer && (!earliest || (timer.dueAt - earliest.dueAt || timer.sequence - earliest.sequence) < 0))
      earliest = timer;
  }
  return earliest;
}

/** Milliseconds until the next timer is due, or -1 if there is none. */
export function nextTimerMs(): number {
  const timer = findEarliest();
  return timer ? Math.max(0, timer.dueAt - realNow()) : -1;
}

/** Fires one timer at most, so that promises settle between timers as they do in Node. */
export function fireTimer(): void {
  const timer = findEarliest();
  if (timer && timer.dueAt <= realNow()) timer.fire();
}

export function dropTimers(): void {
  if (waiting.size === 0) return;
  waiting.clear();
  queues.clear();
}

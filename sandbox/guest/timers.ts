import { elapsedMs } from "./environment.ts";

// The guest keeps its timers, and the host wakes it when the first is due. None outlives its call.

type Callback = (...args: unknown[]) => void;

const waiting = new Map<number, Timeout>();
/** The same timers, by delay. Each queue is in the order of its deadlines, so only its head can be next. */
const queues = new Map<number, Set<Timeout>>();
let lastId = 0;
let lastTurn = 0;

class Timeout {
  readonly #id = ++lastId;
  readonly #callback: () => void;
  readonly #delayMs: number;
  readonly #repeats: boolean;
  #referenced = true;
  dueAt = 0;
  /** Orders timers that are due in the same millisecond. */
  turn = 0;

  constructor(callback: Callback, args: unknown[], delayMs: number, repeats: boolean) {
    if (typeof callback !== "function") {
      throw Object.assign(new TypeError('The "callback" argument must be of type function.'), {
        code: "ERR_INVALID_ARG_TYPE",
      });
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
    this.dueAt = elapsedMs() + this.#delayMs;
    this.turn = ++lastTurn;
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
const delayOf = (ms: unknown): number => (Number(ms) >= 1 && Number(ms) < 2 ** 31 ? Math.trunc(Number(ms)) : 1);

export const setTimeout = (callback: Callback, ms?: number, ...args: unknown[]): Timeout =>
  new Timeout(callback, args, delayOf(ms), false);
export const setInterval = (callback: Callback, ms?: number, ...args: unknown[]): Timeout =>
  new Timeout(callback, args, delayOf(ms), true);
export const setImmediate = (callback: Callback, ...args: unknown[]): Timeout => new Timeout(callback, args, 0, false);
export const clearTimeout = (timer: unknown): void => void waiting.get(Number(timer))?.close();

function first(): Timeout | undefined {
  let earliest: Timeout | undefined;
  for (const [timer] of queues.values()) {
    if (timer && (!earliest || (timer.dueAt - earliest.dueAt || timer.turn - earliest.turn) < 0)) earliest = timer;
  }
  return earliest;
}

/** Milliseconds until the next timer is due, or -1 if there is none. */
export function nextTimerMs(): number {
  const timer = first();
  return timer ? Math.max(0, timer.dueAt - elapsedMs()) : -1;
}

/** Fires one timer at most, so that promises settle between timers as they do in Node. */
export function fireTimer(): void {
  const timer = first();
  if (timer && timer.dueAt <= elapsedMs()) timer.fire();
}

export function dropTimers(): void {
  if (waiting.size === 0) return;
  waiting.clear();
  queues.clear();
}

// The queue of `process.nextTick`, and what every callback of the event loop shares: its context and its errors.

export type Callback = (...args: unknown[]) => void;

export const loop: {
  /** The stores of every AsyncLocalStorage. A callback runs with the value that this had when it was scheduled. */
  context: unknown;
  /** False between jobs, when the worker no longer turns the loop. */
  isTurning: boolean;
  /** Gets each error that a callback throws. main.ts sets it to end the call, and `process` tries its listeners first. */
  onUncaught(error: unknown): void;
  /** Runs in place of the next immediate or timer, once no tick or promise is left to run. It must unset itself. */
  onDrained: (() => void) | undefined;
} = { context: undefined, isTurning: false, onUncaught: () => undefined, onDrained: undefined };

export function requireCallback(callback: unknown): void {
  if (typeof callback === "function") return;
  const error = new TypeError(`The "callback" argument must be of type function. Received ${typeof callback}`);
  throw Object.assign(error, { code: "ERR_INVALID_ARG_TYPE" });
}

export function runCallback(callback: Callback, self: unknown, args: unknown[], context: unknown): void {
  const outer = loop.context;
  loop.context = context;
  try {
    Reflect.apply(callback, self, args);
  } catch (error) {
    loop.onUncaught(error);
  }
  loop.context = outer;
}

const resolved = Promise.resolve();
const { then } = Promise.prototype;

export function queueMicrotask(callback: () => void): void {
  requireCallback(callback);
  const { context } = loop;
  then.call(resolved, () => runCallback(callback, undefined, [], context));
}

type Tick = { callback: Callback; args: unknown[]; context: unknown };
let ticks: Tick[] = [];

export function nextTick<Args extends unknown[]>(callback: (...args: Args) => void, ...args: Args): void {
  requireCallback(callback);
  ticks.push({ callback: callback as Callback, args, context: loop.context });
  if (!loop.isTurning && ticks.length === 1) queueMicrotask(runTicks);
}

export const hasTicks = (): boolean => ticks.length > 0;

/** Runs every tick, including those that ticks add. Returns whether there was one. */
export function runTicks(): boolean {
  if (ticks.length === 0) return false;
  while (ticks.length > 0) {
    const batch = ticks;
    ticks = [];
    for (const { callback, args, context } of batch) runCallback(callback, undefined, args, context);
  }
  return true;
}

/** Ticks still run after a job's end, as its promises do, so that no stream is left halfway through closing. */
export function stopTurning(): void {
  loop.isTurning = false;
  if (ticks.length > 0) queueMicrotask(runTicks);
}

import EventEmitter from "events/events.js";
import { abortError, codedError } from "./shared/errors.ts";

// The `events` package provides EventEmitter. This file adds the functions that Node has gained since.

type Emitter = EventEmitter | EventTarget;
type Listener = (...args: unknown[]) => void;
type Options = { signal?: AbortSignal; close?: string[] };

/** Adds listeners, and returns a function that removes them all. */
function listen(pairs: [Emitter | undefined, string, Listener][]): () => void {
  for (const [target, name, listener] of pairs) {
    if (target && "on" in target) target.on(name, listener);
    else target?.addEventListener(name, listener);
  }
  return () => {
    for (const [target, name, listener] of pairs) {
      if (target && "on" in target) target.removeListener(name, listener);
      else target?.removeEventListener(name, listener);
    }
  };
}

/** Starts listening immediately, and queues the events until the iterator is read. */
export function on(
  emitter: Emitter,
  name: string,
  { signal, close = [] }: Options = {},
): AsyncIterableIterator<unknown[]> {
  if (signal?.aborted) throw abortError(signal);
  let queue: unknown[][] = [];
  let outcome: { error?: unknown } | undefined;
  let wake = (): void => {};
  const end = (how: { error?: unknown }): void => {
    outcome ??= how;
    stop();
    wake();
  };
  const push: Listener = (...args) => {
    queue.push(args);
    wake();
  };
  const stop = listen([
    [emitter, name, push],
    [name !== "error" && "on" in emitter ? emitter : undefined, "error", (error) => end({ error })],
    [signal, "abort", () => end({ error: abortError(signal as AbortSignal) })],
    ...close.map((closing): [Emitter, string, Listener] => [emitter, closing, () => end({})]),
  ]);
  async function* drain(): AsyncGenerator<unknown[]> {
    while (queue.length > 0 || !outcome) {
      if (queue.length === 0) await new Promise<void>((resolve) => (wake = resolve));
      const batch = queue;
      queue = [];
      yield* batch;
    }
    if ("error" in outcome) throw outcome.error;
  }
  const events = drain();
  const finish = events.return.bind(events);
  return Object.assign(events, {
    return(): Promise<IteratorResult<unknown[]>> {
      end({});
      return finish(undefined);
    },
  });
}

export function once(emitter: Emitter, name: string, { signal }: Options = {}): Promise<unknown[]> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw abortError(signal);
    const stopThen =
      (settle: Listener): Listener =>
      (...args) => {
        stop();
        settle(...args);
      };
    const stop = listen([
      [emitter, name, stopThen((...args) => resolve(args))],
      [name !== "error" && "on" in emitter ? emitter : undefined, "error", stopThen(reject)],
      [signal, "abort", stopThen(() => reject(abortError(signal as AbortSignal)))],
    ]);
  });
}

export function addAbortListener(signal: AbortSignal, listener: () => void): Disposable {
  if (signal.aborted) queueMicrotask(listener);
  else signal.addEventListener("abort", listener, { once: true });
  return { [Symbol.dispose]: () => signal.removeEventListener("abort", listener) };
}

/** Ignores EventTargets, since the guest's have no limit on listeners. */
export function setMaxListeners(count: number, ...targets: Emitter[]): void {
  if (targets.length === 0) EventEmitter.defaultMaxListeners = count;
  for (const target of targets) if ("on" in target) target.setMaxListeners(count);
}

export const getEventListeners = (emitter: EventEmitter, name: string): unknown[] => emitter.listeners(name);
export const listenerCount = (emitter: EventEmitter, name: string): number => emitter.listenerCount(name);
export const defaultMaxListeners: number = EventEmitter.defaultMaxListeners;

const { emit } = EventEmitter.prototype;
EventEmitter.prototype.emit = function (this: EventEmitter, name: string | symbol, ...args: unknown[]): boolean {
  if (name === "error" && !(args[0] instanceof Error) && this.listenerCount(name) === 0) {
    const error = codedError(Error, "ERR_UNHANDLED_ERROR", `Unhandled error. (${String(args[0])})`);
    throw Object.assign(error, { context: args[0] });
  }
  return emit.call(this, name, ...args);
};

export { EventEmitter };
export default Object.assign(EventEmitter, { on, once, addAbortListener, getEventListeners, setMaxListeners });

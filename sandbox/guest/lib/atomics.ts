import { clearTimeout, setTimeout } from "../timers.ts";

// Completes V8's Atomics. Its `waitAsync` settles outside any call, so the core removed it, and this takes its place.

type Cells = Int32Array<SharedArrayBuffer>;
type Waiter = { buffer: ArrayBufferLike; offset: number; wake(result: string): void };

const offsetOf = (cells: Cells, index: number): number => cells.byteOffset + index * cells.BYTES_PER_ELEMENT;

export function complete(namespace: Atomics): void {
  const { wait, notify: notifyThreads } = namespace;
  const waiters = new Set<Waiter>();

  function waitAsync(cells: Cells, index: number, value: number, timeoutMs = Infinity): object {
    const now = wait(cells, index, value, 0);
    if (now === "not-equal" || timeoutMs <= 0) return { async: false, value: now };
    const { promise, resolve } = Promise.withResolvers<string>();
    const wake = (result: string): void => {
      waiters.delete(waiter);
      clearTimeout(timer);
      resolve(result);
    };
    const waiter = { buffer: cells.buffer, offset: offsetOf(cells, index), wake };
    const timer = timeoutMs < 2 ** 31 ? setTimeout(() => wake("timed-out"), timeoutMs) : undefined;
    waiters.add(waiter);
    return { async: true, value: promise };
  }

  function notify(cells: Cells, index = 0, count = Infinity): number {
    let woken = notifyThreads(cells, index, count); // This checks the arguments. There is no other thread to wake.
    for (const { buffer, offset, wake } of waiters) {
      if (woken >= count || buffer !== cells.buffer || offset !== offsetOf(cells, index)) continue;
      wake("ok");
      woken++;
    }
    return woken;
  }

  for (const value of [waitAsync, notify])
    Object.defineProperty(namespace, value.name, { value, writable: true, configurable: true });
}

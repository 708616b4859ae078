import * as timers from "../timers.ts";
import { abortError } from "./shared/errors.ts";

type Options = { signal?: AbortSignal; ref?: boolean };
type Timer = { unref(): unknown };

function wait<T>(start: (callback: () => void) => Timer, value: T, options: Options = {}): Promise<T> {
  return new Promise((resolve, reject) => {
    const { signal, ref = true } = options;
    if (signal?.aborted) throw abortError(signal);
    const onAbort = (): void => {
      timers.clearTimeout(timer);
      reject(abortError(signal as AbortSignal));
    };
    const timer = start(() => {
      signal?.removeEventListener("abort", onAbort);
      resolve(value);
    });
    if (!ref) timer.unref();
    signal?.addEventListener("abort", onAbort, { once: true });
  });
}

export const setTimeout = (ms?: number, value?: unknown, options?: Options): Promise<unknown> =>
  wait((callback) => timers.setTimeout(callback, ms), value, options);

export const setImmediate = (value?: unknown, options?: Options): Promise<unknown> =>
  wait(timers.setImmediate, value, options);

export async function* setInterval(ms?: number, value?: unknown, options?: Options): AsyncGenerator<unknown> {
  for (;;) yield await setTimeout(ms, value, options);
}

export const scheduler = {
  wait: (ms: number, options?: Options): Promise<unknown> => setTimeout(ms, undefined, options),
  yield: (): Promise<unknown> => setImmediate(),
};

import { requireFunction } from "./errors.ts";

export type Callback = (error: unknown, ...results: unknown[]) => void;

/** The callback runs outside the promise, so that a throw in it is uncaught, as in Node. */
export function callBack(outcome: Promise<unknown[]>, callback: Callback): void {
  outcome.then(
    (results) => queueMicrotask(() => callback(null, ...results)),
    (error) => queueMicrotask(() => callback(error)),
  );
}

/** Gives a function Node's callback form: the last argument is called with `(error, result)`. */
export function withCallback<A extends unknown[]>(work: (...args: A) => unknown): (...args: [...A, Callback]) => void {
  return (...args) => {
    const callback = requireFunction("callback", args.pop() as Callback);
    const outcome = async (): Promise<unknown[]> => {
      const result = await work(...(args as unknown[] as A));
      return result === undefined ? [] : [result];
    };
    callBack(outcome(), callback);
  };
}

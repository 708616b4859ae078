import { requireFunction } from "./errors.ts";

export type Callback = (error: unknown, ...results: unknown[]) => void;

/** Turns a result into a callback's arguments after `error`. Like Node, it passes none for `undefined`. */
export const toResults = (result: unknown): unknown[] => (result === undefined ? [] : [result]);

/** Passes a promise's outcome to a Node-style callback. A throw in the callback fails the call, as in Node. */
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
    const outcome = async (): Promise<unknown[]> => toResults(await work(...(args as unknown[] as A)));
    callBack(outcome(), callback);
  };
}

import type { FileEntry, FileStat, Listing } from "../../../effects/files/requests.ts";
import type { Effect } from "../../../effects/kinds.ts";
import type { Payload } from "../../../protocol.ts";
import { type EffectReply, flushes, isExpected } from "../../bridge.ts";
import { type Callback, callBack, toResults } from "../shared/callback.ts";
import { abortError, requireFunction } from "../shared/errors.ts";
import { noteListing, takeListing, takeStat } from "./read-ahead.ts";
import { type EffectRequest, isInBuild, send, sendSync } from "./send.ts";

// Each file operation is written once, as a generator that yields effects. This file turns such a generator into
// Node's three forms: synchronous, with a promise, and with a callback.

export type Steps<T> = Generator<EffectRequest, T, EffectReply<unknown>>;

export function* request<T = null>(
  effect: Effect,
  payload?: Payload,
  options?: Pick<EffectRequest, "signal" | "hasSequel" | "changesOnly">,
): Steps<EffectReply<T>> {
  const signal = options?.signal;
  if (signal?.aborted) throw abortError(signal);
  try {
    return (yield { effect, payload, ...options }) as EffectReply<T>;
  } catch (error) {
    throw signal?.aborted ? abortError(signal) : error;
  }
}

export function* requestStat(path: string, follow: boolean): Steps<FileStat> {
  return takeStat(path, follow) ?? (yield* request<FileStat>({ op: "fs.stat", path, follow })).value;
}

const MAX_LISTED_AT_ONCE = 1000;

/** Lists many folders in few effects. One that fails with a code in `ignored` counts as empty. */
export function* requestLists(paths: string[], ignored: string[] = []): Steps<FileEntry[][]> {
  const lists: FileEntry[][] = [];
  while (lists.length < paths.length) {
    const some = paths.slice(lists.length, lists.length + MAX_LISTED_AT_ONCE);
    const isAlone = some.length === 1 || isInBuild(some[0] as string);
    const listings = isAlone ? [null] : (yield* request<Listing[]>({ op: "fs.listMany", paths: some })).value;
    for (let listing of listings) {
      const path = paths[lists.length] as string;
      try {
        listing ??= takeListing(path) ?? (yield* request<FileEntry[]>({ op: "fs.list", path })).value;
      } catch (error) {
        if (!ignored.includes((error as { code: string }).code)) throw error;
        listing = [];
      }
      if (!isInBuild(path)) noteListing(path, listing, paths.length === 1);
      lists.push(listing);
    }
  }
  return lists;
}

/** True while a package's call of `node:fs` starts. See fs-for-packages.ts. */
export const caller = { isPackage: false };

function runSync<T>(steps: Steps<T>): T {
  const { isPackage } = caller;
  let step = steps.next();
  while (!step.done) {
    let reply: EffectReply<unknown>;
    try {
      reply = sendSync(step.value, isPackage);
    } catch (error) {
      step = steps.throw(error);
      continue;
    }
    step = steps.next(reply);
  }
  return step.value;
}

export async function run<T>(
  steps: Steps<T>,
  first?: IteratorResult<EffectRequest, T>,
  isPackage = caller.isPackage,
): Promise<T> {
  let step = first ?? steps.next();
  let release: (() => void) | undefined;
  try {
    while (!step.done) {
      if (step.value.hasSequel) release ??= holdCall();
      step = await send(step.value, isPackage).then(
        (reply) => steps.next(reply),
        (error) => steps.throw(error),
      );
    }
    return step.value;
  } finally {
    release?.();
  }
}

/** Keeps the call from ending until the returned function is called, so that it never commits half of a write. */
function holdCall(): () => void {
  const { promise, resolve } = Promise.withResolvers<void>();
  const flush = (): Promise<void> => promise;
  flushes.add(flush);
  return () => {
    flushes.delete(flush);
    resolve();
  };
}

export type Operation = (...args: never[]) => Steps<unknown>;

export const toSyncFunction =
  (operation: Operation) =>
  (...args: never[]): unknown =>
    runSync(operation(...args));

export const toPromiseFunction =
  (operation: Operation) =>
  (...args: never[]): Promise<unknown> =>
    run(operation(...args));

/** As in Node, a bad argument throws at once, and any other failure goes to the callback. */
export function startWithCallback<T>(steps: Steps<T>, callback: Callback, results: (result: T) => unknown[]): void {
  let outcome: Promise<T>;
  try {
    outcome = run(steps, steps.next());
  } catch (error) {
    if (!isExpected(error)) throw error;
    outcome = Promise.reject(error);
  }
  callBack(outcome.then(results), callback);
}

/** Removes the callback from the end of `args`. Packages often pass `undefined` for options after it. */
export function takeCallback(args: unknown[]): Callback {
  while (args.length > 0 && args.at(-1) === undefined) args.pop();
  return requireFunction("cb", args.pop() as Callback);
}

export const toCallbackFunction =
  (operation: Operation) =>
  (...args: unknown[]): void => {
    const callback = takeCallback(args);
    startWithCallback(operation(...(args as never[])), callback, toResults);
  };

/** Converts each operation to its sync, promise or callback form, and adds `suffix`, such as "Sync", to its name. */
export const convertAll = (
  operations: Record<string, Operation>,
  convert: (one: Operation) => object,
  suffix = "",
): object =>
  Object.fromEntries(
    Object.entries(operations).map(([name, operation]) => [
      name + suffix,
      Object.defineProperty(convert(operation), "name", { value: name + suffix }),
    ]),
  );

import type { FileEntry, FileStat } from "../../../effects/files/requests.ts";
import type { Effect } from "../../../effects/kinds.ts";
import type { Payload } from "../../../protocol.ts";
import { type EffectReply, isExpected, perform, performSync } from "../../bridge.ts";
import { type Callback, callBack, toResults } from "../shared/callback.ts";
import { abortError, requireFunction } from "../shared/errors.ts";

// Each file operation is written once, as a generator that yields effects. This file turns such a generator into
// Node's three forms: synchronous, with a promise, and with a callback.

interface EffectRequest {
  effect: Effect;
  payload?: Payload;
  signal?: AbortSignal;
}
export type Steps<T> = Generator<EffectRequest, T, EffectReply<unknown>>;

export function* request<T = null>(effect: Effect, payload?: Payload, signal?: AbortSignal): Steps<EffectReply<T>> {
  if (signal?.aborted) throw abortError(signal);
  try {
    return (yield { effect, payload, signal }) as EffectReply<T>;
  } catch (error) {
    throw signal?.aborted ? abortError(signal) : error;
  }
}

export function* requestStat(path: string, follow: boolean): Steps<FileStat> {
  return (yield* request<FileStat>({ op: "fs.stat", path, follow })).value;
}

export function* requestList(path: string): Steps<FileEntry[]> {
  return (yield* request<FileEntry[]>({ op: "fs.list", path })).value;
}

function runSync<T>(steps: Steps<T>): T {
  let step = steps.next();
  while (!step.done) {
    let reply: EffectReply<unknown>;
    try {
      reply = performSync(step.value.effect, step.value.payload);
    } catch (error) {
      step = steps.throw(error);
      continue;
    }
    step = steps.next(reply);
  }
  return step.value;
}

export async function run<T>(steps: Steps<T>, first?: IteratorResult<EffectRequest, T>): Promise<T> {
  let step = first ?? steps.next();
  while (!step.done) {
    const { effect, payload, signal } = step.value;
    step = await perform(effect, payload, signal).then(
      (reply) => steps.next(reply),
      (error) => steps.throw(error),
    );
  }
  return step.value;
}

type Operation = (...args: never[]) => Steps<unknown>;

export const toSyncFunction =
  (operation: Operation) =>
  (...args: never[]): unknown =>
    runSync(operation(...args));

export const toPromiseFunction =
  (operation: Operation) =>
  (...args: never[]): Promise<unknown> =>
    run(operation(...args));

/** As in Node, a bad argument throws at once, and any other failure goes to the callback. */
export const toCallbackFunction =
  (operation: Operation) =>
  (...args: unknown[]): void => {
    const callback = requireFunction("cb", args.pop() as Callback);
    const steps = operation(...(args as never[]));
    let outcome: Promise<unknown>;
    try {
      outcome = run(steps, steps.next());
    } catch (error) {
      if (!isExpected(error)) throw error;
      outcome = Promise.reject(error);
    }
    callBack(outcome.then(toResults), callback);
  };

/** Converts each operation to its sync, promise or callback form, and adds `suffix`, such as "Sync", to its name. */
export const convertAll = (
  operations: Record<string, Operation>,
  convert: (one: Operation) => unknown,
  suffix = "",
): object =>
  Object.fromEntries(Object.entries(operations).map(([name, operation]) => [name + suffix, convert(operation)]));

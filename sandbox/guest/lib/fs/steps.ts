import type { Effect } from "../../../effects/kinds.ts";
import type { Payload } from "../../../protocol.ts";
import { type EffectReply, isFromBroker, perform, performSync } from "../../bridge.ts";
import { type Callback, callBack } from "../shared/callback.ts";
import { abortError, requireFunction } from "../shared/errors.ts";

// Each operation is written once, as a generator of effects, and run either blocking or not.

interface Request {
  effect: Effect;
  payload?: Payload;
  signal?: AbortSignal;
}
export type Steps<T> = Generator<Request, T, EffectReply<unknown>>;

export function* ask<T = null>(effect: Effect, payload?: Payload, signal?: AbortSignal): Steps<EffectReply<T>> {
  if (signal?.aborted) throw abortError(signal);
  try {
    return (yield { effect, payload, signal }) as EffectReply<T>;
  } catch (error) {
    throw signal?.aborted ? abortError(signal) : error;
  }
}

export function runSync<T>(steps: Steps<T>): T {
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

export async function run<T>(steps: Steps<T>, first?: IteratorResult<Request, T>): Promise<T> {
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

export const blocking =
  <A extends unknown[], T>(operation: (...args: A) => Steps<T>) =>
  (...args: A): T =>
    runSync(operation(...args));

export const promising =
  <A extends unknown[], T>(operation: (...args: A) => Steps<T>) =>
  (...args: A): Promise<T> =>
    run(operation(...args));

/** As in Node, a bad argument throws at once, and any other failure goes to the callback. */
export const callingBack =
  <A extends unknown[], T>(operation: (...args: A) => Steps<T>) =>
  (...args: [...A, Callback]): void => {
    const callback = requireFunction("cb", args.pop() as Callback);
    const steps = operation(...(args as unknown[] as A));
    let outcome: Promise<T>;
    try {
      outcome = run(steps, steps.next());
    } catch (error) {
      if (!isFromBroker(error)) throw error;
      outcome = Promise.reject(error);
    }
    callBack(
      outcome.then((result) => (result === undefined ? [] : [result])),
      callback,
    );
  };

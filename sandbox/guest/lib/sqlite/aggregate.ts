import { withLength } from "../../../sqlite/messages.ts";

type Step = (accumulator: unknown, ...args: unknown[]) => unknown;

interface AggregateOptions {
  start?: unknown;
  step?: unknown;
  inverse?: unknown;
  result?: unknown;
}

/**
 * An accumulator can be any value, such as a Set, so it stays in the guest, and SQLite holds only its number. Options
 * that are invalid pass through unchanged, for Node to refuse.
 */
export function keepAccumulatorsHere(options: AggregateOptions): AggregateOptions {
  const { start, step, inverse, result } = Object(options) as AggregateOptions;
  if (start === undefined || typeof step !== "function") return options;
  const accumulators = new Map<unknown, unknown>();
  /** SQLite asks for the result even after a step has failed, and Node would then forget the step's error. */
  const failures = new Map<unknown, unknown>();
  let lastId = 0;
  const wrap = (change: Step): Step =>
    withLength((id, ...args) => {
      try {
        accumulators.set(id, change(accumulators.get(id), ...args));
        return id;
      } catch (error) {
        failures.set(id, error);
        throw error;
      }
    }, change.length);
  return {
    ...options,
    start() {
      accumulators.set(++lastId, typeof start === "function" ? start() : start);
      return lastId;
    },
    step: wrap(step as Step),
    inverse: typeof inverse === "function" ? wrap(inverse as Step) : inverse,
    result(id: unknown) {
      const accumulator = accumulators.get(id);
      // A window function is asked for its result many times.
      if (inverse === undefined) accumulators.delete(id);
      const failure = failures.get(id);
      if (failures.delete(id)) throw failure;
      return typeof result === "function" ? result(accumulator) : accumulator;
    },
  };
}

// Turns an exception into `undefined` or `false`, for look-ups where failing only means "not found".
import { errorCode } from "./errors.ts";

/** Returns what `work` returns, or `undefined` if it throws. With `codes`, an error with any other code is rethrown. */
export function orUndefined<T>(work: () => T, ...codes: string[]): T | undefined {
  try {
    return work();
  } catch (error) {
    if (codes.length > 0 && !codes.includes(errorCode(error) ?? "")) throw error;
    return undefined;
  }
}

export function succeeds(work: () => unknown): boolean {
  return orUndefined(() => [work()]) !== undefined;
}

export const tryParseJson = (text: string): unknown => orUndefined(() => JSON.parse(text));

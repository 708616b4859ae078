import { addAbortListener } from "node:events";
import { type Failure, RhoError } from "./errors.ts";

export const CANCELLED: Failure = { code: "cancelled", message: "The agent was stopped." };

export const cancelled = (problem = "The call was cancelled."): RhoError => new RhoError("cancelled", { problem });

/** How long aborted work gets to report how it ended. */
const GRACE_MS = 250;

/** Waits for `work`, but returns `undefined` if it is still running `graceMs` after `signal` aborts. */
export async function unlessAborted<T>(
  work: Promise<T>,
  signal: AbortSignal | undefined,
  graceMs: number = GRACE_MS,
): Promise<T | undefined> {
  if (!signal) return work;
  const { promise: abandoned, resolve } = Promise.withResolvers<undefined>();
  let timer: NodeJS.Timeout | undefined;
  using _listener = addAbortListener(signal, () => {
    if (graceMs === 0) resolve(undefined);
    else timer = setTimeout(resolve, graceMs, undefined);
  });
  try {
    return await Promise.race([work, abandoned]);
  } finally {
    clearTimeout(timer);
  }
}

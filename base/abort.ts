import { addAbortListener } from "node:events";
import type { Failure } from "./errors.ts";

export const CANCELLED: Failure = { code: "cancelled", message: "The agent was stopped." };

/** Long enough for work that heeds its signal to report how it ended. */
const GRACE_MS = 250;

/** Stops waiting for work that ignores its signal, and gives `undefined`. */
export async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T | undefined> {
  if (!signal) return work;
  const { promise: givenUp, resolve } = Promise.withResolvers<undefined>();
  let timer: NodeJS.Timeout | undefined;
  using _listener = addAbortListener(signal, () => {
    timer = setTimeout(resolve, GRACE_MS, undefined);
  });
  try {
    return await Promise.race([work, givenUp]);
  } finally {
    clearTimeout(timer);
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import type { Keeper } from "./keeper.ts";
import type { Head } from "./store/store.ts";

const LOOK_MS = 100;

/** Yields now, and again a moment later, until `signal` aborts. Other processes send no events, so rho looks. */
export async function* ticks(signal: AbortSignal): AsyncGenerator<void> {
  while (!signal.aborted) {
    yield;
    await sleep(LOOK_MS, undefined, { signal }).catch(() => undefined);
  }
}

/** The state as it is, and again whenever any process has changed it. */
export async function* follow({ store }: Keeper, signal: AbortSignal): AsyncGenerator<Head> {
  let seen: Head | undefined;
  for await (const _ of ticks(signal)) {
    if (store.head === seen) continue;
    seen = store.lastHead;
    yield seen;
  }
}

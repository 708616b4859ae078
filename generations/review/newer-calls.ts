// Keeps a review that is on a screen true, while the plugins that it changes are still being called.
import { setTimeout as sleep } from "node:timers/promises";
import { RhoError } from "../../base/errors.ts";
import type { ActiveGeneration } from "../active/active.ts";
import type { Dependencies } from "../dependencies.ts";
import { findProposal } from "../lifecycle/state.ts";
import { requireProposal } from "../lifecycle/transitions.ts";
import type { ReplayDependencies } from "../replay/pair.ts";
import type { ReplayReport } from "../replay/report.ts";
import { withCurrentReplays } from "../replay/waiting.ts";
import { listTroubles, type Troubles } from "./troubles.ts";

const PAUSE_MS = 1000;

export interface Seen {
  digest: string;
  troubles: Troubles;
  /** Looks only at these plugins. */
  only?: string[];
}

const isWorse = (now: Troubles, seen: Troubles): boolean =>
  Object.entries(now).some(([key, calls]) => calls > (seen[key] ?? 0));

/** Replays the calls made since a review was shown, and lists the plugins that they make worse. Throws if it is gone. */
export function findWorse(deps: ReplayDependencies, seen: Seen, signal: AbortSignal): Promise<string[]> {
  const { digest, troubles, only } = seen;
  const compare = ({ head }: ActiveGeneration, reports: ReadonlyMap<string, ReplayReport>): string[] => {
    requireProposal(head, digest);
    return [...reports].flatMap(([plugin, report]) =>
      (only?.includes(plugin) ?? true) && isWorse(listTroubles(plugin, report), troubles) ? plugin : [],
    );
  };
  return withCurrentReplays(deps, compare, { signal });
}

export async function requireNoWorse(deps: ReplayDependencies, seen: Seen, signal: AbortSignal): Promise<void> {
  const worse = await findWorse(deps, seen, signal);
  if (worse.length === 0) return;
  throw new RhoError("stale", {
    problem: `Calls made since the review was shown make the replay of ${worse.join(", ")} worse, so nothing was approved.`,
    remedy: "Read the review again.",
  });
}

/** Yields a text now, and another whenever any process records a call of a waiting plugin, or erases its calls. */
export async function* followCalls({ store }: Dependencies<"store">, signal: AbortSignal): AsyncGenerator<string> {
  let seen: string | undefined;
  for await (const _ of store.followWrites(signal)) {
    const waiting = findProposal(store.head)?.changes.map(({ plugin }) => plugin) ?? [];
    const mark = waiting.length > 0 ? store.records.mark(waiting) : "";
    if (mark === seen) continue;
    seen = mark;
    yield mark;
    // Each change leads to a replay, so a tool that is called in a loop must not cause one for every call.
    await sleep(PAUSE_MS, undefined, { signal }).catch(() => undefined);
  }
}

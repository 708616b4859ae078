// A "run" here is one attempt at a call. After a conflict with another call, this file starts a new run, until the
// writes commit or the call fails. A POST or a program is never repeated.
import { cancelled } from "../../base/abort.ts";
import { toFailure } from "../../base/errors.ts";
import type { Outcome } from "../../sandbox/pool/outcome.ts";
import type { LiveEffects, RetryState } from "./live.ts";

/** Each new run first takes the locks that the earlier ones lacked, so two runs are nearly always enough. */
const MAX_RUNS = 25;

/** These failures aren't retried: they don't come from a conflict, or a retry would take too long. */
const FINAL_CODES = new Set(["cancelled", "timeout", "memory", "busy"]);

/** Makes the outcome of a call that can't be committed, which is not the plugin's fault. */
const failed = (error: unknown, signal: AbortSignal): Outcome => ({
  ok: false,
  error: toFailure(signal.aborted ? cancelled() : error, "state_unwritable"),
  blame: "none",
});

/**
 * `begin` creates the effects for one run. `holdsLocks` tells `run` that it already has locks, and so must not queue
 * for a worker behind calls that may be waiting for those locks.
 */
export async function runAllOrNothing(
  signal: AbortSignal,
  begin: (retry: RetryState) => LiveEffects,
  run: (live: LiveEffects, holdsLocks: boolean) => Promise<Outcome>,
): Promise<Outcome> {
  let wanted: Set<string> | undefined;
  const retry: RetryState = {};
  for (let runs = 1; ; runs++) {
    const live = begin(retry);
    const { transaction } = live;
    const { footprint } = transaction;
    try {
      if (wanted) await footprint.takeFirst(wanted, transaction.waiting(signal));
      const outcome = await run(live, wanted !== undefined);
      footprint.requireNoConflict();
      live.requireCaughtUp();
      if (outcome.ok) await transaction.commit(signal);
      else if (!FINAL_CODES.has(outcome.error.code)) transaction.checkReadings(true);
      // After a ToolError such as "the tests failed", the programs ran properly and a person may have saved files
      // meanwhile, so those changes stay.
      if (!outcome.ok && outcome.error.code === "tool_error") transaction.undoLog?.spareProgramsChanges();
      return outcome;
    } catch (error) {
      const { conflict, isRepeatable } = footprint;
      const { exchanges, notes, setback } = retry;
      const canStartAgain = (isRepeatable && !setback) || exchanges?.canRepeat;
      if (!conflict?.isWorthRetrying || !canStartAgain || signal.aborted || runs === MAX_RUNS)
        return failed((exchanges?.isBehind && setback) || error, signal);
      if (!isRepeatable) retry.setback = conflict.error;
      wanted = footprint.wanted;
      exchanges?.rewind();
      notes?.rewind();
    } finally {
      retry.notes?.flush();
      await live.close();
    }
  }
}

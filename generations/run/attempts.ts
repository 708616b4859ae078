// Runs a build until its writes can be committed, or it fails. Nothing that lasts is done twice.
import { cancelled } from "../../base/abort.ts";
import { toFailure } from "../../base/errors.ts";
import type { Outcome } from "../../sandbox/pool/outcome.ts";
import type { Carried, LiveEffects } from "./live.ts";

/** Each new run first takes the turns that the earlier ones lacked, so nearly always the second is the last. */
export const MAX_RUNS = 25;

/** Endings that a consistent view of files and storage would not have changed, or that took too long to repeat. */
const FINAL_CODES = new Set(["cancelled", "timeout", "memory", "busy"]);

/** A call that can't be committed has failed, and through no fault of the plugin's. */
const failed = (error: unknown, signal: AbortSignal): Outcome => ({
  ok: false,
  error: toFailure(signal.aborted ? cancelled() : error, "state_unwritable"),
  blame: "none",
});

/**
 * `begin` makes the effects for one run. `run` is told whether that holds turns already: it must then not queue for a place
 * behind calls that may be waiting for them.
 */
export async function runAllOrNothing(
  signal: AbortSignal,
  begin: (carried: Carried) => LiveEffects,
  run: (live: LiveEffects, holdsTurns: boolean) => Promise<Outcome>,
): Promise<Outcome> {
  let wanted: Set<string> | undefined;
  const carried: Carried = {};
  for (let runs = 1; ; runs++) {
    const live = begin(carried);
    const { transaction } = live;
    const { footprint } = transaction;
    try {
      if (wanted) await footprint.takeFirst(wanted, transaction.waiting(signal));
      const outcome = await run(live, wanted !== undefined);
      footprint.requireAlive();
      live.requireCaughtUp();
      if (outcome.ok) await transaction.commit(signal);
      else if (!FINAL_CODES.has(outcome.error.code)) transaction.checkReadings(true);
      // Such as "the tests failed". The programs ran as they should, and a person may have saved files meanwhile.
      if (!outcome.ok && outcome.error.code === "tool_error") transaction.undoLog?.spareProgramsChanges();
      return outcome;
    } catch (error) {
      const { conflict, isRepeatable } = footprint;
      const { exchanges, notes, setback } = carried;
      const canStartAgain = (isRepeatable && !setback) || exchanges?.canRepeat;
      if (!conflict?.isWorthRetrying || !canStartAgain || signal.aborted || runs === MAX_RUNS)
        return failed((exchanges?.isBehind && setback) || error, signal);
      if (!isRepeatable) carried.setback = conflict.error;
      wanted = footprint.wanted;
      exchanges?.rewind();
      notes?.rewind();
    } finally {
      carried.notes?.flush();
      await live.close();
    }
  }
}

import type { Recorder } from "../../sandbox/effects/recording.ts";
import type { Outcome } from "../../sandbox/pool/outcome.ts";
import type { Environment } from "../../sandbox/protocol.ts";
import { type CallRecord, toResult } from "../replay/record.ts";
import type { StoredBuild } from "../store/builds.ts";

/** Failures with a cause outside the plugin. They aren't recorded, since a replay wouldn't repeat them. */
const EXTERNAL_FAILURES = new Set([
  "cancelled",
  "timeout",
  "busy",
  "stale",
  "paused",
  "needs_rebuild",
  "too_large",
  "secret_missing",
  "sandbox_unavailable",
  "state_unwritable",
]);

/** Returns `undefined` if the call isn't worth replaying. */
export function createRecord(
  recorder: Recorder,
  { sourceHash, declaration }: StoredBuild,
  outcome: Outcome,
  { tool, input, time, environment }: Pick<CallRecord, "tool" | "input" | "time"> & { environment: Environment },
): CallRecord | undefined {
  if (
    !outcome.ok &&
    (outcome.blame === "load" || (outcome.blame === "none" && EXTERNAL_FAILURES.has(outcome.error.code)))
  )
    return undefined;
  const result = toResult(outcome);
  const crashed = !outcome.ok && outcome.blame === "crash";
  return {
    tool,
    time,
    version: declaration.version,
    sourceHash,
    globs: { read: declaration.permissions.read, write: declaration.permissions.write },
    input,
    world: { ...environment, now: time, clock: outcome.clock },
    ...recorder.recording,
    result,
    crashed,
    heldBytes: recorder.heldBytes + JSON.stringify([input, result]).length,
  };
}

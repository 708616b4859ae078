// Runs a build against a recorded call, with no real effect.

import { toError } from "../../base/errors.ts";
import type { Effects } from "../../sandbox/effects/effects.ts";
import { Playback, type PlaybackOptions } from "../../sandbox/effects/playback.ts";
import type { Outcome } from "../../sandbox/pool/outcome.ts";
import type { Environment, Job } from "../../sandbox/protocol.ts";
import { findRegion } from "../../sandbox/region.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { StoredBuild } from "../store/builds.ts";
import type { CallRecord } from "./record.ts";

export interface Attempt extends Disposable {
  outcome: Outcome;
  playback: Playback;
  tookMs: number;
}

export const isLate = ({ outcome }: Attempt): boolean => !outcome.ok && outcome.error.code === "timeout";

export interface AttemptOptions extends PlaybackOptions {
  /** They run in turn, until one fails. With none, the attempt succeeds, as a call does that no gate guards. */
  jobs: Job[];
  /** Replaces parts of the recorded time and randomness. */
  environment?: Partial<Environment>;
  /** Keeps the isolate for the build's next attempt. The caller must drop it with `sandbox.forget`. */
  warm?: boolean;
  signal?: AbortSignal;
}

/** Throws if it is cancelled, or if the sandbox can't run anything. */
export async function attempt(
  sandbox: Sandbox,
  build: StoredBuild,
  record: CallRecord,
  { jobs, environment: changes, warm, signal, ...playbackOptions }: AttemptOptions,
): Promise<Attempt> {
  const playback = new Playback(build.declaration, sandbox.bounds, record, playbackOptions);
  const effects: Effects = { handlerFor: (kind) => kind.replay(playback), note: () => undefined };
  // Older records have no locale or time zone. Their calls ran with the defaults of an empty environment.
  const environment = { ...record.world, region: record.world.region ?? findRegion({}), ...changes };
  // `nested` skips the queue for a worker. A crash's replay needs that: every busy worker may be waiting on the crash.
  const options = { approved: false, nested: !warm, warm, environment, signal };
  const startedAt = performance.now();
  let outcome: Outcome = { ok: true, output: null };
  const dispose = (): void => playback[Symbol.dispose]();
  try {
    for (const job of jobs) {
      outcome = await (job.type === "tool"
        ? sandbox.runTool(build, job.name, record.input, effects, options)
        : sandbox.run(build, job, record.input, effects, options));
      if (!outcome.ok) break;
    }
    if (!outcome.ok && (signal?.aborted || outcome.error.code === "sandbox_unavailable")) throw toError(outcome.error);
  } catch (error) {
    dispose();
    throw error;
  }
  return { outcome, playback, tookMs: performance.now() - startedAt, [Symbol.dispose]: dispose };
}

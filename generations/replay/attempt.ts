// Runs a build against a recorded call, with no real effect.

import { toError } from "../../base/errors.ts";
import { withRecorder } from "../../sandbox/effects/effects.ts";
import { Playback, Recorder, type SideEffects } from "../../sandbox/effects/recording.ts";
import type { StorageView } from "../../sandbox/effects/storage/draft.ts";
import { MAX } from "../../sandbox/limits.ts";
import type { Outcome } from "../../sandbox/pool/outcome.ts";
import type { Job } from "../../sandbox/protocol.ts";
import { findRegion } from "../../sandbox/region.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { StoredBuild } from "../store/builds.ts";
import { clipDetail, type Difference } from "./compare.ts";
import type { CallRecord } from "./record.ts";

export interface Attempt {
  outcome?: Outcome;
  deeds: SideEffects;
  /** Set if the replay couldn't show what the build would really do, and says why. */
  obstacle?: Difference;
}

export interface AttemptOptions {
  /** The default is the recorded call's tool. */
  job?: Job;
  /** Storage to read in place of what the recorded call saw. It is never written. */
  storage?: StorageView;
  /** Keeps the isolate for the build's next attempt. The caller must drop it with `sandbox.forget`. */
  warm?: boolean;
  signal?: AbortSignal;
}

/** Throws if it is cancelled, or if the sandbox can't run anything. */
export async function attempt(
  sandbox: Sandbox,
  build: StoredBuild,
  record: CallRecord,
  { job = { type: "tool", name: record.tool }, storage, warm, signal }: AttemptOptions,
): Promise<Attempt> {
  const playback = new Playback(build.declaration, sandbox.bounds, record, storage);
  const recorder = new Recorder(sandbox.bounds.root, MAX.sentBytes);
  const effects = withRecorder({ handlerFor: (kind) => kind.replay(playback), note: () => undefined }, recorder);
  const tool = job.type === "tool" ? build.declaration.tools.find(({ name }) => name === job.name) : undefined;
  if (job.type === "tool" && !tool)
    return { deeds: recorder.recording.deeds, obstacle: { in: "output", text: `the tool ${job.name} is gone` } };
  // Older records have no locale or time zone. Their calls ran with the defaults of an empty environment.
  const region = record.world.region ?? findRegion({});
  // `nested` skips the queue for a worker. A crash's replay needs that: every busy worker may be waiting on the crash.
  const options = { approved: false, nested: !warm, warm, environment: { ...record.world, region }, signal };
  const outcome = await (tool
    ? sandbox.runTool(build, tool.name, record.input, effects, options)
    : sandbox.run(build, job, record.input, effects, options));
  if (!outcome.ok && (signal?.aborted || outcome.error.code === "sandbox_unavailable")) throw toError(outcome.error);
  const { unreplayable, unrecorded } = playback;
  const text = unreplayable
    ? `it is not replayable, since a replay can't ${clipDetail(unreplayable)}`
    : unrecorded && `it needs what the recorded call didn't do: ${clipDetail(unrecorded)}`;
  return { outcome, deeds: recorder.recording.deeds, obstacle: text ? { in: "unrecorded", text } : undefined };
}

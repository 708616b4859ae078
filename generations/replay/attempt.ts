// Runs a build in the world of a recorded call, with no real effect.

import { toError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Answer } from "../../sandbox/effects/effects.ts";
import type { StorageEffect } from "../../sandbox/effects/requests.ts";
import { StorageDraft, type StorageView } from "../../sandbox/effects/storage/draft.ts";
import { MAX } from "../../sandbox/limits.ts";
import type { Outcome } from "../../sandbox/pool/outcome.ts";
import type { Job, Payload } from "../../sandbox/protocol.ts";
import { findRegion } from "../../sandbox/region.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { StoredBuild } from "../store/builds.ts";
import { clipped, type Difference } from "./compare.ts";
import type { CallRecord, SideEffects } from "./record.ts";
import { RecordedWorld } from "./recorded-world.ts";
import { Recorder } from "./recorder.ts";

export interface Attempt {
  outcome?: Outcome;
  deeds: SideEffects;
  /** Why the outcome says nothing of what the build would really do. */
  obstacle?: Difference;
}

export interface AttemptOptions {
  /** The default is the recorded call's tool. */
  job?: Job;
  /** Takes the place of what the call saw of storage. It is only read. */
  storage?: StorageView;
  /** Keeps the isolate for the build's next attempt. The caller forgets it. */
  warm?: boolean;
  signal?: AbortSignal;
}

class WorldWithStorage extends RecordedWorld {
  readonly #draft: StorageDraft;

  constructor(storage: StorageView, ...recorded: ConstructorParameters<typeof RecordedWorld>) {
    super(...recorded);
    this.#draft = new StorageDraft(storage);
  }

  override async storage(effect: StorageEffect, payload: Payload | undefined): Promise<Answer> {
    return this.#draft.perform(effect, payload);
  }
}

/** Throws if it is cancelled, or if the sandbox can't run anything. */
export async function attempt(
  sandbox: Sandbox,
  build: StoredBuild,
  record: CallRecord,
  { job = { type: "tool", name: record.tool }, storage, warm, signal }: AttemptOptions,
): Promise<Attempt> {
  const recorded = [record, build.declaration, sandbox.bounds] as const;
  const world = storage ? new WorldWithStorage(storage, ...recorded) : new RecordedWorld(...recorded);
  const recorder = new Recorder(world, sandbox.bounds.root, MAX.sentBytes);
  const tool = job.type === "tool" ? build.declaration.tools.find(({ name }) => name === job.name) : undefined;
  if (job.type === "tool" && !tool)
    return { deeds: recorder.noted.deeds, obstacle: { in: "output", text: `the tool ${job.name} is gone` } };
  // A record that names no region was made in a worker with an empty environment.
  const region = record.world.region ?? findRegion({});
  // It takes no place among the calls: those that hold them all may be waiting for the call whose crash this replays.
  const options = { approved: false, nested: !warm, warm, world: { ...record.world, region }, signal };
  const run = (input: Json): Promise<Outcome> => sandbox.run(build, job, input, recorder, options);
  const valid = tool && (await sandbox.validate(build, tool.parameters, record.input, options));
  const outcome = !valid ? await run(record.input) : valid.ok ? await run(valid.output) : valid;
  if (!outcome.ok && (signal?.aborted || outcome.error.code === "sandbox_unavailable")) throw toError(outcome.error);
  const text = `it needs what the recorded call didn't do: ${clipped(world.unrecorded ?? "")}`;
  return { outcome, deeds: recorder.noted.deeds, obstacle: world.unrecorded ? { in: "unrecorded", text } : undefined };
}

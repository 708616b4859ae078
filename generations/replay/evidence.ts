// Replays a crashed call with the earlier build or with earlier storage, to learn whether a revert would help.

import { isObject, type Json } from "../../base/json.ts";
import { emptyRecording } from "../../sandbox/effects/recording.ts";
import type { StorageView } from "../../sandbox/effects/storage/draft.ts";
import type { Job } from "../../sandbox/protocol.ts";
import { newSeed, type Sandbox } from "../../sandbox/sandbox.ts";
import { type Evidence, isJudged } from "../lifecycle/crashes.ts";
import { getSlot } from "../lifecycle/state.ts";
import type { StoredBuild } from "../store/builds.ts";
import { COPIES_KEPT } from "../store/copies.ts";
import type { Store } from "../store/store.ts";
import { type Attempt, attempt } from "./attempt.ts";
import type { CallRecord } from "./record.ts";
import { listJobs } from "./subjects.ts";

export interface CrashedCall {
  job: Job;
  input: Json;
  /** Absent for a gate or a subscriber, and for a tool's call that nothing recorded. */
  record?: CallRecord;
  signal?: AbortSignal;
}

/** Makes a record for a call of which only the input is known. Replaying it works only if it asks for no effect. */
function recordInputOnly(sandbox: Sandbox, { sourceHash, declaration }: StoredBuild, input: Json): CallRecord {
  return {
    tool: "",
    time: Date.now(),
    version: declaration.version,
    sourceHash,
    globs: declaration.permissions,
    input,
    world: { seed: newSeed(), region: sandbox.region },
    ...emptyRecording(),
    result: { ok: true, output: null },
    crashed: true,
  };
}

const crashes = async (running: Promise<Attempt>): Promise<boolean> => {
  using attempted = await running;
  const { outcome, playback } = attempted;
  return !playback.obstacle && !outcome.ok && outcome.blame !== "none";
};

/** Finds the jobs of another build that match the crashed one. Its gates and subscribers may be in another order. */
function findMatchingJobs(other: StoredBuild, build: StoredBuild, { job, input }: CrashedCall): Job[] {
  if (job.type === "tool") return listJobs(other.declaration, { kind: "tool", tool: job.name });
  if (job.type === "gate")
    return listJobs(other.declaration, { kind: "gate", tool: isObject(input) ? String(input.tool) : "" });
  if (job.type !== "event") return [job];
  const eventType = build.declaration.subscriptions[job.index]?.type;
  return eventType === undefined ? [] : listJobs(other.declaration, { kind: "subscriber", tool: eventType });
}

/** If the build was replaced and later restored, and its storage changed in between, returns those two generations. */
function findAbsence(store: Store, build: StoredBuild): { left: number; returned: number } | undefined {
  const plugin = build.declaration.name;
  const newestFirst = store.history.changesTo(plugin).slice(0, COPIES_KEPT + 1);
  const isHere = newestFirst.map(({ sourceHash }) => sourceHash === build.sourceHash);
  const lastAway = isHere.indexOf(false);
  const lastHere = isHere.indexOf(true, lastAway + 1);
  const [returned, left] = [newestFirst[lastAway - 1]?.generation, newestFirst[lastHere - 1]?.generation];
  return returned && left && store.copies.changedBetween(plugin, left, returned) ? { left, returned } : undefined;
}

export async function gatherEvidence(
  store: Store,
  sandbox: Sandbox,
  build: StoredBuild,
  call: CrashedCall,
): Promise<Evidence> {
  const plugin = build.declaration.name;
  const slot = getSlot(store.head, plugin);
  if (!isJudged(slot, build.id)) return {};
  const { signal } = call;
  const record = call.record ?? recordInputOnly(sandbox, build, call.input);

  const absence = slot.isStorageSettled ? undefined : findAbsence(store, build);
  if (absence) {
    const crashesWith = (storage: StorageView): Promise<boolean> =>
      crashes(attempt(sandbox, build, record, { jobs: [call.job], storage, signal }));
    const today = store.storage.view(plugin);
    const copy = (generation: number): StorageView => store.copies.view(plugin, generation, today);
    const isStorageAtFault =
      !(await crashesWith(copy(absence.left))) &&
      (await crashesWith(copy(absence.returned))) &&
      (await crashesWith(today));
    if (isStorageAtFault) return { readsStorageOf: absence.left - 1 };
  }

  const earlier = slot.health.state === "probation" ? store.builds.find(slot.earlier.at(-1)?.build.id) : undefined;
  if (!earlier) return {};
  for (const job of findMatchingJobs(earlier, build, call)) {
    if (await crashes(attempt(sandbox, earlier, record, { jobs: [job], signal }))) return { sharedWith: earlier.id };
  }
  return {};
}

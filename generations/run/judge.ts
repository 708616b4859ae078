import type { Failure } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { clip } from "../../base/text.ts";
import type { FailedOutcome, Outcome } from "../../sandbox/pool/outcome.ts";
import type { Job } from "../../sandbox/protocol.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { GenerationManager } from "../active/manager.ts";
import { type Crash, type Emitter, reportFailure } from "../events.ts";
import { type Ended, type Evidence, judge, type Regained, whyKept } from "../lifecycle/crashes.ts";
import { CRASHES_TO_REVERT, type Verdict } from "../lifecycle/health.ts";
import type { Step } from "../lifecycle/state.ts";
import { clipDetail } from "../replay/compare.ts";
import { gatherEvidence } from "../replay/evidence.ts";
import type { CallRecord } from "../replay/record.ts";
import { describeGrant, grantsAdded, grantsOf } from "../review/grants.ts";
import { type Builds, type StoredBuild, unlessCorrupt } from "../store/builds.ts";
import type { Store } from "../store/store.ts";

const MAX_INPUT_CHARS = 16_384;

export interface Run {
  /** A tool's name, or what else of the plugin's was running. */
  in: string;
  input: Json;
  /** What it counts as if it succeeded. */
  success: Verdict | undefined;
  /** What was running, for a crash to be replayed. */
  job?: Job;
  /** A tool's call as it was recorded. */
  record?: CallRecord;
  signal?: AbortSignal;
}

export interface JudgeContext {
  store: Store;
  manager: GenerationManager;
  /** For replaying a crash. */
  sandbox: Sandbox;
  events: Emitter;
  displayPath(file: string): string;
}

const findRegained =
  (builds: Builds): Regained =>
  (from, to) => {
    const fallback = builds.find(to.id);
    if (!fallback) return ["run from a stored copy that is damaged"];
    return grantsAdded(grantsOf(builds.find(from.id)?.declaration), grantsOf(fallback.declaration)).map(describeGrant);
  };

function createCrash(
  { store, displayPath }: JudgeContext,
  build: StoredBuild,
  { error, place }: FailedOutcome,
  run: Run,
): Crash {
  const { name: plugin, version } = build.declaration;
  // The input is redacted before it is cut, since half of a secret can't be recognised later.
  const { input } = store.lastHead.redactor.json({ input: run.input });
  const json = JSON.stringify(input);
  const lines = place && unlessCorrupt(() => build.sources())?.[place.file]?.split("\n");
  const at = place && {
    file: displayPath(place.file),
    line: place.line,
    source: clipDetail(lines?.[place.line - 1]?.trim() ?? ""),
  };
  const kept = json.length > MAX_INPUT_CHARS ? clip(json, MAX_INPUT_CHARS) : input;
  return { time: Date.now(), plugin, version, in: run.in, error, ...at, input: kept };
}

function describe({ plugin, version, error, file, line, source }: Crash): string {
  const place = file ? `\n  at ${file}:${line}${source ? `: ${source}` : ""}` : "";
  return `${plugin} ${version} crashed: ${error.message}${place}`;
}

/** `undefined` if a cancellation cut the replays short. One that can't run for another reason has shown nothing. */
async function weigh(
  { store, sandbox, events }: JudgeContext,
  build: StoredBuild,
  { job, ...call }: Run,
): Promise<Evidence | undefined> {
  try {
    return job ? await gatherEvidence(store, sandbox, build, { job, ...call }) : {};
  } catch (error) {
    if (call.signal?.aborted) return undefined;
    reportFailure(events, `replaying a crash of ${build.declaration.name}`, error);
    return {};
  }
}

/** Emits what a crash led to, and returns the same in words for the caller. */
function announce({ manager, events }: JudgeContext, { plugin, version }: Crash, step: Step | undefined): string[] {
  const slot = step?.slots.get(plugin);
  if (step?.cause) return [`It was ${step.cause.reason}.`];
  if (!slot) return [];
  const kept = slot.suspended ? undefined : whyKept(slot);
  if (kept && slot.health.crashes === CRASHES_TO_REVERT) events.emit("plugin.kept", { plugin, version, reason: kept });
  const paused = manager.active().paused(plugin, Date.now());
  if (paused) events.emit("plugin.paused", { plugin, reason: paused });
  return [...(kept ? [kept] : []), ...(paused ? [`It is now paused. ${paused}`] : [])];
}

/** Counts a run towards its build's health. For a crash, it returns the failure with its place and what came of it. */
export async function settle(
  context: JudgeContext,
  build: StoredBuild,
  outcome: Outcome,
  run: Run,
): Promise<Failure | undefined> {
  const plugin = build.declaration.name;
  const ended = (verdict: Verdict, message?: string): Ended => ({
    plugin,
    buildId: build.id,
    verdict,
    now: Date.now(),
    message,
  });
  const { store, manager, events } = context;
  const regained = findRegained(store.builds);
  const failed = (error: unknown): undefined => reportFailure(events, `counting a call of ${plugin}`, error);

  if (outcome.ok || outcome.blame === "none") {
    const isToolError = !outcome.ok && outcome.error.code === "tool_error" && run.success !== undefined;
    const verdict = outcome.ok ? run.success : isToolError ? "toolError" : undefined;
    // A proven build that does well changes nothing, and writes nothing.
    if (verdict && judge(store.lastHead, ended(verdict), regained)) {
      await manager.commit((head) => judge(head, ended(verdict), regained), { durable: false }).catch(failed);
    }
    return undefined;
  }

  const crash = createCrash(context, build, outcome, run);
  const { time: _, ...event } = crash;
  const verdict = outcome.blame;
  events.emit("plugin.crashed", event);
  await store.journal.flush(); // Whoever fixes this will want its logs and its record.
  const evidence = await weigh(context, build, run);
  const committed = await manager
    .commit((head) => {
      store.journal.addCrash(crash);
      return evidence && judge(head, { ...ended(verdict, crash.error.message), ...evidence }, regained);
    })
    .catch(failed);
  const message = [describe(crash), ...announce(context, crash, committed?.step)].join("\n");
  return { code: crash.error.code === "corrupt" ? "crashed" : crash.error.code, message };
}

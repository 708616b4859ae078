// Counts each run towards its build's health, and reports a crash and what it led to.
import type { Result } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { clipJson } from "../../base/text.ts";
import type { FailedOutcome, Outcome } from "../../sandbox/pool/outcome.ts";
import type { Job } from "../../sandbox/protocol.ts";
import type { Dependencies } from "../dependencies.ts";
import { type Crash, reportFailure } from "../events.ts";
import { type Evidence, judge, type ListRegainedPermissions, whyKept } from "../lifecycle/crashes.ts";
import { CRASHES_TO_REVERT, type Verdict } from "../lifecycle/health.ts";
import type { Step } from "../lifecycle/state.ts";
import { gatherEvidence } from "../replay/evidence.ts";
import type { CallRecord } from "../replay/record.ts";
import { clipDetail } from "../replay/values.ts";
import { describeGrant, findAddedGrants, listGrants } from "../review/grants.ts";
import { type Builds, type StoredBuild, unlessCorrupt } from "../store/builds.ts";
import type { Head } from "../store/head.ts";

const MAX_INPUT_CHARS = 16_384;

export interface FinishedRun {
  /** The part of the plugin that ran: a tool's name, "gate", "subscriber" or "its schema". */
  in: string;
  input: Json;
  /** What a success counts as. It is `undefined` where success shouldn't affect the build's health. */
  success: Verdict | undefined;
  /** The job that ran, so that a crash can be replayed. */
  job?: Job;
  /** A tool's call as it was recorded. */
  record?: CallRecord;
  signal?: AbortSignal;
}

export type JudgeContext = Dependencies<"store" | "manager" | "folder" | "sandbox" | "events">;

const findRegained =
  (builds: Builds): ListRegainedPermissions =>
  (from, to) => {
    const fallback = builds.find(to.id);
    if (!fallback) return ["run from a stored copy that is damaged"];
    return findAddedGrants(listGrants(builds.find(from.id)?.declaration), listGrants(fallback.declaration)).map(
      describeGrant,
    );
  };

function createCrash(
  { store, folder }: JudgeContext,
  build: StoredBuild,
  { error, place }: FailedOutcome,
  run: FinishedRun,
): Crash {
  const { name: plugin, version } = build.declaration;
  // The input is redacted before it is cut, since half of a secret can't be recognised later.
  const { input } = store.lastHead.redactor.json({ input: run.input });
  const lines = place && unlessCorrupt(() => build.sources())?.[place.file]?.split("\n");
  const at = place && {
    file: folder.displayPath(place.file),
    line: place.line,
    source: clipDetail(lines?.[place.line - 1]?.trim() ?? ""),
  };
  return { time: Date.now(), plugin, version, in: run.in, error, ...at, input: clipJson(input, MAX_INPUT_CHARS) };
}

function describeCrash({ plugin, version, error, file, line, source }: Crash): string {
  const place = file ? `\n  at ${file}:${line}${source ? `: ${source}` : ""}` : "";
  return `${plugin} ${version} crashed: ${error.message}${place}`;
}

/** Returns `undefined` if the call was cancelled meanwhile. Any other failed replay just gives no evidence. */
async function replayCrash(
  { store, sandbox, events }: JudgeContext,
  build: StoredBuild,
  { job, ...call }: FinishedRun,
): Promise<Evidence | undefined> {
  try {
    return job ? await gatherEvidence(store, sandbox, build, { job, ...call }) : {};
  } catch (error) {
    if (call.signal?.aborted) return undefined;
    reportFailure(events, `replaying a crash of ${build.declaration.name}`, error);
    return {};
  }
}

/** Emits the events for what a crash led to, and returns sentences that tell the caller the same. */
function reportConsequences(
  { manager, events }: JudgeContext,
  { plugin, version }: Crash,
  step: Step | undefined,
): string[] {
  const slot = step?.slots.get(plugin);
  if (step?.cause) return [`It was ${step.cause.reason}.`];
  if (!slot) return [];
  const kept = slot.suspended ? undefined : whyKept(slot);
  if (kept && slot.health.crashes === CRASHES_TO_REVERT) events.emit("plugin.kept", { plugin, version, reason: kept });
  const paused = manager.active().paused(plugin, Date.now());
  if (paused) events.emit("plugin.paused", { plugin, reason: paused });
  return [...(kept ? [kept] : []), ...(paused ? [`It is now paused. ${paused}`] : [])];
}

/** Counts a run towards its build's health. A crash's message gains its source line, and any revert or pause. */
export async function judgeRun(
  context: JudgeContext,
  build: StoredBuild,
  outcome: Outcome,
  run: FinishedRun,
): Promise<Result> {
  const plugin = build.declaration.name;
  const { store, manager, events } = context;
  const decide = (head: Head, verdict: Verdict, crash?: Evidence & { message: string }): Step | undefined =>
    judge(head, { plugin, buildId: build.id, verdict, now: Date.now(), ...crash }, findRegained(store.builds));
  const failed = (error: unknown): undefined => reportFailure(events, `counting a call of ${plugin}`, error);

  if (outcome.ok || outcome.blame === "none") {
    const isToolError = !outcome.ok && outcome.error.code === "tool_error" && run.success !== undefined;
    const verdict = outcome.ok ? run.success : isToolError ? "toolError" : undefined;
    // The cached state is tried first. A proven build's success changes nothing, and so needs no transaction.
    if (verdict && decide(store.lastHead, verdict))
      await manager.commit((head) => decide(head, verdict), { durable: false }).catch(failed);
    return outcome;
  }

  const crash = createCrash(context, build, outcome, run);
  const { time: _, ...event } = crash;
  const verdict = outcome.blame;
  events.emit("plugin.crashed", event);
  await store.journal.flush(); // Stores the call's logs and record now, for whoever debugs the crash.
  const evidence = await replayCrash(context, build, run);
  const committed = await manager
    .commit((head) => {
      store.journal.addCrash(crash);
      return evidence && decide(head, verdict, { message: crash.error.message, ...evidence });
    })
    .catch(failed);
  const message = [describeCrash(crash), ...reportConsequences(context, crash, committed?.step)].join("\n");
  return { ok: false, error: { code: crash.error.code === "corrupt" ? "crashed" : crash.error.code, message } };
}

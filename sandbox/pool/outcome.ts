// Turns the way in which a job ended into its outcome: an output, or an error and who is to blame for it.
import { formatBytes } from "../../base/bytes.ts";
import { type Failure, toFailure } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { findLoadLimitMs, type Runnable } from "../build.ts";
import { byteSize } from "../frames.ts";
import { parseGuestJson } from "../json.ts";
import { MAX } from "../limits.ts";
import { createPlaceFinder, type Place } from "../place.ts";
import type { ClockReading, Job } from "../protocol.ts";
import { findViewFault } from "../view.ts";
import type { JobResult } from "./supervisor.ts";

export type Outcome = { clock?: ClockReading[] } & ({ ok: true; output: Json } | FailedOutcome);

export interface FailedOutcome {
  ok: false;
  error: Failure;
  /** `crash` counts against the build. `load` is a crash while the plugin was loading, before the call began. */
  blame: "none" | "crash" | "load";
  place?: Place;
}

/** The error codes that a guest may report. Any other, such as ENOENT, becomes `tool_error`. */
const ERROR_CODES = new Set([
  ...["invalid_input", "unknown_tool", "denied", "vetoed", "needs_approval", "crashed", "timeout", "memory"],
  ...["too_large", "busy", "paused", "cancelled", "secret_missing", "exec_unavailable"],
]);
const CRASH_CODES = new Set(["timeout", "memory", "too_large"]);
const LOAD_CODES = new Set(["no_export", "invalid_declaration"]);
const RESULT_TOO_LARGE: Failure = {
  code: "too_large",
  message: `The result is over the limit of ${formatBytes(MAX.outputBytes)}. Return less, or write it to a file.`,
};

export const blamelessFailure = (error: unknown): FailedOutcome => ({
  ok: false,
  error: toFailure(error, "sandbox_unavailable"),
  blame: "none",
});

function explain({ status, code, message }: JobResult, build: Runnable, loading: boolean): Failure {
  const { timeoutMs, memoryMb } = build.declaration.limits;
  if (status === "error") {
    if (code === "cancelled") return { code, message: "The call was cancelled." };
    if (code === "timeout" && message === undefined) {
      const problem = `The call spent its ${timeoutMs} ms mostly waiting for a server, a program, a tool or storage.`;
      return { code, message: `${problem} Try again, or raise limits.timeoutMs.` };
    }
    return { code: code && ERROR_CODES.has(code) ? code : "tool_error", message: message ?? "" };
  }
  if (code === "timeout") {
    const remedy = loading
      ? "Move the work into a tool's run."
      : "Look for an endless loop, or raise limits.timeoutMs.";
    return {
      code,
      message: `It ran past its limit of ${loading ? findLoadLimitMs(build.bundle()) : timeoutMs} ms. ${remedy}`,
    };
  }
  if (code === "memory") {
    return { code, message: `It ran past its limit of ${memoryMb} MB. Hold less at once, or raise limits.memoryMb.` };
  }
  if (code === "too_large" && message === undefined) return { ...RESULT_TOO_LARGE };
  const isKnown = code !== undefined && (CRASH_CODES.has(code) || (loading && LOAD_CODES.has(code)));
  return { code: isKnown ? code : "crashed", message: message ?? "It ended without a result." };
}

export function toOutcome(result: JobResult, build: Runnable, loading: boolean): Outcome {
  const { status, output, stack, clock } = result;
  if (status === "ok") {
    try {
      if (byteSize(output) <= MAX.outputBytes) return { ok: true, output: parseGuestJson(String(output)), clock };
      return { ok: false, error: { ...RESULT_TOO_LARGE }, blame: "crash" };
    } catch (error) {
      return { ok: false, error: toFailure(error, "crashed"), blame: "crash" };
    }
  }
  const error = explain(result, build, loading);
  const blame = error.code === "cancelled" ? "none" : loading ? "load" : status === "crash" ? "crash" : "none";
  return { ok: false, error, blame, clock, place: stack ? createPlaceFinder(build.bundle())(stack) : undefined };
}

/** Turns a success into a crash if the tool has `screen: true` and its output is not a view, even in an example. */
export function checkScreenOutput(outcome: Outcome, { declaration: { tools = [] } }: Runnable, job: Job): Outcome {
  if (!outcome.ok || job.type !== "tool" || !tools.some(({ name, screen }) => screen && name === job.name))
    return outcome;
  const toolNames = tools.map(({ name }) => name);
  const fault = findViewFault(outcome.output, toolNames);
  if (fault === undefined) return outcome;
  const message = `A screen must return a view, but this output is not one: ${fault}. The plugin guide has the shapes.`;
  return { ok: false, error: { code: "crashed", message }, blame: "crash", clock: outcome.clock };
}

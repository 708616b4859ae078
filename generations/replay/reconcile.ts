// Decides what stands when the builds differ on the record, but agree side by side on today's project.
import { isDeepStrictEqual } from "node:util";
import { isObject } from "../../base/json.ts";
import type { Attempt } from "./attempt.ts";
import { byVerdict } from "./report.ts";
import { type Mismatch, saying } from "./values.ts";

/** One run of each build, and how they differ. */
export interface Round {
  before: Attempt;
  after: Attempt;
  mismatches: Mismatch[];
  /** Set if the active build couldn't run the call either. */
  isUnusable: boolean;
}

/** Yields a pattern such as ".files[].name" for each part of a value that is not empty, zero, false or null. */
function* listFilled(value: unknown, pattern = ""): Generator<string> {
  if (Array.isArray(value)) for (const item of value) yield* listFilled(item, `${pattern}[]`);
  else if (isObject(value))
    for (const [key, field] of Object.entries(value))
      yield* listFilled(field, `${pattern}.${/^\w+$/.test(key) ? key : "*"}`);
  else if (value) yield pattern;
}

function describeWork({ outcome, playback }: Attempt): Set<string> {
  const work = {
    output: outcome.ok && outcome.output,
    files: !playback.files.overlay.isEmpty,
    storage: playback.storage.writes.size,
  };
  return new Set(listFilled(work));
}

const listRequests = ({ playback }: Attempt): string[] => playback.actions.map(({ key }) => key).sort();

/** Whether the active build finds less to do today, such as no uncommitted change. Agreeing on that shows little. */
function isTodayPoorer(first: Round, last: Round): boolean {
  const { doubted } = first.after.playback;
  const onlyReordersFlags =
    doubted.size === 1 &&
    doubted.has("programs") &&
    isDeepStrictEqual(listRequests(last.before), listRequests(last.after));
  return !onlyReordersFlags && !describeWork(first.before).isSubsetOf(describeWork(last.before));
}

/** A build that reads other things than the active one was given another state of the project, so it may well differ. */
function readsAllThatWasRecorded({ before, after }: Round): boolean {
  return before.playback.taken
    .keys()
    .every((key) => after.playback.taken.has(key) || !/^(read|seek|run|get|ask)/.test(key));
}

const OTHER_REASON = saying(
  "unknown",
  "decision",
  "it still vetoes, but for another reason, which it finds in today's project",
);

/** A gate that has lost its reason to veto may find another in a file that has changed since. */
export function findOtherReason({ before, after, mismatches }: Round): Mismatch[] {
  const [was, is] = [before.outcome, after.outcome];
  const isInDoubt = mismatches.length === 0 && after.playback.doubted.size > 0;
  return isInDoubt && !was.ok && !is.ok && was.error.message !== is.error.message ? [OTHER_REASON] : [];
}

export function reconcile(first: Round, last: Round): Mismatch[] {
  if (first === last || last.mismatches.some(({ verdict }) => verdict === "different")) return last.mismatches;
  const { before, after } = first;
  const hasCrashed = before.outcome.ok && !after.outcome.ok && after.outcome.blame !== "none";
  const mayBeReal = hasCrashed || last.isUnusable || readsAllThatWasRecorded(first) || isTodayPoorer(first, last);
  const doubts = first.mismatches
    .filter(({ verdict }) => mayBeReal && verdict === "different")
    .map((one): Mismatch => {
      const text = `${one.text}, on the recorded data with its gaps filled from today's, but not on today's alone`;
      return { ...one, verdict: "unknown", summary: `${one.summary}, on the recorded data`, text };
    });
  return [...doubts, ...last.mismatches].sort(byVerdict);
}

// Decides what stands when the builds differ on the record, but agree side by side on today's project.
import type { Result } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import type { Attempt } from "./attempt.ts";
import { haveSameWords, mayAskForOtherData } from "./queries.ts";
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

/** Yields each value inside a value, by lines, with a pattern for its place, such as ".files[].name". */
function* listLeaves(value: unknown, pattern = ""): Generator<[pattern: string, leaf: unknown]> {
  if (Array.isArray(value)) for (const item of value) yield* listLeaves(item, `${pattern}[]`);
  else if (isObject(value))
    for (const [key, field] of Object.entries(value))
      yield* listLeaves(field, `${pattern}.${/^\w+$/.test(key) ? key : "*"}`);
  else for (const leaf of typeof value === "string" ? value.split("\n") : [value]) yield [pattern, leaf];
}

/** Lists the parts of a value that are not empty, zero, false or null. */
const listFilled = (value: unknown): [pattern: string, leaf: unknown][] => [
  ...listLeaves(value).filter(([, leaf]) => leaf),
];

/** Names each kind of thing that a run found or did. */
function describeWork({ outcome, playback: { files, storage } }: Attempt): Set<string> {
  const work = { output: outcome.ok && outcome.output, files: !files.overlay.isEmpty, storage: storage.writes.size };
  return new Set(listFilled(work).map(([pattern]) => pattern));
}

/** Whether the active build finds less to do today, such as no uncommitted change. Agreeing on that shows little. */
function isTodayPoorer(first: Round, last: Round): boolean {
  const { doubted } = first.after.playback;
  const isRespelt =
    doubted.size === 1 &&
    doubted.has("programs") &&
    haveSameWords(last.before.playback.queries, last.after.playback.queries);
  return !isRespelt && !describeWork(first.before).isSubsetOf(describeWork(last.before));
}

/** A new filter drops nothing once the files or rows that it would have dropped from the recorded result are gone. */
function mayFilterWhatIsGone(recorded: Result, { before, after }: Round): boolean {
  const { outcome, playback } = before;
  if (playback.consulted.size === 0 || !mayAskForOtherData(playback.queries, after.playback.queries)) return false;
  const [then, today] = [recorded, outcome].map((result) => listFilled(result.ok && result.output).map(String));
  return !new Set(then).isSubsetOf(new Set(today));
}

const POORER = saying(
  "unknown",
  "unrecorded",
  "today's project no longer has what this call found",
  "both versions agree on today's project, but that no longer has what this call found",
);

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

/** `first` is the round on the record, and `last` may be the same one. */
export function reconcile(recorded: Result, first: Round, last: Round): Mismatch[] {
  const { mismatches, isUnusable } = last;
  // The values that these quote are not those that the call once gave.
  if (mismatches.some(({ verdict }) => verdict === "different"))
    return first === last ? mismatches : mismatches.map((one) => ({ ...one, text: `on today's project, ${one.text}` }));
  if (isUnusable) return mismatches;

  const { before, after } = first;
  const hasCrashed = before.outcome.ok && !after.outcome.ok && after.outcome.blame !== "none";
  const mayBeReal = hasCrashed || (readsAllThatWasRecorded(first) && !before.playback.consulted.has("programs"));
  const doubts = first.mismatches
    .filter(({ verdict }) => mayBeReal && verdict === "different")
    .map((one): Mismatch => {
      const text = `${one.text}, on the recorded data with its gaps filled from today's, but not on today's alone`;
      return { ...one, verdict: "unknown", summary: `${one.summary}, on the recorded data`, text };
    });
  const isPoorer = doubts.length === 0 && (isTodayPoorer(first, last) || mayFilterWhatIsGone(recorded, last));
  return [...(isPoorer ? [POORER] : doubts), ...mismatches].sort(byVerdict);
}

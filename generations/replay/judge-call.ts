// Reaches the verdict on one recorded call. Both builds run on the record, with today's project filling its gaps. If they
// differ and that mixture may be the cause, they run again side by side, on today's project alone.
import { isDeepStrictEqual } from "node:util";
import { findNewPlaceholder } from "../../base/secrets/placeholders.ts";
import type { Source } from "../../sandbox/effects/playback.ts";
import { toBytes } from "../../sandbox/effects/recording.ts";
import { type Attempt, isLate } from "./attempt.ts";
import { describeFailure } from "./compare.ts";
import { summarizeMismatches } from "./findings.ts";
import { discountNoise } from "./noise.ts";
import type { Pair, RunOptions } from "./pair.ts";
import { type Round as Compared, findOtherReason, reconcile } from "./reconcile.ts";
import { type CallRecord, listMissingSources, toResult } from "./record.ts";
import type { Finding, PastCall } from "./report.ts";
import { type Suspect, suspectSlowness } from "./slowness.ts";
import { parseStoredName } from "./subjects.ts";
import { type Mismatch, saying } from "./values.ts";

export interface Judgement extends Omit<Finding, keyof Omit<PastCall, "withheld">> {
  /** Set if the active build can't run the call either, so that it shows nothing about the change. */
  isUnusable: boolean;
  slowness: Omit<Suspect, "findings">;
}

type Round = Compared & { instead: ReadonlySet<Source> };

const MANY_LOOKUPS = 100;

const has = (mismatches: Mismatch[], verdict: Mismatch["verdict"]): boolean =>
  mismatches.some((one) => one.verdict === verdict);
const isClear = (mismatches: Mismatch[]): boolean => mismatches.every(({ verdict }) => verdict === "extended");
const unknown = (summary: string, text = summary): Mismatch => saying("unknown", "unrecorded", summary, text);

/** Whether a replay is given a placeholder where the call may have had the secret itself. */
const isRedacted = ({ input, answers, stored }: CallRecord): boolean =>
  [
    JSON.stringify([input, stored]),
    ...answers.flatMap(({ value, content = "" }) => [JSON.stringify(value ?? ""), toBytes(content)]),
  ].some((content) => findNewPlaceholder(content) !== undefined);

/** Says why the active build's run is no fair baseline: two builds that fail alike, or guess alike, prove nothing. */
function findFlaw(pair: Pair, record: CallRecord, { outcome, playback }: Attempt): Mismatch | undefined {
  if (playback.obstacle) return undefined;
  const isOwn = record.sourceHash === pair.builds.active.sourceHash;
  const isToday = playback.consulted.size > 0;
  if (isOwn && !isToday && !isDeepStrictEqual(toResult(outcome), record.result) && isRedacted(record))
    return unknown("it used a secret, which its record leaves out");
  const where = isToday ? "on today's project" : "in a replay";
  if (!outcome.ok && (record.result.ok || outcome.blame !== "none")) {
    const summary = `the active version fails ${where}`;
    return unknown(summary, `${summary} (${describeFailure(outcome.error)})`);
  }
  return isOwn && outcome.ok && !record.result.ok ? unknown(`its failure doesn't happen ${where}`) : undefined;
}

const NEAR_LIMIT = unknown("it ran out of time, but the active version nearly did too");
const isNearLimit = (before: Attempt, after: Attempt): boolean => {
  const limitMs = after.playback.plugin.limits.timeoutMs;
  return isLate(after) && limitMs >= before.playback.plugin.limits.timeoutMs && before.tookMs > limitMs / 2;
};

async function runRound(pair: Pair, record: CallRecord, options: RunOptions, stack: Disposable[]): Promise<Round> {
  const shared = { ...options, outputs: new Map() };
  const before = await pair.run("active", record, shared);
  stack.push(before);
  const after = await pair.run("proposed", record, shared);
  stack.push(after);
  const found = await pair.compare(record, before, after);
  const flaw = findFlaw(pair, record, before);
  const isOwn = record.sourceHash === pair.builds.active.sourceHash;
  // A difference still counts if the active build succeeds, or if it is a later one that chose to refuse this call.
  const isTelling = has(found, "different") && (before.outcome.ok || (!isOwn && before.outcome.blame === "none"));
  const mismatches = flaw && !isTelling ? [flaw] : isNearLimit(before, after) ? [NEAR_LIMIT] : found;
  const isUnusable = !has(mismatches, "different") && (flaw ?? before.playback.obstacle) !== undefined;
  return { before, after, instead: options.instead, mismatches, isUnusable };
}

/** Lists the sources of today's that should take the record's place in another round. */
function listDoubted({ before, after, instead, mismatches, isUnusable }: Round): Set<Source> {
  const doubted = before.playback.doubted.union(after.playback.doubted).union(instead);
  for (const { source } of mismatches) if (source) doubted.add(source);
  // Files that a record lacks are read one at a time, which can make a scan run out of time.
  if (isLate(after) && after.playback.files.layer.lookups > MANY_LOOKUPS) doubted.add("files");
  // A recorded list of files, from a program or from storage, may name some that are gone.
  if (isUnusable && instead.size > 0) {
    doubted.add("files");
    if (before.playback.actions.some(({ words }) => words.startsWith("run "))) doubted.add("programs");
    if (before.playback.record.stored.keys.length + before.playback.storage.read.size > 0) doubted.add("storage");
  }
  return doubted;
}

/** Times compare only if both builds get their replies in the same way: from the record, or from today's project. */
function chooseTimingSources({ after: { playback }, instead }: Round): Set<Source> {
  const sources = new Set(instead);
  if (playback.files.layer.lookups > MANY_LOOKUPS) sources.add("files");
  if (playback.consulted.has("programs")) sources.add("programs");
  return sources;
}

/** `steady` is that of `discountNoise`. */
export async function judgeCall(pair: Pair, record: CallRecord, steady: Map<string, number>): Promise<Judgement> {
  const attempts: Attempt[] = [];
  const play = async (options: RunOptions): Promise<Round> => {
    const round = await runRound(pair, record, options, attempts);
    return { ...round, mismatches: await discountNoise(pair, record, round.mismatches, { ...round, steady }) };
  };
  try {
    const first = await play({ isolate: "in order", instead: listMissingSources(record) });
    pair.carryStorage(record, first.before, first.after);
    let last = first;
    while (!isClear(last.mismatches) && listDoubted(last).size > last.instead.size)
      last = await play({ isolate: "spare", instead: listDoubted(last) });
    const mismatches = [...reconcile(record.result, first, last), ...findOtherReason(first)];
    const { before, after } = last;
    const isFailure = before.outcome.ok && !after.outcome.ok && !after.playback.obstacle;
    return {
      ...summarizeMismatches(mismatches),
      isUnusable: last.isUnusable,
      ...(isFailure && mismatches.some((one) => one.in === "output" && one.verdict === "different") && { fails: true }),
      ...(attempts.some(({ playback }) => playback.consulted.size > 0) && { usedToday: true }),
      ...(parseStoredName(record.tool).kind === "gate" && record.result.ok && { wasAllowed: true }),
      withheld: pair.getWithheld(record),
      slowness: {
        excessMs: after.playback.obstacle || before.playback.obstacle ? 0 : suspectSlowness(record, before, after),
        instead: chooseTimingSources(last),
      },
    };
  } finally {
    for (const one of attempts) one[Symbol.dispose]();
  }
}

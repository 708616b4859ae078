// Describes how the proposed build's run of a call differs from the active build's.
import { isDeepStrictEqual } from "node:util";
import type { Failure } from "../../base/errors.ts";
import type { Redactor } from "../../base/secrets/redactor.ts";
import type { Playback } from "../../sandbox/effects/playback.ts";
import type { Outcome } from "../../sandbox/pool/outcome.ts";
import { diffActions } from "./actions.ts";
import type { Attempt } from "./attempt.ts";
import { diffFiles } from "./files.ts";
import { toResult } from "./record.ts";
import { byVerdict, type Subject } from "./report.ts";
import { clipDetail, diffValues, listChangedWords, MAX_MISMATCHES, type Mismatch, show } from "./values.ts";

export interface Comparing {
  kind: Subject["kind"];
  /** The call's input, as JSON. */
  input: string;
  /** Text is redacted before it is cut, since half of a secret can't be recognised later. */
  redactor: Redactor;
  /** Whether the active build is known to keep such a key. If not, a new key is the proposed build's own addition. */
  isKnownKey(key: string): boolean;
  /** Whether the plugin's storage has this key today. */
  isStored(key: string): boolean;
}

export const describeFailure = ({ code, message }: Failure): string => `${code}: ${clipDetail(message)}`;

/** A missing file is the same failure, whether `open` or `stat` is the first to meet it. */
const withoutSyscall = (error: Failure): unknown =>
  JSON.parse(JSON.stringify(error).replace(/\b(E[A-Z]+: [a-z ]+), [a-z]+ '/g, "$1 '"));

function* diffResults(before: Outcome, after: Outcome, { input, redactor }: Comparing): Generator<Mismatch> {
  const [was, is] = [redactor.json(toResult(before)), redactor.json(toResult(after))];
  const place = { in: "output", name: "output", pattern: "output" } as const;
  if (was.ok && is.ok) return yield* diffValues(place, was.output, is.output, input);
  if (!was.ok && !is.ok && isDeepStrictEqual(withoutSyscall(was.error), withoutSyscall(is.error))) return;
  const then = was.ok ? `gave ${show(was.output)}` : `failed (${describeFailure(was.error)})`;
  const now = is.ok ? `gives ${show(is.output)}` : `fails (${describeFailure(is.error)})`;
  const failure = !after.ok && after.blame !== "none" ? "crashes" : "fails";
  const summary = is.ok ? "it no longer fails" : was.ok ? `it now ${failure}` : `it ${failure} with another error`;
  const words = !was.ok && !is.ok ? listChangedWords("error", JSON.stringify(was), JSON.stringify(is)) : undefined;
  yield { in: "output", verdict: "different", summary, text: `it ${then}, and now ${now}`, words };
}

/** A gate is compared by what it decides. The words of a veto may change. */
function* diffDecisions(before: Outcome, after: Outcome, { redactor }: Comparing): Generator<Mismatch> {
  const decide = (outcome: Outcome): string =>
    outcome.ok ? "allows" : outcome.error.code === "tool_error" && !outcome.place ? "vetoes" : "fails on";
  if (decide(before) === decide(after)) return;
  const reason = (outcome: Outcome): string =>
    outcome.ok ? "" : ` (${clipDetail(redactor.text(outcome.error.message))})`;
  const past = before.ok ? "allowed" : decide(before) === "vetoes" ? "vetoed" : "failed on";
  const summary = `it now ${decide(after)} what it ${past}`;
  const text = `it ${past} this call${reason(before)}, and now ${decide(after)} it${reason(after)}`;
  yield { in: "decision", verdict: "different", summary, text };
}

function* diffStorage(before: Playback, after: Playback, comparing: Comparing): Generator<Mismatch> {
  const [old, now] = [before.storage, after.storage];
  const parse = (json: string | undefined): unknown => json && comparing.redactor.json({ json: JSON.parse(json) }).json;
  const original = new Map([...now.read, ...old.read]);
  const keys = [...new Set([...old.writes.keys(), ...now.writes.keys()])];
  const [dropped, added] = [keys.filter((key) => !now.writes.has(key)), keys.filter((key) => !old.writes.has(key))];
  for (const key of keys) {
    const [was, is] = [old, now].map(({ writes }) => (writes.has(key) ? writes.get(key) : original.get(key)));
    const [wrote, writes] = [old.writes.has(key), now.writes.has(key)];
    // If the active build wrote a key unseen, what the proposed one finds there today may be just that write's result.
    if (was === is && (wrote ? writes || old.read.has(key) : original.has(key))) continue;
    const place = { in: "storage", name: `storage[${show(key)}]`, pattern: "storage[]" } as const;
    const isOwn = !wrote && !old.read.has(key) && !comparing.isKnownKey(key);
    const deletesNothing = !wrote && is === undefined && !original.has(key) && !comparing.isStored(key);
    if (is === undefined && (isOwn || (deletesNothing && now.wereSet.has(key)))) continue;
    if (was !== is && was !== undefined && is !== undefined && !isOwn) {
      yield* diffValues(place, parse(was), parse(is), comparing.input);
      continue;
    }
    const value = writes ? is : was;
    const change = `${writes ? "now" : "no longer"} ${value === undefined ? "deleted" : "set"}`;
    const isInDoubt = deletesNothing || (was === is && original.has(key));
    const doubt = isInDoubt ? ", and the record doesn't show what it held" : "";
    // A key may hold the time or a random word.
    const index = (writes ? added : dropped).indexOf(key);
    const [from, to] = [dropped[index], added[index]];
    const words =
      from && to
        ? listChangedWords("a key", `${from}\n${old.writes.get(from)}`, `${to}\n${now.writes.get(to)}`)
        : undefined;
    yield {
      in: "storage",
      verdict: isOwn ? "extended" : isInDoubt ? "unknown" : "different",
      summary: isOwn ? "it keeps a new key in storage" : `a key is ${change}`,
      text: `${place.name} is ${change}${value === undefined ? "" : ` to ${show(parse(value))}`}${doubt}`,
      words,
    };
  }
}

/** Worst first. */
export async function compare(before: Attempt, after: Attempt, comparing: Comparing): Promise<Mismatch[]> {
  const found: Mismatch[] = [];
  const add = (mismatches: Iterable<Mismatch>): void => {
    // However many fields were gained, a real difference after them must still be found.
    let gained = 0;
    for (const mismatch of mismatches) {
      if (mismatch.verdict === "extended" && ++gained > MAX_MISMATCHES) continue;
      if (found.push(mismatch) > MAX_MISMATCHES + gained) break;
    }
  };
  const [old, now] = [before.playback, after.playback];
  const obstacle = now.obstacle ?? old.obstacle;
  if (obstacle) {
    const { summary, text } = comparing.redactor.json(obstacle);
    const whose = now.obstacle ? "" : "the active version can't be replayed: ";
    add([
      { in: "unrecorded", verdict: "unknown", summary: whose + clipDetail(summary), text: whose + clipDetail(text) },
    ]);
  } else {
    add((comparing.kind === "gate" ? diffDecisions : diffResults)(before.outcome, after.outcome, comparing));
    // A call that fails commits nothing.
    if (before.outcome.ok && after.outcome.ok) {
      add(await diffFiles(old, now, comparing.redactor));
      add(diffStorage(old, now, comparing));
    }
  }
  add(diffActions(old, now, comparing.redactor));
  return [...new Map(found.map((one) => [one.text, one])).values()].sort(byVerdict);
}

// Finds out what the proposed build does with an input that crashed an earlier one.
import type { Redactor } from "../../base/secrets/redactor.ts";
import type { Attempt } from "./attempt.ts";
import { describeFailure } from "./compare.ts";
import type { Pair, Side } from "./pair.ts";
import { type CallRecord, listMissingSources } from "./record.ts";
import type { PastCrash } from "./report.ts";
import { clipDetail, show } from "./values.ts";

type Fate = Pick<PastCrash, "now" | "detail" | "withheld">;

function describeFate({ outcome, playback }: Attempt, redactor: Redactor): Pick<Fate, "now" | "detail"> {
  if (playback.obstacle) return { now: "unknown", detail: clipDetail(redactor.text(playback.obstacle.text)) };
  if (outcome.ok) return { now: "fixed", detail: `it gives ${show(redactor.json(outcome).output)}` };
  const detail = describeFailure(redactor.json(outcome.error));
  if (outcome.blame !== "none") return { now: "crashes", detail };
  // Refusing the input on purpose is a fix. An effect's error that nothing caught, such as ENOENT, is not.
  const isMeant = outcome.error.code === "invalid_input" || (outcome.error.code === "tool_error" && !outcome.place);
  return isMeant ? { now: "fixed", detail: `it returns the error ${detail}` } : { now: "fails", detail };
}

export async function findFate(pair: Pair, side: Side, record: CallRecord, redactor: Redactor): Promise<Fate> {
  const instead = listMissingSources(record);
  using first = await pair.run(side, record, { isolate: "spare", instead });
  const { obstacle, doubted } = first.playback;
  const needsToday = obstacle && !doubted.isSubsetOf(instead);
  using second = needsToday
    ? await pair.run(side, record, { isolate: "spare", instead: doubted.union(instead) })
    : undefined;
  const fate = {
    ...describeFate(second ?? first, redactor),
    withheld: pair.getWithheld(record),
  };
  if (fate.now !== "fixed" || (second ?? first).playback.doubted.union(instead).union(doubted).size === 0) return fate;
  // What caused the crash may be gone from today's project, and then not crashing shows nothing.
  using old = await pair.run("active", record, { isolate: "spare", instead: doubted.union(instead) });
  const stillHappens = !old.outcome.ok && old.outcome.blame !== "none";
  if (side === "active" || stillHappens) return fate;
  return { ...fate, now: "unknown", detail: "it needs today's project, where the active version doesn't crash either" };
}

import { listFilesRead } from "../../sandbox/effects/files/record.ts";
import type { Playback } from "../../sandbox/effects/playback.ts";
import { listDatabasesRead } from "../../sandbox/effects/sqlite/replay.ts";
import type { PathFilter } from "../trial/reach.ts";
import type { CallRecord } from "./record.ts";
import type { Difference, Finding, PastCall, PastCrash, StoredReplay } from "./report.ts";
import { parseStoredName } from "./subjects.ts";

// Boundary: record -> model. A replay gives data to unapproved code, and that code decides what the differences say.
// Without this filter, it could show its author what a trial would refuse to read.

export type Withheld = PastCall["withheld"];

/** From the least that is withheld to the most. */
const LEVELS: Withheld[] = [undefined, "details", "verdict"];

export const toStricter = (a: Withheld, b: Withheld): Withheld => (LEVELS.indexOf(a) > LEVELS.indexOf(b) ? a : b);

/** Says what the agent may not learn of a replay, once it has had this run. */
export function findWithheld(record: CallRecord, playback: Playback, reach: PathFilter, isProposed: boolean): Withheld {
  // A verdict alone is enough to spell out, call by call, what a program or today's storage holds.
  const { doubted, hasListedStorage, hasRunProgram } = playback;
  if (doubted.has("storage") || (isProposed && (hasListedStorage || hasRunProgram))) return "verdict";
  // A gate may have vetoed a call for the key in its input, and the active build's program may print one today.
  if (parseStoredName(record.tool).kind === "gate" || playback.consulted.has("programs")) return "details";
  return [...listFilesRead(record), ...listDatabasesRead(record)].every(reach) ? undefined : "details";
}

const WITHHELD = {
  details: "the replay has run a gate or a program, or read a file of keys, so only a person is shown the details",
  verdict: "the replay has run a new command or read today's storage, so only a person is shown how this call went",
};

function hideFinding(finding: Finding): Finding {
  const { id, kind, tool, time, withheld } = finding;
  const verdict = withheld === "verdict" ? "unknown" : finding.verdict;
  const input = kind === "gate" && !finding.wasAllowed ? null : finding.input;
  if (!withheld || verdict === "same") return { ...finding, input };
  // No word of a decision's summary comes from the plugin.
  const decision = withheld === "verdict" ? undefined : finding.differences.find((one) => one.in === "decision");
  const text = WITHHELD[withheld];
  const difference: Difference = { in: "output", verdict, summary: decision?.summary ?? text, text };
  return {
    id,
    kind,
    tool,
    input,
    time,
    withheld,
    verdict,
    differences: [difference],
  };
}

function hideCrash(crash: PastCrash): PastCrash {
  const { withheld, now, kind } = crash;
  const input = kind === "gate" ? null : crash.input;
  if (!withheld) return { ...crash, input };
  return {
    ...crash,
    input,
    now: withheld === "verdict" ? "unknown" : now,
    detail: WITHHELD[withheld],
  };
}

export const hideFromAgent = ({ findings, crashes, ...rest }: StoredReplay): StoredReplay => ({
  ...rest,
  findings: findings.map(hideFinding),
  crashes: crashes.map(hideCrash),
});

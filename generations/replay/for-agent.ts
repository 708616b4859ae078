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

/** Whether a record holds what the agent may not read. A gate may have vetoed a call for the key in its input. */
export const isPrivate = (record: CallRecord, reach: PathFilter): boolean =>
  parseStoredName(record.tool).kind === "gate" ||
  ![...listFilesRead(record), ...listDatabasesRead(record)].every(reach);

/** Says what the agent may not learn because of what a run took from today's project. */
export function findWithheld(playback: Playback, isProposed: boolean): Withheld {
  // A verdict alone is enough to spell out, call by call, what a program or today's storage holds.
  const { doubted, consulted, hasListedStorage, hasRunProgram } = playback;
  if (doubted.has("storage") || (isProposed && (hasListedStorage || hasRunProgram))) return "verdict";
  // Even an approved command may print a key today.
  return consulted.has("programs") ? "details" : undefined;
}

const WITHHELD = {
  details:
    "this call is a gate's, read a file of keys, or may have seen a program's new output, so only a person is shown the details",
  verdict:
    "this call or an earlier one ran a new command or read today's storage, so only a person is shown how it went",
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

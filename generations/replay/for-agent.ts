import { listFilesRead } from "../../sandbox/effects/files/record.ts";
import { listDatabasesRead } from "../../sandbox/effects/sqlite/replay.ts";
import type { Attempt } from "./attempt.ts";
import type { Pair } from "./pair.ts";
import type { CallRecord } from "./record.ts";
import type { Difference, Finding, PastCrash, StoredReplay } from "./report.ts";
import { parseStoredName } from "./subjects.ts";

// Boundary: record -> model. A replay gives data to unapproved code, and that code decides what the differences say.
// Without this filter, it could show its author what a trial would refuse to read.

/** Says what the agent may not learn of these runs of a call. */
export function findWithheld({ builds, reach }: Pair, record: CallRecord, attempts: Attempt[]): Finding["withheld"] {
  // A verdict alone is enough to spell out, call by call, what a program or today's storage holds.
  const sawToday = ({ playback }: Attempt): boolean =>
    playback.doubted.has("storage") || (playback.hasRunProgram && playback.plugin === builds.proposed.declaration);
  if (attempts.some(sawToday)) return "verdict";
  // A gate may have vetoed a call for the key in its input, and its code can carry that over to any later call.
  if (parseStoredName(record.tool).kind === "gate") return record.result.ok ? "details" : "input";
  return [...listFilesRead(record), ...listDatabasesRead(record)].every(reach) ? undefined : "details";
}

const WITHHELD = {
  details: "this call is a gate's or read a file of keys, so only a person is shown the details",
  input: "the gate refused this call, so only a person is shown its input",
  verdict: "this call ran a new command or read today's storage, so only a person is shown how it went",
};

function hideFinding(finding: Finding): Finding {
  const { id, kind, tool, time, withheld } = finding;
  const verdict = withheld === "verdict" ? "unknown" : finding.verdict;
  if (!withheld || verdict === "same") return finding;
  // No word of a decision's summary comes from the plugin.
  const decision = withheld === "verdict" ? undefined : finding.differences.find((one) => one.in === "decision");
  const text = WITHHELD[withheld];
  const difference: Difference = { in: "output", verdict, summary: decision?.summary ?? text, text };
  return {
    id,
    kind,
    tool,
    input: kind === "gate" && withheld !== "details" ? null : finding.input,
    time,
    withheld,
    verdict,
    differences: [difference],
  };
}

function hideCrash(crash: PastCrash): PastCrash {
  const { withheld, now, input } = crash;
  if (!withheld) return crash;
  return {
    ...crash,
    input: withheld === "input" ? null : input,
    now: withheld === "verdict" ? "unknown" : now,
    detail: WITHHELD[withheld],
  };
}

export const hideFromAgent = ({ findings, crashes, ...rest }: StoredReplay): StoredReplay => ({
  ...rest,
  findings: findings.map(hideFinding),
  crashes: crashes.map(hideCrash),
});

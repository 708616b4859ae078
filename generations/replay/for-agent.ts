import { listFilesRead } from "../../sandbox/effects/files/record.ts";
import { listDatabasesRead } from "../../sandbox/effects/sqlite/replay.ts";
import type { Attempt } from "./attempt.ts";
import type { Pair } from "./pair.ts";
import type { CallRecord } from "./record.ts";
import type { Difference, Finding, StoredReplay } from "./report.ts";

// Boundary: record -> model. A replay gives data to unapproved code, and that code decides what the differences say.
// Without this filter, it could show its author what a trial would refuse to read.

/** Says what the agent may not learn of these runs of a call. */
export function findWithheld({ builds, reach }: Pair, record: CallRecord, attempts: Attempt[]): Finding["withheld"] {
  // A verdict alone is enough to spell out, call by call, what a program or today's storage holds.
  const sawToday = ({ playback }: Attempt): boolean =>
    playback.doubted.has("storage") || (playback.hasRunProgram && playback.plugin === builds.proposed.declaration);
  if (attempts.some(sawToday)) return "verdict";
  return [...listFilesRead(record), ...listDatabasesRead(record)].every(reach) ? undefined : "details";
}

const WITHHELD = {
  details: "this call read a file of keys, so only a person is shown its new result",
  verdict: "this call ran a new command or read today's storage, so only a person is shown how it went",
};

function hideFinding(finding: Finding): Finding {
  const { id, kind, tool, input, time, withheld } = finding;
  const verdict = withheld === "verdict" ? "unknown" : finding.verdict;
  if (!withheld || verdict === "same") return finding;
  const difference: Difference = { in: "output", verdict, summary: WITHHELD[withheld], text: WITHHELD[withheld] };
  return { id, kind, tool, input, time, withheld, verdict, differences: [difference] };
}

export const hideFromAgent = ({ findings, crashes, ...rest }: StoredReplay): StoredReplay => ({
  ...rest,
  findings: findings.map(hideFinding),
  crashes: crashes.map((crash) => {
    const { withheld, now } = crash;
    return withheld ? { ...crash, now: withheld === "verdict" ? "unknown" : now, detail: WITHHELD[withheld] } : crash;
  }),
});

import { listFilesRead } from "../../sandbox/effects/files/record.ts";
import { listDatabasesRead } from "../../sandbox/effects/sqlite/replay.ts";
import { agentMayRead } from "../trial/reach.ts";
import type { Attempt } from "./attempt.ts";
import type { CallRecord } from "./record.ts";
import type { Difference, Finding, StoredReplay } from "./report.ts";

// Boundary: record -> model. A replay gives data to unapproved code, and that code decides what the differences say.
// Without this filter, it could show its author what a trial would refuse to read.

/** Says what the agent may not learn of these runs of a call. */
export function findWithheld(record: CallRecord, attempts: Attempt[]): Finding["withheld"] {
  if (attempts.some(({ playback }) => playback.doubted.has("storage"))) return "verdict";
  const ranProgram = attempts.some(({ playback }) => playback.consulted.has("programs"));
  return ranProgram || ![...listFilesRead(record), ...listDatabasesRead(record)].every(agentMayRead)
    ? "details"
    : undefined;
}

const WITHHELD = {
  details: "this call read a file of keys or ran a program, so only a person is shown its new result",
  verdict: "this call needed what the plugin has in storage today, so only a person is shown how it went",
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

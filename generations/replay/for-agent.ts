import { listFilesRead } from "../../sandbox/effects/files/replay.ts";
import { agentMayRead } from "../trial/reach.ts";
import type { CallRecord } from "./record.ts";
import type { ReplayReport } from "./report.ts";

// Boundary: record -> model. A replay hands what a call once read to code that nobody has approved, and that code
// picks what the differences say. So it could show its author a file that a trial would refuse it.

export const readsHidden = (record: CallRecord): boolean => !listFilesRead(record).every(agentMayRead);

const WITHHELD = "this call read a file of keys, so only a person is shown how it goes now";

/** The same report, without the words of calls that read what the agent may not. */
export const forAgent = <Report extends ReplayReport>(report: Report): Report => ({
  ...report,
  calls: report.calls.map((call) =>
    call.readHidden ? { ...call, differences: [{ in: "output", text: WITHHELD }], more: undefined } : call,
  ),
  crashes: report.crashes.map((crash) => (crash.readHidden ? { ...crash, detail: WITHHELD } : crash)),
});

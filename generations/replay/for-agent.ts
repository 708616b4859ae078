import { listFilesRead } from "../../sandbox/effects/files/record.ts";
import { listDatabasesRead } from "../../sandbox/effects/sqlite/replay.ts";
import { agentMayRead } from "../trial/reach.ts";
import type { CallRecord } from "./record.ts";
import type { ReplayReport } from "./report.ts";

// Boundary: record -> model. A replay gives what a call once read to unapproved code, and that code decides what the
// differences say. Without this filter, it could show its author a file that a trial would refuse to read.

export const readsHidden = (record: CallRecord): boolean =>
  ![...listFilesRead(record), ...listDatabasesRead(record)].every(agentMayRead);

const WITHHELD = "this call read a file of keys, so only a person is shown its new result";

/** Copies a report, hiding the details of each call that read a file which the agent may not read. */
export const hideFromAgent = <Report extends ReplayReport>(report: Report): Report => ({
  ...report,
  calls: report.calls.map((call) =>
    call.readHidden ? { ...call, differences: [{ in: "output", text: WITHHELD }], more: undefined } : call,
  ),
  crashes: report.crashes.map((crash) => (crash.readHidden ? { ...crash, detail: WITHHELD } : crash)),
});

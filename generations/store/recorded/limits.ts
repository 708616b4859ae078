import { KB, MB } from "../../../base/bytes.ts";
import type { CallRecord } from "../../replay/record.ts";

/** Each kind has quotas of its own, so that thousands of calls that a gate allows don't push out its few vetoes. */
export type RecordKind = "success" | "failure" | "crash";

export const findKind = ({ crashed, result }: CallRecord): RecordKind =>
  crashed ? "crash" : result.ok ? "success" : "failure";

/** How many records are kept, and how. Keep docs/reference/state.md in step with this. */
export const RECORDS = {
  /** The records of each tool. */
  kept: { success: 50, failure: 25, crash: 10 },
  /** A larger record is stored by content. */
  inlineBytes: 16 * KB,
  /** The compressed content of all the project's records of one kind. */
  contentBytes: 256 * MB,
  /** Content that no record needs is deleted whenever this much has been added. */
  unsweptBytes: 32 * MB,
  /** How long a process waits for another that is writing or sweeping content. */
  lockMs: 60_000,
} as const;

// What replaying a plugin's recorded calls showed.
import type { Failure } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Difference } from "./compare.ts";

export interface PastCall {
  tool: string;
  /** If the input's JSON is over 2,000 characters, this is the start of that text. */
  input: Json;
  time: number;
  /** Whether the call read a file that the agent may not read. */
  readHidden?: true;
}

export interface ReplayReport {
  same: number;
  different: number;
  /** The calls that differ. */
  calls: (PastCall & { differences: Difference[]; more?: number })[];
  /** Inputs that crashed an earlier build. They count as neither same nor different. */
  crashes: (PastCall & { version: string; was: Failure; now: "fixed" | "crashes" | "unknown"; detail: string })[];
}

export interface StoredReplay {
  report: ReplayReport;
  /** The ids of the replayed build and records. The report can be reused while they are the same. */
  covered: string;
  /** The id of the build that was active, which the report compares with. */
  against: string | null;
  /** The ids of the records that this source reproduced, or no longer crashes on. Its successor replays them too. */
  vouched: number[];
}

export const NOTHING_REPLAYED: ReplayReport = { same: 0, different: 0, calls: [], crashes: [] };

export const replaysSame = ({ different, crashes }: ReplayReport): boolean =>
  different === 0 && crashes.every(({ now }) => now !== "crashes");

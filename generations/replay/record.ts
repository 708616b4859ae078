import type { Result } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { RecordedCall } from "../../sandbox/effects/recording.ts";
import type { Environment } from "../../sandbox/protocol.ts";

/** One real call, with all that a replay needs. It is stored as JSON, so its field names are fixed. */
export interface CallRecord extends RecordedCall {
  tool: string;
  time: number;
  version: string;
  sourceHash: string;
  /** As the caller gave it, before defaults. */
  input: Json;
  /** Its clock, region and random seed. */
  world: Environment;
  result: Result;
  crashed: boolean;
}

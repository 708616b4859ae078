import type { Result } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { listFilesRead } from "../../sandbox/effects/files/record.ts";
import type { Source } from "../../sandbox/effects/playback.ts";
import type { RecordedCall, RecordedReply } from "../../sandbox/effects/recording.ts";
import type { Outcome } from "../../sandbox/pool/outcome.ts";
import type { Environment } from "../../sandbox/protocol.ts";

/** One real call, with all that a replay needs. It is stored as JSON, so its field names are fixed. */
export interface CallRecord extends RecordedCall {
  tool: string;
  version: string;
  sourceHash: string;
  /** The input as the caller gave it, before defaults were applied. */
  input: Json;
  /** The call's start time, locale, time zone and random seed. */
  world: Environment;
  result: Result;
  crashed: boolean;
  /** About how much memory a call that was just made takes. It is not stored. */
  heldBytes?: number;
}

/** Leaves out the fields of an outcome that only rho needs, such as `blame`. */
export const toResult = (outcome: Outcome): Result =>
  outcome.ok ? { ok: true, output: outcome.output } : { ok: false, error: outcome.error };

/** A record that was too large to keep any of its files is replayed on today's from the start. */
export const listMissingSources = (record: CallRecord): Set<Source> =>
  new Set(record.isPartial && listFilesRead(record).length === 0 ? ["files"] : []);

/**
 * A veto ends a call before the plugin's other checks have read their files. This adds what they read in a call that was
 * allowed shortly before, since today's files could give a gate that has lost this veto another reason for one.
 */
export function withReadsOf(allowed: CallRecord | undefined, record: CallRecord): CallRecord {
  if (!allowed || allowed === record) return record;
  const toPath = ({ asked }: RecordedReply): string | undefined => /^(?:read|l?stat|list) (.*)/s.exec(asked)?.[1];
  const known = new Set([undefined, ...record.answers.map(toPath)]);
  return { ...record, answers: [...record.answers, ...allowed.answers.filter((reply) => !known.has(toPath(reply)))] };
}

// Gets everything random from the host process, which gives the same again in a replay and when a call restarts.
import { cleanups, performSync } from "../../bridge.ts";

const FIRST_DRAW_BYTES = 64;
const MAX_DRAW_BYTES = 65_536;
/** More results than this don't fit in a stored recording, so the rest aren't worth an effect each. */
const MAX_KEPT_RESULTS = 20_000;

/** This job's unused bytes, how many to draw next, and how many results it has had kept. */
let job: { bytes: Uint8Array; used: number; drawBytes: number; keptResults: number } | undefined;

/** Bytes that are left over when a job ends are dropped, because a replay gets only those that its own call drew. */
function currentJob(): NonNullable<typeof job> {
  if (job) return job;
  cleanups.add(() => {
    job = undefined;
  });
  job = { bytes: new Uint8Array(0), used: 0, drawBytes: FIRST_DRAW_BYTES, keptResults: 0 };
  return job;
}

/** Uses the host's bytes in order and skips none, so a replay doesn't depend on the sizes in which they were drawn. */
export function fillRandom(target: Uint8Array): Uint8Array {
  const pool = currentJob();
  for (let filled = 0; filled < target.length; ) {
    if (pool.used === pool.bytes.length) {
      const bytes = Math.min(MAX_DRAW_BYTES, Math.max(pool.drawBytes, target.length - filled));
      pool.bytes = performSync({ op: "random", bytes }).payload as Uint8Array;
      pool.used = 0;
      pool.drawBytes = 2 * bytes;
    }
    const end = Math.min(pool.bytes.length, pool.used + target.length - filled);
    target.set(pool.bytes.subarray(pool.used, end), filled);
    filled += end - pool.used;
    pool.used = end;
  }
  return target;
}

function toJson(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return { $bigint: String(value) };
  if (value instanceof ArrayBuffer) return { $buffer: Buffer.from(value).toString("base64") };
  return value instanceof Uint8Array ? { $bytes: Buffer.from(value).toString("base64") } : value;
}

function fromJson(_key: string, value: { $bigint?: string; $buffer?: string; $bytes?: string } | null): unknown {
  if (value?.$bigint !== undefined) return BigInt(value.$bigint);
  const base64 = value?.$buffer ?? value?.$bytes;
  if (base64 === undefined) return value;
  const bytes = new Uint8Array(Buffer.from(base64, "base64"));
  return value?.$buffer === undefined ? bytes : bytes.buffer;
}

/**
 * OpenSSL has its own source of randomness, so a key pair or a signature can't be made from the host's bytes. Instead
 * the host keeps each fresh result. Returns the one that the original run got for the same `label`, or else `fresh`.
 * Results are stored as this JSON, so never change its form.
 */
export function keepRandom<T>(label: string, fresh: T): T {
  if (++currentJob().keptResults > MAX_KEPT_RESULTS) return fresh;
  const { value } = performSync<string | null>({ op: "random.keep", label, result: JSON.stringify(fresh, toJson) });
  return value === null ? fresh : JSON.parse(value, fromJson);
}

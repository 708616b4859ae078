import { v4 } from "uuid";
import { performSync } from "../../bridge.ts";

export const MAX_RANDOM_BYTES = 65_536;

/** Asks the host process each time, with no buffer: a replay gets only the bytes that its own call fetched. */
export function fillRandom(bytes: Uint8Array): Uint8Array {
  for (let start = 0; start < bytes.length; start += MAX_RANDOM_BYTES) {
    const { payload } = performSync({ op: "random", bytes: Math.min(MAX_RANDOM_BYTES, bytes.length - start) });
    bytes.set(payload as Uint8Array, start);
  }
  return bytes;
}

export const randomUUID = (): string => v4({ random: fillRandom(new Uint8Array(16)) });

/** Compares every byte, so that the time taken doesn't reveal where the first difference is. */
export const sameBytes = (a: Uint8Array, b: Uint8Array): boolean =>
  a.length === b.length && a.reduce((difference, byte, index) => difference | (byte ^ (b[index] ?? 0)), 0) === 0;

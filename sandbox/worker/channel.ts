import { readSync, writeSync } from "node:fs";
import { KB } from "../../base/bytes.ts";
import { binaryPayloadBytes, decode, encode, frameBytes, HEADER_BYTES } from "../frames.ts";
import type { Frame } from "../protocol.ts";
import { die } from "./lifeline.ts";

// The worker's end of its pipe to the host process. Reads and writes block: a worker does one thing at a time, and a
// guest's synchronous file call then needs no second thread.

const FD = 3;
const BATCH_BYTES = 16 * KB;

const chunk = Buffer.allocUnsafeSlow(64 * KB);
let unread = chunk.subarray(0, 0);
let unsent: Buffer[] = [];
let unsentBytes = 0;

function readInto(target: Buffer, offset: number): number {
  const count = readSync(FD, target, offset, target.length - offset, null);
  return count > 0 ? count : die();
}

function fill(target: Buffer): Buffer {
  let filled = unread.copy(target);
  unread = unread.subarray(filled);
  while (filled < target.length) filled += readInto(target, filled);
  return target;
}

export function receive(): Frame {
  flush();
  while (unread.length < HEADER_BYTES) {
    const kept = unread.copy(chunk);
    unread = chunk.subarray(0, kept + readInto(chunk, kept));
  }
  const binaryBytes = binaryPayloadBytes(unread);
  const frame = decode(fill(Buffer.allocUnsafe(frameBytes(unread) - binaryBytes)));
  // The guest gets all of the ArrayBuffer behind these bytes, so they have one of their own, and not Node's shared pool.
  if (typeof frame.payload === "object")
    frame.payload = new Uint8Array(fill(Buffer.allocUnsafeSlow(binaryBytes)).buffer);
  return frame;
}

/** Queues a frame. The queue is written when it is full, and before the worker next waits for a frame. */
export function send(frame: Frame): void {
  const bytes = encode(frame);
  if (bytes.length >= BATCH_BYTES) flush();
  unsent.push(bytes);
  unsentBytes += bytes.length;
  if (unsentBytes >= BATCH_BYTES) flush();
}

export function flush(): void {
  const [first] = unsent;
  if (!first) return;
  const bytes = unsent.length === 1 ? first : Buffer.concat(unsent);
  unsent = [];
  unsentBytes = 0;
  for (let written = 0; written < bytes.length; ) written += writeSync(FD, bytes, written);
}

// Carries text between a database process and the host or a worker. Every message gets one reply before the next is
// sent, so a read never takes bytes of a later message.
import { readSync, writeSync } from "node:fs";
import { KB } from "../../base/bytes.ts";
import { SQLITE_MAX } from "./limits.ts";

export const MessageKind = {
  /** A guest's request, or any reply. */
  data: 0,
  /** From the host, the JSON of a `Command`. From a worker, it tells the process to listen to the host again. */
  command: 1,
} as const;

export interface Message {
  kind: number;
  text: string;
}

/** The text's length in bytes, and then the kind. */
export const HEADER_BYTES = 5;
/** UTF-8 takes up to three bytes for each of a string's units. */
const MAX_TEXT_BYTES = 3 * SQLITE_MAX.messageChars;

export function encodeMessage(kind: number, text: string): Buffer {
  const bytes = Buffer.allocUnsafe(HEADER_BYTES + Buffer.byteLength(text));
  bytes.writeUInt32LE(bytes.length - HEADER_BYTES);
  bytes[4] = kind;
  bytes.write(text, HEADER_BYTES);
  return bytes;
}

// Boundary: database process -> host or worker. A compromised process could announce a huge message.
export function measureMessage(header: Buffer): number {
  const textBytes = header.readUInt32LE();
  if (textBytes > MAX_TEXT_BYTES) throw new RangeError("A database process sent too large a message.");
  return HEADER_BYTES + textBytes;
}

/** One end of a pipe whose reads and writes block. It throws once the other end has closed. */
export class BlockingPipe {
  readonly #fd: number;
  readonly #chunk = Buffer.allocUnsafeSlow(64 * KB);

  constructor(fd: number) {
    this.#fd = fd;
  }

  send(kind: number, text: string): void {
    const bytes = encodeMessage(kind, text);
    for (let written = 0; written < bytes.length; ) written += writeSync(this.#fd, bytes, written);
  }

  #fill(target: Buffer, filled: number, needed: number): number {
    while (filled < needed) {
      const count = readSync(this.#fd, target, filled, target.length - filled, null);
      if (count === 0) throw new Error("The pipe has closed.");
      filled += count;
    }
    return filled;
  }

  receive(): Message {
    const filled = this.#fill(this.#chunk, 0, HEADER_BYTES);
    const size = measureMessage(this.#chunk);
    const bytes = size <= this.#chunk.length ? this.#chunk : Buffer.concat([this.#chunk.subarray(0, filled)], size);
    this.#fill(bytes, filled, size);
    return { kind: bytes.readUInt8(4), text: bytes.toString("utf8", HEADER_BYTES, size) };
  }
}

import { closeSync, constants, openSync, readSync, writeFileSync, writeSync } from "node:fs";
import type { ReadStream } from "node:tty";
import { KB } from "../../base/bytes.ts";

/** Wide, so that programs cut few lines short. */
const SIZE = { cols: 200, rows: 50 };
/** More than a terminal holds. */
const MAX_LAST_READS = 64;
const END_OF_INPUT = "\x04".repeat(32);
const TYPING_MS = 100;

/** What node-pty's `open` gives. Its types leave that function out. */
interface Pair {
  fd: number;
  ptsName: string;
  master: ReadStream;
  slave: ReadStream;
}

export interface Terminal extends Disposable {
  /** For a program's stdout and stderr. */
  fd: number;
}

function passOn(chunk: Buffer): void {
  try {
    writeFileSync(1, chunk); // It blocks, so a program can't print faster than the host reads.
  } catch {
    // The host has stopped listening.
  }
}

/**
 * A pseudo-terminal whose output becomes the watchdog's. Nobody types on it, so it is neither the program's stdin nor its
 * controlling terminal. A pager or an editor that finds it all the same gets Ctrl-D, over and over.
 */
export async function openTerminal(): Promise<Terminal> {
  const pty = (await import("@lydell/node-pty")).default as unknown as { open(size: typeof SIZE): Pair };
  const pair = pty.open(SIZE);
  const fd = openSync(pair.ptsName, constants.O_WRONLY | constants.O_NOCTTY);
  pair.slave.destroy();
  pair.master.setEncoding("latin1").on("data", (bytes: string) => passOn(Buffer.from(bytes, "latin1")));
  const typing = setInterval(() => {
    try {
      writeSync(pair.fd, END_OF_INPUT);
    } catch {
      // Nothing has read the earlier ones.
    }
  }, TYPING_MS);
  return {
    fd,
    // Emptied before it is closed: after a hang-up, Node takes the first short read for the end.
    [Symbol.dispose]() {
      clearInterval(typing);
      const buffer = Buffer.alloc(64 * KB);
      try {
        for (let read = 0; read < MAX_LAST_READS; read++) passOn(buffer.subarray(0, readSync(pair.fd, buffer)));
      } catch {
        // EAGAIN: it is empty.
      }
      pair.master.destroy();
      closeSync(fd);
    },
  };
}

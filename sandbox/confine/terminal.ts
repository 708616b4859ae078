import { closeSync, constants, openSync, readSync, writeFileSync, writeSync } from "node:fs";
import { createRequire } from "node:module";
import type { ReadStream } from "node:tty";
import { KB } from "../../base/bytes.ts";
import { succeeds } from "../../base/fallback.ts";

/** The terminal is wide, so that programs truncate few lines. */
const SIZE = { cols: 200, rows: 50 };
/** Bounds the final drain, in case a leftover process keeps printing. A terminal buffers less than this many reads. */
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
  /** The descriptor to use as a program's stdout and stderr. */
  fd: number;
}

/** The write blocks, so a program can't print faster than the host reads. It fails once the host stops listening. */
const passOn = (chunk: Buffer): void => void succeeds(() => writeFileSync(1, chunk));

/**
 * Opens a pseudo-terminal whose output goes to the watchdog's stdout. Nobody types on it, so it is neither the
 * program's stdin nor its controlling terminal. A pager or an editor that reads from it anyway gets Ctrl-D repeatedly.
 */
export function openTerminal(): Terminal {
  const pty: { open(size: typeof SIZE): Pair } = createRequire(import.meta.url)("@lydell/node-pty");
  const pair = pty.open(SIZE);
  const fd = openSync(pair.ptsName, constants.O_WRONLY | constants.O_NOCTTY);
  pair.slave.destroy();
  pair.master.setEncoding("latin1").on("data", (bytes: string) => passOn(Buffer.from(bytes, "latin1")));
  // Types Ctrl-D. The write fails, harmlessly, once the terminal's input buffer is full.
  const typing = setInterval(() => succeeds(() => writeSync(pair.fd, END_OF_INPUT)), TYPING_MS);
  return {
    fd,
    // The remaining output is read by hand: once the terminal closes, Node's stream would stop early and lose some.
    [Symbol.dispose]() {
      clearInterval(typing);
      const buffer = Buffer.alloc(64 * KB);
      try {
        for (let read = 0; read < MAX_LAST_READS; read++) passOn(buffer.subarray(0, readSync(pair.fd, buffer)));
      } catch {
        // EAGAIN means that the terminal is empty.
      }
      pair.master.destroy();
      closeSync(fd);
    },
  };
}

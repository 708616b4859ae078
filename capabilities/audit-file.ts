import { closeSync, fstatSync, mkdirSync, openSync, readSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf } from "../kernel/errors.ts";

export const MAX_HELD_LINES = 1000;
const NEWLINE = 0x0a;

/**
 * Appends lines to a file that other processes append to as well, each with one synchronous write. pino's own
 * destination would finish a short write with a second one, and join held lines, without bound.
 */
export class AuditFile {
  /** Why the file can't be written, for as long as it can't. */
  problem: string | undefined;
  /** Lines that came when no more could be held. */
  lostLines = 0;
  readonly #path: string;
  readonly #held: string[] = [];
  #fd: number | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  /** Never throws: a line that can't be written is held until it can. */
  write(line: string): void {
    if (this.problem) this.flush();
    if (this.#held.length < MAX_HELD_LINES) this.#held.push(line);
    else this.lostLines++;
    if (!this.problem) this.flush();
  }

  flush(): void {
    try {
      const fd = this.#fd ?? this.#open();
      for (let line = this.#held[0]; line !== undefined; line = this.#held[0]) {
        if (writeSync(fd, line) < Buffer.byteLength(line)) throw new Error("only part of a line fitted");
        this.#held.shift();
      }
      this.problem = undefined;
    } catch (error) {
      this.problem = messageOf(error);
      this.close();
    }
  }

  close(): void {
    const fd = this.#fd;
    this.#fd = undefined;
    if (fd !== undefined) closeSync(fd);
  }

  #open(): number {
    mkdirSync(dirname(this.#path), { recursive: true, mode: 0o700 });
    const fd = openSync(this.#path, "a+", 0o600);
    this.#fd = fd;
    // End a torn line, so that it doesn't take the next one with it.
    const { size } = fstatSync(fd);
    const last = Buffer.of(NEWLINE);
    if (size > 0) readSync(fd, last, 0, 1, size - 1);
    if (last[0] !== NEWLINE) writeSync(fd, "\n");
    return fd;
  }
}

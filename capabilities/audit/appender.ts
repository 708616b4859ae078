import { closeSync, constants, fdatasyncSync, fstatSync, openSync, readSync, writeFileSync } from "node:fs";
import { Chain, linksOf } from "./chain.ts";
import { type LogFiles, openIfThere } from "./files.ts";
import { Lines } from "./lines.ts";
import { ChainLogger, type Entry } from "./logger.ts";

const APPEND = constants.O_RDWR | constants.O_APPEND;
/** With more than this to catch up on, it is quicker to pick the chain up near the file's end. */
const CATCH_UP_BYTES = 4096;
const PROBE = Buffer.alloc(1);

/** One file of the log, which other processes append to as well. It never waits for them. */
export class Appender {
  readonly number: number;
  readonly inode: number;
  readonly #lines: Lines;
  readonly #logger: ChainLogger;
  /** Heads that were deleted are not made again, which would hide that they were. */
  readonly #heads: number | undefined;
  /** The state of the lines that have been read. */
  #chain = new Chain();

  constructor(files: LogFiles, run: string) {
    const fd = openSync(files.current, APPEND);
    this.#lines = new Lines(fd);
    this.#logger = new ChainLogger(fd, run);
    try {
      this.inode = fstatSync(fd).ino;
      this.number = files.numberOf(fd);
      this.#heads = openIfThere(files.heads(this.number), APPEND);
    } catch (error) {
      closeSync(fd);
      throw error;
    }
  }

  get state(): string {
    return this.#chain.state;
  }

  get bytes(): number {
    return this.#lines.offset;
  }

  /** Takes in what other processes have written, given the file's size. */
  catchUp(size: number): void {
    const unread = size - this.#lines.offset;
    if (unread === 0) return;
    if (unread > 0 && unread <= CATCH_UP_BYTES) return void this.#readOn();
    for (let back = CATCH_UP_BYTES; ; back *= 4) {
      this.#chain = new Chain();
      this.#lines.offset = Math.max(0, size - back);
      if (this.#readOn().isAnchored || back >= size) return;
    }
  }

  append(entry: Entry): void {
    const { fd } = this.#lines;
    for (;;) {
      const sealed = this.#logger.write(entry, this.#chain.state);
      const end = this.#lines.offset + sealed.bytes;
      if (readSync(fd, PROBE, 0, 1, end) === 0) {
        // The file grew by this line alone.
        this.#lines.offset = end;
        this.#chain.add(sealed);
        return;
      }
      // If it is not there, it ran into the torn line of a killed process, and is written again.
      if (this.#readOn(sealed.hash).isFound) return;
    }
  }

  /** Waits until all lines so far would survive a power cut. */
  sync(): void {
    fdatasyncSync(this.#lines.fd);
  }

  /** Always after the line, so that a kill between the two leaves no head without its line. */
  recordHead(): void {
    if (this.#heads !== undefined) writeFileSync(this.#heads, `${this.#chain.state}\n`);
  }

  #readOn(wanted?: string): { isAnchored: boolean; isFound: boolean } {
    const seen = { isAnchored: false, isFound: false };
    for (const line of this.#lines.read(CATCH_UP_BYTES)) {
      const links = linksOf(line);
      if (!links) {
        this.#chain.addUnsound(line);
        continue;
      }
      seen.isAnchored ||= this.#chain.follows(links);
      seen.isFound ||= links.hash === wanted;
      this.#chain.add(links);
    }
    return seen;
  }

  close(): void {
    closeSync(this.#lines.fd);
    if (this.#heads !== undefined) closeSync(this.#heads);
  }
}

import { closeSync, constants, fdatasyncSync, fstatSync, openSync, readSync, writeFileSync } from "node:fs";
import { Chain, verifiedLinks } from "./chain.ts";
import { type LogFiles, openIfThere } from "./files.ts";
import { Lines } from "./lines.ts";
import { ChainLogger, type Entry } from "./logger.ts";

const APPEND = constants.O_RDWR | constants.O_APPEND;
/** If more than this is unread, it is quicker to rejoin the chain near the end of the file than to read it all. */
const CATCH_UP_BYTES = 4096;
const PROBE = Buffer.alloc(1);

/** Appends to one file of the log. Other processes append to it too, and none waits for another. */
export class Appender {
  readonly number: number;
  readonly inode: number;
  readonly #lines: Lines;
  readonly #run: string;
  /** Created for the first entry, so that a command that logs nothing doesn't load pino. */
  #logger: ChainLogger | undefined;
  /** The open heads file. One that was deleted is not made again, because that would hide the deletion. */
  readonly #heads: number | undefined;
  /** The chain of the lines that have been read so far. */
  #chain = new Chain();

  constructor(files: LogFiles, run: string) {
    const fd = openSync(files.current, APPEND);
    this.#lines = new Lines(fd);
    this.#run = run;
    try {
      this.inode = fstatSync(fd).ino;
      this.number = files.currentNumber(fd);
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

  /** Reads what other processes have written, given the file's size. */
  catchUp(size: number): void {
    const unread = size - this.#lines.offset;
    if (unread === 0) return;
    if (unread > 0 && unread <= CATCH_UP_BYTES) return void this.#readNewLines();
    for (let back = CATCH_UP_BYTES; ; back *= 4) {
      this.#chain = new Chain();
      this.#lines.offset = Math.max(0, size - back);
      if (this.#readNewLines().isAnchored || back >= size) return;
    }
  }

  append(entry: Entry): void {
    const { fd } = this.#lines;
    this.#logger ??= new ChainLogger(fd, this.#run);
    for (;;) {
      const sealed = this.#logger.write(entry, this.#chain.state);
      const end = this.#lines.offset + sealed.bytes;
      if (readSync(fd, PROBE, 0, 1, end) === 0) {
        // The file grew by this line alone.
        this.#lines.offset = end;
        this.#chain.add(sealed);
        return;
      }
      // If the line is not found, it was joined to a killed process's half-written line, and is written again.
      if (this.#readNewLines(sealed.hash).isFound) return;
    }
  }

  /** Waits until all lines so far would survive a power cut. */
  sync(): void {
    fdatasyncSync(this.#lines.fd);
  }

  /** Call this after the line is written, so that a kill between the two leaves no head without its line. */
  recordHead(): void {
    if (this.#heads !== undefined) writeFileSync(this.#heads, `${this.#chain.state}\n`);
  }

  #readNewLines(wanted?: string): { isAnchored: boolean; isFound: boolean } {
    const seen = { isAnchored: false, isFound: false };
    for (const line of this.#lines.read(CATCH_UP_BYTES)) {
      const links = verifiedLinks(line);
      if (!links) {
        this.#chain.addCorrupt(line);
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

import { closeSync, constants, fdatasyncSync, fstatSync, openSync, readSync, writeFileSync } from "node:fs";
import { Chain, verifiedLinks } from "./chain.ts";
import { type LogFiles, openIfThere } from "./files.ts";
import { Lines } from "./lines.ts";
import { ChainLogger, type Entry } from "./logger.ts";

const APPEND = constants.O_RDWR | constants.O_APPEND;
/** If other processes have appended more than this, `catchUp` reads only the file's end to find the chain's state. */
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
  /** The open `.heads` file (see `LogFiles`). A deleted one isn't recreated, because that would hide the deletion. */
  readonly #heads: number | undefined;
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
        // Nothing follows this line, so no other process wrote in between.
        this.#lines.offset = end;
        this.#chain.add(sealed);
        return;
      }
      // Another process wrote too. If our line isn't found whole, it got glued to a half-written one: write it again.
      if (this.#readNewLines(sealed.hash).isFound) return;
    }
  }

  sync(): void {
    fdatasyncSync(this.#lines.fd);
  }

  /** Appends the chain's state to `.heads`. Call it after `append`, or a kill in between would look like truncation. */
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

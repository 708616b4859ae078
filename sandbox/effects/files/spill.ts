import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writeAll } from "../../../base/atomic-write.ts";
import { KB, MB } from "../../../base/bytes.ts";
import { toStateError } from "../../../base/sqlite/database.ts";

const IN_MEMORY_BYTES = 4 * MB;
/** What a buffer takes in memory, besides its bytes. */
const BUFFER_BYTES = 256;
/** A write up to this size is quicker without the thread pool. */
export const SMALL_BYTES: number = 64 * KB;

/** The bytes themselves, or their offset in the spill file. */
export type Held = Buffer | number;

/** Holds a call's writes until its commit: the first 4 MB in memory, and the rest in an unlinked temporary file. */
export class Spill implements Disposable {
  readonly #folder: string | undefined;
  #memoryBytes = 0;
  #fd: number | undefined;
  #writing: Promise<void> | undefined;
  #isClosed = false;

  constructor(folder?: string) {
    this.#folder = folder;
  }

  /** Await each `hold` before the next. */
  async hold(bytes: Uint8Array): Promise<Held> {
    if (this.#memoryBytes + bytes.length <= IN_MEMORY_BYTES) {
      this.#memoryBytes += bytes.length + BUFFER_BYTES;
      return Buffer.from(bytes);
    }
    const folder = this.#folder ?? tmpdir();
    try {
      const fd = this.#open(folder);
      const offset = fs.fstatSync(fd).size;
      if (bytes.length <= SMALL_BYTES) fs.writeFileSync(fd, bytes);
      else this.#writing = writeAll(fd, bytes);
      await this.#writing;
      return offset;
    } catch (error) {
      throw toStateError(error, folder);
    } finally {
      this.#writing = undefined;
    }
  }

  #open(folder: string): number {
    if (this.#isClosed) throw new Error("The call has ended.");
    if (this.#fd !== undefined) return this.#fd;
    const path = join(folder, `spill-${randomUUID()}`);
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.#fd = fs.openSync(path, "ax+", 0o600);
    fs.unlinkSync(path);
    return this.#fd;
  }

  /** Fills `target` with held bytes, after skipping the first `skip` of them. */
  copy(held: Held, skip: number, target: Buffer): void {
    if (typeof held !== "number") held.copy(target, 0, skip);
    else if (fs.readSync(this.#fd ?? -1, target, 0, target.length, held + skip) !== target.length)
      throw new Error("A held write was cut short.");
  }

  [Symbol.dispose](): void {
    const fd = this.#fd;
    this.#isClosed = true;
    this.#fd = undefined;
    // Freeing a large file takes a while, so the close is asynchronous. It must not overtake a write.
    if (fd !== undefined) void Promise.allSettled([this.#writing]).then(() => fs.close(fd, () => undefined));
  }
}

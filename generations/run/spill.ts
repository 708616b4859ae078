import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { writeAll } from "../../base/atomic-write.ts";
import { MB } from "../../base/bytes.ts";
import { toStateError } from "../../base/sqlite/database.ts";
import type { Chunk } from "../../sandbox/effects/files/overlay.ts";

const IN_MEMORY_BYTES = 4 * MB;

/** Holds a call's writes until its commit: the first 4 MB in memory, and the rest in an unlinked temporary file. */
export class Spill implements Disposable {
  readonly #folder: string;
  #memoryBytes = 0;
  #fd: number | undefined;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Await each `hold` before the next. */
  async hold(bytes: Buffer): Promise<Chunk> {
    const { length } = bytes;
    if (this.#memoryBytes + length <= IN_MEMORY_BYTES) {
      this.#memoryBytes += length;
      return bytes;
    }
    const path = join(this.#folder, `spill-${randomUUID()}`);
    try {
      if (this.#fd === undefined) {
        this.#fd = fs.openSync(path, "ax+", 0o600);
        fs.unlinkSync(path);
      }
      const fd = this.#fd;
      const start = fs.fstatSync(fd).size;
      await writeAll(fd, bytes);
      return () => {
        const read = Buffer.allocUnsafe(length);
        if (fs.readSync(fd, read, 0, length, start) !== length) throw new Error("A held write was cut short.");
        return read;
      };
    } catch (error) {
      throw toStateError(error, path);
    }
  }

  [Symbol.dispose](): void {
    if (this.#fd !== undefined) fs.closeSync(this.#fd);
    this.#fd = undefined;
  }
}

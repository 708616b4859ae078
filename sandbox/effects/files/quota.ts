import { MB } from "../../../base/bytes.ts";
import { tooLarge } from "../../../base/errors.ts";
import { MAX } from "../../limits.ts";

/** Bounds the disk that one call fills in one place. What it removes or overwrites still counts. */
export class Quota {
  #bytes = 0;
  #entries = 0;

  /** Call this before writing. A gap that is left in a file counts too, since a copy of the file would fill it. */
  addBytes(bytes: number): void {
    if (this.#bytes + bytes > MAX.writtenBytes) {
      throw tooLarge(`A call may write ${MAX.writtenBytes / (1024 * MB)} GB in all.`, "Write less in one call.");
    }
    this.#bytes += bytes;
  }

  addEntry(): void {
    if (++this.#entries <= MAX.createdEntries) return;
    const problem = `A call may create ${MAX.createdEntries.toLocaleString("en")} files and folders.`;
    throw tooLarge(problem, "Create fewer in one call.");
  }
}

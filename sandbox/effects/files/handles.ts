// Keeps files open between reads by position, so that a stream stays with its file, as when a log is rotated.
import { MB } from "../../../base/bytes.ts";
import { isWithin } from "../../../base/paths.ts";
import { MAX } from "../../limits.ts";
import type { FileReader } from "./layer.ts";
import type { FileEffect, FileEffectOf } from "./requests.ts";

/** Past this, the least recently used file is closed. Its next read opens it again by its path. */
const MAX_OPEN_FILES = 64;
const REUSED_BYTES = 4 * MB;

interface Handle {
  real: string;
  reader: FileReader;
  /** The call has removed or replaced the path, so what it writes there later is another file. */
  isDetached?: boolean;
}

export class Handles {
  readonly #open = new Map<number, Handle>();
  #isWatchingEnd = false;
  /** Takes each large part in turn. The broker has sent one reply before it performs the call's next file effect. */
  #reused: Buffer | undefined;

  /** The caller has checked the permission to read `real`. The files are closed when `ended` aborts. */
  async read(
    real: string,
    { handle: id, position, length }: FileEffectOf<"fs.readAt">,
    open: () => FileReader,
    ended: AbortSignal | undefined,
  ): Promise<Buffer> {
    const bytes = Math.min(length, MAX.fileBytes);
    if (id === 0 || !ended || ended.aborted) {
      using reader = open();
      return await reader.read(position, bytes);
    }
    if (!this.#isWatchingEnd) ended.addEventListener("abort", () => this.#close(() => true));
    this.#isWatchingEnd = true;
    const old = this.#open.get(id);
    // A read from the start counts as a read of what is at the path now, so it must see that.
    if (old && (old.real !== real || (position === 0 && !old.isDetached))) this.#close((one) => one === old);
    const handle = this.#open.get(id) ?? { real, reader: open() };
    this.#open.delete(id);
    this.#open.set(id, handle);
    const [oldest] = this.#open.values();
    if (this.#open.size > MAX_OPEN_FILES) this.#close((one) => one === oldest);
    if (bytes < MB || bytes > REUSED_BYTES) return handle.reader.read(position, bytes);
    if (!this.#reused || this.#reused.length < bytes) this.#reused = Buffer.allocUnsafeSlow(bytes);
    return handle.reader.read(position, bytes, this.#reused);
  }

  /** Call this after each change that succeeds. `real` is the path that it changed, or a rename's target. */
  noteChange({ op }: FileEffect, real: string): void {
    if (op !== "fs.remove" && op !== "fs.rename") this.reopen((path) => path === real);
    else for (const handle of this.#open.values()) handle.isDetached ||= isWithin(real, handle.real);
  }

  /** Makes the next read of each matching path open it again. */
  reopen(matches: (real: string) => boolean): void {
    this.#close(({ real, isDetached }) => !isDetached && matches(real));
  }

  #close(matches: (handle: Handle) => boolean): void {
    for (const [id, handle] of this.#open) {
      if (!matches(handle)) continue;
      this.#open.delete(id);
      handle.reader[Symbol.dispose]();
    }
  }
}

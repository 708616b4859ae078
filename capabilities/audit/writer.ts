import { statSync } from "node:fs";
import { join } from "node:path";
import { MB } from "../../base/bytes.ts";
import { errorMessage } from "../../base/errors.ts";
import { Locks } from "../../base/sqlite/locks.ts";
import { Appender } from "./appender.ts";
import { DECISIONS } from "./decisions.ts";
import { LogFiles } from "./files.ts";
import type { Entry } from "./logger.ts";

export const MAX_HELD_LINES = 1000;

export interface Rotation {
  fileBytes: number;
  /** How many files to keep, including the current one. */
  keptFiles: number;
}

export const ROTATION: Rotation = { fileBytes: 10 * MB, keptFiles: 10 };

interface WriterOptions {
  file: string;
  run: string;
  rotation: Rotation;
  /** After a failed rotation, lines are still written, and the current file keeps growing. */
  onRotationFailed(error: unknown): void;
}

/** Keeps the log's current file open, rotates it when full, and buffers entries while it can't be written. */
export class AuditWriter implements Disposable {
  /** Why the log can't be written, for as long as it can't. */
  problem: string | undefined;
  /** How many entries were dropped because the buffer already had `MAX_HELD_LINES`. */
  lostLines = 0;
  readonly #options: WriterOptions;
  readonly #files: LogFiles;
  readonly #held: Entry[] = [];
  #appender: Appender | undefined;
  #rotateAtBytes = 0;
  #reportedFile: number | undefined;

  constructor(options: WriterOptions) {
    this.#options = options;
    this.#files = new LogFiles(options.file);
  }

  /** Never throws: an entry that can't be written is held until it can. */
  write(entry: Entry): void {
    if (this.problem) this.flush();
    if (this.#held.length < MAX_HELD_LINES) this.#held.push(entry);
    else this.lostLines++;
    if (!this.problem) this.flush();
  }

  flush(): void {
    try {
      const appender = this.#current();
      for (let entry = this.#held[0]; entry; entry = this.#held[0]) {
        appender.append(entry);
        this.#held.shift();
        if (DECISIONS.has(entry.type)) appender.sync();
        appender.recordHead();
      }
      this.problem = undefined;
      if (appender.bytes >= this.#rotateAtBytes) this.#rotate(appender);
    } catch (error) {
      this.problem = errorMessage(error);
      this.#close();
    }
  }

  /** Checks the path each time, because another process may have rotated the file, or a person replaced it. */
  #current(): Appender {
    for (;;) {
      const found = statSync(this.#files.current, { throwIfNoEntry: false });
      if (found && found.ino === this.#appender?.inode) {
        this.#appender.catchUp(found.size);
        return this.#appender;
      }
      this.#close();
      const { run, rotation } = this.#options;
      if (!found) this.#files.create(run, rotation.keptFiles);
      this.#appender = new Appender(this.#files, run);
      this.#rotateAtBytes = rotation.fileBytes;
    }
  }

  /** Rotation is the only step that takes a lock. It doesn't wait, because whoever holds the lock is rotating. */
  #rotate({ bytes, number }: Appender): void {
    const { run, rotation, onRotationFailed } = this.#options;
    this.#rotateAtBytes = bytes + rotation.fileBytes / 10; // When to try again, if this attempt doesn't rotate.
    try {
      new Locks(join(this.#files.folder, "locks")).ifFree("audit", () => {
        const now = this.#current();
        if (now.bytes >= rotation.fileBytes) this.#files.rotate(run, now.number, rotation.keptFiles, now.state);
      });
    } catch (error) {
      // Reports once for each file: the report is logged too, which could trigger another attempt.
      if (this.#reportedFile === number) return;
      this.#reportedFile = number;
      onRotationFailed(error);
    }
  }

  #close(): void {
    const appender = this.#appender;
    this.#appender = undefined;
    appender?.close();
  }

  [Symbol.dispose](): void {
    if (this.problem) this.flush();
    this.#close();
  }
}

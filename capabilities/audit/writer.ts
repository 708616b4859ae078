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
  /** The current file counts. */
  keptFiles: number;
}

export const ROTATION: Rotation = { fileBytes: 10 * MB, keptFiles: 10 };

export interface WriterOptions {
  file: string;
  run: string;
  rotation: Rotation;
  /** Lines are still written, to a file that grows on. */
  onRotationFailed(error: unknown): void;
}

/** Keeps the log's current file open, rotates it when it is full, and holds entries while it can't be written. */
export class AuditWriter implements Disposable {
  /** Why the log can't be written, for as long as it can't. */
  problem: string | undefined;
  /** Lines that came when no more could be held. */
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

  /** Looks at the name each time, as another process may have rotated the file, or a person replaced it. */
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

  /** Only this takes a lock, and it doesn't wait for it: whoever holds it is rotating. */
  #rotate({ bytes, number }: Appender): void {
    const { run, rotation, onRotationFailed } = this.#options;
    this.#rotateAtBytes = bytes + rotation.fileBytes / 10; // If it is still this file by then.
    try {
      new Locks(join(this.#files.folder, "locks")).ifFree("audit", () => {
        const now = this.#current();
        if (now.bytes >= rotation.fileBytes) this.#files.rotate(run, now.number, rotation.keptFiles, now.state);
      });
    } catch (error) {
      // Once for each file, as the report is a line too.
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

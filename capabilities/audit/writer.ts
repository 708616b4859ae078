import { statSync } from "node:fs";
import { join } from "node:path";
import { MB } from "../../base/bytes.ts";
import { errorMessage } from "../../base/errors.ts";
import { Locks } from "../../base/sqlite/locks.ts";
import { Appender } from "./appender.ts";
import { isDecision } from "./decisions.ts";
import { LogFiles } from "./files.ts";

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

/**
 * pino's destination: each line is one synchronous write. pino's own would finish a short write with a second one,
 * and join held lines, without bound.
 */
export class AuditWriter implements Disposable {
  /** Why the log can't be written, for as long as it can't. */
  problem: string | undefined;
  /** Lines that came when no more could be held. */
  lostLines = 0;
  readonly #options: WriterOptions;
  readonly #files: LogFiles;
  readonly #held: string[] = [];
  #appender: Appender | undefined;
  #rotateAtBytes = 0;
  #reportedFile: number | undefined;

  constructor(options: WriterOptions) {
    this.#options = options;
    this.#files = new LogFiles(options.file);
  }

  /** Never throws: a line that can't be written is held until it can. */
  write(line: string): void {
    if (this.problem) this.flush();
    if (this.#held.length < MAX_HELD_LINES) this.#held.push(line.slice(0, -"}\n".length));
    else this.lostLines++;
    if (!this.problem) this.flush();
  }

  flush(): void {
    try {
      const appender = this.#current();
      for (let line = this.#held[0]; line !== undefined; line = this.#held[0]) {
        appender.append(line);
        this.#held.shift();
        if (isDecision(line)) appender.sync();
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
      this.#appender = new Appender(this.#files);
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

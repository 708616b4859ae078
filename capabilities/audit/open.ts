import { closeSync, fstatSync, statSync } from "node:fs";
import { headerOf, type LogFiles, openIfThere } from "./files.ts";

/** A file that the log has, or should have. */
export interface Part {
  number: number;
  path: string;
  /** Absent if the file is. */
  fd?: number;
  headsFd?: number;
}

/** The whole log at one moment, oldest file first. What is open can be read to its end, whatever is rotated or pruned. */
export class OpenLog implements Disposable {
  readonly parts: Part[] = [];
  /** The files of decisions that come before the parts. They never change, so they need not be held open. */
  decisions: string[] = [];

  static of(files: LogFiles): OpenLog {
    for (;;) {
      const log = new OpenLog();
      try {
        const inode = log.#open(files);
        if (inode === statSync(files.current, { throwIfNoEntry: false })?.ino) return log;
      } catch (error) {
        log[Symbol.dispose]();
        throw error;
      }
      log[Symbol.dispose](); // It was rotated meanwhile.
    }
  }

  /** Returns the inode of the current file. */
  #open(files: LogFiles): number | undefined {
    const current: Part = { number: 0, path: files.current, fd: openIfThere(files.current) };
    const { fd } = current;
    const lastUsed = files.lastUsed();
    if (fd === undefined && lastUsed === 0) return undefined;
    this.parts.push(current);
    const rotated = files.numbers("jsonl");
    current.number = fd === undefined ? (rotated.at(-1) ?? 0) + 1 : files.numberOf(fd);
    current.headsFd = openIfThere(files.heads(current.number));
    const oldest = (fd === undefined ? undefined : headerOf(fd)?.oldestFile) ?? rotated[0] ?? current.number;
    this.decisions = files.decisionsBefore(oldest);
    const older = Array.from({ length: current.number - oldest }, (_, index) => oldest + index);
    // There are newer ones only if an old copy was put in the current file's place.
    const newer = [...new Set([...rotated, lastUsed])].filter((number) => number > current.number);
    for (const number of [...older, ...newer]) {
      const path = files.rotated(number);
      this.parts.push({ number, path, fd: openIfThere(path), headsFd: openIfThere(files.heads(number)) });
    }
    this.parts.sort((a, b) => a.number - b.number);
    return fd === undefined ? undefined : fstatSync(fd).ino;
  }

  [Symbol.dispose](): void {
    for (const { fd, headsFd } of this.parts.splice(0)) {
      for (const open of [fd, headsFd]) if (open !== undefined) closeSync(open);
    }
  }
}

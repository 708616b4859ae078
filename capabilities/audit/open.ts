// Opens all of the log's files at one moment. Each can then be read to its end, even if it is rotated or pruned.
import { closeSync, fstatSync, statSync } from "node:fs";
import { type LogFiles, openIfThere, readHeader } from "./files.ts";

/** One numbered file of the log. */
export interface Part {
  number: number;
  path: string;
  /** Absent if the file is missing. */
  fd?: number;
  headsFd?: number;
}

export interface OpenLog {
  parts: Part[];
  /** The `.decisions` files of the pruned parts. They never change, so they need not be held open. */
  decisions: string[];
}

/** Opens a file, if it exists, until `handles` is disposed. */
function openInto(handles: DisposableStack, path: string): number | undefined {
  const fd = openIfThere(path);
  return fd === undefined ? undefined : handles.adopt(fd, closeSync);
}

function openParts(files: LogFiles, handles: DisposableStack, fd: number | undefined): OpenLog {
  const lastUsed = files.lastUsed();
  if (fd === undefined && lastUsed === 0) return { parts: [], decisions: [] };
  const rotated = files.numbers("jsonl");
  const current = fd === undefined ? (rotated.at(-1) ?? 0) + 1 : files.currentNumber(fd);
  const oldest = (fd === undefined ? undefined : readHeader(fd)?.oldestFile) ?? rotated[0] ?? current;
  const older = Array.from({ length: current - oldest }, (_, index) => oldest + index);
  // There are newer files only if an old copy was put in the current file's place.
  const newer = [...new Set([...rotated, lastUsed])].filter((number) => number > current);
  const parts = [...older, current, ...newer].map((number): Part => {
    const path = number === current ? files.current : files.rotated(number);
    const headsFd = openInto(handles, files.heads(number));
    return { number, path, fd: number === current ? fd : openInto(handles, path), headsFd };
  });
  return { parts, decisions: files.decisionsBefore(oldest) };
}

/** Opens the log until `handles` is disposed. Retries if a rotation happens while the files are being opened. */
export function openLog(files: LogFiles, handles: DisposableStack): OpenLog {
  for (;;) {
    using attempt = new DisposableStack();
    const fd = openInto(attempt, files.current);
    const log = openParts(files, attempt, fd);
    const inode = fd === undefined ? undefined : fstatSync(fd).ino;
    if (inode !== statSync(files.current, { throwIfNoEntry: false })?.ino) continue;
    handles.use(attempt.move());
    return log;
  }
}

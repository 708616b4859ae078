import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { Draft, temporaryBeside } from "../../base/atomic-write.ts";
import { syncFolder } from "../../base/durable.ts";
import { errorCode } from "../../base/errors.ts";
import { orUndefined } from "../../base/fallback.ts";
import { openFile } from "../../base/files.ts";
import { isObject } from "../../base/json.ts";
import { ORIGIN, verifiedLinks } from "./chain.ts";
import { hashDecisions, keepDecisions } from "./decisions.ts";
import { Lines } from "./lines.ts";
import { ChainLogger } from "./logger.ts";

export const AUDIT_FILE = "audit.jsonl";

/** What the first line of each file says. */
export interface Header {
  /** Files are numbered from 1. */
  file: number;
  /** Files with a lower number were pruned: deleted by rotation, not by tampering. */
  oldestFile: number;
  /** The hash of the decisions that were kept from the pruned files. Absent if they had none. */
  decisions?: string;
}

export const openIfThere = (path: string, flags: number | string = "r"): number | undefined =>
  orUndefined(() => fs.openSync(path, flags), "ENOENT");

export function readHeader(fd: number): Header | undefined {
  const [line] = new Lines(fd).read(1024);
  const event: unknown = line && verifiedLinks(line) && JSON.parse(line.toString());
  if (!isObject(event) || event.type !== "audit.file") return undefined;
  const decisions = typeof event.decisions === "string" ? event.decisions : undefined;
  return { file: Number(event.file), oldestFile: Number(event.oldestFile), decisions };
}

/**
 * The files of one log. `audit.jsonl` is the current one, and rotation renames the third such file `audit.3.jsonl`.
 * `audit.3.heads` lists the chain's state after each of that file's lines, so that a truncated log is detected.
 * `audit.3.decisions` holds the lines that are kept when that file is pruned (see decisions.ts).
 */
export class LogFiles {
  readonly current: string;
  readonly folder: string;
  readonly #stem: string;

  constructor(current: string) {
    this.current = current;
    this.folder = dirname(current);
    this.#stem = basename(current, ".jsonl");
  }

  rotated(file: number): string {
    return join(this.folder, `${this.#stem}.${file}.jsonl`);
  }

  heads(file: number): string {
    return join(this.folder, `${this.#stem}.${file}.heads`);
  }

  #decisions(file: number): string {
    return join(this.folder, `${this.#stem}.${file}.decisions`);
  }

  /** Lists the `.decisions` files that are numbered below `oldestFile`, oldest first. */
  decisionsBefore(oldestFile: number): string[] {
    return this.numbers("decisions").flatMap((file) => (file < oldestFile ? this.#decisions(file) : []));
  }

  /** The numbers of the files with this ending, lowest first. */
  numbers(ending: "jsonl" | "heads" | "decisions"): number[] {
    const names = fs.existsSync(this.folder) ? fs.readdirSync(this.folder) : [];
    return names
      .filter((name) => name.startsWith(`${this.#stem}.`) && name.endsWith(`.${ending}`))
      .map((name) => Number(name.slice(this.#stem.length + 1, -ending.length - 1)))
      .filter((file) => Number.isSafeInteger(file) && file > 0)
      .sort((a, b) => a - b);
  }

  /** The highest file number in use, or 0. An empty `.heads` doesn't count: it is created before its log file. */
  lastUsed(): number {
    const hasLines = (file: number): boolean => !!fs.statSync(this.heads(file), { throwIfNoEntry: false })?.size;
    return Math.max(0, ...this.numbers("jsonl"), ...this.numbers("heads").filter(hasLines));
  }

  /** The number of the current file, even if its first line is damaged. */
  currentNumber(fd: number): number {
    return readHeader(fd)?.file ?? (this.numbers("jsonl").at(-1) ?? 0) + 1;
  }

  /** Makes the current file if there is none. A deleted file's number is not reused, so verification reports it. */
  create(run: string, keptFiles: number): void {
    if (fs.existsSync(this.current)) return;
    fs.mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    try {
      this.#start(run, this.lastUsed() + 1, keptFiles, ORIGIN, fs.linkSync);
    } catch (error) {
      if (errorCode(error) !== "EEXIST") throw error; // EEXIST means that another process made it.
    }
  }

  /**
   * Starts the next file. Hold the lock, and pass the current file's number and chain `state`. It links the old file to
   * its rotated name, then replaces it, so a current file always exists. Readers skip a link left by a kill.
   */
  rotate(run: string, file: number, keptFiles: number, state: string): void {
    const holder = fs.statSync(this.rotated(file), { throwIfNoEntry: false });
    const isLinked = holder?.ino === fs.statSync(this.current).ino;
    const number = holder && !isLinked ? this.lastUsed() + 1 : file; // A rotated file is never overwritten.
    if (!isLinked) fs.linkSync(this.current, this.rotated(number));
    const { oldestFile } = this.#start(run, number + 1, keptFiles, state, fs.renameSync);
    for (const old of new Set([...this.numbers("jsonl"), ...this.numbers("heads")])) {
      if (old >= oldestFile) continue;
      for (const path of [this.rotated(old), this.heads(old)]) fs.rmSync(path, { force: true });
    }
  }

  #start(run: string, file: number, keptFiles: number, prev: string, put: typeof fs.renameSync): Header {
    const oldestFile = Math.max(1, file - keptFiles + 1);
    // Decisions are saved first, because readers skip the pruned files as soon as the new one is in place.
    for (const old of this.numbers("jsonl"))
      if (old < oldestFile) keepDecisions(this.rotated(old), this.#decisions(old));
    const header = { file, oldestFile, decisions: hashDecisions(this.decisionsBefore(oldestFile)) };
    using draft = new Draft(this.current, temporaryBeside(this.current));
    using opened = openFile(draft.path, "w", 0o600);
    new ChainLogger(opened.fd, run).write({ seq: 0, time: Date.now(), type: "audit.file", ...header }, prev);
    fs.fsyncSync(opened.fd);
    fs.appendFileSync(this.heads(file), "", { mode: 0o600 });
    put(draft.path, this.current);
    syncFolder(this.folder);
    return header;
  }
}

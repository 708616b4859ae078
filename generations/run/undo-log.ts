// Records what a call changes on disk before its commit, so that it can be undone, even by another process after a
// kill.
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { rm } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { errorCode } from "../../base/errors.ts";
import { isWithin } from "../../base/paths.ts";
import { forEachPaced } from "../../sandbox/effects/files/paced.ts";
import type { EarlierEntry, WorkStart } from "../checkpointer.ts";
import { type Backup, backUp, describeFile, keepEarlier, putBack, removeEntry, setFolderMode } from "./backups.ts";
import { ABSENT, readStamp, readStats, toStamp } from "./file-versions.ts";
import { type Range, saveRanges } from "./in-place.ts";

const LOG_FILE = "log";

interface Change {
  before: Backup;
  /** The stamps (see file-versions.ts) that this call's writes give the path. Any other is someone else's change. */
  stamps: string[];
  /** The path last changed while one of the call's programs ran, so a person may have made the change. */
  isFromProgram?: boolean;
}

/** Programs that are running, whose changes are not in the log yet. */
export interface RunningPrograms {
  id: string;
  start: WorkStart;
  folders: string[];
  /** For this log and each caller's, the paths in `folders` that the call had written before the programs started. */
  own: string[][];
}

/** A line records the checkpoint's start, a path's change, the start of programs, or (as their id) their end. */
type Line = WorkStart | [string, Change] | RunningPrograms | string;

/** A stamp prefix that matches the file at any size, for use while it is being changed in place. */
export const grownStamp = (ino: bigint): string => `${ino} `;

/**
 * A top-level call's log is also a folder on disk, where each line is written before the step that it describes. A
 * nested call has its own log in memory, and also records everything in its callers' logs.
 */
export class UndoLog {
  readonly folder: string;
  /** Set by `read`: the start of the checkpoint that has the call's changes. */
  start: WorkStart | undefined;
  readonly #root: string;
  readonly #changes = new Map<string, Change>();
  readonly #programs = new Map<string, RunningPrograms>();
  /** This log, and then those of its callers. */
  readonly #chain: UndoLog[];
  #fd: number | undefined;
  #isClosed = false;

  /** `place` is the folder to make, or the caller's log. On disk, paths start at `root`, since a project can move. */
  constructor(place: string | UndoLog, root: string) {
    this.#root = root;
    this.folder = typeof place === "string" ? place : place.folder;
    this.#chain = typeof place === "string" ? [this] : [this, ...place.#chain];
  }

  /** Reads the log that a dead process left. */
  static read(folder: string, root: string): UndoLog {
    const log = new UndoLog(folder, root);
    const file = join(folder, LOG_FILE);
    const text = fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "";
    // A last line with no line break was cut short by the kill. The change that it describes never began.
    const whole = text.slice(0, text.lastIndexOf("\n") + 1);
    if (whole !== text) fs.truncateSync(file, Buffer.byteLength(whole));
    for (const line of whole.split("\n").slice(0, -1)) {
      // A power cut can leave a stretch of zeros.
      if (!line.includes("\0")) log.#loadLine(JSON.parse(line));
    }
    return log;
  }

  #loadLine(line: Line): void {
    const toReal = (path: string): string => join(this.#root, path);
    if (typeof line === "string") this.#programs.delete(line);
    else if (Array.isArray(line)) {
      const [path, change] = line;
      if ("kept" in change.before) change.before.kept = join(this.folder, basename(change.before.kept));
      this.#changes.set(toReal(path), change);
    } else if ("cause" in line) this.start = line;
    else {
      const own = line.own.map((paths) => paths.map(toReal));
      this.#programs.set(line.id, { ...line, folders: line.folders.map(toReal), own });
    }
  }

  get id(): string {
    return basename(this.folder);
  }

  /** All of the call's temporary files have this name, so that a recovery knows what to look for. */
  get temporaryName(): string {
    return `.rho-${this.id.slice(-36)}.tmp`;
  }

  get paths(): string[] {
    return [...this.#changes.keys()];
  }

  /** After `read`: the programs that were running when the process died. */
  get runningPrograms(): RunningPrograms[] {
    return [...this.#programs.values()];
  }

  isFromProgram(real: string): boolean {
    return this.#changes.get(real)?.isFromProgram === true;
  }

  /** Whether the path is as this call, or one nested in it, left it. */
  isOwn(real: string): boolean {
    const stamps = this.#changes.get(real)?.stamps;
    const now = stamps && readStamp(real);
    return stamps?.some((stamp) => (stamp.endsWith(" ") ? now?.startsWith(stamp) : now === stamp)) ?? false;
  }

  #open(): number {
    if (this.#isClosed) throw new Error("The call has ended.");
    const [, caller] = this.#chain;
    if (caller) return caller.#open();
    if (this.#fd === undefined) fs.mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    this.#fd ??= fs.openSync(join(this.folder, LOG_FILE), "a", 0o600);
    return this.#fd;
  }

  #write(line: Line): void {
    fs.writeFileSync(this.#open(), `${JSON.stringify(line)}\n`);
  }

  #enter(real: string, change: Change): void {
    if (this.#chain.length === 1) this.#write([relative(this.#root, real), change]);
    this.#changes.set(real, change);
  }

  noteStart(start: WorkStart): void {
    this.#write(start);
  }

  /** The backup lasts as long as the log. `mayShare` allows a hard link, for a file that won't be written into. */
  backUp(real: string, mayShare: boolean): Promise<Backup> {
    this.#open();
    return backUp(real, join(this.folder, randomUUID()), mayShare);
  }

  /** Backs up a path that is about to change, unless its content is already the call's own work. */
  async keep(real: string, mayShare: boolean, willGrow?: boolean): Promise<void> {
    const lacking = this.#chain.filter((log) => !log.isOwn(real));
    if (lacking.length === 0) return;
    const stamps = [readStamp(real)];
    const backup = await this.backUp(real, mayShare);
    const before = willGrow && backup.kind === "file" ? { ...backup, willGrow } : backup;
    for (const log of lacking) log.#enter(real, { before, stamps });
  }

  /**
   * Backs up only the parts of a file that a change in place overwrites. That is enough only for a top-level call's
   * first and last change to the file.
   */
  async keepRanges(real: string, found: fs.BigIntStats, ranges: Range[]): Promise<void> {
    this.#open();
    const kept = join(this.folder, randomUUID());
    if (ranges.length > 0) await saveRanges(real, ranges, kept);
    this.#enter(real, { before: { kind: "edited", kept, ranges, ...describeFile(found) }, stamps: [toStamp(found)] });
  }

  /** Records the stamps that count as the call's own work at a backed-up path from now on. */
  expect(real: string, ...stamps: string[]): void {
    for (const log of this.#chain) {
      const change = log.#changes.get(real);
      if (change) log.#enter(real, { before: change.before, stamps });
    }
  }

  /** Counts whatever is now at a backed-up path as the call's own work. */
  adopt(real: string): void {
    if (!this.isOwn(real)) this.expect(real, readStamp(real));
  }

  /** Call this before a program starts. `running` describes the call's programs that have not ended. */
  expectPrograms(start: WorkStart, folders: string[], running?: RunningPrograms): RunningPrograms {
    const isInside = (real: string): boolean => folders.some((folder) => isWithin(folder, real));
    const group = running
      ? { ...running, folders: [...new Set([...running.folders, ...folders])] }
      : {
          id: randomUUID(),
          start,
          folders,
          own: this.#chain.map((log) => log.paths.filter((real) => isInside(real) && log.isOwn(real))),
        };
    const fromRoot = (paths: string[] = []): string[] => paths.map((real) => relative(this.#root, real));
    this.#write({ ...group, folders: fromRoot(group.folders), own: [fromRoot(group.own.at(-1))] });
    return group;
  }

  /** Records what the programs changed as the call's own work. `changed` has what each path held when they started. */
  async enterPrograms({ id, own }: RunningPrograms, changed: [string, EarlierEntry][]): Promise<void> {
    const logs = this.#chain.map((log, level) => ({ log, own: new Set(own[level]) }));
    await forEachPaced(changed, undefined, async ([real, earlier]) => {
      const stamps = [readStamp(real)];
      let backup: Backup | undefined;
      for (const { log, own } of logs) {
        let before = own.has(real) ? log.#changes.get(real)?.before : backup;
        if (!before) {
          backup = await keepEarlier(earlier, join(this.folder, randomUUID()));
          before = backup;
        }
        log.#enter(real, { before, stamps, isFromProgram: true });
      }
    });
    this.#write(id);
  }

  /** Keeps this log's undo from touching what last changed while a program ran. A caller's log can still undo it. */
  spareProgramsChanges(): void {
    for (const [real, { isFromProgram }] of this.#changes) if (isFromProgram) this.#changes.delete(real);
  }

  /** Puts back each path that nobody else has changed since. It can be cut short at any point, and run again. */
  async undo(): Promise<void> {
    const isTopLevel = this.#chain.length === 1;
    const failures: unknown[] = [];
    const tryEach = <T>(items: Iterable<T>, step: (item: T) => unknown): Promise<void> =>
      forEachPaced(items, undefined, (item) => Promise.try(step, item).catch((error) => failures.push(error)));

    await tryEach(new Set(this.paths.map(dirname)), (folder) => {
      const temporary = join(folder, this.temporaryName);
      if (isTopLevel && readStats(temporary)) removeEntry(temporary, false);
    });
    const own = [...this.#changes].filter(([real]) => this.isOwn(real)).sort(([a], [b]) => a.length - b.length);
    // Folders' modes are restored first, since a folder that the call made read-only can't be emptied.
    await tryEach(own, ([real, { before }]) => {
      const [stats, mode] = [readStats(real), before.kind === "folder" ? before.mode : 0o755];
      if (stats?.isDirectory() && (Number(stats.mode) & 0o7777) !== mode) setFolderMode(real, mode);
    });
    await tryEach(own.toReversed(), ([real, { before }]) => this.#makeRoom(real, before));
    await tryEach(own, async ([real, { before }]) => {
      // The file has another stamp at each step of undoing a change in place, and a recovery must still know it.
      const ino = before.kind === "edited" && readStats(real)?.ino;
      if (ino) this.expect(real, grownStamp(ino));
      await putBack(real, before, this.temporaryName, isTopLevel);
      if (!isTopLevel) this.expect(real, readStamp(real));
    });
    if (failures.length > 0) throw failures[0];
  }

  #makeRoom(real: string, before: Backup): void {
    const stats = readStats(real);
    if (!stats || (before.kind !== "absent" && stats.isDirectory() === (before.kind === "folder"))) return;
    if (before.kind !== "absent") this.expect(real, toStamp(stats), ABSENT);
    try {
      removeEntry(real, stats.isDirectory());
    } catch (error) {
      // A folder that the call made is kept if someone else has put files in it.
      if (errorCode(error) !== "ENOTEMPTY" || before.kind !== "absent") throw error;
    }
  }

  /** Refuses further entries, and leaves the log's folder for a recovery. */
  close(): void {
    if (this.#fd !== undefined && !this.#isClosed) fs.closeSync(this.#fd);
    this.#isClosed = true;
  }

  /** Deletes a top-level call's log file. From that moment, no recovery undoes its changes. */
  forget(): void {
    this.close();
    fs.rmSync(join(this.folder, LOG_FILE), { force: true });
  }

  /** Like `forget`, but also removes the backups. */
  async discard(): Promise<void> {
    this.forget();
    await rm(this.folder, { recursive: true, force: true });
  }
}

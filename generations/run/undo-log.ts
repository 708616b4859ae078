// What a call has changed on disk before its commit, and how to take that back: in its own process, or after a kill.
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { rm } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { errorCode } from "../../base/errors.ts";
import { isWithin } from "../../base/paths.ts";
import { forEachPaced } from "../../sandbox/effects/files/paced.ts";
import type { Earlier, WorkStart } from "../checkpointer.ts";
import { type Backup, backUp, keepEarlier, putBack, removeEntry, setFolderMode } from "./backups.ts";
import { ABSENT, stampAt, stampOf, statsAt } from "./file-versions.ts";

const LOG_FILE = "log";

interface Change {
  before: Backup;
  /** The stamps that the call's own work gives the path. With any other, someone else has changed it since. */
  stamps: string[];
  /** It last changed while a program of the call ran. A person may have done that. */
  isFromProgram?: boolean;
}

/** Programs that are running, whose changes are not in the log yet. */
export interface ProgramsAtWork {
  id: string;
  start: WorkStart;
  folders: string[];
  /** The paths there that were the call's own work when they started: for its log, and for each of its callers'. */
  own: string[][];
}

/** The start of the call's checkpoint, a path's change, the start of some programs, or by their id their end. */
type Line = WorkStart | [string, Change] | ProgramsAtWork | string;

/** Stands for any stamp of a file that is being appended to. */
export const grownStamp = (ino: bigint): string => `${ino} `;

/**
 * A top-level call's log is also a folder on disk, where each line is written before the step that it describes.
 * A nested call has a log of its own in memory, and enters everything in its callers' too.
 */
export class UndoLog {
  readonly folder: string;
  /** In a log that was read: the checkpoint that has the call's changes. */
  start: WorkStart | undefined;
  readonly #root: string;
  readonly #changes = new Map<string, Change>();
  readonly #programs = new Map<string, ProgramsAtWork>();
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

  /** The log that a dead process left. */
  static read(folder: string, root: string): UndoLog {
    const log = new UndoLog(folder, root);
    const file = join(folder, LOG_FILE);
    const text = fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "";
    // A line with no end was cut short, and its step never began.
    const whole = text.slice(0, text.lastIndexOf("\n") + 1);
    if (whole !== text) fs.truncateSync(file, Buffer.byteLength(whole));
    for (const line of whole.split("\n").slice(0, -1)) {
      // A power cut can leave a stretch of zeros.
      if (!line.includes("\0")) log.#takeIn(JSON.parse(line));
    }
    return log;
  }

  #takeIn(line: Line): void {
    const toReal = (path: string): string => join(this.#root, path);
    if (typeof line === "string") this.#programs.delete(line);
    else if (Array.isArray(line)) {
      const [path, change] = line;
      if (change.before.kind === "file") change.before.kept = join(this.folder, basename(change.before.kept));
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

  /** The one name of its temporary files, so that a recovery knows what to look for. */
  get temporaryName(): string {
    return `.rho-${this.id.slice(-36)}.tmp`;
  }

  get paths(): string[] {
    return [...this.#changes.keys()];
  }

  /** In a log that was read: the programs that were running when its process died. */
  get programsAtWork(): ProgramsAtWork[] {
    return [...this.#programs.values()];
  }

  isFromProgram(real: string): boolean {
    return this.#changes.get(real)?.isFromProgram === true;
  }

  /** Whether the path is as this call, or one nested in it, left it. */
  isOwn(real: string): boolean {
    const stamps = this.#changes.get(real)?.stamps;
    const now = stamps && stampAt(real);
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

  /** A backup that lasts as long as the log. `mayShare` allows a hard link, for a file that nothing will write into. */
  backUp(real: string, mayShare: boolean): Promise<Backup> {
    this.#open();
    return backUp(real, join(this.folder, randomUUID()), mayShare);
  }

  /** Keeps what is at a path that is about to change, unless that is the call's own work. */
  async keep(real: string, mayShare: boolean): Promise<void> {
    const lacking = this.#chain.filter((log) => !log.isOwn(real));
    if (lacking.length === 0) return;
    const stamps = [stampAt(real)];
    const before = await this.backUp(real, mayShare);
    for (const log of lacking) log.#enter(real, { before, stamps });
  }

  /** Says which stamps a kept path may have from now on, as the call's own work. */
  expect(real: string, ...stamps: string[]): void {
    for (const log of this.#chain) {
      const change = log.#changes.get(real);
      if (change) log.#enter(real, { before: change.before, stamps });
    }
  }

  /** Takes whatever is at a kept path now as the call's own work. */
  adopt(real: string): void {
    if (!this.isOwn(real)) this.expect(real, stampAt(real));
  }

  /** Before a program starts. `running` are those of the call that have not ended. */
  expectPrograms(start: WorkStart, folders: string[], running?: ProgramsAtWork): ProgramsAtWork {
    const isInside = (real: string): boolean => folders.some((folder) => isWithin(folder, real));
    const atWork = running
      ? { ...running, folders: [...new Set([...running.folders, ...folders])] }
      : {
          id: randomUUID(),
          start,
          folders,
          own: this.#chain.map((log) => log.paths.filter((real) => isInside(real) && log.isOwn(real))),
        };
    const fromRoot = (paths: string[] = []): string[] => paths.map((real) => relative(this.#root, real));
    this.#write({ ...atWork, folders: fromRoot(atWork.folders), own: [fromRoot(atWork.own.at(-1))] });
    return atWork;
  }

  /** Takes what the programs changed as the call's own work. `changed` has what each path held when they started. */
  async enterPrograms({ id, own }: ProgramsAtWork, changed: [string, Earlier][]): Promise<void> {
    const logs = this.#chain.map((log, level) => ({ log, own: new Set(own[level]) }));
    await forEachPaced(changed, undefined, async ([real, earlier]) => {
      const stamps = [stampAt(real)];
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

  /** What last changed while a program ran will stay when this log is undone. A caller's log still has it. */
  spareProgramsChanges(): void {
    for (const [real, { isFromProgram }] of this.#changes) if (isFromProgram) this.#changes.delete(real);
  }

  /** Puts back each path that nobody else has changed since. It can be cut short at any point, and run again. */
  async undo(): Promise<void> {
    const isTopLevel = this.#chain.length === 1;
    const failures: unknown[] = [];
    const eachOf = <T>(items: Iterable<T>, step: (item: T) => unknown): Promise<void> =>
      forEachPaced(items, undefined, (item) => Promise.try(step, item).catch((error) => failures.push(error)));

    await eachOf(new Set(this.paths.map(dirname)), (folder) => {
      const temporary = join(folder, this.temporaryName);
      if (isTopLevel && statsAt(temporary)) removeEntry(temporary, false);
    });
    const own = [...this.#changes].filter(([real]) => this.isOwn(real)).sort(([a], [b]) => a.length - b.length);
    // First, since a folder that a program made read-only can't be emptied.
    await eachOf(own, ([real, { before, isFromProgram }]) => {
      if (isFromProgram && statsAt(real)?.isDirectory())
        setFolderMode(real, before.kind === "folder" ? before.mode : 0o755);
    });
    await eachOf(own.toReversed(), ([real, { before }]) => this.#makeRoom(real, before));
    await eachOf(own, async ([real, { before }]) => {
      await putBack(real, before, this.temporaryName, isTopLevel);
      if (!isTopLevel) this.expect(real, stampAt(real));
    });
    if (failures.length > 0) throw failures[0];
  }

  #makeRoom(real: string, before: Backup): void {
    const stats = statsAt(real);
    if (!stats || (before.kind !== "absent" && stats.isDirectory() === (before.kind === "folder"))) return;
    if (before.kind !== "absent") this.expect(real, stampOf(stats), ABSENT);
    try {
      removeEntry(real, stats.isDirectory());
    } catch (error) {
      // Someone else has put a file in a folder that the call made.
      if (errorCode(error) !== "ENOTEMPTY" || before.kind !== "absent") throw error;
    }
  }

  /** Takes no more entries, and leaves the folder for a recovery. */
  close(): void {
    if (this.#fd !== undefined && !this.#isClosed) fs.closeSync(this.#fd);
    this.#isClosed = true;
  }

  /** For a top-level call. From this moment, the files stay as they are. */
  forget(): void {
    this.close();
    fs.rmSync(join(this.folder, LOG_FILE), { force: true });
  }

  /** The same, and removes the backups. */
  async discard(): Promise<void> {
    this.forget();
    await rm(this.folder, { recursive: true, force: true });
  }
}

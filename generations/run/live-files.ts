// The file effects of a run that may write: holds its changes in an overlay, and records what it reads.

import { type BigIntStats, lstatSync } from "node:fs";
import { basename, dirname, relative } from "node:path";
import pLimit from "p-limit";
import { MB } from "../../base/bytes.ts";
import { orUndefined } from "../../base/fallback.ts";
import { isWithin } from "../../base/paths.ts";
import { DISK } from "../../sandbox/effects/files/disk.ts";
import { FileOperations } from "../../sandbox/effects/files/operations.ts";
import { Overlay } from "../../sandbox/effects/files/overlay.ts";
import {
  type FileEffect,
  followsLink,
  isContentRead,
  listPaths,
  type NoteUse,
} from "../../sandbox/effects/files/requests.ts";
import type { FileRules } from "../../sandbox/effects/files/rules.ts";
import type { EffectReply } from "../../sandbox/effects/handler.ts";
import type { FileWork } from "../../sandbox/effects/sqlite/setting.ts";
import { fileLockName, lockName } from "../store/call-lock-names.ts";
import { applySteps, planSteps } from "./apply.ts";
import { ABSENT, readStamp, readStats, watchForChange, watchForGrowth } from "./file-versions.ts";
import type { Footprint, WaitOptions } from "./footprint.ts";
import type { UndoLog } from "./undo-log.ts";

/** Each one reads the end of its file, which a scan of many files shouldn't pay for. */
const MAX_GROWTH_WATCHES = 1000;

/** The set is empty if there is no such folder. */
const listNames = (folder: string): Set<string> =>
  new Set(orUndefined(() => Array.from(DISK.entries(folder), ({ name }) => name)));

/** What this file needs from `Transaction`. */
interface FilesOwner {
  context: { store: { folder: string } };
  footprint: Footprint;
  undoLog: UndoLog | undefined;
  openUndoLog(): Promise<UndoLog>;
  checkpoint(paths: readonly string[]): Promise<AsyncDisposable>;
  giveUp(error: unknown): Promise<void>;
}

/** Only paths that the plugin may write are tracked for conflicts, since it can't overwrite a change to any other. */
export class LiveFiles {
  readonly #transaction: FilesOwner;
  readonly #rules: FileRules;
  readonly #overlay: Overlay;
  readonly #files: FileOperations;
  readonly #inOrder = pLimit(1);
  /** Files that the run has only appended to. An append can't conflict, so they are locked only at the commit. */
  readonly #appended = new Set<string>();
  /**
   * Files that the run overwrote without reading, after a POST or a program. Locking them one by one could deadlock, so
   * they are locked at the commit. Each function says whether the file changed while unlocked, as by a person's save.
   */
  readonly #replaced = new Map<string, () => boolean>();
  /** Each tracked path, and whether the run has read its content. */
  readonly #noted = new Map<string, boolean>();
  readonly #listed = new Map<string, Set<string>>();
  /** Whether a program or a tool has run. The run may then read a file again to see what that did. */
  #hasRunHelper = false;
  #growthWatches = 0;

  constructor(transaction: FilesOwner, rules: FileRules) {
    this.#transaction = transaction;
    this.#rules = rules;
    this.#overlay = new Overlay(DISK, transaction.context.store.folder);
    this.#files = new FileOperations(rules, this.#overlay);
  }

  get overlay(): Overlay {
    return this.#overlay;
  }

  #name(real: string): string {
    return fileLockName(this.#rules.root, real);
  }

  #needsLock(real: string): boolean {
    return this.#noted.has(real) || this.#appended.has(real) || this.#replaced.has(real);
  }

  /** Whether the path is as this run, or a call nested in it, wrote it. */
  #isOwnWrite(real: string): boolean {
    const log = this.#transaction.undoLog;
    return log?.isOwn(real) === true && !log.isFromProgram(real);
  }

  perform(effect: FileEffect, waiting: WaitOptions): Promise<EffectReply> {
    return this.#inOrder(() => this.#perform(effect, waiting));
  }

  /** Performs several effects with no other effect, and no flush, between them. */
  performTogether(work: FileWork, waiting: WaitOptions): Promise<void> {
    return this.#inOrder(() => work((effect) => this.#perform(effect, waiting)));
  }

  async #perform(effect: FileEffect, waiting: WaitOptions): Promise<EffectReply> {
    await this.#prepare(effect, waiting);
    try {
      return await this.#files.perform(effect, waiting.signal);
    } finally {
      // This also tracks the files under a folder that was moved or removed.
      for (const real of this.#overlay.takeTouched()) {
        const isMadeFolder = effect.op === "fs.mkdir";
        if (!isMadeFolder && !this.#needsLock(real)) this.#note(real);
      }
    }
  }

  /** Returns `undefined` for a path that the effect itself will refuse. */
  #locate(given: string, follow: boolean): string | undefined {
    const real = orUndefined(() => this.#files.locate(given, follow));
    return real && this.#rules.leadsTo("write", real) ? real : undefined;
  }

  async #prepare(effect: FileEffect, waiting: WaitOptions): Promise<void> {
    const moves = effect.op === "fs.remove" || effect.op === "fs.rename";
    for (const real of listPaths(effect).flatMap((path) => this.#locate(path, followsLink(effect)) ?? [])) {
      const isFolder = this.#overlay.kindOf(real) === "directory";
      if (moves) {
        for (const file of this.#appended) if (isWithin(real, file)) await this.#read(file, effect, waiting);
        await this.#replace(real, waiting);
      } else if (effect.op === "fs.list") await this.#list(real, waiting);
      else if (effect.op === "fs.mkdir") {
        if (!effect.recursive && !isFolder) await this.#replace(real, waiting);
      } else if (isFolder || !this.#rules.may("write", real)) continue;
      else if (effect.op === "fs.symlink" || effect.op === "fs.link") await this.#replace(real, waiting);
      else if (effect.op !== "fs.write") await this.#read(real, effect, waiting);
      else if (!effect.append || effect.exclusive) await this.#replace(real, waiting, !effect.exclusive);
      else if (!this.#needsLock(real)) this.#appended.add(real);
    }
  }

  #note(real: string, isBlind = false, changed = watchForChange(real)): void {
    const hasChanged = (): boolean => changed() && !this.#isOwnWrite(real);
    this.#transaction.footprint.note(this.#name(real), { hasChanged, isBlind });
    this.#noted.set(real, false);
    if (this.#appended.delete(real)) this.#overlay.rebase(real);
  }

  /** Prepares for an effect that depends on what is at the path: a read, or a change to a part of it. */
  async #read(real: string, effect: FileEffect, waiting: WaitOptions): Promise<void> {
    const { footprint } = this.#transaction;
    const isContent = isContentRead(effect);
    // After a POST, a file that the run has only seen with `stat` is read afresh, since the server may have written it.
    const mayBeNewer = this.#hasRunHelper || (!footprint.isRepeatable && this.#noted.get(real) === false);
    const continuesRead = effect.op === "fs.readAt" && effect.position > 0 && this.#noted.get(real) === true;
    const isAgain = isContent && mayBeNewer && !continuesRead && !this.#overlay.covers(real);
    if (!this.#noted.has(real) || isAgain) {
      await footprint.takeToRead(() => [this.#name(real)], waiting);
      this.#note(real, false, await this.#watch(real));
    }
    if (isContent && !this.#overlay.covers(real)) this.#noted.set(real, true);
  }

  /**
   * Like `watchForChange`, but lines that another program adds to a log are no change, unless the run would overwrite
   * them. Another call's lines are one, and only the file's lock tells the two apart. Watching it takes a write to the
   * database, so a small file goes without: if it grows before the run has its lock, the call restarts once.
   */
  async #watch(real: string): Promise<() => boolean> {
    const { footprint } = this.#transaction;
    const name = this.#name(real);
    let found = readStats(real);
    let hasHadOthers: (() => boolean) | undefined;
    if (found?.isFile() && found.size > MB && !footprint.holds(name)) {
      hasHadOthers = await footprint.watchLock(name);
      found = readStats(real);
    }
    return this.#watchVersion(real, found, hasHadOthers);
  }

  #watchVersion(real: string, found: BigIntStats | undefined, hasHadOthers?: () => boolean): () => boolean {
    const changed = watchForChange(real, found);
    let hasOnlyGrown: (() => boolean) | undefined;
    const allowGrowth = (): void => {
      const isSafe = hasHadOthers || this.#transaction.footprint.holds(this.#name(real));
      if (!found?.isFile() || !isSafe || hasOnlyGrown || !this.#overlay.isAtMostAppended(real)) return;
      if (this.#growthWatches++ < MAX_GROWTH_WATCHES) hasOnlyGrown = watchForGrowth(real, found);
    };
    allowGrowth();
    return () => {
      if (changed()) return !(this.#overlay.isAtMostAppended(real) && hasOnlyGrown?.() && !hasHadOthers?.());
      allowGrowth();
      return false;
    };
  }

  /** Only a run that reads without locks reads ahead, and only what it has not changed. */
  watchAhead(real: string, pinned: string): NoteUse | undefined {
    const waitsForLocks = this.#transaction.footprint.takeToRead(() => [], {}) !== undefined;
    if (waitsForLocks || this.#overlay.covers(real)) return undefined;
    const found = orUndefined(() => lstatSync(pinned, { bigint: true }));
    if (!found?.isFile() || found.size > MB) return undefined;
    const changed = this.#watchVersion(real, found);
    return (isContent) => {
      if (!this.#noted.has(real)) this.#note(real, false, changed);
      if (isContent) this.#noted.set(real, true);
    };
  }

  /** Prepares to overwrite a path. It usually locks it now, so that a later change can't be another call's. */
  async #replace(real: string, waiting: WaitOptions, canWaitForCommit = false): Promise<void> {
    if (this.#noted.has(real)) return;
    const { footprint } = this.#transaction;
    if (this.#listed.get(dirname(real))?.has(basename(real)) === false) {
      // An earlier listing lacked the file, so the run has in effect read that it is absent.
      const hasChanged = (): boolean => readStamp(real) !== ABSENT && !this.#transaction.undoLog?.isOwn(real);
      footprint.note(this.#name(real), { hasChanged }, false);
      this.#noted.set(real, false);
      this.#appended.delete(real);
      return;
    }
    if (canWaitForCommit && !footprint.isRepeatable) {
      if (this.#replaced.has(real)) return;
      const hasHadOthers = await footprint.watchLock(this.#name(real));
      const changed = watchForChange(real);
      this.#replaced.set(real, () => changed() && !hasHadOthers());
      this.#appended.delete(real);
      return;
    }
    await footprint.takeToWrite([this.#name(real)], waiting);
    this.#note(real, true);
  }

  #listName(folder: string): string {
    return lockName("the list of files in", relative(this.#rules.root, folder) || ".");
  }

  async #list(folder: string, waiting: WaitOptions): Promise<void> {
    if (this.#listed.has(folder)) return;
    const { footprint } = this.#transaction;
    await footprint.takeToRead(() => [this.#listName(folder)], waiting);
    const names = listNames(folder);
    this.#listed.set(folder, names);
    const matters = (name: string): boolean => {
      const real = `${folder}/${name}`;
      return this.#rules.may("write", real) && !this.#transaction.undoLog?.isOwn(real);
    };
    const hasChanged = (): boolean => listNames(folder).symmetricDifference(names).values().some(matters);
    footprint.note(this.#listName(folder), { hasChanged, isList: true });
  }

  /** The names of the locks on the changes that are not on disk yet. A new folder needs no lock. */
  written(): string[] {
    const changed = [...this.#overlay.changes()].map(([real]) => real);
    return changed.filter((real) => this.#needsLock(real)).map((real) => this.#name(real));
  }

  get hasChanges(): boolean {
    return this.#overlay.changes().some(() => true);
  }

  /** Writes the changes to disk, under the undo log. `then` runs inside the same checkpoint. */
  flush(waiting: WaitOptions, isLast = false, then?: () => Promise<void>): Promise<void> {
    return this.#inOrder(async () => {
      if (!this.hasChanges) return then?.();
      const [transaction, written] = [this.#transaction, this.written()];
      const { footprint } = transaction;
      await footprint.takeToCommit(written, waiting);
      for (const [real] of this.#overlay.changes()) {
        const wasSaved = this.#replaced.get(real);
        if (wasSaved?.()) this.#note(real, true, wasSaved);
        else if (wasSaved && !this.#noted.has(real)) this.#note(real, true);
      }
      footprint.check(written);
      await using _kept = await transaction.checkpoint([...this.#overlay.changes()].map(([real]) => real));
      const log = await transaction.openUndoLog();
      for (const real of this.#appended) this.#overlay.rebase(real);
      const steps = planSteps(this.#overlay);
      footprint.check(written); // Files may have changed while the checkpoint was taken.
      const changedByOthers = (real: string): never => footprint.failAsStale(this.#name(real));
      try {
        const [{ root }, { spill }, { signal }] = [this.#rules, this.#overlay, waiting];
        await applySteps(steps, { root, log, spill, isLast, signal, changedByOthers });
        for (const { real } of steps) if (this.#noted.has(real)) this.#noted.set(real, false);
        this.#overlay.clear();
        this.#replaced.clear();
        this.#appended.clear();
        await then?.();
      } catch (error) {
        await transaction.giveUp(error);
        throw error;
      }
    });
  }

  /**
   * Call this after a program or a tool, which may have changed the paths that pass `mayHaveChanged`. The run may
   * overwrite those, but must first read again any that it had read, since the change could be a person's.
   */
  forgetChanged(mayHaveChanged: (real: string) => boolean): void {
    const { footprint } = this.#transaction;
    this.#hasRunHelper = true;
    for (const folder of this.#listed.keys()) footprint.forget(this.#listName(folder));
    this.#listed.clear();
    for (const [real, wasRead] of [...this.#noted]) {
      if (this.#overlay.covers(real) || !mayHaveChanged(real) || (wasRead && readStats(real))) continue;
      footprint.forget(this.#name(real));
      this.#noted.delete(real);
      // From here on, a change to what the run has written is someone else's.
      if (this.#transaction.undoLog?.isOwn(real)) this.#note(real, true);
    }
  }

  /** Waits for the file operation that is running, and then frees the uncommitted writes. */
  close(): Promise<void> {
    return this.#inOrder(() => this.#overlay[Symbol.dispose]());
  }
}

// Scans the project before and after each piece of work, and records in the journal what the work changed.

import { existsSync, rmSync } from "node:fs";
import { join, posix } from "node:path";
import { toStateError } from "../../base/sqlite/database.ts";
import type { Locks } from "../../base/sqlite/locks.ts";
import type { Context } from "../../kernel/capability.ts";
import { type AttributedChange, attribute, type OpenSpan } from "./attribute.ts";
import { Copier, canRestore } from "./copier.ts";
import { databaseFiles } from "./databases.ts";
import { DeathMark, removeDeathMarks, timeOfDeath } from "./death-mark.ts";
import { type Cause, Journal, type Span } from "./journal.ts";
import { TEMPORARY_NAME } from "./restore.ts";
import { type Entry, type Findings, Scan, ScanCache } from "./scan.ts";
import { isSweepDue, sweep } from "./sweep.ts";
import { Tree } from "./tree.ts";
import { describeGaps, describeLosses } from "./warnings.ts";

export interface RecorderOptions {
  ctx: Context;
  root: string;
  /** rho's own folders. Scans skip them if they lie in the project. */
  hidden: string[];
  /** The project's folder under RHO_HOME. */
  state: string;
  locks: Locks;
}

/** A span, and the lock that tells other processes that its work is alive. */
export interface HeldSpan extends Disposable {
  span: Span;
}

interface SyncOptions {
  /** What to scan. Without a list, the whole project is scanned. */
  names?: readonly string[];
  ending?: Span;
  starting?: Span;
  signal?: AbortSignal;
}

const spanLock = (slot: number): string => `checkpoint span ${slot}`;

/** Records this process's work in the project's checkpoints. Callers must hold `lock()` while using other methods. */
export class Recorder implements AsyncDisposable {
  readonly journal: Journal;
  readonly tree: Tree;
  readonly ctx: Context;
  readonly #options: RecorderOptions;
  readonly #cache = new ScanCache();
  /** The lost files already reported, or a large log that a server appends to would be reported at every command. */
  readonly #reportedAsLost = new Set<string>();
  readonly #marksFolder: string;
  #deathMark: DeathMark | undefined;
  /** A cache of all entries. It is valid until another process raises the journal's revision. */
  #whole: { revision: number; entries: Map<string, Entry> } | undefined;

  private constructor(journal: Journal, options: RecorderOptions) {
    this.journal = journal;
    this.tree = new Tree(options.root, options.hidden);
    this.#options = options;
    this.ctx = options.ctx;
    this.#marksFolder = join(options.state, "deaths");
  }

  static async open(options: RecorderOptions): Promise<Recorder> {
    return new Recorder(await Journal.open(options.state), options);
  }

  /** Takes the project's checkpoint lock, which keeps other rho processes from scanning or undoing. */
  lock(signal?: AbortSignal): Promise<Disposable> {
    return this.#options.locks.take("checkpoints", signal);
  }

  /** Opens a span. Until it ends, changes to `names` (or to any file, without a list) are attributed to `cause`. */
  async begin(cause: Cause, names: string[] | undefined, signal?: AbortSignal): Promise<HeldSpan> {
    this.#deathMark ??= new DeathMark(this.#marksFolder);
    const taken = this.journal.spans().map(({ slot }) => slot);
    for (let slot = 0; ; slot++) {
      using held = new DisposableStack();
      if (taken.includes(slot) || !held.use(this.#options.locks.tryTake(spanLock(slot)))) continue;
      const span = { slot, cause, names, deathMark: this.#deathMark.name };
      await this.sync({ names, starting: span, signal });
      return Object.assign(held.move(), { span });
    }
  }

  async end({ span }: HeldSpan): Promise<void> {
    await this.sync({ names: span.names, ending: span });
  }

  /** Lists the spans that have not ended, in any process. A span whose lock is free belongs to a dead process. */
  openSpans(): OpenSpan[] {
    return this.journal.spans().map((span) => {
      using free = this.#options.locks.tryTake(spanLock(span.slot));
      return free ? { ...span, diedAt: timeOfDeath(this.#marksFolder, span.deathMark) ?? 0 } : span;
    });
  }

  /** Records what interrupted or still running work has changed so far. */
  async catchUp(signal?: AbortSignal): Promise<void> {
    const spans = this.openSpans();
    if (spans.length === 0) return;
    const names = spans.every((span) => span.names) ? spans.flatMap((span) => span.names ?? []) : undefined;
    await this.sync({ names, signal });
  }

  /** Brings the journal up to date with the disk. Returns the entries that the scan covered. */
  async sync({ names: wanted, ending, starting, signal }: SyncOptions): Promise<ReadonlyMap<string, Entry>> {
    const { journal, tree } = this;
    try {
      // A change goes to the first span that covers it. Spans with `names` come first, and then the one that is ending.
      const rank = ({ slot, names }: Span): number => (names ? 0 : 2) + Number(slot !== ending?.slot);
      const spans = this.openSpans().sort((a, b) => rank(a) - rank(b));
      const dead = spans.filter(({ diedAt }) => diedAt !== undefined);
      const names = dead.every((span) => span.names)
        ? wanted && this.#addDatabaseFiles([...wanted, ...dead.flatMap((span) => span.names ?? [])])
        : undefined;
      const known = this.#loadEntries(names);
      const copier = new Copier(tree, journal.contents, known);
      const scan = new Scan({ tree, known, cache: this.#cache, copier, signal });
      const findings = await scan.run(names);
      for (const span of dead) this.#removeLeftovers(span);
      const changes = attribute(findings, { tree, known, spans });

      const before = journal.head;
      const hasFindings = findings.size > 0 || (!names && !before.isWhole);
      const save = (): Map<number, Cause> => {
        if (hasFindings) journal.saveFindings(findings, !names);
        for (const span of ending ? [...dead, ending] : dead) journal.removeSpan(span);
        if (starting) journal.addSpan(starting);
        return this.#saveChanges(changes);
      };
      // When work is about to start, the copies must reach the disk before it can destroy their originals.
      const created = await journal.write(save, { durable: starting !== undefined });
      const lost = changes.filter(({ span, before }) => span && !canRestore(journal.contents, before));
      for (const message of [...describeGaps(findings, known), ...describeLosses(lost, this.#reportedAsLost)])
        this.ctx.emit("checkpoint.warning", { message });
      this.#applyFindings(findings, known, before.revision);
      for (const [checkpoint, { kind, by }] of created) this.ctx.emit("checkpoint.taken", { checkpoint, kind, by });
      if (dead.length > 0) removeDeathMarks(this.#marksFolder, journal.spans());
      // No old checkpoints are deleted after an undo, which may still need those that it was planned from.
      if (ending && ending.cause.kind !== "undo" && isSweepDue(journal, [...created.keys()].at(-1)))
        await sweep(journal);
      return known;
    } catch (error) {
      throw toStateError(error, journal.file);
    }
  }

  #addDatabaseFiles(names: string[]): string[] {
    const isThere = (name: string): boolean => this.tree.isReachable(name) && existsSync(this.tree.toPath(name));
    return [...new Set(names.flatMap((name) => databaseFiles(name).filter((one) => one === name || isThere(one))))];
  }

  #loadEntries(names: readonly string[] | undefined): Map<string, Entry> {
    if (names) return this.journal.entries(names);
    const { revision } = this.journal.head;
    if (this.#whole?.revision !== revision) this.#whole = { revision, entries: this.journal.entries() };
    return this.#whole.entries;
  }

  #applyFindings(findings: Findings, known: Map<string, Entry>, revisionBefore: number): void {
    const whole = this.#whole?.revision === revisionBefore ? this.#whole : undefined;
    for (const entries of new Set([known, whole?.entries ?? known])) {
      for (const [name, entry] of findings) {
        if (entry) entries.set(name, entry);
        else entries.delete(name);
      }
    }
    if (whole) whole.revision = this.journal.head.revision;
  }

  /** Adds each change to its cause's checkpoint. Returns the checkpoints that it had to create. */
  #saveChanges(changes: AttributedChange[]): Map<number, Cause> {
    const { journal } = this;
    const created = new Map<number, Cause>();
    for (const [span, own] of Map.groupBy(changes, (change) => change.span)) {
      let checkpoint = span ? journal.findCheckpoint(span.cause.id) : journal.lastWithGitChange();
      if (span && checkpoint === undefined) {
        checkpoint = journal.addCheckpoint(span.cause);
        created.set(checkpoint, span.cause);
      }
      if (checkpoint !== undefined) for (const change of own) journal.addChange({ ...change, checkpoint });
    }
    return created;
  }

  /** Removes the temporary file that a killed undo may have left. */
  #removeLeftovers({ cause, names = [] }: Span): void {
    for (const folder of cause.kind === "undo" ? new Set(names.map(posix.dirname)) : []) {
      try {
        using leftover = this.tree.pin(posix.join(folder, TEMPORARY_NAME));
        rmSync(leftover.path, { force: true });
      } catch {
        // The undo was killed before it created that folder.
      }
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.journal[Symbol.dispose]();
    await this.#deathMark?.[Symbol.asyncDispose]();
  }
}

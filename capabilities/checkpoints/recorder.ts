// Looks at the project before and after each piece of work, and writes down what the work changed.

import { existsSync, lstatSync, rmSync } from "node:fs";
import { join, posix } from "node:path";
import { orUndefined } from "../../base/fallback.ts";
import { explain } from "../../base/sqlite/database.ts";
import type { Locks } from "../../base/sqlite/locks.ts";
import type { Context } from "../../kernel/capability.ts";
import { type Attributed, attribute, type OpenSpan } from "./attribute.ts";
import { Copier, canRestore } from "./copier.ts";
import { databaseFiles } from "./databases.ts";
import { DeathMark, removeDeathMarks, timeOfDeath } from "./death-mark.ts";
import { namesOfOtherWorktrees } from "./git-files.ts";
import { type Cause, Journal, type Span } from "./journal.ts";
import type { Limits } from "./limits.ts";
import { TEMPORARY_NAME } from "./restore.ts";
import { type Entry, type Findings, Scan, ScanCache } from "./scan.ts";
import { isSweepDue, sweep } from "./sweep.ts";
import { Tree } from "./tree.ts";
import { Warnings } from "./warnings.ts";

export interface RecorderOptions {
  ctx: Context;
  root: string;
  /** Where rho keeps its own files. They are left out, if they lie in the project. */
  hidden: string[];
  /** The project's folder under RHO_HOME. */
  state: string;
  locks: Locks;
  limits: Limits;
}

/** A span, and the lock that tells other processes that its work is alive. */
export interface HeldSpan extends Disposable {
  span: Span;
}

interface Sync {
  /** Without them, the whole project. */
  names?: readonly string[];
  ending?: Span;
  starting?: Span;
  signal?: AbortSignal;
}

const spanLock = (slot: number): string => `checkpoint span ${slot}`;

/** One process's part in a project's checkpoints. All but `lock` itself are called with the lock. */
export class Recorder implements AsyncDisposable {
  readonly journal: Journal;
  readonly tree: Tree;
  readonly #options: RecorderOptions;
  readonly #cache = new ScanCache();
  readonly #warnings: Warnings;
  readonly #marksFolder: string;
  #deathMark: DeathMark | undefined;
  /** Every entry, for as long as no other process has changed them. */
  #whole: { revision: number; entries: Map<string, Entry> } | undefined;

  private constructor(journal: Journal, options: RecorderOptions) {
    this.journal = journal;
    this.tree = new Tree(options.root, options.hidden);
    this.#options = options;
    this.#warnings = new Warnings((message) => options.ctx.emit("checkpoint.warning", { message }));
    this.#marksFolder = join(options.state, "deaths");
  }

  static async open(options: RecorderOptions): Promise<Recorder> {
    return new Recorder(await Journal.open(options.state), options);
  }

  /** Keeps every other rho from starting or ending work on the files. */
  lock(signal?: AbortSignal): Promise<Disposable> {
    return this.#options.locks.take("checkpoints", signal);
  }

  /** From now on, changes to those names, or else to any, are the cause's. */
  async begin(cause: Cause, names: string[] | undefined, signal?: AbortSignal): Promise<HeldSpan> {
    this.#deathMark ??= new DeathMark(this.#marksFolder);
    const taken = this.journal.spans().map(({ slot }) => slot);
    for (let slot = 0; ; slot++) {
      const lock = taken.includes(slot) ? undefined : this.#options.locks.tryTake(spanLock(slot));
      if (!lock) continue;
      const span = { slot, cause, names, deathMark: this.#deathMark.name };
      try {
        await this.sync({ names, starting: span, signal });
        return { span, [Symbol.dispose]: () => lock[Symbol.dispose]() };
      } catch (error) {
        lock[Symbol.dispose]();
        throw error;
      }
    }
  }

  async end({ span }: HeldSpan): Promise<void> {
    await this.sync({ names: span.names, ending: span });
  }

  /** The work that is under way in any process, or that was when its process died. */
  openSpans(): OpenSpan[] {
    return this.journal.spans().map((span) => {
      using free = this.#options.locks.tryTake(spanLock(span.slot));
      return free ? { ...span, diedAt: timeOfDeath(this.#marksFolder, span.deathMark) ?? 0 } : span;
    });
  }

  /** Brings the journal up to date with the disk. Gives the entries at, above and under the names, or else all. */
  async sync({ names: wanted, ending, starting, signal }: Sync): Promise<ReadonlyMap<string, Entry>> {
    const { journal, tree } = this;
    const { limits } = this.#options;
    try {
      // The work that ends has the first claim to a change, and then work that said which files it would change.
      const rank = ({ slot, names }: Span): number => (names ? 0 : 2) + Number(slot !== ending?.slot);
      const spans = this.openSpans().sort((a, b) => rank(a) - rank(b));
      const dead = spans.filter(({ diedAt }) => diedAt !== undefined);
      const names = dead.every((span) => span.names)
        ? wanted && this.#withRestOfDatabases([...wanted, ...dead.flatMap((span) => span.names ?? [])])
        : undefined;
      const known = this.#entries(names);
      const copier = new Copier(tree, journal.contents, limits, () => copiedBytes(known));
      const scan = new Scan({ tree, known, cache: this.#cache, copier, maxEntries: limits.entries, signal });
      const findings = await scan.run(names);
      for (const span of dead) this.#removeLeftovers(span);
      const othersNames = (): Set<string> => namesOfOtherWorktrees(tree);
      const changes = attribute(findings, { known, spans, othersNames, changedAt: (name) => this.#changedAt(name) });

      const before = journal.head;
      const hasNews = findings.size > 0 || (!names && !before.isWhole);
      const save = (): Map<number, Cause> => {
        if (hasNews) journal.saveFindings(findings, !names);
        for (const span of ending ? [...dead, ending] : dead) journal.removeSpan(span);
        if (starting) journal.addSpan(starting);
        return this.#saveChanges(changes);
      };
      // The copies are on the disk before the work can destroy their originals.
      const made = await journal.write(save, { durable: starting !== undefined });
      this.#warnings.ofFindings(findings, known);
      this.#warnings.ofLosses(changes.filter(({ span, before }) => span && !canRestore(journal.contents, before)));
      this.#remember(findings, known, before.revision);
      for (const [checkpoint, { kind, by }] of made)
        this.#options.ctx.emit("checkpoint.taken", { checkpoint, kind, by });
      if (dead.length > 0)
        removeDeathMarks(
          this.#marksFolder,
          journal.spans().map((span) => span.deathMark),
        );
      // Not while an undo is under way: it needs the checkpoints that it was planned on.
      if (ending && ending.cause.kind !== "undo" && isSweepDue(journal, limits, [...made.keys()].at(-1))) {
        await sweep(journal, limits);
      }
      return known;
    } catch (error) {
      throw explain(error, journal.file);
    }
  }

  #withRestOfDatabases(names: string[]): string[] {
    const isThere = (name: string): boolean => this.tree.reaches(name) && existsSync(this.tree.pathOf(name));
    return [...new Set(names.flatMap((name) => databaseFiles(name).filter((one) => one === name || isThere(one))))];
  }

  #entries(names: readonly string[] | undefined): Map<string, Entry> {
    if (names) return this.journal.entries(names);
    const { revision } = this.journal.head;
    if (this.#whole?.revision !== revision) this.#whole = { revision, entries: this.journal.entries() };
    return this.#whole.entries;
  }

  #remember(findings: Findings, known: Map<string, Entry>, revisionBefore: number): void {
    const whole = this.#whole?.revision === revisionBefore ? this.#whole : undefined;
    for (const entries of new Set([known, whole?.entries ?? known])) {
      for (const [name, entry] of findings) {
        if (entry) entries.set(name, entry);
        else entries.delete(name);
      }
    }
    if (whole) whole.revision = this.journal.head.revision;
  }

  /** Gives the checkpoints that are new. */
  #saveChanges(changes: Attributed[]): Map<number, Cause> {
    const { journal } = this;
    const made = new Map<number, Cause>();
    for (const [span, own] of Map.groupBy(changes, (change) => change.span)) {
      let checkpoint = span ? journal.checkpointOf(span.cause.id) : journal.lastWithGitChange();
      if (span && checkpoint === undefined) {
        checkpoint = journal.addCheckpoint(span.cause);
        made.set(checkpoint, span.cause);
      }
      if (checkpoint !== undefined) for (const change of own) journal.addChange({ ...change, checkpoint });
    }
    return made;
  }

  #changedAt(name: string): number {
    // Putting back a deleted file overwrites nothing, so it doesn't matter who deleted it.
    return orUndefined(() => lstatSync(this.tree.pathOf(name)).ctimeMs) ?? 0;
  }

  /** An undo that was killed may have been writing a file. */
  #removeLeftovers({ cause, names = [] }: Span): void {
    for (const folder of cause.kind === "undo" ? new Set(names.map(posix.dirname)) : []) {
      try {
        using leftover = this.tree.pin(posix.join(folder, TEMPORARY_NAME));
        rmSync(leftover.path, { force: true });
      } catch {
        // It never got as far as that folder.
      }
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.journal[Symbol.dispose]();
    await this.#deathMark?.[Symbol.asyncDispose]();
  }
}

function copiedBytes(entries: Map<string, Entry>): number {
  let bytes = 0;
  for (const { version } of entries.values()) if (version.kind === "file" && version.copy) bytes += version.size;
  return bytes;
}

import { copyFileSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorMessage } from "../../base/errors.ts";
import { type Change, isAmong, isSame, lacksCopy, listChanges, tryLstat, type Version } from "./copies.ts";
import type { Staged } from "./git.ts";
import type { Pending } from "./journal.ts";
import type { Entry } from "./log.ts";
import { matchWriters } from "./naming.ts";
import { rescueUncopied } from "./uncopied.ts";
import type { Workspace } from "./workspace.ts";

/** A file that changed up to this long after a killed run's last heartbeat may still be that run's work. */
const KILL_MARGIN_MS = 750;
const MAX_RESCUE_NOTES = 10;

const toGitMode = ({ isLink, mode }: Version): string => (isLink ? "120000" : mode & 0o100 ? "100755" : "100644");

/** The agent's changes of one iteration. They can be swapped in and out of the working tree, committed or undone. */
export class Experiment {
  /** The experiment's files that someone else has changed too. */
  readonly contested = new Set<string>();
  readonly pending: Pending;
  readonly #workspace: Workspace;
  #shown: "before" | "after" = "after";
  #rescues = 0;

  constructor(workspace: Workspace, pending: Pending) {
    this.#workspace = workspace;
    this.pending = pending;
  }

  get names(): string[] {
    return this.pending.changes.map(({ name }) => name);
  }

  save(more?: Partial<Pending>): void {
    this.#workspace.journal.write(Object.assign(this.pending, more));
  }

  add(change: Change): void {
    const { changes } = this.pending;
    const earlier = changes.find(({ name }) => name === change.name);
    if (earlier && !isSame(earlier.after, change.before)) return void this.contested.add(change.name);
    const whole = { ...(earlier ?? change), after: change.after };
    const others = changes.filter((other) => other !== earlier);
    this.pending.changes = isSame(whole.before, whole.after) ? others : [...others, whole];
  }

  /** Adds what a killed run's unfinished calls changed. A file that changed after `aliveAt` counts as the user's. */
  async addOpenCalls(aliveAt: number): Promise<void> {
    const { open } = this.pending;
    if (!open) return;
    const [before, isNamed] = [new Map(open.files), matchWriters(open.writers)];
    const others = new Set([...open.persons, ...open.ignored]);
    const { files } = await this.#workspace.scan();
    for (const change of listChanges(before, files)) {
      const { name } = change;
      const changedAt = tryLstat(join(this.#workspace.run.env.root, name))?.ctimeMs ?? 0;
      const isLater = changedAt > aliveAt + KILL_MARGIN_MS;
      if (isLater) this.setAside([{ name, before: change.before }]);
      else if (isAmong(others, name)) this.rescue(change, isNamed(name) && !change.after);
      else if (isNamed(name)) this.add(change);
    }
    await rescueUncopied(this.#workspace, {
      iteration: this.pending.id,
      ignored: new Set(open.ignored),
      isAtRisk: (name) => isAmong(others, name) && !before.get(name)?.copy,
      putsBack: (_, isDeleted) => isDeleted && open.writers.length > 0,
    });
    this.save({ open: undefined });
  }

  /** Saves the old version of a changed file that isn't the experiment's. With `putsBack`, restores and returns it. */
  rescue({ name, before, after }: Change, putsBack: boolean): Version | undefined {
    if (!before?.copy) return undefined; // `rescueUncopied` handles large files.
    const { copies, run } = this.#workspace;
    const { undone } = this.pending;
    const report = (outcome: string): void => {
      const what = `${name}, which is not part of the experiment, was ${after ? "changed" : "deleted"} while it ran`;
      if (++this.#rescues <= MAX_RESCUE_NOTES) run.note(`${what}. ${outcome}`);
      else if (this.#rescues === MAX_RESCUE_NOTES + 1)
        run.note(`More files outside the experiment were changed or deleted. See ${undone}.`);
    };
    const saved = copies.saveAs(join(undone, "before", name), before);
    if (!putsBack) return void report(`What it held is in ${saved}.`);
    const other = copies.saveAs(join(undone, "after", name), after);
    // Keeps the old mtime, or `make` would take a restored build output for an up-to-date one.
    copies.put(name, before, true);
    report(`It is put back${other ? `, and the other version is in ${other}` : ""}.`);
    return copies.capture(name);
  }

  /** Whether all files are as the experiment left them. Adds those that aren't to `contested`. */
  isIntact(): boolean {
    for (const { name, before, after } of this.pending.changes) {
      const now = this.#workspace.copies.capture(name);
      if (!isSame(now, this.#shown === "before" ? before : after)) this.contested.add(name);
    }
    return this.contested.size === 0;
  }

  /** Puts deletions first, since a file may take the place of a folder. */
  #sortChanges(side: "before" | "after"): Change[] {
    return this.pending.changes.toSorted((a, b) => Number(!!a[side]) - Number(!!b[side]));
  }

  /** Waits for the next second if Python would reuse stale bytecode: it checks only size, and mtime in seconds. */
  async #waitForPythonCache(side: "before" | "after"): Promise<void> {
    const { run, copies } = this.#workspace;
    const second = Math.floor(Date.now() / 1000);
    const isMistakable = this.pending.changes.some(({ name, [side]: version }) => {
      const entry = name.endsWith(".py") ? tryLstat(join(run.env.root, name)) : undefined;
      if (!version?.copy || !entry) return false;
      return entry.mtimeMs >= second * 1000 && entry.size === statSync(copies.pathOf(version.copy)).size;
    });
    if (isMistakable) await sleep((second + 1) * 1000 + 20 - Date.now());
  }

  /**
   * Writes the `before` or `after` files, even if already in place, so that an incremental build does equal work for
   * both. Returns false, and writes nothing, if someone else has changed one of them.
   */
  async show(side: "before" | "after"): Promise<boolean> {
    if (side !== this.#shown) await this.#waitForPythonCache(side);
    if (!this.isIntact()) return false;
    for (const change of this.#sortChanges(side)) this.#workspace.copies.put(change.name, change[side]);
    this.#shown = side;
    return true;
  }

  /** Commits the experiment's files, and no others, on top of HEAD. */
  async keep(parent: string, message: string, entry: Entry): Promise<Entry> {
    const { git, copies, folder, run } = this.#workspace;
    await using _checkpoint = await run.env.checkpoints.checkpoint({ by: "a commit of rho autoresearch" });
    const files = this.#sortChanges("after").map(
      ({ name, before, after }): Staged => ({
        name,
        content: after?.copy && copies.pathOf(after.copy),
        mode:
          after && (after.isLink || !before || toGitMode(before) !== toGitMode(after)) ? toGitMode(after) : undefined,
      }),
    );
    const commit = await git.makeCommit(parent, files, message, join(folder, "index"));
    const kept = { parent, entry: { ...entry, commit } };
    this.save({ kept });
    await git.advance(parent, commit);
    await git.settleIndex(parent, this.names);
    return kept.entry;
  }

  /** Saves both versions of each file in the `undone` folder, for the user. */
  setAside(changes: Change[] = this.pending.changes): void {
    for (const change of changes) {
      for (const side of ["before", "after"] as const)
        this.#workspace.copies.saveAs(join(this.pending.undone, side, change.name), change[side]);
    }
  }

  /** Undoes the agent's changes, except in files that someone has committed since, which it returns. Safe to repeat. */
  async undo(): Promise<string[]> {
    const { copies, git, run } = this.#workspace;
    const { checkpoints, root } = run.env;
    const committed = await git.differing(this.pending.head.commit, this.names, "HEAD").catch((): string[] => []);
    this.setAside();
    await this.#undoLarge(committed);
    const paths = this.names.map((name) => join(root, name));
    await using _checkpoint = await checkpoints.checkpoint({ by: "rho autoresearch, undoing an experiment", paths });
    await this.#waitForPythonCache("before");
    for (const change of this.#sortChanges("before")) {
      const { name, before, after } = change;
      const now = copies.capture(name);
      // Measuring may have left the old version on disk, which would revert the user's commit, so the new goes back.
      if (committed.includes(name) && this.#shown === "before" && isSame(now, before)) copies.put(name, after);
      if (committed.includes(name) || isSame(now, before)) continue;
      try {
        if (!isSame(now, after)) await this.#undoAround(change, now);
        else if (after && !after.copy) throw new Error("It is too large to keep a copy of.");
        else copies.put(name, before);
      } catch (error) {
        run.note(
          `${name} is left as it is, and may hold the agent's change. ${errorMessage(error)} See ${this.pending.undone}.`,
        );
      }
    }
    return committed;
  }

  /** Files that are too large for the experiment's own copies are put back from its checkpoint. */
  async #undoLarge(committed: string[]): Promise<void> {
    const { checkpoints } = this.#workspace.run.env;
    const { id, changes } = this.pending;
    const only = changes.filter(lacksCopy).flatMap(({ name }) => (committed.includes(name) ? [] : name));
    const checkpoint = id && only.length > 0 ? await checkpoints.findCheckpoint(id) : undefined;
    if (!checkpoint) return;
    const undone = await checkpoints.undo({ checkpoint, only }).catch(() => undefined); // The caller reports what is left.
    for (const change of changes) {
      if (undone?.files.some(({ path }) => path === change.name))
        change.before = this.#workspace.copies.capture(change.name);
    }
  }

  /** Removes the agent's change from a file that someone has edited since, and keeps their edit. */
  async #undoAround({ name, before, after }: Change, now: Version | undefined): Promise<void> {
    const { copies, git, folder, run } = this.#workspace;
    const overlap = new Error("Someone else has changed it too, and the two changes can't be told apart.");
    if (!before?.copy || !after?.copy || !now?.copy || now.isLink) throw overlap;
    const merged = join(folder, "merged");
    copyFileSync(copies.pathOf(now.copy), merged);
    if (!(await git.merge(merged, copies.pathOf(after.copy), copies.pathOf(before.copy)))) throw overlap;
    if (!isSame(copies.capture(name), now)) throw overlap;
    copies.saveAs(join(this.pending.undone, "found", name), now);
    copies.put(name, { ...now, copy: copies.keep(readFileSync(merged)) });
    run.note(`Someone else has changed ${name} too. The agent's change is taken out of it, and theirs stays.`);
  }
}

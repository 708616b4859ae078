import { copyFileSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorMessage } from "../../base/errors.ts";
import { entryAt, isAmong, isSame, type Version } from "./copies.ts";
import type { Staged } from "./git.ts";
import type { Change, Pending } from "./journal.ts";
import type { Lab } from "./lab.ts";
import type { Entry } from "./log.ts";
import { namedBy } from "./naming.ts";
import { rescueUncopied } from "./uncopied.ts";

/** How long after a killed run's last sign of life its call may still have written. */
const DYING_MS = 750;
const MAX_RESCUES_TOLD = 10;

const modeOf = ({ isLink, mode }: Version): string => (isLink ? "120000" : mode & 0o100 ? "100755" : "100644");

/** The agent's changes of one iteration. They can be shown, hidden, committed or undone, and nothing else is touched. */
export class Experiment {
  /** Its files that someone else has changed too. */
  readonly contested = new Set<string>();
  readonly pending: Pending;
  readonly #lab: Lab;
  #shown: "before" | "after" = "after";
  #rescues = 0;

  constructor(lab: Lab, pending: Pending) {
    this.#lab = lab;
    this.pending = pending;
  }

  get names(): string[] {
    return this.pending.changes.map(({ name }) => name);
  }

  save(more?: Partial<Pending>): void {
    this.#lab.journal.write(Object.assign(this.pending, more));
  }

  add(change: Change): void {
    const { changes } = this.pending;
    const earlier = changes.find(({ name }) => name === change.name);
    if (earlier && !isSame(earlier.after, change.before)) return void this.contested.add(change.name);
    const whole = { ...(earlier ?? change), after: change.after };
    const others = changes.filter((other) => other !== earlier);
    this.pending.changes = isSame(whole.before, whole.after) ? others : [...others, whole];
  }

  /** Takes in what the calls of a killed run had done. A file that changed after the kill is a person's. */
  async addOpenCalls(aliveAt: number): Promise<void> {
    const { open } = this.pending;
    if (!open) return;
    const [before, isNamed] = [new Map(open.files), namedBy(open.writers)];
    const others = new Set([...open.persons, ...open.ignored]);
    const { files } = await this.#lab.scan();
    for (const name of new Set([...before.keys(), ...files.keys()])) {
      const change = { name, before: before.get(name), after: files.get(name) };
      if (isSame(change.before, change.after)) continue;
      const changedAt = entryAt(join(this.#lab.run.place.root, name))?.ctimeMs ?? 0;
      const isLater = changedAt > aliveAt + DYING_MS;
      if (isLater) this.setAside([{ name, before: change.before }]);
      else if (isAmong(others, name)) this.rescue(change, isNamed(name) && !change.after);
      else if (isNamed(name)) this.add(change);
    }
    await rescueUncopied(this.#lab, {
      iteration: this.pending.id,
      ignored: new Set(open.ignored),
      isAtRisk: (name) => isAmong(others, name) && !before.get(name)?.copy,
      putsBack: (_, isDeleted) => isDeleted && open.writers.length > 0,
    });
    this.save({ open: undefined });
  }

  /** Keeps both versions of a file that isn't the experiment's. Gives the file as it is, if it was put back. */
  rescue({ name, before, after }: Change, putsBack: boolean): Version | undefined {
    if (!before?.copy) return undefined; // `rescueUncopied` sees to the large ones.
    const { copies, run } = this.#lab;
    const { undone } = this.pending;
    const tell = (outcome: string): void => {
      const what = `${name}, which is not part of the experiment, was ${after ? "changed" : "deleted"} while it ran`;
      if (++this.#rescues <= MAX_RESCUES_TOLD) run.note(`${what}. ${outcome}`);
      else if (this.#rescues === MAX_RESCUES_TOLD + 1) run.note(`So were more files. See ${undone}.`);
    };
    const saved = copies.saveAs(join(undone, "before", name), before);
    if (!putsBack) return void tell(`What it held is in ${saved}.`);
    const other = copies.saveAs(join(undone, "after", name), after);
    // With its old time, so that a build tool doesn't take an old product for a fresh one.
    copies.put(name, before, true);
    tell(`It is put back${other ? `, and the other version is in ${other}` : ""}.`);
    return copies.look(name);
  }

  /** Finds the files that are no longer as the experiment left them. False if there are any. */
  isIntact(): boolean {
    for (const { name, before, after } of this.pending.changes) {
      const now = this.#lab.copies.look(name);
      if (!isSame(now, this.#shown === "before" ? before : after)) this.contested.add(name);
    }
    return this.contested.size === 0;
  }

  /** Deletions first, since a file may take the place of a folder. */
  #inOrder(side: "before" | "after"): Change[] {
    return this.pending.changes.toSorted((a, b) => Number(!!a[side]) - Number(!!b[side]));
  }

  /** Python's cache takes a file of the same size, written in the same second, for the same file. */
  async #outwaitCaches(side: "before" | "after"): Promise<void> {
    const { run, copies } = this.#lab;
    const second = Math.floor(Date.now() / 1000);
    const isMistakable = this.pending.changes.some(({ name, [side]: version }) => {
      const entry = name.endsWith(".py") ? entryAt(join(run.place.root, name)) : undefined;
      return (
        version?.copy &&
        entry &&
        entry.mtimeMs >= second * 1000 &&
        entry.size === statSync(copies.pathOf(version.copy)).size
      );
    });
    if (isMistakable) await sleep((second + 1) * 1000 + 20 - Date.now());
  }

  /**
   * Writes one side's files, also if they are there, so that a benchmark that builds has the same to do for both.
   * False, with nothing written, if someone else has changed one.
   */
  async show(side: "before" | "after"): Promise<boolean> {
    if (side !== this.#shown) await this.#outwaitCaches(side);
    if (!this.isIntact()) return false;
    for (const change of this.#inOrder(side)) this.#lab.copies.put(change.name, change[side]);
    this.#shown = side;
    return true;
  }

  /** Commits the experiment's files, and no others, on top of HEAD. */
  async keep(parent: string, message: string, entry: Entry): Promise<Entry> {
    const { git, copies, folder, run } = this.#lab;
    await using _kept = await run.place.checkpoints.checkpoint({ by: "a commit of rho autoresearch" });
    const files = this.#inOrder("after").map(
      ({ name, before, after }): Staged => ({
        name,
        content: after?.copy && copies.pathOf(after.copy),
        mode: after && (after.isLink || !before || modeOf(before) !== modeOf(after)) ? modeOf(after) : undefined,
      }),
    );
    const commit = await git.makeCommit(parent, files, message, join(folder, "index"));
    const kept = { parent, entry: { ...entry, commit } };
    this.save({ kept });
    await git.advance(parent, commit);
    await git.settleIndex(parent, this.names);
    return kept.entry;
  }

  /** Copies both sides of each file to where a person can find them. */
  setAside(changes: Change[] = this.pending.changes): void {
    for (const change of changes) {
      for (const side of ["before", "after"] as const)
        this.#lab.copies.saveAs(join(this.pending.undone, side, change.name), change[side]);
    }
  }

  /** Takes the agent's changes out of the files, but for those in `committed`. It can be done twice. */
  async undo(committed: string[]): Promise<void> {
    const { copies, run } = this.#lab;
    const { checkpoints, root } = run.place;
    this.setAside();
    await this.#undoLarge(committed);
    const paths = this.names.map((name) => join(root, name));
    await using _kept = await checkpoints.checkpoint({ by: "rho autoresearch, undoing an experiment", paths });
    await this.#outwaitCaches("before");
    for (const change of this.#inOrder("before")) {
      const { name, before, after } = change;
      const now = copies.look(name);
      // Measuring may have stopped at the old side, which would now read as taking that commit back.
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
  }

  /** Files that are too large for the experiment's own copies are put back from its checkpoint. */
  async #undoLarge(committed: string[]): Promise<void> {
    const { checkpoints } = this.#lab.run.place;
    const { id, changes } = this.pending;
    const isLarge = ({ before, after }: Change): boolean => [before, after].some((side) => side && !side.copy);
    const only = changes.filter(isLarge).flatMap(({ name }) => (committed.includes(name) ? [] : name));
    const checkpoint = id && only.length > 0 ? await checkpoints.findCheckpoint(id) : undefined;
    if (!checkpoint) return;
    const undone = await checkpoints.undo({ checkpoint, only }).catch(() => undefined); // `undo` names what is left.
    for (const change of changes) {
      if (undone?.files.some(({ path }) => path === change.name)) change.before = this.#lab.copies.look(change.name);
    }
  }

  /** Someone has edited the file on top of the agent's change. Their edit stays. */
  async #undoAround({ name, before, after }: Change, now: Version | undefined): Promise<void> {
    const { copies, git, folder, run } = this.#lab;
    const overlap = new Error("Someone else has changed it too, and the two changes can't be told apart.");
    if (!before?.copy || !after?.copy || !now?.copy || now.isLink) throw overlap;
    const merged = join(folder, "merged");
    copyFileSync(copies.pathOf(now.copy), merged);
    if (!(await git.merge(merged, copies.pathOf(after.copy), copies.pathOf(before.copy)))) throw overlap;
    if (!isSame(copies.look(name), now)) throw overlap;
    copies.saveAs(join(this.pending.undone, "found", name), now);
    copies.put(name, { ...now, copy: copies.keep(readFileSync(merged)) });
    run.note(`Someone else has changed ${name} too. The agent's change is taken out of it, and theirs stays.`);
  }
}

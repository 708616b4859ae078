// Decides what an undo does. It is pure: it is given the recorded changes and the files as they are now.
import { posix } from "node:path";
import { databaseFiles, isDatabase, toMainFile } from "./databases.ts";
import { findBranch, type GitRole, getGitRole, isHead, splitRef } from "./git-files.ts";
import type { StoredChange } from "./journal.ts";
import { foldersAbove, isAtOrUnder, isSameVersion, type Version } from "./versions.ts";

/** One step of an undo: it changes the file at `name` from one version to another. */
export interface Step {
  name: string;
  from: Version | undefined;
  to: Version | undefined;
  /** The step discards a change that a person made. */
  overwrites?: boolean;
}

/** Why an undo doesn't fully restore a file. */
export type KeepReason =
  "changed_since" | "unsure" | "goes_with" | "other_worktree" | "in_the_way" | "in_use" | "checked_out";

export interface Plan {
  steps: Step[];
  /** The files that are not fully restored. `other` is the file or the program that prevents it. */
  kept: { name: string; why: KeepReason; other?: string }[];
  /** The steps that are left out because rho has no copy of the old version or of the current one. */
  uncovered: Step[];
}

export interface BranchSwitch {
  head: string;
  files: string[];
}

export interface PlanInput {
  /** The changes to undo, oldest first. */
  changes: StoredChange[];
  /** The files as they are now. It covers at least the changed names, and those above and under them. */
  current: ReadonlyMap<string, { version: Version }>;
  /** The names that belong to working trees outside the project. */
  otherWorktreeNames: ReadonlySet<string>;
  /** Set if the undone work switched branches: the name of HEAD, and the files that differ between the branches. */
  switched?: BranchSwitch;
  canRestore(version: Version | undefined): boolean;
  /** Finds a program that has the database open. */
  findHolder(name: string): string | undefined;
  /** Also discards the user's later changes to the files being restored. */
  overwrite: boolean;
}

const getStepRole = ({ name, from, to }: Step): GitRole | undefined =>
  getGitRole(name, (to ?? from)?.kind === "folder");

/** Returns the oldest version that undoing `changes` can reach from `now` without discarding an edit of the user's. */
function rewind(now: Version | undefined, changes: StoredChange[]): Version | undefined {
  let version = now;
  for (let end = changes.length; ; ) {
    end = changes.findIndex(({ after, isUnsure }, at) => at < end && !isUnsure && isSameVersion(after, version));
    if (end < 0) return version;
    version = changes[end]?.before;
  }
}

class Planner {
  readonly steps = new Map<string, Step>();
  readonly kept = new Map<string, Plan["kept"][number]>();
  readonly uncovered: Step[] = [];
  readonly #input: PlanInput;
  readonly #changesByName: Map<string, StoredChange[]>;
  readonly #heads: string[];

  constructor(input: PlanInput) {
    this.#input = input;
    this.#changesByName = Map.groupBy(input.changes, (change) => change.name);
    this.#heads = [...input.current.keys().filter(isHead)];
    for (const [name, changes] of this.#changesByName) {
      const own = isHead(name) ? changes.filter(({ before, after }) => !isSameVersion(before, after)) : changes;
      if (own.length > 0) this.#add(name, own);
    }
  }

  #now(name: string): Version | undefined {
    return this.#input.current.get(name)?.version;
  }

  #afterwards(name: string): Version | undefined {
    const step = this.steps.get(name);
    return step ? step.to : this.#now(name);
  }

  #keep(name: string, why: KeepReason, other?: string): void {
    this.steps.delete(name);
    if (!this.kept.has(name)) this.kept.set(name, { name, why, other });
  }

  #add(name: string, changes: StoredChange[]): void {
    const { overwrite, otherWorktreeNames, canRestore } = this.#input;
    const step: Step = { name, from: this.#now(name), to: changes[0]?.before };
    if (isSameVersion(step.from, step.to)) return;
    const role = getStepRole(step);
    if (role === "history" && step.from) return;
    if (role && step.from && isAtOrUnder(otherWorktreeNames, name)) {
      this.#keep(name, "other_worktree");
      return;
    }
    const rewound = role === "history" ? step.to : rewind(step.from, changes);
    if (overwrite) step.overwrites = !isSameVersion(rewound, step.to);
    else if (!isSameVersion(rewound, step.to)) {
      const isUnsure = changes.some((change) => change.isUnsure && isSameVersion(change.after, rewound));
      this.#keep(name, isUnsure ? "unsure" : "changed_since");
      step.to = rewound;
      if (isSameVersion(step.from, step.to)) return;
    }
    // The current version must have a copy too, or this undo couldn't be undone.
    const isModeOnly = step.from?.kind === "folder" && step.to?.kind === "folder";
    if (isModeOnly || (canRestore(step.to) && canRestore(step.from))) this.steps.set(name, step);
    else this.uncovered.push(step);
  }

  /** Restores the files of a database, or of a checkout, all together or not at all: a mix would be corrupt. */
  keepTogether(): void {
    const names = [...this.steps.keys(), ...this.kept.keys(), ...this.uncovered.map(({ name }) => name)];
    const headByBranch = new Map<string, string>();
    const groups = Map.groupBy(new Set(names), (name) => {
      const role = getGitRole(name);
      if (role === "checkout") return name.replace(/\/((rebase-\w+|sequencer|reftable)(\/.*)?|[^/]+)$/s, "/HEAD");
      const { folder, ref } = (role === "ref" && splitRef(name)) || {};
      return folder ? `${folder}/${ref}` : toMainFile(name);
    });
    for (const head of this.#heads) {
      for (const version of [this.#now(head), this.#afterwards(head)]) {
        const branch = findBranch(head, version);
        if (branch) headByBranch.set(branch, head);
      }
    }
    const merged = Map.groupBy(groups, ([key]) => headByBranch.get(key) ?? key);
    const uncovered = new Set(this.uncovered.map(({ name }) => name));
    for (const parts of merged.values()) {
      const members = parts.flatMap(([, some]) => some);
      const other = members.find((name) => this.kept.has(name) || uncovered.has(name));
      if (other === undefined || (members.length === 1 && members[0] === other)) continue;
      for (const name of members) if (this.steps.has(name)) this.#keep(name, "goes_with", other);
    }
  }

  /** Leaves a database that a program has open, since that program would write its own version back. */
  keepDatabasesInUse(): void {
    const changing = new Set([...this.steps.keys(), ...this.kept.keys()].map(toMainFile));
    for (const database of changing) {
      const holder = isDatabase(this.#now(database)) && this.#input.findHolder(database);
      if (!holder) continue;
      for (const name of databaseFiles(database)) {
        this.steps.delete(name);
        this.kept.delete(name);
      }
      this.#keep(database, "in_use", holder);
    }
  }

  /** Doesn't move a branch that the user has checked out since, as it would then not match their index and files. */
  keepBranchesCheckedOut(): void {
    for (const head of this.#heads) {
      const branch = findBranch(head, this.#afterwards(head));
      if (!branch || !this.steps.has(branch) || this.steps.has(head)) continue;
      const first = this.#changesByName.get(branch)?.[0]?.checkpoint;
      const then = this.#changesByName.get(head)?.find(({ checkpoint }) => checkpoint === first);
      if (then && findBranch(head, then.before) !== branch) this.#keep(branch, "checked_out");
    }
  }

  /** If HEAD isn't switched back, neither are the files, or the old branch's files would land on the new branch. */
  keepSwitchedFiles(): void {
    const { head = "", files = [] } = this.#input.switched ?? {};
    if (!this.kept.has(head)) return;
    for (const name of files) if (this.steps.has(name)) this.#keep(name, "goes_with", head);
  }

  /** Removes a repository that the undone work created: all of it, with its history, or none of it. */
  removeRepositories(): void {
    const isNew = (head: string): boolean =>
      this.#changesByName.has(head) && !this.#changesByName.get(head)?.[0]?.before;
    for (const folder of this.#heads.filter(isNew).map(posix.dirname)) {
      const isInside = (name: string): boolean => name === folder || name.startsWith(`${folder}/`);
      const inside = [...this.#input.current]
        .filter(([name]) => isInside(name))
        .map(([name, { version }]): Step => ({ name, from: version, to: undefined }));
      const isLeft = (step: Step): boolean =>
        getStepRole(step) !== "history" && this.#afterwards(step.name) !== undefined;
      const isOthers = (step: Step): boolean => this.kept.get(step.name)?.why === "other_worktree";
      const other = inside.find(
        (step) => (isLeft(step) && !this.#input.overwrite) || isOthers(step) || !this.#input.canRestore(step.from),
      );
      for (const name of this.steps.keys().filter(isInside)) this.steps.delete(name);
      if (other) this.#keep(folder, "goes_with", other.name);
      else for (const step of inside) this.steps.set(step.name, { ...step, overwrites: isLeft(step) });
    }
  }

  /** Removes a deleted ref's log, which would otherwise block a later ref that needs a folder of that name. */
  removeReflogs(): void {
    for (const { name, to } of [...this.steps.values()]) {
      const { folder, ref } = (!to && splitRef(name)) || {};
      const log = `${folder}/logs/${ref}`;
      if (this.#now(log)?.kind === "file" && !this.kept.has(log))
        this.steps.set(log, { name: log, from: this.#now(log), to: undefined });
    }
  }

  /** Drops the steps that would delete a folder that isn't empty, or create something under a file or a link. */
  fitFolders(): void {
    const occupied = new Map<string, string>();
    for (const name of new Set([...this.#input.current.keys(), ...this.steps.keys()])) {
      const stays = this.#afterwards(name) !== undefined && !(this.steps.has(name) && this.#findBlocker(name));
      if (stays) for (const folder of foldersAbove(name)) occupied.set(folder, name);
    }
    for (const { name, from, to } of [...this.steps.values()]) {
      if (from?.kind !== "folder" || to?.kind === "folder" || !occupied.has(name)) continue;
      if (to) this.#keep(name, "in_the_way", occupied.get(name));
      else this.steps.delete(name);
    }
    for (const { name, to } of [...this.steps.values()]) {
      const other = to && this.#findBlocker(name);
      if (other) this.#keep(name, "in_the_way", other);
    }
  }

  #findBlocker(name: string): string | undefined {
    return foldersAbove(name).find((folder) => (this.#afterwards(folder)?.kind ?? "folder") !== "folder");
  }
}

/** Orders deletions (deepest first), folders, files, refs, then HEAD and the index, so none names a missing object. */
function sortSteps(steps: Step[]): Step[] {
  const rank = (step: Step): number => {
    if (!step.to) return 0;
    return step.to.kind === "folder" ? 1 : getStepRole(step) === "checkout" ? 4 : step.to.kind === "ref" ? 3 : 2;
  };
  const ranked = steps.map((step) => ({ step, rank: rank(step) }));
  ranked.sort((a, b) => a.rank - b.rank || (a.step.name < b.step.name === (a.rank !== 0) ? -1 : 1));
  return ranked.map(({ step }) => step);
}

export function planUndo(input: PlanInput): Plan {
  const planner = new Planner(input);
  planner.keepDatabasesInUse();
  planner.keepTogether();
  planner.keepBranchesCheckedOut();
  planner.keepSwitchedFiles();
  planner.removeRepositories();
  planner.removeReflogs();
  planner.fitFolders();
  return {
    steps: sortSteps([...planner.steps.values()]),
    kept: [...planner.kept.values()],
    uncovered: planner.uncovered,
  };
}

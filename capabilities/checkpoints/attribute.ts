// Decides whose work each change was. One that no open span covers is a person's, and is never undone.
import { databaseFiles, isDatabase, mainFileOf } from "./databases.ts";
import { gitRoleOf, isGitObject, isHead, splitRef } from "./git-files.ts";
import type { Span } from "./journal.ts";
import type { Entry, Findings } from "./scan.ts";
import { type Change, foldersAbove, isAtOrUnder, isSameVersion } from "./versions.ts";

/** `diedAt` is set if its process has died: zero if the time of that is not known. */
export type OpenSpan = Span & { diedAt?: number };

export interface Attributed extends Change {
  /** Undefined for a git object that a person's own git has pruned. An undo of an earlier commit may need it back. */
  span: OpenSpan | undefined;
  isUnsure: boolean;
}

export interface Situation {
  known: ReadonlyMap<string, Entry>;
  /** A change that several cover goes to the first. */
  spans: OpenSpan[];
  /** The names that belong to working trees outside the project. */
  othersNames(): ReadonlySet<string>;
  /** When what is at a name last changed. */
  changedAt(name: string): number;
}

function coverageOf({ names }: Span, known: Situation["known"]): (change: Change) => boolean {
  if (names) {
    const [named, above] = [new Set(names), new Set(names.flatMap((name) => [...foldersAbove(name)]))];
    return ({ name }) => above.has(name) || isAtOrUnder(named, name);
  }
  // What turns up in a folder that was left out may have been there all along.
  const wasLeftOut = (folder: string): boolean => {
    const version = known.get(folder)?.version;
    return version?.kind === "folder" && version.skipped !== undefined;
  };
  return ({ name, before }) => before !== undefined || !foldersAbove(name).some(wasLeftOut);
}

export function attribute(findings: Findings, { known, spans, othersNames, changedAt }: Situation): Attributed[] {
  const coverages = spans.map((span) => ({ span, covers: coverageOf(span, known) }));
  let others: ReadonlySet<string> | undefined;
  const attributed: Attributed[] = [];
  for (const [name, entry] of findings) {
    const change = { name, before: known.get(name)?.version, after: entry?.version };
    if (isSameVersion(change.before, change.after)) continue;
    const span = coverages.find(({ covers }) => covers(change))?.span;
    if (!span) {
      if (!change.after && isGitObject(name)) attributed.push({ ...change, span, isUnsure: false });
      continue;
    }
    const role = gitRoleOf(name, (change.after ?? change.before)?.kind === "folder");
    if (role && change.after) {
      others ??= othersNames();
      if (role === "history" || isAtOrUnder(others, name)) continue;
    }
    const isUnsure = span.diedAt !== undefined && change.after?.kind !== "folder" && changedAt(name) > span.diedAt;
    attributed.push({ ...change, span, isUnsure });
  }
  return withSurroundings(attributed, known);
}

/** Adds the unchanged files that an undo must know of: the rest of a database, and the HEADs beside a branch. */
function withSurroundings(all: Attributed[], known: Situation["known"]): Attributed[] {
  const added = new Map<string, Attributed>();
  const changed = new Map(all.map((change) => [change.name, change]));
  const isOfDatabase = (name: string): boolean =>
    [known.get(mainFileOf(name))?.version, changed.get(mainFileOf(name))?.after].some(isDatabase);
  // Merely reading a database changes its shared memory.
  const isRead = (name: string): boolean =>
    name.endsWith("-shm") &&
    isOfDatabase(name) &&
    databaseFiles(name).every((one) => one === name || !changed.has(one));
  const changes = all.filter(({ name }) => !isRead(name));
  let heads: string[] | undefined;
  for (const { name, span } of changes) {
    const isBranch = splitRef(name)?.ref.startsWith("refs/heads/");
    if (isBranch) heads ??= [...known.keys()].filter(isHead);
    for (const other of (isBranch ? heads : isOfDatabase(name) && databaseFiles(name)) || []) {
      const version = known.get(other)?.version;
      if (!changed.has(other))
        added.set(other, { name: other, before: version, after: version, span, isUnsure: false });
    }
  }
  return [...changes, ...added.values()];
}

// Decides whose work each change was. One that no open span covers is a person's, and is never undone.
import { gitRoleOf, isGitObject } from "./git-files.ts";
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
  return attributed;
}

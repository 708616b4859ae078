// Decides which turn or call made each change. A change outside every `Span` is the user's, and is never undone.
import { lstatSync } from "node:fs";
import { orUndefined } from "../../base/fallback.ts";
import { databaseFiles, isDatabase, toMainFile } from "./databases.ts";
import { getGitRole, isGitObject, isHead, listOtherWorktreeNames, splitRef } from "./git-files.ts";
import type { Span } from "./journal.ts";
import type { Entry, Findings } from "./scan.ts";
import type { Tree } from "./tree.ts";
import { type Change, foldersAbove, isAtOrUnder, isSameVersion } from "./versions.ts";

/** `diedAt` is set if the span's process has died. It is zero if the time of death is unknown. */
export type OpenSpan = Span & { diedAt?: number };

export interface AttributedChange extends Change {
  /** Undefined for a git object that the user's `git gc` pruned. It is recorded because an undo may need it. */
  span: OpenSpan | undefined;
  isUnsure: boolean;
}

interface AttributionContext {
  tree: Tree;
  known: ReadonlyMap<string, Entry>;
  /** If several spans cover a change, the first one gets it. */
  spans: OpenSpan[];
}

function createCoverageTest({ names }: Span, known: AttributionContext["known"]): (change: Change) => boolean {
  if (names) {
    const [named, above] = [new Set(names), new Set(names.flatMap((name) => [...foldersAbove(name)]))];
    return ({ name }) => above.has(name) || isAtOrUnder(named, name);
  }
  // A file that appears in a folder which earlier scans skipped may have been there all along, so it doesn't count.
  const wasLeftOut = (folder: string): boolean => {
    const version = known.get(folder)?.version;
    return version?.kind === "folder" && version.skipped !== undefined;
  };
  return ({ name, before }) => before !== undefined || !foldersAbove(name).some(wasLeftOut);
}

export function attribute(findings: Findings, { tree, known, spans }: AttributionContext): AttributedChange[] {
  const coverages = spans.map((span) => ({ span, covers: createCoverageTest(span, known) }));
  // A deleted file gives 0, so it is never unsure: restoring it overwrites nothing, whoever deleted it.
  const changedAt = (name: string): number => orUndefined(() => lstatSync(tree.toPath(name)).ctimeMs) ?? 0;
  let others: ReadonlySet<string> | undefined;
  const attributed: AttributedChange[] = [];
  for (const [name, entry] of findings) {
    const change = { name, before: known.get(name)?.version, after: entry?.version };
    if (isSameVersion(change.before, change.after)) continue;
    const span = coverages.find(({ covers }) => covers(change))?.span;
    if (!span) {
      if (!change.after && isGitObject(name)) attributed.push({ ...change, span, isUnsure: false });
      continue;
    }
    const role = getGitRole(name, (change.after ?? change.before)?.kind === "folder");
    if (role && change.after) {
      others ??= listOtherWorktreeNames(tree);
      if (role === "history" || isAtOrUnder(others, name)) continue;
    }
    const isUnsure = span.diedAt !== undefined && change.after?.kind !== "folder" && changedAt(name) > span.diedAt;
    attributed.push({ ...change, span, isUnsure });
  }
  return addRelatedFiles(attributed, known);
}

/** Adds unchanged files that an undo must consider: the rest of a changed database, and HEADs if a branch moved. */
function addRelatedFiles(all: AttributedChange[], known: AttributionContext["known"]): AttributedChange[] {
  const added = new Map<string, AttributedChange>();
  const changed = new Map(all.map((change) => [change.name, change]));
  const isDatabaseFile = (name: string): boolean =>
    [known.get(toMainFile(name))?.version, changed.get(toMainFile(name))?.after].some(isDatabase);
  // Merely reading a SQLite database changes its `-shm` file, which alone is not worth a checkpoint.
  const wasOnlyRead = (name: string): boolean =>
    name.endsWith("-shm") &&
    isDatabaseFile(name) &&
    databaseFiles(name).every((one) => one === name || !changed.has(one));
  const changes = all.filter(({ name }) => !wasOnlyRead(name));
  let heads: string[] | undefined;
  for (const { name, span } of changes) {
    const isBranch = splitRef(name)?.ref.startsWith("refs/heads/");
    if (isBranch) heads ??= [...known.keys()].filter(isHead);
    for (const other of (isBranch ? heads : isDatabaseFile(name) && databaseFiles(name)) || []) {
      const version = known.get(other)?.version;
      if (!changed.has(other))
        added.set(other, { name: other, before: version, after: version, span, isUnsure: false });
    }
  }
  return [...changes, ...added.values()];
}

// Warns about a file that checkpoints can't copy: when a scan first finds it, and again if its content is lost.
import { listSome } from "../../base/text.ts";
import { getGitRole } from "./git-files.ts";
import type { Entry, Findings } from "./scan.ts";
import { displayName } from "./tree.ts";
import type { Change, Version } from "./versions.ts";

const GAPS = {
  linked: "too large to copy, so a deletion can be undone, but not a change in place",
  uncopied: "too large to copy or not readable, so no change can be undone",
  unreadable: "not readable, so no change in there can be undone",
  too_many: "past the limit on the number of files, so no change in there can be undone",
} as const;

function findGap(version: Version | undefined): keyof typeof GAPS | undefined {
  if (version?.kind === "folder") return version.skipped === "regenerable" ? undefined : version.skipped;
  if (version?.kind !== "file" || version.copy) return undefined;
  return version.link ? "linked" : "uncopied";
}

const show = (name: string, version: Version | undefined): string =>
  displayName(name) + (version?.kind === "folder" ? "/" : "");

export function describeGaps(findings: Findings, known: ReadonlyMap<string, Entry>): string[] {
  const fresh = [...findings].flatMap(([name, entry]) => {
    const gap = findGap(entry?.version);
    const isSafe = gap === "linked" && getGitRole(name) === "history";
    if (!gap || isSafe || gap === findGap(known.get(name)?.version)) return [];
    return { gap, name: show(name, entry?.version) };
  });
  return [...Map.groupBy(fresh, (one) => one.gap)].map(
    ([gap, some]) => `Checkpoints can't fully cover ${listSome(some.map(({ name }) => name))}: ${GAPS[gap]}.`,
  );
}

/** Adds the lost files to `reported`. One that is already there is named again only if it was deleted. */
export function describeLosses(changes: Change[], reported: Set<string>): string[] {
  const names: string[] = [];
  for (const { name, before, after } of changes) {
    if (!findGap(before) || after?.kind === "folder" || (after && reported.has(name))) continue;
    reported.add(name);
    names.push(show(name, before));
  }
  if (names.length === 0) return [];
  return [`rho has no copy of what was in ${listSome(names)}, so this change can't be undone.`];
}

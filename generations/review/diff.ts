import { structuredPatch } from "diff";
import { byName } from "../../base/text.ts";
import type { Sources } from "../../sandbox/build.ts";

/** Beyond this many edits, finding the shortest diff would block the host process for too long. */
const MAX_EDITS = 2000;

/** The hunks of a unified diff, with no file names. */
export function unifiedDiff(before: string, after: string, context = 3): string {
  const patch =
    before && after ? structuredPatch("", "", before, after, "", "", { context, maxEditLength: MAX_EDITS }) : undefined;
  if (patch) {
    return patch.hunks
      .flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
        `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
        ...lines,
      ])
      .join("\n");
  }
  // One side is empty or there are too many edits, so one hunk replaces every line.
  const markLines = (text: string, sign: string): string[] =>
    (text.match(/[^\n]*\n|[^\n]+/g) ?? []).map((line) => sign + line.replace("\n", ""));
  const [removed, added] = [markLines(before, "-"), markLines(after, "+")];
  const range = (lines: string[]): string => `${Math.min(1, lines.length)},${lines.length}`;
  return [`@@ -${range(removed)} +${range(added)} @@`, ...removed, ...added].join("\n");
}

export interface FileDiff {
  file: string;
  status: "added" | "removed" | "changed";
  diff: string;
}

export function diffSources(before: Sources, after: Sources, displayPath: (file: string) => string): FileDiff[] {
  return [...new Set([...Object.keys(before), ...Object.keys(after)])]
    .sort(byName)
    .filter((file) => before[file] !== after[file])
    .map((file) => ({
      file: displayPath(file),
      status: before[file] === undefined ? "added" : after[file] === undefined ? "removed" : "changed",
      diff: unifiedDiff(before[file] ?? "", after[file] ?? ""),
    }));
}

import { hash } from "node:crypto";
import { structuredPatch } from "diff";
import { byName } from "../../base/text.ts";
import type { Sources } from "../../sandbox/build.ts";
import { isBinarySource, toFileBytes } from "../../sandbox/compile/data-files.ts";
import { describeImports, IMPORT_MAP } from "../../sandbox/compile/project/import-map.ts";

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

const describeBinary = (bytes: Buffer): string =>
  `(a binary file of ${bytes.length} bytes, with the SHA-256 hash ${hash("sha256", bytes)})\n`;

/** Names each source as a person knows it. The import map becomes a description, which is left out if empty. */
function toShown(sources: Sources, displayPath: (file: string) => string): Map<string, string> {
  const shown = Object.entries(sources).filter(([file]) => file !== IMPORT_MAP);
  const imports = describeImports(sources);
  // The plugin's own files come first, and then the project's.
  shown.sort(([a], [b]) => Number(a.startsWith("../")) - Number(b.startsWith("../")) || byName(a, b));
  const files = new Map(
    shown.map(([file, text]) => [
      displayPath(file),
      isBinarySource(file, text) ? describeBinary(toFileBytes(file, text)) : text,
    ]),
  );
  return imports ? files.set(IMPORT_MAP, imports) : files;
}

export function diffSources(old: Sources, current: Sources, displayPath: (file: string) => string): FileDiff[] {
  const [before, after] = [toShown(old, displayPath), toShown(current, displayPath)];
  return [...new Set([...after.keys(), ...before.keys()])]
    .filter((file) => before.get(file) !== after.get(file))
    .map((file) => ({
      file,
      status: !before.has(file) ? "added" : after.has(file) ? "changed" : "removed",
      diff: unifiedDiff(before.get(file) ?? "", after.get(file) ?? ""),
    }));
}

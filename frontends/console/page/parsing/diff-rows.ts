import type { Span } from "./highlight.ts";

export interface Row {
  kind: "same" | "added" | "removed" | "note";
  old?: number;
  now?: number;
  text: string;
  spans: Span[];
}

const KINDS: Record<string, Row["kind"]> = { " ": "same", "+": "added", "-": "removed" };

/** Splits a unified diff into hunks of rows. The diff may be truncated, so the counts in its headers are ignored. */
export function parseHunks(diff: string): Row[][] {
  const hunks: Row[][] = [[]];
  let next: { old: number; now: number } | undefined;
  for (const line of diff.replace(/\r?\n?$/, "").split(/\r?\n/)) {
    const [, old, now] = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line) ?? [];
    if (old) {
      next = { old: Number(old), now: Number(now) };
      hunks.push([]);
    }
    const kind = (next && KINDS[line.charAt(0)]) || "note";
    const text = kind === "note" ? line : line.slice(1);
    const row: Row = { kind, text, spans: [{ text }] };
    if (next && (kind === "same" || kind === "removed")) row.old = next.old++;
    if (next && (kind === "same" || kind === "added")) row.now = next.now++;
    hunks.at(-1)?.push(row);
  }
  return hunks;
}

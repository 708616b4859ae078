import { diffWordsWithSpace } from "diff";
import { parseHunks, type Row } from "./diff-rows.ts";
import { highlight, type Span } from "./highlight.ts";

/** Lines that differ by more words than this are shown as wholly changed. */
const MAX_WORD_EDITS = 16;

/** Splits the spans so that the characters from `start` to `end` are `marked` as changed. */
function mark(spans: Span[], start: number, end: number): Span[] {
  let at = 0;
  return spans.flatMap((span) => {
    const [from, to] = [Math.max(0, start - at), Math.max(0, end - at)];
    at += span.text.length;
    return [
      { ...span, text: span.text.slice(0, from) },
      { ...span, text: span.text.slice(from, to), marked: true },
      { ...span, text: span.text.slice(to) },
    ].filter(({ text }) => text);
  });
}

function markWords(before: Row, after: Row): void {
  const parts = diffWordsWithSpace(before.text, after.text, { maxEditLength: MAX_WORD_EDITS }) ?? [];
  const kept = parts.reduce((sum, { added, removed, value }) => sum + (added || removed ? 0 : value.trim().length), 0);
  if (kept * 2 < Math.min(before.text.trim().length, after.text.trim().length)) return;
  let [old, now] = [0, 0];
  for (const { added, removed, value } of parts) {
    if (removed) before.spans = mark(before.spans, old, old + value.length);
    if (added) after.spans = mark(after.spans, now, now + value.length);
    if (!added) old += value.length;
    if (!removed) now += value.length;
  }
}

/** Highlights a hunk's old and new text each as a whole, so that multi-line comments and strings keep their colour. */
function colour(hunk: Row[], language: string | undefined): void {
  for (const other of ["added", "removed"]) {
    const side = hunk.filter(({ kind }) => kind !== other && kind !== "note");
    const lines = highlight(
      side.map(({ text }) => text),
      language,
    );
    for (const [index, row] of side.entries()) row.spans = lines[index] ?? row.spans;
  }
  const signs = hunk.map(({ kind }) => kind[0]).join("");
  for (const { index, 1: removed = "", 2: added = "" } of signs.matchAll(/(r+)(a*)/g)) {
    for (let pair = 0; removed.length === added.length && pair < added.length; pair++)
      markWords(hunk[index + pair] as Row, hunk[index + removed.length + pair] as Row);
  }
}

export function highlightDiff(diff: string, language?: string): Row[] {
  const hunks = parseHunks(diff);
  for (const hunk of hunks) colour(hunk, language);
  return hunks.flat();
}

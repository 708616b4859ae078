import { RhoError } from "../../base/errors.ts";
import type { Call } from "../../kernel/capability.ts";
import { Lines } from "./lines.ts";
import { requireText, withNotes } from "./read.ts";
import { applySplices, lineSplice, type Replacement, type Splice, textSplices } from "./splices.ts";
import { notUtf8, requireNoStandIns } from "./stand-ins.ts";
import { surrounding, type View } from "./view.ts";
import type { Workspace } from "./workspace.ts";

const CONTEXT_LINES = 2;
const EXCERPT = { chars: 8000, lineChars: 500 };

interface Edit {
  set_line?: { anchor: string; new_text: string };
  replace_lines?: { start_anchor: string; end_anchor: string; new_text: string };
  insert_after?: { anchor: string; text: string };
  replace?: Replacement;
}

export interface EditInput {
  path: string;
  edits: Edit[];
}

interface Anchor {
  line: number;
  hash: string;
}

/** An edit of whole lines, in one shape. It has no `text` if it only deletes. */
interface LineEdit {
  index: number;
  anchors: Anchor[];
  first: number;
  last: number;
  text?: string;
}

const invalid = (index: number, problem: string, remedy: string): RhoError =>
  new RhoError("invalid_input", { problem: `edits[${index}] ${problem}`, remedy });

function parseAnchor(index: number, given: string): Anchor {
  const [, line, hash] = /^\s*([1-9]\d{0,8}):([\da-f]{2})\s*(\||$)/i.exec(given) ?? [];
  if (line && hash) return { line: Number(line), hash: hash.toLowerCase() };
  const problem = `has ${JSON.stringify(given.slice(0, 40))} for an anchor.`;
  throw invalid(index, problem, 'Give LINE:HH as read shows it, like "12:a3".');
}

function parseEdit(edit: Edit, index: number): LineEdit[] {
  if (Object.keys(edit).length !== 1) {
    throw invalid(index, "must have exactly one key.", "Give set_line, replace_lines, insert_after or replace.");
  }
  const { set_line, replace_lines, insert_after } = edit;
  if (set_line) {
    const anchor = parseAnchor(index, set_line.anchor);
    return [{ index, anchors: [anchor], first: anchor.line, last: anchor.line, text: set_line.new_text }];
  }
  if (insert_after) {
    const anchors = insert_after.anchor === "0" ? [] : [parseAnchor(index, insert_after.anchor)];
    const last = anchors[0]?.line ?? 0;
    return [{ index, anchors, first: last + 1, last, text: insert_after.text }];
  }
  if (!replace_lines) return [];
  const [start, end] = [parseAnchor(index, replace_lines.start_anchor), parseAnchor(index, replace_lines.end_anchor)];
  if (start.line > end.line) throw invalid(index, "ends before it starts.", "Swap its anchors.");
  return [
    { index, anchors: [start, end], first: start.line, last: end.line, text: replace_lines.new_text || undefined },
  ];
}

/** Refuses, and shows the lines as they are, unless every line to be changed is the one that the caller saw there. */
function requireAnchors(path: string, view: View, edits: LineEdit[]): void {
  const { lines, sight } = view;
  const faults = new Map<number, string>();
  const spans: [number, number][] = [];
  for (const { anchors, first, last } of edits) {
    const failing = anchors.flatMap(({ line, hash }): [number, string][] => {
      const verdict = sight.judge(line, hash);
      if (verdict === "holds") return [];
      if (line > lines.count) return [[line, `${line}:${hash} is past the last line, ${lines.count}`]];
      const why = verdict === "unseen" ? "is not what you were last shown there" : "has changed or moved since";
      return [[line, `${line}:${hash} ${why}`]];
    });
    for (const [line, fault] of failing) faults.set(line, fault);
    spans.push(...failing.map(([line]): [number, number] => [Math.min(line, lines.count), line]));
    if (failing.length > 0) continue;
    for (const line of lines.range(first + 1, last - 1).filter((line) => sight.hasChanged(line))) {
      faults.set(line, `line ${line}, between the anchors, has changed since you saw it`);
      spans.push([line, line]);
    }
  }
  if (faults.size === 0) return;
  spans.sort(([a], [b]) => a - b);
  const rows = view.show(surrounding(lines, spans, CONTEXT_LINES), EXCERPT);
  throw new RhoError("stale", {
    problem: `Nothing in ${path} was changed: ${[...faults.values()].slice(0, 5).join("; ")}.`,
    remedy: `Check these lines as they are now, or read the file again.\n${rows.join("\n")}`,
  });
}

/** Text like "12:30|lunch" is left alone: only a line's own anchor shows that a row was pasted. */
function requireNoPastedRows(view: View, { index, text }: LineEdit): void {
  const rows = text?.replace(/\r?\n$/, "").split("\n") ?? [];
  const anchors = rows.map((row) => /^([1-9]\d*):[\da-f]{2}(?=\|)/.exec(row));
  const [anchor, line] = anchors[0] ?? [];
  if (anchors.every(Boolean) && anchor === view.anchorOf(Number(line))) {
    throw invalid(index, `has ${anchor}| at the start of its new text.`, "Give the text alone.");
  }
}

export function edit(workspace: Workspace, { path, edits }: EditInput, call: Call): Promise<string> {
  const lineEdits = edits.flatMap(parseEdit);
  return workspace.changing(path, call, async (real) => {
    const old = await workspace.bytes(real);
    const before = new Lines(old);
    requireText(before, path);
    if (!before.isExact) throw notUtf8(path, before);
    const view = workspace.view(real, before, call);
    for (const one of lineEdits) requireNoPastedRows(view, one);
    const splices: Splice[] = [
      ...edits.flatMap(({ replace }, index) => (replace ? textSplices(before, index, replace, workspace.redact) : [])),
      ...lineEdits.map(({ index, first, last, text }) => lineSplice(before, index, first, last, text)),
    ];
    requireAnchors(path, view, lineEdits);
    const { text, spans, hasShifted } = applySplices(before, splices);
    if (text === before.text) return `${path} is already so. Nothing was changed.`;
    requireNoStandIns(path, before, text);
    const bytes = Buffer.from(before.bom + text);
    // An edit keeps what others changed elsewhere in the file, and the caller has still not seen that.
    const reader = workspace.readers.of(call);
    const wasUpToDate = reader.isUpToDate(real, old);
    await workspace.save(real, old, bytes, call);
    if (wasUpToDate) reader.knows(real, bytes);
    workspace.tellDiff("edit", call, real, before.text, text);

    const after = new Lines(bytes);
    const changed = spans.map(([from, to]): [number, number] => [
      after.numberAt(from),
      after.numberAt(Math.max(from, to - 1)),
    ]);
    const numbers = [...surrounding(after, changed, CONTEXT_LINES)];
    const rows = workspace.view(real, after, call).show(numbers, { ...EXCERPT, unasked: hasShifted });
    return withNotes(
      [`Edited ${workspace.nameOf(real)}.`, ...rows],
      rows.length < numbers.length && "More lines changed than are shown.",
    );
  });
}

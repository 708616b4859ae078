// The tool `edit`. It changes lines by anchor (LINE:HH, a line's number and hash), or replaces exact text.
import { invalidInput, RhoError } from "../../base/errors.ts";
import type { Call } from "../../kernel/capability.ts";
import { Lines, type Span } from "./lines.ts";
import type { EditInput } from "./schemas.ts";
import { applySplices, lineSplice, textSplices } from "./splices.ts";
import { notUtf8, requireLossless, requireText } from "./text-checks.ts";
import { surrounding, type View, withNotes } from "./view.ts";
import type { Workspace } from "./workspace.ts";

const CONTEXT_LINES = 2;
const EXCERPT = { chars: 8000, lineChars: 500 };

interface Anchor {
  line: number;
  hash: string;
}

/** The common form of the three edits that use anchors. `text` is absent if the edit only deletes lines. */
interface LineEdit {
  index: number;
  anchors: Anchor[];
  first: number;
  last: number;
  text?: string;
}

function parseAnchor(index: number, given: string): Anchor {
  const [, line, hash] = /^\s*([1-9]\d{0,8}):([\da-f]{2})\s*(\||$)/i.exec(given) ?? [];
  if (line && hash) return { line: Number(line), hash: hash.toLowerCase() };
  const problem = `edits[${index}] has ${JSON.stringify(given.slice(0, 40))} for an anchor.`;
  throw invalidInput(problem, 'Give LINE:HH as read shows it, like "12:a3".');
}

function parseEdit(edit: EditInput["edits"][number], index: number): LineEdit[] {
  if (Object.keys(edit).length !== 1) {
    throw invalidInput(
      `edits[${index}] must have exactly one key.`,
      "Give set_line, replace_lines, insert_after or replace.",
    );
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
  if (start.line > end.line) throw invalidInput(`edits[${index}] ends before it starts.`, "Swap its anchors.");
  const text = replace_lines.new_text || undefined;
  return [{ index, anchors: [start, end], first: start.line, last: end.line, text }];
}

/** Throws `stale`, quoting the current lines, unless each line to be changed is as the caller last saw it. */
function requireAnchors(path: string, view: View, edits: LineEdit[]): void {
  const { lines } = view;
  const faults = new Map<number, string>();
  for (const { anchors, first, last } of edits) {
    const stale = anchors.filter(({ line, hash }) => view.checkAnchor(line, hash) !== "valid");
    for (const { line, hash } of stale) {
      const isUnseen = view.checkAnchor(line, hash) === "unseen";
      const why = isUnseen ? "is not what you were last shown there" : "has changed or moved since";
      faults.set(line, `${line}:${hash} ${line > lines.count ? `is past the last line, ${lines.count}` : why}`);
    }
    if (stale.length > 0) continue;
    for (const line of lines.range(first + 1, last - 1).filter((line) => view.hasChanged(line))) {
      faults.set(line, `line ${line}, between the anchors, has changed since you saw it`);
    }
  }
  if (faults.size === 0) return;
  const spans = [...faults.keys()].sort((a, b) => a - b).map((line): Span => [Math.min(line, lines.count), line]);
  const rows = view.show(surrounding(lines, spans, CONTEXT_LINES), EXCERPT);
  throw new RhoError("stale", {
    problem: `Nothing in ${path} was changed: ${[...faults.values()].slice(0, 5).join("; ")}.`,
    remedy: `Check these lines as they are now, or read the file again.\n${rows.join("\n")}`,
  });
}

/** Refuses new text that was pasted with its LINE:HH| prefixes. "12:30|lunch" passes unless 12:30 is a real anchor. */
function requireNoPastedRows(view: View, { index, text }: LineEdit): void {
  const rows = text?.replace(/\r?\n$/, "").split("\n") ?? [];
  const anchors = rows.map((row) => /^([1-9]\d*):[\da-f]{2}(?=\|)/.exec(row));
  const [anchor, line] = anchors[0] ?? [];
  if (anchors.every(Boolean) && anchor === view.anchorAt(Number(line))) {
    throw invalidInput(`edits[${index}] has ${anchor}| at the start of its new text.`, "Give the text alone.");
  }
}

export function edit(workspace: Workspace, { path, edits }: EditInput, call: Call): Promise<string> {
  const lineEdits = edits.flatMap(parseEdit);
  return workspace.withFileLocked(path, call, async (real) => {
    const old = await workspace.readFile(real);
    const before = new Lines(old);
    requireText(before, path);
    if (!before.isExact) throw notUtf8(path, before);
    const view = workspace.view(real, before, call);
    for (const one of lineEdits) requireNoPastedRows(view, one);
    const splices = [
      ...edits.flatMap(({ replace }, index) => (replace ? textSplices(before, index, replace, workspace.ctx) : [])),
      ...lineEdits.map(({ index, first, last, text }) => lineSplice(before, index, first, last, text)),
    ];
    requireAnchors(path, view, lineEdits);
    const { text, spans, hasShifted } = applySplices(before, splices);
    if (text === before.text) return `${path} already has that text. Nothing was changed.`;
    requireLossless(path, before, text);
    const bytes = Buffer.from(before.bom + text);
    // An edit works on a file that changed since it was read, but doesn't count as having read those changes.
    const reader = workspace.readers.get(call);
    const wasUpToDate = reader.isUpToDate(real, old);
    await workspace.save(real, old, bytes, call);
    if (wasUpToDate) reader.sawWhole(real, bytes);
    workspace.emitDiff("edit", call, real, before.text, text);

    const after = new Lines(bytes);
    const changed = spans.map(([from, to]): Span => [after.numberAt(from), after.numberAt(Math.max(from, to - 1))]);
    const numbers = [...surrounding(after, changed, CONTEXT_LINES)];
    const rows = workspace.view(real, after, call).show(numbers, { ...EXCERPT, keepsStaleAnchors: hasShifted });
    return withNotes(
      [`Edited ${workspace.displayPath(real)}.`, ...rows],
      rows.length < numbers.length && "More lines changed than are shown.",
    );
  });
}

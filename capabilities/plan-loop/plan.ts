// Parses the items of a Markdown plan, in any of the styles that people and models write them in.
import { lexer, type MarkedToken, type Token } from "marked";
import { RhoError } from "../../base/errors.ts";

export interface Item {
  state: "todo" | "current" | "done";
  text: string;
}

/** The state that each marker stands for. "blocked" and "failed" count as open, so they never pass for finished. */
const STATES: [RegExp, Item["state"]][] = [
  [/^(done|completed?|finished)$/i, "done"],
  [/^(current|doing|wip|in[ _-]progress)$/i, "current"],
  [/^(to[ _-]?do|pending|blocked|next|open|failed)$/i, "todo"],
];
const BRACKETS = /\\?\[\s*([a-z][a-z _-]{1,12}?)\s*\\?\](?![([])/gi;
/** What may stand before a marker that starts its line: a number, a bullet, emphasis, or a label like `Task 2:`. */
const LEAD = /^[^\p{L}]*(?:(?:task|step|item|phase|status|state)\b[^\p{L}]*)?$/iu;
const TRAIL = /^[\s*_`~)]*(?:\(.*\))?$/;
const CHECKBOX = /^[\s•*+-]*\\?\[([ xX✓✔~/-]?)\\?\]\s+(?=\S)/;
const LEGEND_TITLE = /^[^\p{L}]*(?:(?:status|marker|task) )?(?:legend|key|markers)[\s*_]*(?::|$)/iu;
/** Matches a legend's explanation of a marker, such as "not started" in "[TODO] not started". */
const MEANING =
  /^(?:means? )?(?:(?:a |the )?(?:task|item) (?:is )?)?(?:not (?:yet )?(?:started|done)(?: yet)?|to ?do|pending|open|(?:currently )?(?:in progress|being worked on)|active|current|done|completed?|finished|blocked)$/i;

const trimMarkup = (text: string): string =>
  text.replace(/^[\s*_`~:=|–—-]+|[\s*_`~:|,;.–—-]+$/g, "").replace(/\s+/g, " ");

/** Returns the line's item, if it has one. In `prose`, a marker at the line's end is only part of a sentence. */
function parseLine(line: string, { checked, prose }: { checked?: boolean; prose?: boolean } = {}): Item[] {
  const markers = [...line.matchAll(BRACKETS)].flatMap((match) => {
    const state = STATES.find(([words]) => words.test(match[1] ?? ""))?.[1];
    return state
      ? [{ state, before: line.slice(0, match.index), after: line.slice(match.index + match[0].length) }]
      : [];
  });
  const [first, last] = [markers[0], markers.at(-1)];
  const box = CHECKBOX.exec(line);
  const isTicked = checked ?? (box ? /[xX✓✔]/.test(box[1] ?? "") : undefined);
  const said = markers.map(({ after }) => trimMarkup(after.split("[")[0] ?? "").replace(/^[/→>\s]+$/, ""));
  const listsAll = prose && new Set(markers.map(({ state }) => state)).size === 3;
  const explains = markers.length > 1 && said.every((words) => !words || MEANING.test(words));
  if (isTicked === undefined && (listsAll || (explains && LEAD.test(first?.before ?? "")))) return [];

  let item: Item | undefined;
  if (first && LEAD.test(first.before.replace(CHECKBOX, ""))) {
    // A sentence such as "`[TODO]` marks an open item" is not an item.
    if (prose && /^\s*`$/.test(first.before)) return [];
    item = { state: first.state, text: trimMarkup(first.after) || trimMarkup(first.before) };
  } else if (last && !prose && TRAIL.test(last.after) && !/(\b(as|to|with|is|are|it) |`)$/.test(last.before)) {
    item = { state: last.state, text: trimMarkup(last.before) };
  } else if (isTicked !== undefined)
    item = { state: isTicked ? "done" : "todo", text: trimMarkup(line.replace(CHECKBOX, "")) };
  return item && !MEANING.test(item.text) ? [item] : [];
}

function parseRow(cells: string[]): Item[] {
  const markerCell = cells.findIndex((cell) => parseLine(`${cell} x`)[0]?.text === "x");
  const rest = cells.filter((_, index) => index !== markerCell).join(" ");
  return parseLine(markerCell < 0 ? rest : `${cells[markerCell]} ${rest}`);
}

function* parseBlocks(tokens: Token[], name: string): Generator<Item> {
  let isLegend = false;
  for (const token of tokens as MarkedToken[]) {
    if (token.type === "space") continue;
    const followsTitle = isLegend;
    const text = "text" in token ? token.text : "";
    const isTitle = ["heading", "paragraph"].includes(token.type) && LEGEND_TITLE.test(text.split("\n")[0] ?? "");
    isLegend = isTitle && !/\[.*\]/.test(text);
    const items = [...parseBlock(token, name)];
    // Skips a legend, which lists todo, current and done in that order. A real plan would have its done item first.
    const opening = items.slice(0, 3).map(({ state }) => state);
    yield* items.slice((followsTitle || isTitle) && opening.join() === "todo,current,done" ? 3 : 0);
  }
}

function* parseBlock(token: MarkedToken, name: string): Generator<Item> {
  switch (token.type) {
    case "heading":
      // Markdown turns a paragraph with dashes under it into a heading, so a heading can hold several items.
      return yield* token.text.split("\n").flatMap((line) => parseLine(line));
    case "paragraph":
    case "text":
      return yield* token.text.split("\n").flatMap((line) => parseLine(line, { prose: true }));
    case "html":
      return yield* token.text
        .replace(/<!--.*?(-->|$)/gs, "")
        .split("\n")
        .flatMap((line) => parseLine(line.replace(/<[^>]*>/g, ""), { prose: true }));
    case "blockquote":
      return yield* parseBlocks(token.tokens, name);
    case "table":
      return yield* token.rows.flatMap((row) => parseRow(row.map(({ text }) => text)));
    case "list":
      for (const { tokens, task, checked } of token.items) {
        const [head, ...rest] = (tokens as MarkedToken[]).filter(({ type }) => type !== "checkbox");
        if (head?.type === "text" || head?.type === "paragraph") {
          const [line = "", ...more] = head.text.split("\n");
          yield* parseLine(line, { checked: task ? checked : undefined });
          yield* more.flatMap((other) => parseLine(other, { prose: true }));
        } else if (head) rest.unshift(head);
        yield* parseBlocks(rest, name);
      }
      return;
    case "code": {
      const items = token.text.split("\n").flatMap((line) => parseLine(line, { prose: true }));
      // Indented items parse as code, but are meant as items.
      if (token.codeBlockStyle === "indented") return yield* items;
      if (items.length === 0 || /\n\s*(```|~~~)[`~]*$/.test(token.raw.trimEnd())) return;
      throw new RhoError("invalid_plan", {
        problem: `${name} has a code fence that is never closed, and it hides the item "${items[0]?.text}".`,
        remedy: "Close the fence.",
      });
    }
  }
}

/** `name` is what error messages call the file. */
export const parsePlan = (text: string, name: string): Item[] => [...parseBlocks(lexer(text), name)];

// Draws the conversation's items. Each has a margin, so that nothing in one can pass for a card or for rho's own lines.

import type { Json } from "../../base/json.ts";
import { isObject } from "../../base/json.ts";
import { clip, count } from "../../base/text.ts";
import { block, bold, cyan, dim, green, joined, red, type Text, t, yellow } from "../shared/text.ts";
import type { CallItem, Item } from "../shared/transcript.ts";
import { inputView, outputView } from "../shared/views/calls.ts";
import { diffView } from "../shared/views/diff.ts";
import { beside, cut, more, type Style, widthOf, wrap } from "./layout.ts";
import { markdown } from "./markdown.ts";
import { viewRows } from "./view.ts";

export interface Look {
  width: number;
  /** Whether cards are unfolded. */
  isOpen: boolean;
  showThinking: boolean;
}

/** The rows of each part of a card. The session's file and the audit log have the rest. */
const ROWS = { output: 4, diff: 16, view: 30, prompt: 20, open: 400 };
const MAX_LINE_CHARS = 2000;
const MAX_REPLY_CHARS = 200_000;
const UNFOLD = " (Ctrl-O unfolds)";
const TONES = { info: dim, warning: yellow, error: red };
const MARKS = { running: yellow("○"), done: green("✓"), failed: red("✗") };
/** Their output is long, and says nothing that the person lacks. */
const FOLDED_AWAY = /^(read|read_artifact|plugin_(?!try).*)$/;

const textOf = (value: Json | undefined): string => {
  if (isObject(value) && "pictures" in value && typeof value.text === "string") return value.text;
  if (typeof value === "string") return value;
  const flat = JSON.stringify(value) ?? "";
  return flat.length > 100 ? JSON.stringify(value, null, 2) : flat;
};

/** The start of some text. Only what is shown is escaped and measured, however much there is. */
function excerpt(text: string, folded: number, { width, isOpen }: Look, draw: (line: string) => Text): Text[] {
  const all = text.trim() ? text.trimEnd().split(/\r?\n/) : [];
  const most = isOpen ? ROWS.open : all.length === folded + 1 ? all.length : folded;
  const rows: Text[] = [];
  let taken = 0;
  for (; taken < all.length && rows.length < most; taken++) {
    const line = draw(clip(all[taken] ?? "", isOpen ? MAX_LINE_CHARS : width * 2));
    rows.push(...(isOpen ? wrap(line, width) : [cut(line, width)]));
  }
  return taken < all.length ? [...rows, more(all.length - taken, isOpen ? "" : UNFOLD)] : rows;
}

const styled =
  (style: Style) =>
  (line: string): Text =>
    style(block(line));

/** A program says how it went at its end. */
function ending(text: string): Text[] {
  const hidden = text.trimEnd().split("\n").length - ROWS.output;
  const rows = lastLines(text, hidden > 1 ? ROWS.output : ROWS.output + 1).map(styled(dim));
  return hidden > 1 ? [more(hidden, UNFOLD), ...rows] : rows;
}

function heading({ tool, input, state, nested, durationMs = 0, task }: CallItem, width: number): Text {
  const calls = task?.items.filter(({ kind }) => kind === "call").length;
  const facts = [nested && "by a plugin", calls && count(calls, "call"), durationMs >= 1000 && seconds(durationMs)];
  const after = facts.some(Boolean) && dim(` · ${facts.filter(Boolean).join(" · ")}`);
  const what = joined(
    " ",
    MARKS[state],
    bold(task?.agent ?? tool),
    tool !== "todo" && inputView(tool, input ?? undefined),
  );
  return t`${cut(what, width - widthOf(after))}${after}`;
}

export const seconds = (ms: number): string =>
  ms < 60_000 ? `${Math.floor(ms / 1000)} s` : `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;

function result({ tool, output, error, diff, view }: CallItem, look: Look): Text[] {
  const { width, isOpen } = look;
  if (error) {
    const rows = wrap(red(block(clip(`${error.code}: ${error.message}`.trimEnd(), isOpen ? 20_000 : 2000))), width, 0);
    return isOpen || rows.length <= ROWS.diff ? rows : [...rows.slice(0, ROWS.output), dim(`…${UNFOLD}`)];
  }
  if (diff) return excerpt(diff, ROWS.diff, look, diffView);
  if (view) {
    const rows = viewRows(view, width);
    const most = isOpen ? ROWS.open : ROWS.view;
    return rows.length > most ? [...rows.slice(0, most), more(rows.length - most, isOpen ? "" : UNFOLD)] : rows;
  }
  if (tool === "bash" && !isOpen) return ending(textOf(output));
  if (isOpen || !FOLDED_AWAY.test(tool))
    return excerpt(textOf(output), tool === "todo" ? ROWS.diff : ROWS.output, look, styled(dim));
  const problems = tool === "plugin_propose" && outputView(tool, output);
  return problems ? wrap(problems, width).slice(0, ROWS.diff) : [];
}

function callRows(call: CallItem, look: Look): Text[] {
  const inner = { ...look, width: look.width - 4 };
  const { input, task } = call;
  const given = JSON.stringify(input);
  const body = [
    ...(look.isOpen && given.length > 60 && !call.diff ? excerpt(textOf(input), 0, inner, styled(cyan)) : []),
    ...(look.isOpen && task ? task.items.flatMap((item) => itemRows(item, inner)).slice(-ROWS.open) : []),
    ...result(call, inner),
  ];
  return [heading(call, look.width), ...beside(dim("  │ "), body, dim("  │ "))];
}

const lastLines = (text: string, most: number): string[] =>
  text.trim() && most > 0
    ? text
        .trimEnd()
        .split(/\r?\n/)
        .slice(-most)
        .map((line) => clip(line, MAX_LINE_CHARS))
    : [];

/** A call that is running, in at most `height` rows: the end of what it prints, or what its sub-agent is doing. */
export function liveRows(call: CallItem, width: number, height: number): Text[] {
  const most = height - 1;
  const room = width - 4;
  const step = (item: Item): Text[] => {
    if (item.kind === "call") return item.state === "running" ? liveRows(item, room, 2) : [heading(item, room)];
    const words = item.kind === "reply" ? item.text || item.thinking : item.text;
    return wrap(dim(block(lastLines(words.slice(-MAX_LINE_CHARS), 2).join("\n"))), room, 0).slice(-2);
  };
  const body = call.task
    ? call.task.items.slice(-most).flatMap(step)
    : lastLines(call.progress, most).map((line) => dim(block(line)));
  return [heading(call, width), ...beside(dim("  │ "), most > 0 ? body.slice(-most) : [], dim("  │ "))];
}

export function itemRows(item: Item, look: Look): Text[] {
  const width = look.width - 2;
  switch (item.kind) {
    case "user": {
      const rows = wrap(bold(block(clip(item.text, look.isOpen ? MAX_REPLY_CHARS : 10_000))), width, 0);
      const hidden = look.isOpen ? 0 : rows.length - ROWS.prompt;
      return beside(cyan("› "), hidden > 1 ? [...rows.slice(0, ROWS.prompt), more(hidden, UNFOLD)] : rows);
    }
    case "reply": {
      const thinks = (look.showThinking || look.isOpen) && item.thinking.trim();
      const thought = thinks ? wrap(dim(block(clip(thinks, MAX_REPLY_CHARS))), width, 0) : [];
      const source = item.text.length > MAX_REPLY_CHARS ? { text: clip(item.text, MAX_REPLY_CHARS) } : item;
      return [...beside(dim("∴ "), thought), ...(item.text.trim() ? beside("• ", markdown(source, width)) : [])];
    }
    case "notice":
      return beside(TONES[item.tone]("· "), wrap(TONES[item.tone](block(clip(item.text, 10_000))), width, 0));
    case "call":
      return callRows(item, look);
  }
}

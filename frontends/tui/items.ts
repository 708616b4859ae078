// Draws the conversation's items. Each is indented, so that a model's or tool's text can't imitate a card or a prompt.

import type { Json } from "../../base/json.ts";
import { isObject } from "../../base/json.ts";
import { clip, count } from "../../base/text.ts";
import { block, bold, cyan, dim, green, joined, red, type Text, t, yellow } from "../shared/text.ts";
import type { CallItem, Item } from "../shared/transcript.ts";
import { inputView, outputView } from "../shared/views/calls.ts";
import { diffView } from "../shared/views/diff.ts";
import { cut, measureWidth, wrap } from "../shared/width.ts";
import { more, prefixRows } from "./layout.ts";
import { markdown } from "./markdown.ts";
import { viewRows } from "./view.ts";

export interface DrawOptions {
  width: number;
  /** Whether Ctrl-O has unfolded the calls. */
  isOpen: boolean;
  showThinking: boolean;
}

/** The row limits for each part of a folded item. `open` is the limit once Ctrl-O has unfolded it. */
const ROWS = { output: 4, diff: 16, view: 30, prompt: 20, open: 400 };
const MAX_LINE_CHARS = 2000;
const MAX_REPLY_CHARS = 200_000;
const UNFOLD = " (Ctrl-O unfolds)";
const TONES = { info: dim, warning: yellow, error: red };
const MARKS = { running: yellow("○"), done: green("✓"), failed: red("✗") };
/** The output of these tools is hidden until it is unfolded, because it is long and tells the person nothing new. */
const FOLDED_AWAY = /^(read|read_artifact|plugin_(?!try).*)$/;

const toText = (value: Json | undefined): string => {
  if (isObject(value) && "pictures" in value && typeof value.text === "string") return value.text;
  if (typeof value === "string") return value;
  const flat = JSON.stringify(value) ?? "";
  return flat.length > 100 ? JSON.stringify(value, null, 2) : flat;
};

/** Draws the start of a text. Only the lines that are shown get escaped and measured, so a huge text stays cheap. */
function excerpt(text: string, folded: number, { width, isOpen }: DrawOptions, draw: (line: string) => Text): Text[] {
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

const dimLine = (line: string): Text => dim(block(line));
const cyanLine = (line: string): Text => cyan(block(line));
const withMargin = (rows: Text[]): Text[] => prefixRows(dim("  │ "), rows, dim("  │ "));

/** Draws the last lines of a command's output, where errors and summaries usually are. */
function tailRows(text: string): Text[] {
  const hidden = text.trimEnd().split("\n").length - ROWS.output;
  const rows = lastLines(text, hidden > 1 ? ROWS.output : ROWS.output + 1).map(dimLine);
  return hidden > 1 ? [more(hidden, UNFOLD), ...rows] : rows;
}

function heading({ tool, input, state, nested, durationMs = 0, task }: CallItem, width: number): Text {
  const calls = task?.items.filter(({ kind }) => kind === "call").length;
  const facts = [
    nested && "by a plugin",
    calls && count(calls, "call"),
    durationMs >= 1000 && formatDuration(durationMs),
  ];
  const after = facts.some(Boolean) && dim(` · ${facts.filter(Boolean).join(" · ")}`);
  const shownInput = tool !== "todo" && inputView(tool, input ?? undefined);
  const what = joined(" ", MARKS[state], bold(task?.agent ?? tool), shownInput);
  return t`${cut(what, width - measureWidth(after))}${after}`;
}

export const formatDuration = (ms: number): string =>
  ms < 60_000 ? `${Math.floor(ms / 1000)} s` : `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;

function result({ tool, output, error, diff, view }: CallItem, options: DrawOptions): Text[] {
  const { width, isOpen } = options;
  if (error) {
    const rows = wrap(red(block(clip(`${error.code}: ${error.message}`.trimEnd(), isOpen ? 20_000 : 2000))), width, 0);
    return isOpen || rows.length <= ROWS.diff ? rows : [...rows.slice(0, ROWS.output), dim(`…${UNFOLD}`)];
  }
  if (diff) return excerpt(diff, ROWS.diff, options, diffView);
  if (view) {
    const rows = viewRows(view, width);
    const most = isOpen ? ROWS.open : ROWS.view;
    return rows.length > most ? [...rows.slice(0, most), more(rows.length - most, isOpen ? "" : UNFOLD)] : rows;
  }
  if (tool === "bash" && !isOpen) return tailRows(toText(output));
  if (isOpen || !FOLDED_AWAY.test(tool))
    return excerpt(toText(output), tool === "todo" ? ROWS.diff : ROWS.output, options, dimLine);
  const problems = tool === "plugin_propose" && outputView(tool, output);
  return problems ? wrap(problems, width).slice(0, ROWS.diff) : [];
}

function callRows(call: CallItem, options: DrawOptions): Text[] {
  const inner = { ...options, width: options.width - 4 };
  const { input, task } = call;
  const given = JSON.stringify(input);
  const body = [
    ...(options.isOpen && given.length > 60 && !call.diff ? excerpt(toText(input), 0, inner, cyanLine) : []),
    ...(options.isOpen && task ? task.items.flatMap((item) => itemRows(item, inner)).slice(-ROWS.open) : []),
    ...result(call, inner),
  ];
  return [heading(call, options.width), ...withMargin(body)];
}

function lastLines(text: string, most: number): string[] {
  const all = text.trim() && most > 0 ? text.trimEnd().split(/\r?\n/) : [];
  return all.slice(-most).map((line) => clip(line, MAX_LINE_CHARS));
}

/** A call that is running, in at most `height` rows: the end of what it prints, or what its sub-agent is doing. */
export function liveRows(call: CallItem, width: number, height: number): Text[] {
  const most = height - 1;
  const room = width - 4;
  const step = (item: Item): Text[] => {
    if (item.kind === "call") return item.state === "running" ? liveRows(item, room, 2) : [heading(item, room)];
    const words = item.kind === "reply" ? item.text || item.thinking : item.text;
    return wrap(dim(block(lastLines(words.slice(-MAX_LINE_CHARS), 2).join("\n"))), room, 0).slice(-2);
  };
  const body = call.task ? call.task.items.slice(-most).flatMap(step) : lastLines(call.progress, most).map(dimLine);
  return [heading(call, width), ...withMargin(most > 0 ? body.slice(-most) : [])];
}

export function itemRows(item: Item, options: DrawOptions): Text[] {
  const width = options.width - 2;
  switch (item.kind) {
    case "user": {
      const rows = wrap(bold(block(clip(item.text, options.isOpen ? MAX_REPLY_CHARS : 10_000))), width, 0);
      const hidden = options.isOpen ? 0 : rows.length - ROWS.prompt;
      return prefixRows(cyan("› "), hidden > 1 ? [...rows.slice(0, ROWS.prompt), more(hidden, UNFOLD)] : rows);
    }
    case "reply": {
      const thinks = (options.showThinking || options.isOpen) && item.thinking.trim();
      const thought = thinks ? wrap(dim(block(clip(thinks, MAX_REPLY_CHARS))), width, 0) : [];
      const source = item.text.length > MAX_REPLY_CHARS ? { text: clip(item.text, MAX_REPLY_CHARS) } : item;
      return [
        ...prefixRows(dim("∴ "), thought),
        ...(item.text.trim() ? prefixRows("• ", markdown(source, width)) : []),
      ];
    }
    case "notice":
      return prefixRows(TONES[item.tone]("· "), wrap(TONES[item.tone](block(clip(item.text, 10_000))), width, 0));
    case "call":
      return callRows(item, options);
  }
}

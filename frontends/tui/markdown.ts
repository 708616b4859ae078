import { styleText } from "node:util";
import { createContext, Script } from "node:vm";
import type { Markdown, MarkdownTheme } from "@earendil-works/pi-tui/dist/components/markdown.js";
import { block, Text } from "../shared/text.ts";
import { wrap } from "./layout.ts";

/** Longer text is shown as it was written. So is text that takes longer, as a few thousand unclosed stars do. */
const MAX_PARSED_CHARS = 100_000;
const MAX_PARSE_MS = 500;
/** For a while after one text has run out of time, the next gets less, so that many of them don't add up. */
const WARY = { parseMs: 25, forMs: 2000 };

// What pi-tui hands to these was escaped on its way in, and may have other styles in it by now.
const style =
  (format: Parameters<typeof styleText>[0]) =>
  (text: string): string =>
    styleText(format, text, { validateStream: false });

const THEME: MarkdownTheme = {
  heading: style("cyan"),
  link: style("cyan"),
  linkUrl: style("dim"),
  code: style("cyan"),
  codeBlock: (text) => text,
  codeBlockBorder: style("dim"),
  quote: style("dim"),
  quoteBorder: style("dim"),
  hr: style("dim"),
  listBullet: style("dim"),
  bold: style("bold"),
  italic: style("italic"),
  strikethrough: style("strikethrough"),
  underline: style("underline"),
  codeBlockIndent: "",
};

let Parser: typeof Markdown | undefined;
/** Each keeps the blocks that it has drawn, so a reply that streams costs only its last one. */
const parsers = new WeakMap<object, Markdown | "failed">();
let waryUntil = 0;
let watchdog: { script: Script; context: { work?: () => unknown } } | undefined;

/** The host keeps plugins' deadlines, so nothing may hold it for long. Only `vm` can stop a regular expression. */
function inTime<T>(work: () => T): T {
  watchdog ??= { script: new Script("work()"), context: createContext() };
  watchdog.context.work = work;
  return watchdog.script.runInContext(watchdog.context, {
    timeout: Date.now() < waryUntil ? WARY.parseMs : MAX_PARSE_MS,
  });
}

/** Until this has resolved, Markdown is shown as it was written. */
export async function loadMarkdown(): Promise<void> {
  const [{ Markdown }, { highlight }] = await Promise.all([
    import("@earendil-works/pi-tui/dist/components/markdown.js"),
    import("./highlight.ts"),
  ]);
  THEME.highlightCode = highlight;
  Parser = Markdown;
}

// Boundary: model or plugin -> Markdown. The source is escaped first, link targets and all, and no entity is decoded.
export function markdown(source: { text: string }, width: number): Text[] {
  const text = block(source.text.trimEnd());
  if (!Parser || text.safe.length > MAX_PARSED_CHARS) return wrap(text, width, 0);
  const parser = parsers.get(source) ?? new Parser("", 0, 0, THEME, undefined, { renderLatex: false });
  if (parser === "failed") return wrap(text, width, 0);
  parsers.set(source, parser);
  parser.setText(text.safe);
  try {
    return inTime(() => parser.render(Math.max(4, width))).map((row) => new Text(row.trimEnd()));
  } catch {
    parsers.set(source, "failed"); // It ran out of time, or is nested more deeply than the stack allows.
    waryUntil = Date.now() + WARY.forMs;
    return wrap(text, width, 0);
  }
}

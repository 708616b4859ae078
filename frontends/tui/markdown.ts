import { styleText } from "node:util";
import type { Markdown, MarkdownTheme } from "@earendil-works/pi-tui/dist/components/markdown.js";
import { block, Text } from "../cli/text.ts";
import { diffView } from "../cli/views/diff.ts";
import { wrap } from "./layout.ts";

/** The parser's time can grow with the square of the length, so longer text is shown as it was written. */
const MAX_PARSED_CHARS = 30_000;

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
  highlightCode: (code, language) => (language === "diff" ? diffView(code).safe : code).split("\n"),
};

let Parser: typeof Markdown | undefined;
/** Each keeps the blocks that it has drawn, so a reply that streams costs only its last one. */
const parsers = new WeakMap<object, Markdown>();

/** Until this has resolved, Markdown is shown as it was written. */
export async function loadMarkdown(): Promise<void> {
  Parser ??= (await import("@earendil-works/pi-tui/dist/components/markdown.js")).Markdown;
}

// Boundary: model or plugin -> Markdown. The source is escaped first, link targets and all, and no entity is decoded.
export function markdown(source: { text: string }, width: number): Text[] {
  const text = block(source.text.trimEnd());
  if (!Parser || text.safe.length > MAX_PARSED_CHARS) return wrap(text, width, 0);
  const parser = parsers.get(source) ?? new Parser("", 0, 0, THEME, undefined, { renderLatex: false });
  parsers.set(source, parser);
  parser.setText(text.safe);
  try {
    return parser.render(Math.max(4, width)).map((row) => new Text(row.trimEnd()));
  } catch {
    return wrap(text, width, 0); // It is nested more deeply than the stack allows.
  }
}

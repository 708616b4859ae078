import { styleText } from "node:util";
import { createContext, Script } from "node:vm";
import type { Markdown, MarkdownTheme } from "@earendil-works/pi-tui/dist/components/markdown.js";
import { block, Text } from "../shared/text.ts";
import { wrap } from "../shared/width.ts";

/** Text past either limit is shown unformatted. A few thousand unmatched `*` are enough to reach the time limit. */
const MAX_PARSED_CHARS = 100_000;
const MAX_PARSE_MS = 500;
/** After one text has timed out, later ones get less time for a while, so that the delays don't add up. */
const BACKOFF = { parseMs: 25, forMs: 2000 };

// pi-tui passes these functions text that is already escaped, and that may already have styles.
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
/** One parser for each reply or view block. A parser caches paragraphs, so streaming renders only the last again. */
const parsers = new WeakMap<object, Markdown | "failed">();
let backoffUntil = 0;
let watchdog: { script: Script; context: { work?: () => unknown } } | undefined;

/** Parsing blocks the event loop, which also enforces plugins' deadlines. Only `vm` can interrupt a slow regex. */
function runWithTimeout<T>(work: () => T): T {
  watchdog ??= { script: new Script("work()"), context: createContext() };
  watchdog.context.work = work;
  const timeout = Date.now() < backoffUntil ? BACKOFF.parseMs : MAX_PARSE_MS;
  return watchdog.script.runInContext(watchdog.context, { timeout });
}

/** Until this resolves, `markdown` returns its text unformatted. */
export async function loadMarkdown(): Promise<void> {
  const [{ Markdown }, { highlight }] = await Promise.all([
    import("@earendil-works/pi-tui/dist/components/markdown.js"),
    import("./highlight.ts"),
  ]);
  THEME.highlightCode = highlight;
  Parser = Markdown;
}

// Boundary: model or plugin -> terminal. Control codes are escaped before parsing, and `&#27;` is never decoded to one.
export function markdown(source: { text: string }, width: number): Text[] {
  const text = block(source.text.trimEnd());
  if (!Parser || text.safe.length > MAX_PARSED_CHARS) return wrap(text, width, 0);
  const parser = parsers.get(source) ?? new Parser("", 0, 0, THEME, undefined, { renderLatex: false });
  if (parser === "failed") return wrap(text, width, 0);
  parsers.set(source, parser);
  parser.setText(text.safe);
  try {
    return runWithTimeout(() => parser.render(Math.max(4, width))).map((row) => new Text(row.trimEnd()));
  } catch {
    parsers.set(source, "failed"); // The text timed out, or is nested more deeply than the stack allows.
    backoffUntil = Date.now() + BACKOFF.forMs;
    return wrap(text, width, 0);
  }
}

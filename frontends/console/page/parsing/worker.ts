// The web worker that parses Markdown, code and diffs. The page terminates it if a text takes too long.
import { Lexer, type Token } from "marked";
import { highlightDiff } from "./diff-colours.ts";
import { highlight, type Span } from "./highlight.ts";

const MAX_MARKDOWN_CHARS = 100_000;
/** The token fields that become DOM elements. Their total size is capped, as a short table can expand to many cells. */
const RENDERED_FIELDS = ["tokens", "items", "header", "rows", "href"];
const MAX_RENDERED_CHARS = 300_000;

function markdown(text: string): Token[] | undefined {
  if (text.length > MAX_MARKDOWN_CHARS) return undefined;
  const tokens = Lexer.lex(text);
  const most = Math.min(MAX_RENDERED_CHARS, 5000 + 10 * text.length);
  return JSON.stringify(tokens, RENDERED_FIELDS).length > most ? undefined : tokens;
}

const PARSERS = {
  markdown,
  code: (text: string, language?: string): Span[][] => highlight(text.split("\n"), language),
  diff: highlightDiff,
};

export type Parsers = typeof PARSERS;

export interface Job {
  kind: keyof Parsers;
  text: string;
  language?: string;
}

/** The worker reports "started" first, so that its load time doesn't count against the limit on parsing. */
export type WorkerMessage = "started" | { value: unknown };

addEventListener("message", ({ data: { kind, text, language } }: MessageEvent<Job>) => {
  postMessage("started" satisfies WorkerMessage);
  postMessage({ value: PARSERS[kind](text, language) } satisfies WorkerMessage);
});

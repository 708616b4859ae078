// Runs apart from the page, which ends it when a text takes too long.
import { Lexer, type Token } from "marked";
import { colouredRows } from "./diff-colours.ts";
import { highlight, type Span } from "./highlight.ts";

const MAX_MARKDOWN_CHARS = 100_000;
/** What the page makes elements of. A short text can stand for very many, as a table's missing cells are filled in. */
const DRAWN = ["tokens", "items", "header", "rows", "href"];
const MAX_DRAWN_CHARS = 300_000;

function markdown(text: string): Token[] | undefined {
  if (text.length > MAX_MARKDOWN_CHARS) return undefined;
  const tokens = Lexer.lex(text);
  const most = Math.min(MAX_DRAWN_CHARS, 5000 + 10 * text.length);
  return JSON.stringify(tokens, DRAWN).length > most ? undefined : tokens;
}

const PARSERS = {
  markdown,
  code: (text: string, language?: string): Span[][] => highlight(text.split("\n"), language),
  diff: colouredRows,
};

export type Parsers = typeof PARSERS;

export interface Job {
  kind: keyof Parsers;
  text: string;
  language?: string;
}

/** It says when it starts, so that the time it took to load isn't held against a text. */
export type Answer = "started" | { value: unknown };

addEventListener("message", ({ data: { kind, text, language } }: MessageEvent<Job>) => {
  postMessage("started" satisfies Answer);
  postMessage({ value: PARSERS[kind](text, language) } satisfies Answer);
});

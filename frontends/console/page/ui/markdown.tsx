import { decodeHTMLStrict } from "entities/decode";
import type { MarkedToken, Token } from "marked";
import { type ComponentChildren, Fragment, h, type JSX } from "preact";
import { useMemo } from "preact/hooks";
import { useParsed } from "../parsing/queue.ts";
import { Code } from "./code.tsx";
import { Scroll } from "./parts.tsx";

// Boundary: plugin or model -> page. To stop injected scripts and leaks through image URLs, raw HTML is shown as text,
// pictures are never fetched, and only http and https addresses become links.

function renderLink(href: string, words: ComponentChildren): ComponentChildren {
  const url = URL.parse(decodeHTMLStrict(href));
  if (!url || !/^https?:$/.test(url.protocol))
    return (
      <>
        {words} <span class="muted">({href})</span>
      </>
    );
  return (
    <a href={url.href} title={url.href} target="_blank" rel="noopener noreferrer">
      {words}
    </a>
  );
}

/** Tokens nested deeper than this are shown as source text, because rendering them could overflow the stack. */
const MAX_DEPTH = 20;

const renderTokens = (tokens: Token[], depth: number): ComponentChildren =>
  tokens.map((token, index) => (
    <Fragment key={index}>{depth < MAX_DEPTH ? renderToken(token as MarkedToken, depth) : token.raw}</Fragment>
  ));

function renderToken(token: MarkedToken, depth: number): ComponentChildren {
  const render = (tokens: Token[]): ComponentChildren => renderTokens(tokens, depth + 1);
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? render(token.tokens) : decodeHTMLStrict(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return <p>{render(token.tokens)}</p>;
    case "heading":
      return h(`h${Math.min(6, token.depth + 1)}`, null, render(token.tokens));
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, render(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <Code text={token.text} language={token.lang?.split(" ")[0]} />;
    case "link":
      return renderLink(token.href, token.autolink ? token.text : token.text ? render(token.tokens) : token.href);
    case "image":
      return renderLink(token.href, token.text ? `Picture: ${token.text}` : "Picture");
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "list":
      return token.ordered ? <ol start={token.start || 0}>{render(token.items)}</ol> : <ul>{render(token.items)}</ul>;
    case "list_item":
      return <li>{render(token.tokens)}</li>;
    case "table": {
      const cells = (row: typeof token.header): ComponentChildren =>
        row.map(({ header, align, tokens }) =>
          h(header ? "th" : "td", { style: { textAlign: align } }, render(tokens)),
        );
      return (
        <Scroll label="Table">
          <table>
            <thead>
              <tr>{cells(token.header)}</tr>
            </thead>
            <tbody>
              {token.rows.map((row, index) => (
                <tr key={index}>{cells(row)}</tr>
              ))}
            </tbody>
          </table>
        </Scroll>
      );
    }
    case "html":
      return token.block ? <p class="lines">{token.raw.trimEnd()}</p> : token.raw;
  }
}

/** Shows plain text until parsing is done, or if it fails. While a reply streams, its last parsed prefix is shown. */
export function Markdown({ text }: { text: string }): JSX.Element {
  const parsed = useParsed("markdown", text);
  const tokens = parsed && text.startsWith(parsed.text) ? parsed.value : undefined;
  const rendered = useMemo(() => tokens && renderTokens(tokens, 0), [tokens]);
  return (
    <div class="markdown" aria-busy={text !== "" && parsed?.text !== text}>
      {rendered ?? <p class="lines">{text}</p>}
    </div>
  );
}

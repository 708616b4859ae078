import { decodeHTMLStrict } from "entities/decode";
import type { MarkedToken, Token } from "marked";
import { type ComponentChildren, Fragment, h, type JSX } from "preact";
import { useMemo } from "preact/hooks";
import { useParsed } from "../parsing/queue.ts";
import { Code } from "./code.tsx";
import { Scroll } from "./parts.tsx";

// Boundary: plugin or model -> page. Tokens become these elements and no others. HTML is shown as text, a picture is
// never fetched, and only a web address becomes a link.

function linked(href: string, words: ComponentChildren): ComponentChildren {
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

/** What is nested deeper stays as it was written, as drawing it could use up the stack. */
const MAX_DEPTH = 20;

const elements = (tokens: Token[], depth: number): ComponentChildren =>
  tokens.map((token, index) => (
    <Fragment key={index}>{depth < MAX_DEPTH ? one(token as MarkedToken, depth) : token.raw}</Fragment>
  ));

function one(token: MarkedToken, depth: number): ComponentChildren {
  const all = (tokens: Token[]): ComponentChildren => elements(tokens, depth + 1);
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? all(token.tokens) : decodeHTMLStrict(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return h(`h${Math.min(6, token.depth + 1)}`, null, all(token.tokens));
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, all(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <Code text={token.text} language={token.lang?.split(" ")[0]} />;
    case "link":
      return linked(token.href, token.autolink ? token.text : token.text ? all(token.tokens) : token.href);
    case "image":
      return linked(token.href, token.text ? `Picture: ${token.text}` : "Picture");
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "list":
      return token.ordered ? <ol start={token.start || 0}>{all(token.items)}</ol> : <ul>{all(token.items)}</ul>;
    case "list_item":
      return <li>{all(token.tokens)}</li>;
    case "table": {
      const cells = (row: typeof token.header): ComponentChildren =>
        row.map(({ header, align, tokens }) => h(header ? "th" : "td", { style: { textAlign: align } }, all(tokens)));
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

/** It is shown as it was written until it is parsed, and if it can't be. A reply that streams keeps its parsed start. */
export function Markdown({ text }: { text: string }): JSX.Element {
  const parsed = useParsed("markdown", text);
  const tokens = parsed && text.startsWith(parsed.text) ? parsed.value : undefined;
  const drawn = useMemo(() => tokens && elements(tokens, 0), [tokens]);
  return (
    <div class="markdown" aria-busy={text !== "" && parsed?.text !== text}>
      {drawn ?? <p class="lines">{text}</p>}
    </div>
  );
}

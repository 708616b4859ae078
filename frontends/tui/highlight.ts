import { styleText } from "node:util";
import hljs from "highlight.js/lib/core";
import bash from "highlight.js/lib/languages/bash";
import diff from "highlight.js/lib/languages/diff";
import go from "highlight.js/lib/languages/go";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import rust from "highlight.js/lib/languages/rust";
import typescript from "highlight.js/lib/languages/typescript";
import yaml from "highlight.js/lib/languages/yaml";

for (const [name, grammar] of Object.entries({ bash, diff, go, json, python, rust, typescript, yaml }))
  hljs.registerLanguage(name, grammar);
hljs.registerAliases(["javascript", "js", "jsx", "mjs", "cjs"], { languageName: "typescript" });

/** A block is highlighted again with each piece that streams in, so a longer one is left plain. */
const MAX_CHARS = 8000;

const STYLES = {
  magenta: "keyword literal",
  green: "string regexp addition",
  red: "deletion",
  yellow: "number",
  cyan: "title built_in type attr meta",
  dim: "comment",
} as const;
const STYLE_OF = new Map(
  Object.entries(STYLES).flatMap(([style, scopes]) =>
    scopes.split(" ").map((scope) => [scope, style as keyof typeof STYLES]),
  ),
);
/** All that highlight.js writes besides the code itself. */
const MARKUP = /(<span class="[^"]*">|<\/span>|&(?:amp|lt|gt|quot|#x27);|\n)/;
const ENTITIES = new Map(Object.entries({ "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" }));

/** The lines of `code`, which has been escaped already, with styles and nothing else added. */
export function highlight(code: string, language = ""): string[] {
  if (code.length > MAX_CHARS || !hljs.getLanguage(language)) return code.split("\n");
  const open: (keyof typeof STYLES | undefined)[] = [];
  let styled = "";
  for (const piece of hljs.highlight(code, { language, ignoreIllegals: true }).value.split(MARKUP)) {
    if (piece === "</span>") open.pop();
    else if (piece.startsWith("<span")) open.push(STYLE_OF.get(/hljs-(\w+)/.exec(piece)?.[1] ?? ""));
    else {
      const [text, style] = [ENTITIES.get(piece) ?? piece, open.at(-1)];
      styled += style && text.trim() ? styleText(style, text, { validateStream: false }) : text;
    }
  }
  return styled.split("\n");
}

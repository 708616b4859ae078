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

/** Longer code is left uncoloured, because a streaming reply highlights the whole block again for every chunk. */
const MAX_CHARS = 8000;

type Style = Parameters<typeof styleText>[0];

const STYLES: [style: Style, scopes: RegExp][] = [
  ["magenta", /hljs-(keyword|literal)\b/],
  ["green", /hljs-(string|regexp|addition)\b/],
  ["red", /hljs-deletion\b/],
  ["yellow", /hljs-number\b/],
  ["cyan", /hljs-(title|built_in|type|attr|meta)\b/],
  ["dim", /hljs-comment\b/],
];
/** Matches the markup that highlight.js adds to the code, and line breaks. */
const MARKUP = /(<span class="[^"]*">|<\/span>|&(?:amp|lt|gt|quot|#x27);|\n)/;
const ENTITIES = new Map(Object.entries({ "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" }));

/** Splits `code` into lines, and adds colours. The caller must already have escaped its control characters. */
export function highlight(code: string, language = ""): string[] {
  if (code.length > MAX_CHARS || !hljs.getLanguage(language)) return code.split("\n");
  const open: (Style | undefined)[] = [];
  let styled = "";
  for (const piece of hljs.highlight(code, { language, ignoreIllegals: true }).value.split(MARKUP)) {
    if (piece === "</span>") open.pop();
    else if (piece.startsWith("<span")) open.push(STYLES.find(([, scopes]) => scopes.test(piece))?.[0]);
    else {
      const [text, style] = [ENTITIES.get(piece) ?? piece, open.at(-1)];
      styled += style && text.trim() ? styleText(style, text, { validateStream: false }) : text;
    }
  }
  return styled.split("\n");
}

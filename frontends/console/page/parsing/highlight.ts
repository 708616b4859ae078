import bash from "highlight.js/lib/languages/bash";
import css from "highlight.js/lib/languages/css";
import go from "highlight.js/lib/languages/go";
import javascript from "highlight.js/lib/languages/javascript";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import rust from "highlight.js/lib/languages/rust";
import typescript from "highlight.js/lib/languages/typescript";
import yaml from "highlight.js/lib/languages/yaml";
import { createLowlight } from "lowlight";

const lowlight = createLowlight({ bash, css, go, javascript, json, python, rust, typescript, yaml });
/** Longer texts and lines stay plain, because the grammars' regular expressions take more than linear time. */
const MAX_CHARS = 100_000;
const MAX_LINE_CHARS = 1000;

export interface Span {
  text: string;
  kind?: string;
  /** Whether this is the changed part of a changed line. */
  marked?: boolean;
}

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

/** Returns each line's spans. `language` may be a file extension. */
export function highlight(source: string[], language = ""): Span[][] {
  const code = source.join("\n");
  if (!lowlight.registered(language) || code.length > MAX_CHARS || source.some(({ length }) => length > MAX_LINE_CHARS))
    return source.map((text) => [{ text }]);
  const lines: Span[][] = [[]];
  const walk = (node: Node, kind?: string): void => {
    if (node.type === "element")
      for (const child of node.children) walk(child, (node.properties.className as string[])[0]);
    for (const [index, text] of node.type === "text" ? node.value.split("\n").entries() : []) {
      if (index > 0) lines.push([]);
      lines.at(-1)?.push({ text, kind });
    }
  };
  for (const node of lowlight.highlight(language, code).children) walk(node);
  return lines;
}

// Where the parts of a YAML file are in its text. Offsets come from the parser's ranges and source tokens.
import {
  type CST,
  isCollection,
  isMap,
  isNode,
  isScalar,
  isSeq,
  type Pair,
  visit,
  type YAMLMap,
  type YAMLSeq,
} from "yaml";
import type { Style } from "./format.ts";
import { keyName } from "./read.ts";

/** A map's pair or a list's item. */
export interface Entry {
  pair?: Pair;
  name: string | undefined;
  node: unknown;
  /** The offset where the entry's key or dash begins. */
  start: number;
  /** The offset where the entry's value ends. Outside `[]` and `{}`, this is the end of that line. */
  end: number;
  /** The `:` or `-` before its value, with the anchor and the tag. */
  marks: CST.SourceToken[];
  /** The column of the key or the dash. */
  column: number;
  inFlow: boolean;
}

const MARKS = ["seq-item-ind", "map-value-ind", "anchor", "tag"];

export const getRange = (node: unknown): number[] => (isNode(node) && node.range) || [0, 0];

export const endOfToken = ({ offset, source }: CST.SourceToken): number => offset + source.length;

export const isBlock = (node: unknown): node is YAMLMap | YAMLSeq => isCollection(node) && !node.flow;

export const lineStart = (text: string, offset: number): number =>
  offset > 0 ? text.lastIndexOf("\n", offset - 1) + 1 : 0;

/** Finds the end of the line that holds `offset`, before its line break. */
export function lineEnd(text: string, offset: number): number {
  const newline = text.indexOf("\n", offset);
  return newline < 0 ? text.length : text[newline - 1] === "\r" ? newline - 1 : newline;
}

const columnAt = (text: string, offset: number): number => offset - lineStart(text, offset);

/** The end of a value's last line. Blank lines and comments below it are not the value's. */
function lastLineEnd(text: string, node: unknown): number {
  if (isBlock(node)) return listEntries(text, node, -1)[0].end;
  const [start, end] = getRange(node);
  if (!isScalar(node) || node.srcToken?.type !== "block-scalar") return lineEnd(text, end);
  const source = text.slice(start, end);
  const keepsBlankLines = /^.\d?\+/.test(source);
  if (keepsBlankLines) return lineEnd(text, end - 1);
  // If the block's value ends in a line of spaces, that line is part of it, and must not be trimmed.
  const spacesAtEnd = /\n[ \t]+\n?$/.test(String(node.value));
  return lineEnd(text, start + (spacesAtEnd ? source.replace(/[\r\n]+$/, "") : source.trimEnd()).length);
}

/** A collection's entries, from the index `from` on. */
export function listEntries(text: string, collection: YAMLMap | YAMLSeq, from = 0): Entry[] {
  const inFlow = collection.flow === true;
  const tokens: CST.CollectionItem[] = (collection.srcToken as CST.BlockSequence | undefined)?.items ?? [];
  const itemTokens = inFlow ? tokens : tokens.filter(({ start }) => start.some(({ type }) => type === "seq-item-ind"));
  const sources = isMap(collection) ? collection.items.map(({ srcToken }) => srcToken) : itemTokens;
  const first = from < 0 ? collection.items.length + from : from;
  return collection.items.slice(first).map((item, index) => {
    const pair = isMap(collection) ? (item as Pair) : undefined;
    const node = pair ? pair.value : item;
    const { start: before = [], sep = [] } = sources[first + index] ?? {};
    const opening = before.find(({ type }) => MARKS.includes(type) || type === "explicit-key-ind");
    const start = opening?.offset ?? getRange(pair ? pair.key : node)[0];
    const last = node ?? pair?.key;
    return {
      pair,
      name: pair ? keyName(pair.key) : String(first + index),
      node,
      start,
      end: inFlow ? getRange(last)[1] : lastLineEnd(text, last),
      marks: (pair ? sep : before).filter(({ type }) => MARKS.includes(type)),
      column: columnAt(text, start),
      inFlow,
    };
  });
}

/** Whether a `|` or `>` block ends the file with no line break. Parsers disagree on whether its text ends with one. */
export function endsInOpenBlock(text: string, node: unknown): boolean {
  if (isBlock(node)) return endsInOpenBlock(text, listEntries(text, node, -1)[0].node);
  const isAtEnd = getRange(node)[1] === text.length && !text.endsWith("\n");
  return isAtEnd && isScalar(node) && node.srcToken?.type === "block-scalar" && String(node.value).endsWith("\n");
}

/** Detects the indentation from the document's first nested map and first nested list. */
export function detectStyle(text: string, root: unknown): Omit<Style, "allowsTextBlocks"> {
  let step: number | undefined;
  let listStep: number | undefined;
  visit(isNode(root) ? root : null, {
    Pair(_, { key, value }) {
      if (!isBlock(value)) return;
      const spaces = columnAt(text, getRange(value)[0]) - columnAt(text, getRange(key)[0]);
      if (isSeq(value)) listStep ??= spaces;
      else if (spaces > 0) step ??= spaces;
      return step !== undefined && listStep !== undefined ? visit.BREAK : undefined;
    },
  });
  return { step: step ?? Math.max(listStep ?? 2, 2), indentsLists: listStep !== 0 };
}

// Parses YAML, and gives its values as JSON without changing any.
import {
  type Alias,
  type Document,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  type Node,
  type Pair,
  parseAllDocuments,
  type Scalar,
  visit,
  type YAMLMap,
} from "yaml";
import { numberText } from "./format.ts";

export type Key = string | number;

/** Stops a "billion laughs" file, in which aliases of aliases make a few lines stand for billions of values. */
const MAX_VALUES = 500_000;

/** A key as it is written, so `3.10` is not `3.1`. A list or a map that serves as a key has no name. */
export const keyName = (key: unknown): string | undefined => (isScalar(key) ? key.source : undefined);

export const isMerge = ({ key }: Pair): boolean => isScalar(key) && key.type === "PLAIN" && key.source === "<<";

export const isEmpty = (node: unknown): boolean => node == null || (isScalar(node) && node.value === null);

function requireUniqueKeys({ items }: YAMLMap, file: string): void {
  const seen = new Set<string | undefined>();
  for (const name of items.map(({ key }) => keyName(key))) {
    if (name !== undefined && seen.has(name))
      throw new Error(`${file} is not valid YAML: one map has the key ${JSON.stringify(name)} twice.`);
    seen.add(name);
  }
}

/** Parses the file's documents. A file with nothing but comments has none. */
export function parse(text: string, file: string): Document.Parsed[] {
  if (/\r(?!\n)/.test(text)) throw new Error(`${file} has a line that ends in a lone CR. Save it with LF or CRLF.`);
  // `uniqueKeys` takes quadratic time, too slow for a lock file, so `requireUniqueKeys` does that check.
  const documents = parseAllDocuments(text, { keepSourceTokens: true, resolveKnownTags: false, uniqueKeys: false });
  const [error] = "empty" in documents ? documents.errors : documents.flatMap(({ errors }) => errors);
  if (error) throw new Error(`${file} is not valid YAML: ${error.message}`);
  for (const document of documents) visit(document, { Map: (_, map) => requireUniqueKeys(map, file) });
  return documents;
}

/** Whether JSON would give this number as the file has it. `0644`, `3.10`, `1234e56` and a 19-digit id would change. */
function isExact({ value, source }: Scalar): boolean {
  if (typeof value !== "number" || !Number.isFinite(value)) return false;
  if (Math.abs(value) > Number.MAX_SAFE_INTEGER && !source?.includes("e")) return false;
  return source === String(value) || source === numberText(value);
}

/** Reads one document, through its aliases and `<<` merges. */
export class Reader {
  /** Notes on what JSON can't express about the values that were read. */
  readonly notes: string[] = [];
  /** The node that each alias stands for. */
  readonly aliases = new Map<Alias, Node | undefined>();
  readonly root: unknown;
  #valuesLeft = MAX_VALUES;

  constructor(document: Document.Parsed | undefined) {
    this.root = document?.contents ?? null;
    const anchors = new Map<string, Node>();
    visit(document ?? null, {
      Node: (_, node) => {
        if (isAlias(node)) this.aliases.set(node, anchors.get(node.source));
        else if (node.anchor) anchors.set(node.anchor, node);
      },
    });
  }

  #resolve(node: unknown): unknown {
    if (--this.#valuesLeft < 0) throw new Error(`That is over ${MAX_VALUES} values. Ask for a part of it.`);
    if (!isAlias(node)) return node;
    const target = this.aliases.get(node);
    if (!target) throw new Error(`The alias *${node.source} has no anchor before it.`);
    const [start = 0, end = 0] = target.range ?? [];
    const [at = 0] = node.range ?? [];
    if (start <= at && at < end) throw new Error(`&${node.source} contains itself, which JSON can't hold.`);
    return target;
  }

  /** The entries that a map inherits through `<<`. If several merged maps have a key, the first wins. */
  inherited(map: YAMLMap): Map<string | undefined, unknown> {
    const merge = map.items.find(isMerge);
    const given = merge && this.#resolve(merge.value);
    const fields = new Map<string | undefined, unknown>();
    for (const item of isSeq(given) ? given.items : merge ? [given] : []) {
      const source = this.#resolve(item);
      if (!isMap(source)) throw new Error("A << key must have a map, or a list of maps.");
      for (const [name, node] of this.#fields(source)) if (!fields.has(name)) fields.set(name, node);
    }
    return fields;
  }

  #fields(map: YAMLMap): Map<string | undefined, unknown> {
    const fields = this.inherited(map);
    for (const pair of map.items) if (!isMerge(pair)) fields.set(keyName(this.#resolve(pair.key)), pair.value);
    return fields;
  }

  /** The node that the keys lead to, or undefined. */
  find(keys: Key[]): unknown {
    return keys.reduce((parent: unknown, key) => {
      const node = this.#resolve(parent);
      if (isMap(node)) return this.#fields(node).get(String(key));
      return isSeq(node) && /^\d+$/.test(String(key)) ? node.items[Number(key)] : undefined;
    }, this.root);
  }

  /** Converts a node to JSON. `keys` is the node's path, used only in notes and errors. */
  toJson(given: unknown, keys: Key[] = []): unknown {
    const node = this.#resolve(given);
    if (!isMap(node) && !isSeq(node) && !isScalar(node)) return null;
    if (node.tag && !/^tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)$/.test(node.tag))
      this.notes.push(`${JSON.stringify(keys)} has the tag ${node.tag.replace("tag:yaml.org,2002:", "!!")}`);
    if (isSeq(node)) return node.items.map((item, index) => this.toJson(item, [...keys, index]));
    if (isMap(node)) {
      const entries = [...this.#fields(node)].map(([name, value]) => {
        if (name !== undefined) return [name, this.toJson(value, [...keys, name])];
        throw new Error(`${JSON.stringify(keys)} has a map or a list as a key, as an unquoted {{ template }} does.`);
      });
      return Object.fromEntries(entries);
    }
    const { value } = node;
    if (value === null || typeof value === "string" || typeof value === "boolean" || isExact(node)) return value;
    if (typeof value === "number") this.notes.push(`${JSON.stringify(keys)} is a number in the file, with no quotes`);
    return node.source;
  }
}

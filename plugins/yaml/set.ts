// Sets one value, then reads the new text back. An edit that would change any other value is refused.
import { isDeepStrictEqual } from "node:util";
import { type Alias, type Document, isAlias, isCollection, isMap, isNode, isScalar, isSeq } from "yaml";
import { applySplices, Editor, hasEntries, type Splice } from "./edit.ts";
import { Digits } from "./format.ts";
import { detectStyle, type Entry, endsInOpenBlock, getRange, listEntries } from "./layout.ts";
import { isEmpty, type Key, keyName, parse, Reader } from "./read.ts";

/** The deepest node that the keys lead to. `missing` holds the keys that are left over. */
interface Place {
  /** Absent for the document itself. */
  entry?: Entry;
  node: unknown;
  missing: Key[];
  /** Every node from the root down to `node`, both included. */
  passed: unknown[];
}

/** Wraps the value in the lists and maps that the keys describe. */
function nest(keys: Key[], value: unknown): unknown {
  return keys.reduceRight((inner, key) => {
    if (typeof key === "string") return { [key]: inner };
    if (key === 0) return [inner];
    throw new Error(`A new list starts at 0, not at ${key}. For a map's key, give "${key}".`);
  }, value);
}

function locate(text: string, reader: Reader, keys: Key[]): Place {
  const place: Place = { node: reader.root, missing: [...keys], passed: [reader.root] };
  while (place.missing.length > 0 && hasEntries(place.node)) {
    const entry = listEntries(text, place.node).find(({ name }) => name === String(place.missing[0]));
    if (!entry) break;
    Object.assign(place, { entry, node: entry.node, missing: place.missing.slice(1) });
    place.passed.push(entry.node);
  }
  const { node, missing } = place;
  const [key] = missing;
  if (key === undefined || isEmpty(node)) return place;
  const here = JSON.stringify(keys.slice(0, -missing.length));
  const remedy = "Set the value where its anchor is, which changes every use, or set all of";
  if (isAlias(node)) throw new Error(`${here} is the alias *${node.source}. ${remedy} ${here}.`);
  if (!isCollection(node)) throw new Error(`${here} is neither a map nor a list. Set all of it.`);
  if (node.items.length > 0 && !hasEntries(node)) throw new Error(`${here} has no braces. Set all of it.`);
  if (isSeq(node) && String(key) !== String(node.items.length))
    throw new Error(`${here} is a list of ${node.items.length}. To add an item, give ${node.items.length}.`);
  if (isMap(node) && missing.length > 1 && reader.inherited(node).has(String(key))) {
    const merged = JSON.stringify(keys.slice(0, 1 - missing.length));
    throw new Error(`${merged} comes from a << merge. ${remedy} ${merged}.`);
  }
  return place;
}

function plan(editor: Editor, text: string, { entry, node, missing }: Place, value: unknown): Splice[] {
  const [key, ...deeper] = missing;
  if (key !== undefined && hasEntries(node)) return editor.add(node, key, nest(deeper, value));
  const keys = key === undefined || isEmpty(node) ? missing : [isSeq(node) ? 0 : String(key), ...deeper];
  if (entry) return editor.set(entry, nest(keys, value));
  const [start, end] = node ? getRange(node) : [text.length, text.length];
  return editor.fill(start, end, nest(keys, value) as object);
}

/** Summarizes a node for comparison, leaving out the value that `skipped` leads to. An alias counts by its name. */
function outline(node: unknown, skipped?: Key[]): unknown {
  if (!isNode(node) || skipped?.length === 0) return null;
  if (isAlias(node)) return `*${node.source}`;
  if (isScalar(node)) return [node.anchor, node.tag, typeof node.value, node.source];
  const children = isMap(node)
    ? node.items.map(({ key, value }) => ({ name: keyName(key), key, value }))
    : node.items.map((value, index) => ({ name: String(index), key: null, value }));
  const kept = children.flatMap(({ name, key, value }) => {
    const inner = skipped && name === String(skipped[0]) ? skipped.slice(1) : undefined;
    return inner?.length === 0 ? [] : [[outline(key), outline(value, inner)]];
  });
  return [node.anchor, node.tag, kept];
}

const outlineAll = (documents: Document.Parsed[], index: number, skipped: Key[]): string =>
  JSON.stringify(documents.map(({ contents }, at) => outline(contents, at === index ? skipped : undefined)));

export interface Change {
  index: number;
  keys: Key[];
  value: unknown;
}

/** Finds the aliases elsewhere in the file whose anchor is inside the value being replaced. */
function findOutsideAliases(reader: Reader, { entry, missing }: Place): [Alias, unknown][] {
  if (!entry || missing.length > 0) return [];
  const isInside = (node: unknown): boolean => entry.start <= getRange(node)[0] && getRange(node)[0] <= entry.end;
  return [...reader.aliases].filter(([alias, target]) => target && isInside(target) && !isInside(alias));
}

/** Says which aliases the change also affects. Throws if it would remove an anchor that is in use. */
function describeAliases(text: string, reader: Reader, place: Place, written: string): string[] {
  const changed = [...reader.aliases].filter(([, target]) => place.passed.includes(target)).map(([alias]) => alias);
  const words = written.split(/[\s,[\]{}]/);
  for (const [alias, target] of findOutsideAliases(reader, place)) {
    if (!words.includes(`&${alias.source}`))
      throw new Error(`That would remove the anchor &${alias.source}, which is in use. Change its uses first.`);
    const [start, end] = getRange(target);
    if (!written.includes(text.slice(start, end).trimEnd())) changed.push(alias);
  }
  return [...new Set(changed.map(({ source }) => `Every use of *${source} has the new value too`))];
}

/**
 * Returns the new text, with notes on its side effects. Empties `documents`, since a large file's tree doesn't fit in
 * memory twice.
 */
export function setValue(
  text: string,
  documents: Document.Parsed[],
  change: Change,
): { text: string; notes: string[] } {
  const { candidates, skipped, notes } = prepare(text, documents[change.index], change);
  const before = documents.length > 0 ? outlineAll(documents, change.index, skipped) : "[null]";
  documents.length = 0;
  for (const candidate of candidates) {
    const remarks = readBack(candidate, change, skipped, before);
    if (remarks) return { text: candidate, notes: [...notes, ...remarks] };
  }
  throw new Error("That can't be set without changing other values, so the file is as it was. Edit its text.");
}

interface Prepared {
  /** New texts, the best first. */
  candidates: string[];
  notes: string[];
  /** The path of the value that may change. Everything else must read back as it was. */
  skipped: Key[];
}

function prepare(text: string, document: Document.Parsed | undefined, { keys, value }: Change): Prepared {
  const reader = new Reader(document);
  const place = locate(text, reader, keys);
  const style = detectStyle(text, reader.root);
  // Tries a `|` block first, then quotes, because a block would swallow an indented comment below it.
  const plans = [true, false].map((allowsTextBlocks) =>
    plan(new Editor(text, reader, { ...style, allowsTextBlocks }), text, place, value),
  );
  const candidates = plans.map((splices) => applySplices(text, splices));
  const written = applySplices(text, plans[0], place.entry?.start, place.entry?.end);
  const notes = candidates[0] === text ? [] : describeAliases(text, reader, place, written);
  if (candidates[0].startsWith(text) && candidates[0] !== text && endsInOpenBlock(text, reader.root))
    notes.push("The block of text that ended the file had no final line break, and has one now");
  const isAdded = place.missing.length > 0 && hasEntries(place.node);
  return { candidates, notes, skipped: keys.slice(0, keys.length - place.missing.length + (isAdded ? 1 : 0)) };
}

/** Parses the new text and returns the reader's notes, or undefined if the edit did not come out as intended. */
function readBack(text: string, { index, keys, value }: Change, skipped: Key[], before: string): string[] | undefined {
  try {
    const documents = parse(text, "The new text");
    const reader = new Reader(documents[index]);
    const node = reader.find(keys);
    const isSet =
      value instanceof Digits
        ? isScalar(node) && node.type === "PLAIN" && node.source === value.text
        : node !== undefined && isDeepStrictEqual(reader.toJson(node, keys), value);
    return isSet && outlineAll(documents, index, skipped) === before ? reader.notes : undefined;
  } catch {
    return undefined; // The new text doesn't parse.
  }
}

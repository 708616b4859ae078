// Describes how two values or texts differ.
import { isDeepStrictEqual } from "node:util";
import { isObject } from "../../base/json.ts";
import { clip } from "../../base/text.ts";
import type { Source } from "../../sandbox/effects/playback.ts";
import type { Difference } from "./report.ts";

/** A difference, with what noise.ts needs to tell whether time or chance explains it. */
export interface Mismatch extends Difference {
  /** Names each word that differs. It is absent if the two sides differ in more than their words. */
  words?: string[];
  /** Two texts of several lines. Their `diff` is slow to make, so that waits until the difference is shown. */
  texts?: [before: string, after: string];
  /** Set if a run on this source of today's could settle it. */
  source?: Source;
}

/** What is being compared. `name` is as in "output.people[2].email", and `pattern` as in "output.people[].email". */
export interface Place {
  in: Difference["in"];
  name: string;
  pattern: string;
}

/** This bounds the work for a large result. The report shows fewer. */
export const MAX_MISMATCHES = 1000;
const MAX_SHOWN_CHARS = 200;
const MAX_WORDED_CHARS = 1_000_000;
/** An object with more keys than this, all with values of one type, is taken for a table. */
const MAX_FIELDS = 20;

export const clipDetail = (text: string): string => clip(text, MAX_SHOWN_CHARS);

export const show = (value: unknown): string => clipDetail(JSON.stringify(value));

/** Makes a difference whose summary is its text, unless `text` says more. */
export const saying = (
  verdict: Difference["verdict"],
  where: Difference["in"],
  summary: string,
  text = summary,
): Difference => ({ in: where, verdict, summary, text });

export function listChangedWords(label: string, before: string, after: string): string[] | undefined {
  if (before.length + after.length > MAX_WORDED_CHARS) return undefined;
  // The words are at the odd indexes. A number is one word, with or without a fraction.
  const [old, now] = [before, after].map((text) => text.split(/(\w+(?:\.\d+)?)/)) as [string[], string[]];
  const changed = [...old.keys()].filter((index) => old[index] !== now[index]);
  const isAlike = old.length === now.length && changed.every((index) => index % 2 === 1);
  return isAlike ? changed.map((index) => `${label} ${index}`) : undefined;
}

export function diffText({ in: where, name, pattern }: Place, before: string, after: string): Mismatch {
  const summary = `${pattern} changed`;
  const common = { in: where, verdict: "different", summary, words: listChangedWords(pattern, before, after) } as const;
  if (before.includes("\n") || after.includes("\n"))
    return { ...common, text: `${name} differs`, texts: [before, after] };
  // A long line is shown from just before its first difference.
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const from = same > MAX_SHOWN_CHARS / 2 ? same - 20 : 0;
  const part = (text: string): string => show(from > 0 ? `…${text.slice(from)}` : text);
  return { ...common, text: `${name} was ${part(before)}, and is now ${part(after)}` };
}

const isFieldName = (key: string): boolean => /^[A-Za-z_$@][\w$-]*$/.test(key);
const describeShape = (value: unknown): string => (isObject(value) ? `{${Object.keys(value)}}` : typeof value);

/** Judges the keys that an object gains. One whose keys are data, such as paths or names, gains an entry and not a field. */
function createKeyJudge(
  before: Record<string, unknown>,
  input: string,
): (key: string, value: unknown) => Mismatch["verdict"] {
  const keys = Object.keys(before);
  const [hasFields, shapes] = [keys.some(isFieldName), new Set(Object.values(before).map(describeShape))];
  return (key, value) => {
    if (!isFieldName(key)) return hasFields ? "unknown" : "different";
    if (shapes.size !== 1 || !shapes.has(describeShape(value))) return "extended";
    const isData =
      keys.length > MAX_FIELDS ||
      (isObject(value) && keys.length > 1) ||
      new RegExp(`"${key.replaceAll("$", "\\$&")}"(?!:)`).test(input);
    return isData ? "unknown" : "extended";
  };
}

function* diffObjects(
  place: Place,
  before: Record<string, unknown>,
  after: Record<string, unknown>,
  input: string,
): Generator<Mismatch> {
  const [old, now] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  let judge: ReturnType<typeof createKeyJudge> | undefined;
  for (const key of new Set([...old.keys(), ...now.keys()])) {
    const step = isFieldName(key) ? `.${clip(key, 60)}` : `[${show(key)}]`;
    const [name, pattern] = [place.name + step, place.pattern + (step.startsWith(".") ? step : "[]")];
    if (old.has(key)) yield* diffValues({ ...place, name, pattern }, old.get(key), now.get(key), input);
    else {
      judge ??= createKeyJudge(before, input);
      const verdict = judge(key, now.get(key));
      yield { in: place.in, verdict, summary: `${pattern} is new`, text: `${name} is new: ${show(now.get(key))}` };
    }
  }
}

function* diffArrays(place: Place, before: unknown[], after: unknown[], input: string): Generator<Mismatch> {
  const { name, pattern } = place;
  const [old, now] = [before, after].map((items) => items.map((item) => JSON.stringify(item))) as [string[], string[]];
  const common = { in: place.in, verdict: "different" } as const;
  if (old.length !== now.length) {
    const [few, many] = old.length < now.length ? [new Set(old), now] : [new Set(now), old];
    const odd = clipDetail(many.find((item) => !few.has(item)) ?? many.at(-1) ?? "");
    const [how, sample] = old.length < now.length ? ["more", "new"] : ["fewer", "gone"];
    const text = `${name} had ${old.length} items, and now has ${now.length}; ${odd} is ${sample}`;
    yield { ...common, summary: `${pattern} has ${how} items`, text };
  } else if (isDeepStrictEqual(old.toSorted(), now.toSorted()) && !isDeepStrictEqual(old, now)) {
    const index = old.findIndex((item, at) => item !== now[at]);
    const text = `${name} is in another order: item ${index} was ${show(before[index])}, and is now ${show(after[index])}`;
    yield { ...common, summary: `${pattern} is in another order`, text };
  } else {
    for (const [index, item] of before.entries())
      yield* diffValues({ ...place, name: `${name}[${index}]`, pattern: `${pattern}[]` }, item, after[index], input);
  }
}

/** `input` is the call's input, as JSON. */
export function* diffValues(place: Place, before: unknown, after: unknown, input: string): Generator<Mismatch> {
  if (isDeepStrictEqual(before, after)) return;
  const { name, pattern } = place;
  const common = { in: place.in, verdict: "different" } as const;
  if (after === undefined)
    yield { ...common, summary: `${pattern} is gone`, text: `${name} is gone: it was ${show(before)}` };
  else if (typeof before === "string" && typeof after === "string") yield diffText(place, before, after);
  else if (isObject(before) && isObject(after)) yield* diffObjects(place, before, after, input);
  else if (Array.isArray(before) && Array.isArray(after)) yield* diffArrays(place, before, after, input);
  else {
    const words = typeof before === "number" && typeof after === "number" ? [pattern] : undefined;
    const text = `${name} was ${show(before)}, and is now ${show(after)}`;
    yield { ...common, summary: `${pattern} changed`, text, words };
  }
}

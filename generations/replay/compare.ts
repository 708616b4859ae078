// Describes how a replayed call's result, files, requests and storage differ from those of the recorded call.
import { isDeepStrictEqual } from "node:util";
import type { Result } from "../../base/errors.ts";
import { isObject, type Json } from "../../base/json.ts";
import { clip } from "../../base/text.ts";
import { type SideEffects, toBytes } from "../../sandbox/effects/recording.ts";
import { unifiedDiff } from "../review/diff.ts";
import type { Difference as Shown } from "./report.ts";

export type Difference = Omit<Shown, "verdict" | "summary">;

const MAX_SHOWN_CHARS = 200;
const MAX_DIFF_CHARS = 2000;

export const clipDetail = (text: string): string => clip(text, MAX_SHOWN_CHARS);

/** Replaces a long value with the start of its JSON text. */
export function clipJson(value: Json, maxChars: number): Json {
  const json = JSON.stringify(value);
  return json.length > maxChars ? clip(json, maxChars) : value;
}

const show = (value: unknown): string => clipDetail(JSON.stringify(value));

function diffText(where: Difference["in"], name: string, before: string, after: string): Difference {
  if (before.includes("\n") || after.includes("\n")) {
    return { in: where, text: `${name} differs`, diff: clip(unifiedDiff(before, after, 1), MAX_DIFF_CHARS) };
  }
  // A long line is shown from just before its first difference.
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const from = same > MAX_SHOWN_CHARS / 2 ? same - 20 : 0;
  const part = (text: string): string => show(from > 0 ? `…${text.slice(from)}` : text);
  return { in: where, text: `${name} was ${part(before)}, and is now ${part(after)}` };
}

function* diffValues(where: Difference["in"], name: string, before: unknown, after: unknown): Generator<Difference> {
  if (isDeepStrictEqual(before, after)) return;
  if (before === undefined) yield { in: where, text: `${name} is new: ${show(after)}` };
  else if (after === undefined) yield { in: where, text: `${name} is gone: it was ${show(before)}` };
  else if (typeof before === "string" && typeof after === "string") yield diffText(where, name, before, after);
  else if (isObject(before) && isObject(after)) {
    const [old, now] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
    for (const key of new Set([...old.keys(), ...now.keys()])) {
      yield* diffValues(where, `${name}.${clip(key, 60)}`, old.get(key), now.get(key));
    }
  } else if (Array.isArray(before) && Array.isArray(after)) {
    for (let index = 0; index < Math.max(before.length, after.length); index++) {
      yield* diffValues(where, `${name}[${index}]`, before[index], after[index]);
    }
  } else yield { in: where, text: `${name} was ${show(before)}, and is now ${show(after)}` };
}

function* diffResults(before: Result, after: Result): Generator<Difference> {
  if (before.ok && after.ok) return yield* diffValues("output", "output", before.output, after.output);
  if (isDeepStrictEqual(before, after)) return;
  const failure = ({ error }: Result & { ok: false }): string => `${error.code}: ${clipDetail(error.message)}`;
  const was = before.ok ? `gave ${show(before.output)}` : `failed (${failure(before)})`;
  const is = after.ok ? `gives ${show(after.output)}` : `fails (${failure(after)})`;
  yield { in: "output", text: `it ${was}, and now ${is}` };
}

type FinalState = { how: "written" | "appended to"; bytes: Buffer } | { how: "removed" | `moved from ${string}` };

/** Reduces a call's file operations to their net effect on each path. */
function findFinalStates(files: SideEffects["files"]): Map<string, FinalState> {
  const states = new Map<string, FinalState>();
  const made = new Set<string>();
  /** The changes to parts of each file, such as its mode. They move with the file. */
  const edits = new Map<string, Map<string, Buffer>>();
  for (const { op, path, content = "", to = "", part = "" } of files) {
    if (op === "edit") {
      edits.set(path, (edits.get(path) ?? new Map()).set(part, toBytes(content)));
      continue;
    }
    const state = states.get(path);
    if (op === "write") made.add(path);
    if (op === "write" || op === "append") {
      const start = op === "append" && state && "bytes" in state ? state.bytes : Buffer.alloc(0);
      const how = op === "write" || state?.how === "written" || state?.how === "removed" ? "written" : "appended to";
      states.set(path, { how, bytes: Buffer.concat([start, toBytes(content)]) });
      continue;
    }
    if (op === "rename") states.set(to, state?.how === "written" ? state : { how: `moved from ${path}` });
    if (op === "rename") edits.set(to, edits.get(path) ?? new Map());
    edits.delete(path);
    // A file that was written and then renamed was only a temporary file, so it isn't reported.
    if (op === "rename" && made.has(path)) states.delete(path);
    else states.set(path, { how: "removed" });
  }
  for (const [path, parts] of edits)
    for (const [part, bytes] of parts) states.set(`${path} (${part})`, { how: "written", bytes });
  return states;
}

function* diffFiles(before: SideEffects["files"], after: SideEffects["files"]): Generator<Difference> {
  const [old, now] = [findFinalStates(before), findFinalStates(after)];
  for (const path of new Set([...old.keys(), ...now.keys()])) {
    const [was, is] = [old.get(path), now.get(path)];
    if (isDeepStrictEqual(was, is)) continue;
    if (was && is && was.how === is.how && "bytes" in was && "bytes" in is) {
      yield diffText("files", path, was.bytes.toString(), is.bytes.toString());
    } else if (!is) yield { in: "files", text: `${path} is no longer ${was?.how}` };
    else {
      const content = "bytes" in is ? `: ${show(is.bytes.toString())}` : "";
      yield { in: "files", text: `${path} is now ${is.how}${was ? `, not ${was.how}` : ""}${content}` };
    }
  }
}

function* diffRequests(before: SideEffects["requests"], after: SideEffects["requests"]): Generator<Difference> {
  const [old, now] = [Map.groupBy(before, ({ asked }) => asked), Map.groupBy(after, ({ asked }) => asked)];
  for (const asked of new Set([...old.keys(), ...now.keys()])) {
    const [was, is] = [old.get(asked) ?? [], now.get(asked) ?? []];
    const details = (list: SideEffects["requests"]): string =>
      [...new Set(list.map(({ detail }) => detail))].sort().join(" | ");
    const name = clipDetail(asked);
    if (is.length === 0) yield { in: "requests", text: `no longer asks: ${name}` };
    else if (was.length === 0) yield { in: "requests", text: `now asks: ${name}` };
    else if (was.length !== is.length)
      yield { in: "requests", text: `asks ${is.length} times, not ${was.length}: ${name}` };
    else if (details(was) !== details(is))
      yield diffText("requests", `the list of headers of ${name}`, details(was), details(is));
  }
}

function* diffStorage(before: SideEffects["storage"], after: SideEffects["storage"]): Generator<Difference> {
  const [old, now] = [new Map(before), new Map(after)];
  for (const key of new Set([...old.keys(), ...now.keys()])) {
    const [was, is] = [old.get(key), now.get(key)];
    const name = `storage[${show(key)}]`;
    const describeWrite = (json: string | null): string => (json === null ? "deleted" : `set to ${clipDetail(json)}`);
    if (was && is) yield* diffValues("storage", name, JSON.parse(was) as Json, JSON.parse(is) as Json);
    else if (is === undefined) yield { in: "storage", text: `${name} is no longer ${describeWrite(was ?? null)}` };
    else if (was !== is) yield { in: "storage", text: `${name} is now ${describeWrite(is)}` };
  }
}

interface Behaviour {
  result: Result;
  deeds: SideEffects;
}

export function* findDifferences(before: Behaviour, after: Behaviour): Generator<Difference> {
  yield* diffResults(before.result, after.result);
  yield* diffFiles(before.deeds.files, after.deeds.files);
  yield* diffRequests(before.deeds.requests, after.deeds.requests);
  // A call that fails commits nothing.
  const committed = ({ result, deeds }: Behaviour): SideEffects["storage"] => (result.ok ? deeds.storage : []);
  yield* diffStorage(committed(before), committed(after));
}

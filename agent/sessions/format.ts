// pi's session format, version 3: a header, then entries that form a tree by `id` and `parentId`.
import { readFileSync, statSync } from "node:fs";
import { errorMessage, RhoError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";

export const SESSION_VERSION = 3;
const MAX_SESSION_BYTES = 2 ** 30;
const NEWLINE = 0x0a;

export interface Header {
  type: "session";
  version: number;
  id: string;
  timestamp: string;
  cwd: string;
  parentSession?: string;
}

/** An entry of any type, including types that rho doesn't know. */
export interface Entry {
  type: string;
  id: string;
  [field: string]: unknown;
}

export interface ParsedSession {
  header: Header;
  entries: Entry[];
  endsMidLine: boolean;
}

const invalidSession = (file: string, why: string, remedy = "`rho sessions` lists those that can."): RhoError =>
  new RhoError("invalid_session", { problem: `${file} can't be resumed: ${why}.`, remedy });

/** Splits at line feeds alone, where readline would also split at U+2028. A line that isn't JSON gives `undefined`. */
function* parseLines(bytes: Buffer): Generator<unknown> {
  const decoder = new TextDecoder();
  for (let start = 0; start < bytes.length; ) {
    const found = bytes.indexOf(NEWLINE, start);
    const end = found < 0 ? bytes.length : found;
    try {
      const line = decoder.decode(bytes.subarray(start, end));
      if (line.trim()) yield JSON.parse(line);
    } catch {
      yield undefined;
    }
    start = end + 1;
  }
}

/** A session's id becomes part of a file's name, so it must not hold a slash or start with a dot. */
const isSafeId = (id: unknown): boolean => typeof id === "string" && /^\w[\w.-]{0,127}$/.test(id);

function parseHeader(untrusted: unknown, file: string): Header {
  if (!isObject(untrusted) || untrusted.type !== "session" || !isSafeId(untrusted.id))
    throw invalidSession(file, "its first line is not a session's header");
  const { version = 1 } = untrusted;
  if (version === SESSION_VERSION) return untrusted as unknown as Header;
  if (typeof version !== "number" || version < SESSION_VERSION)
    throw invalidSession(file, `its format is older than ${SESSION_VERSION}`, "Open it once in pi, which upgrades it.");
  throw new RhoError("newer_format", {
    problem: `${file} has session format ${version}, and this rho knows ${SESSION_VERSION}.`,
    remedy: "Upgrade rho. The file was left as it is.",
  });
}

// Boundary: file -> host. Another program may have written the file, or died mid-line. A bad line is skipped.
export function parseSession(bytes: Buffer, file: string): ParsedSession {
  const values = parseLines(bytes);
  const header = parseHeader(values.next().value, file);
  const isEntry = (value: unknown): value is Entry =>
    isObject(value) && typeof value.type === "string" && value.type !== "session" && typeof value.id === "string";
  return { header, entries: values.filter(isEntry).toArray(), endsMidLine: bytes.at(-1) !== NEWLINE };
}

export function readSessionBytes(file: string): Buffer {
  try {
    const stats = statSync(file);
    if (!stats.isFile()) throw invalidSession(file, "it is not a file");
    if (stats.size > MAX_SESSION_BYTES) throw invalidSession(file, "it is over 1 GB");
    return readFileSync(file);
  } catch (error) {
    throw error instanceof RhoError ? error : invalidSession(file, errorMessage(error));
  }
}

/**
 * Returns the entries from the root to the last one written. Only an earlier entry can be a parent, so there is no
 * cycle. If a parent's line was lost, the preceding entry takes its place.
 */
export function activeBranch(entries: readonly Entry[]): Entry[] {
  const places = new Map<unknown, number>();
  const parents = entries.map(({ id, parentId }, place) => {
    const parent = parentId === null ? -1 : (places.get(parentId) ?? place - 1);
    places.set(id, place);
    return parent;
  });
  const branch: Entry[] = [];
  for (let place = entries.length - 1; place >= 0; place = parents[place] ?? -1) branch.push(entries[place] as Entry);
  return branch.reverse();
}

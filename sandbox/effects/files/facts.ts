// Works out from a recorded call's replies what was on the disk before the call.
import { dirname, join, resolve } from "node:path";
import { isWithin } from "../../../base/paths.ts";
import { type Content, type RecordedReply, toBytes } from "../recording.ts";
import { CHANGE_KEY, KEY, type RecordedPart } from "./record.ts";
import type { FileEntry, FileKind, FileStat } from "./requests.ts";

/** What is known of one path. */
export interface Fact {
  /** Null means that nothing was there, and "something" that the record doesn't show what. */
  kind: FileKind | "something" | null;
  stat?: FileStat;
  content?: Content;
  mode?: number;
  /** The parts of the file that were read, if it wasn't read at once. */
  parts?: RecordedReply[];
  /** The entries that the recorded build could see. */
  entries?: FileEntry[];
  /** Where the call moved it, and so where it may be today. */
  movedTo?: string;
  /** Set if the call removed it, which with `force` also works if nothing is there. */
  mayBeAbsent?: true;
}

/** The call's own changes to files. */
export interface Changes {
  /** The keys of those that succeeded, in order. */
  keys: string[];
  paths: Set<string>;
  /** For each reply that may show one of them, how many had been made by then. */
  epochs: Map<RecordedReply, number>;
  /** Whether a program or another tool ran, and so may have changed files too. */
  hasDelegated: boolean;
}

const listChangedPaths = (asked: string, root: string): string[] => {
  const target = KEY.exec(asked)?.[2] ?? "";
  const source = asked.startsWith("rename ") ? [asked.slice("rename ".length, -` to ${target}`.length)] : [];
  return [...source, target].map((path) => resolve(root, path));
};

const isAtOrUnder = (paths: ReadonlySet<string>, real: string): boolean =>
  paths.has(real) || (paths.size > 0 && dirname(real) !== real && isAtOrUnder(paths, dirname(real)));

function findChanges(replies: RecordedReply[], root: string): Changes {
  const changes: Changes = { keys: [], paths: new Set(), epochs: new Map(), hasDelegated: false };
  const folders = new Set<string>();
  for (const reply of replies) {
    const { asked, error, value } = reply;
    changes.hasDelegated ||= asked.startsWith("run ") || asked.startsWith("call ");
    if (CHANGE_KEY.test(asked)) {
      if (error) continue;
      changes.keys.push(asked);
      const isRecursiveMkdir = asked.startsWith("mkdir ") && asked.endsWith(" (recursive)");
      for (const real of isRecursiveMkdir ? (value ? [String(value)] : []) : listChangedPaths(asked, root)) {
        changes.paths.add(real);
        folders.add(dirname(real));
      }
    } else if (changes.paths.size > 0) {
      const [, verb, path] = KEY.exec(asked) ?? [];
      const real = path === undefined ? undefined : resolve(root, path);
      if (real && (isAtOrUnder(changes.paths, real) || (verb === "list" && folders.has(real))))
        changes.epochs.set(reply, changes.keys.length);
    }
  }
  return changes;
}

/** The earliest reply about a path decides whether it was there. Later ones add to what is known of it. */
function findFacts(replies: RecordedReply[], root: string): Map<string, Fact> {
  const facts = new Map<string, Fact>();
  const { epochs } = getChanges(replies, root);
  const changed = new Set<string>();
  function learn(real: string, fact: Fact): void {
    if (isAtOrUnder(changed, real) || !isWithin(root, real)) return;
    const known = facts.get(real);
    if (known?.kind !== null) facts.set(real, { ...fact, ...known, ...(known?.kind === "something" && fact) });
    if (fact.kind !== null && !known && real !== root) learnOfFolder(dirname(real));
  }
  const learnOfFolder = (real: string): void => void (facts.has(real) || learn(real, { kind: "directory" }));

  function learnFromChange({ asked, value }: RecordedReply, verb: string, isRecursive: boolean): void {
    const [first = "", target = first] = listChangedPaths(asked, root);
    const made = verb === "mkdir" && isRecursive ? (value as string | null) : target;
    if (!made) {
      learnOfFolder(target);
      return;
    }
    // With `force`, a removal also succeeds on a missing path, so it says nothing of the folder above.
    if (verb === "remove" && !facts.has(made) && !isAtOrUnder(changed, made))
      facts.set(made, { kind: "something", mayBeAbsent: true });
    if (verb !== "remove") learnOfFolder(dirname(made));
    if (["mkdir", "symlink", "link"].includes(verb)) learn(made, { kind: null });
    else if (verb === "rename") learn(first, { kind: "something", movedTo: target });
    else if (verb !== "write" && verb !== "remove") learn(first, { kind: "something" });
    changed.add(made).add(verb === "rename" ? first : made);
  }

  for (const reply of replies) {
    const { asked, value, content, error } = reply;
    const [, verb, path, recursive] = KEY.exec(asked) ?? [];
    if (verb === undefined || path === undefined) continue;
    const real = resolve(root, path);
    if (CHANGE_KEY.test(asked)) {
      if (!error) learnFromChange(reply, verb, recursive !== undefined);
      else if (verb === "remove" && error.code === "ENOENT") learn(real, { kind: null });
      else if (verb === "write" && error.code === "EEXIST") learn(real, { kind: "something" });
    } else if (error) {
      if (error.code === "ENOENT" && !error.isRefusal) learn(real, { kind: null });
    } else if (verb === "read") learn(real, { kind: "file", content, mode: (value as RecordedPart | null)?.mode });
    else if (verb === "seek in") {
      learn(real, { kind: "file", parts: [] });
      if (!epochs.has(reply)) facts.get(real)?.parts?.push(reply);
    } else if (verb.endsWith("stat")) learn(real, { kind: (value as FileStat).kind, stat: value as FileStat });
    else if (verb === "list") {
      const entries = value as FileEntry[];
      learn(real, { kind: "directory", ...(!epochs.has(reply) && { entries }) });
      for (const { name, kind } of entries) learn(join(real, name), { kind });
    }
  }
  return facts;
}

/** Both builds of a comparison, and records that share their replies, need the same answer. */
function cached<T>(find: (replies: RecordedReply[], root: string) => T): typeof find {
  const cache = new WeakMap<RecordedReply[], T>();
  return (replies, root) => {
    const found = cache.get(replies) ?? find(replies, root);
    cache.set(replies, found);
    return found;
  };
}

export const getChanges: typeof findChanges = cached(findChanges);
export const getFacts: typeof findFacts = cached(findFacts);

/** Returns a file's whole content, if the record has it in one piece or in parts that leave no gap. */
export function findContent({ content, parts = [] }: Fact): Buffer | undefined {
  if (content !== undefined) return toBytes(content);
  const chunks: Buffer[] = [];
  let end = 0;
  const positionOf = ({ value }: RecordedReply): number => (value as RecordedPart).position;
  for (const part of parts.toSorted((a, b) => positionOf(a) - positionOf(b))) {
    if (positionOf(part) > end) return undefined;
    chunks.push(toBytes(part.content ?? "").subarray(end - positionOf(part)));
    end += chunks.at(-1)?.length ?? 0;
    if ((part.value as RecordedPart).reachesEnd) return Buffer.concat(chunks);
  }
  return undefined;
}

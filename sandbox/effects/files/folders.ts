import * as fs from "node:fs";
import { dirname, join, relative } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { denied, errorCode, tooLarge } from "../../../base/errors.ts";
import { realPath } from "../../../base/paths.ts";
import { byName } from "../../../base/text.ts";
import { MAX } from "../../limits.ts";
import { type Answer, SystemError } from "../effects.ts";
import type { FileEffect, FileEntry, FileKind } from "../requests.ts";
import { pinEntry, pinFolder } from "./pinned.ts";
import type { FileRules } from "./rules.ts";

// The file effects that list or change folders. Each entry under a folder is judged by itself.

export type Of<Op extends FileEffect["op"]> = Extract<FileEffect, { op: Op }>;

export interface Entry {
  real: string;
  kind: FileKind;
}

const ENTRIES_PER_TURN = 100;

export const kindOf = (entry: fs.Stats | fs.Dirent): FileKind =>
  entry.isFile() ? "file" : entry.isDirectory() ? "directory" : entry.isSymbolicLink() ? "symlink" : "other";

export const isFolder = (real: string): boolean => fs.existsSync(real) && fs.lstatSync(real).isDirectory();

export function lstat(real: string): fs.Stats {
  using entry = pinEntry(real);
  return fs.lstatSync(entry.path);
}

export function* entriesOf(real: string): Generator<FileEntry> {
  using pinned = pinFolder(real);
  using folder = fs.opendirSync(pinned.path);
  for (let entry = folder.readSync(); entry; entry = folder.readSync()) yield { name: entry.name, kind: kindOf(entry) };
}

/** An entry and then all that is under it, without following links. */
function* walk(top: Entry): Generator<Entry> {
  yield top;
  if (top.kind !== "directory") return;
  for (const { name, kind } of entriesOf(top.real)) yield* walk({ real: join(top.real, name), kind });
}

/** A large folder neither holds the host nor outlasts the call. */
export async function forEachPaced<T>(
  items: Iterable<T>,
  signal: AbortSignal | undefined,
  use: (item: T) => unknown,
): Promise<void> {
  let count = 0;
  for (const item of items) {
    const work = use(item);
    if (work instanceof Promise) await work;
    if (++count % ENTRIES_PER_TURN > 0) continue;
    await nextTurn();
    signal?.throwIfAborted();
  }
}

/** What may be read is visible, and so is a folder on the way to anything granted. */
export function requireVisible(rules: FileRules, real: string, given: string): void {
  if (rules.may("read", real)) return;
  const onTheWay = rules.leadsTo("read", real) || rules.leadsTo("write", real);
  if (!onTheWay || (fs.existsSync(real) && !isFolder(real))) throw rules.refusal("read", real, given);
}

export async function list(rules: FileRules, { path }: Of<"fs.list">, signal?: AbortSignal): Promise<Answer> {
  const real = rules.locate(path, { follow: true });
  requireVisible(rules, real, path);
  const shown: FileEntry[] = [];
  await forEachPaced(entriesOf(real), signal, (entry) => {
    const target = entry.kind === "symlink" ? realPath(join(real, entry.name)) : join(real, entry.name);
    const isOnTheWay = (): boolean => entry.kind !== "file" && rules.leadsTo("read", target) && isFolder(target);
    if (rules.may("read", target) || isOnTheWay()) shown.push(entry);
  });
  return { value: shown.sort((a, b) => byName(a.name, b.name)) };
}

/** Returns the first folder that it made. */
export function makeFolder(real: string, recursive: boolean): string | undefined {
  const first = recursive && !fs.existsSync(dirname(real)) ? makeFolder(dirname(real), true) : undefined;
  using entry = pinEntry(real);
  try {
    fs.mkdirSync(entry.path);
    return first ?? real;
  } catch (error) {
    if (recursive && isFolder(entry.path)) return first;
    throw error;
  }
}

export function mkdir(rules: FileRules, { path, recursive }: Of<"fs.mkdir">): Answer {
  const real = rules.locate(path, { follow: true });
  if (!rules.leadsTo("write", real)) throw rules.refusal("write", real, path);
  const first = makeFolder(real, recursive);
  return { value: recursive && first !== undefined ? rules.present(first) : null };
}

export function requireChangeable(rules: FileRules, { real, kind }: Entry, given: string): void {
  const allowed = kind === "directory" ? real !== rules.disk && rules.leadsTo("write", real) : rules.may("write", real);
  if (!allowed) throw rules.refusal("write", real, given);
}

/** Judged before it is looked at, so that a refusal says nothing of what exists. */
function locateChangeable(rules: FileRules, given: string): Entry {
  const real = rules.locate(given, { follow: false });
  requireChangeable(rules, { real, kind: "directory" }, given);
  const entry = { real, kind: kindOf(lstat(real)) };
  requireChangeable(rules, entry, given);
  return entry;
}

function removeOne(real: string, how: (path: string) => void): void {
  using entry = pinEntry(real);
  how(entry.path);
}

/** Removes nothing unless all of it may go, and then only what was judged. */
async function removeTree(rules: FileRules, top: Entry, given: string, signal?: AbortSignal): Promise<void> {
  const judged: Entry[] = [];
  await forEachPaced(walk(top), signal, (entry) => {
    requireChangeable(rules, entry, join(given, relative(top.real, entry.real)));
    judged.push(entry);
  });
  await forEachPaced(judged.reverse(), signal, ({ real, kind }) => {
    try {
      removeOne(real, kind === "directory" ? fs.rmdirSync : fs.unlinkSync);
    } catch (error) {
      if (errorCode(error) !== "ENOENT") throw error;
    }
  });
}

export function notRecursive(path: string): SystemError {
  const message = `Path is a directory: rm returned EISDIR (is a directory) ${path}`;
  return new SystemError({ code: "ERR_FS_EISDIR", message, errno: 21, syscall: "rm", path });
}

export async function remove(rules: FileRules, effect: Of<"fs.remove">, signal?: AbortSignal): Promise<Answer> {
  const { path, as, recursive, force } = effect;
  try {
    const top = locateChangeable(rules, path);
    if (as === "unlink") removeOne(top.real, fs.unlinkSync);
    else if (as === "rmdir" && !recursive) removeOne(top.real, fs.rmdirSync);
    else if (top.kind === "directory" && !recursive) throw notRecursive(path);
    else await removeTree(rules, top, path, signal);
  } catch (error) {
    if (!force || errorCode(error) !== "ENOENT") throw error;
  }
  return {};
}

/** Judges the move of `top`, and of all that is under it, to `target`. */
export function requireMovable(
  rules: FileRules,
  { path, to }: Of<"fs.rename">,
  { top, target }: { top: Entry; target: string },
  entries: Iterable<Entry>,
): void {
  let count = 0;
  for (const entry of entries) {
    if (count++ > MAX.movedEntries) {
      const problem = `${path} holds more than ${MAX.movedEntries.toLocaleString("en")} entries, too many to move at once.`;
      throw tooLarge(problem, "Move what is in it in parts.");
    }
    const inner = relative(top.real, entry.real);
    const [from, moved] = [join(path, inner), join(target, inner)];
    // A link means something else in another place, and the user's own programs would follow it.
    if (entry.kind === "symlink") throw denied(`${from} is a symbolic link, which a plugin may not move.`);
    requireChangeable(rules, entry, from);
    requireChangeable(rules, { real: moved, kind: entry.kind }, join(to, inner));
    // Writing does not imply reading, not by moving a file to where it may be read either.
    if (entry.kind !== "directory" && rules.may("read", moved)) rules.require("read", entry.real, from);
  }
}

/** In one step, so that another call can't slip a file into the folder after it was judged. Hence the limit. */
export function rename(rules: FileRules, effect: Of<"fs.rename">): Answer {
  const top = locateChangeable(rules, effect.path);
  const target = rules.locate(effect.to, { follow: false });
  requireMovable(rules, effect, { top, target }, walk(top));
  using source = pinEntry(top.real);
  using destination = pinEntry(target);
  fs.renameSync(source.path, destination.path);
  return {};
}

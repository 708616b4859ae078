// Carries out the steps of an undo on disk. Each file is replaced atomically.

import * as fs from "node:fs";
import { posix } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Draft } from "../../base/atomic-write.ts";
import { errorCode, RhoError } from "../../base/errors.ts";
import type { ContentStore } from "../../base/sqlite/content-store.ts";
import { getGitRole, parsePackedRefs, splitRef, withoutPackedRef } from "./git-files.ts";
import type { Step } from "./plan.ts";
import type { Entry } from "./scan.ts";
import type { Tree } from "./tree.ts";
import { foldersAbove, type Version } from "./versions.ts";

/** Only one undo runs at a time, so one fixed name is enough, and the next rho can find the file after a kill. */
export const TEMPORARY_NAME = ".rho-undo.tmp";

interface RestoreOptions {
  tree: Tree;
  contents: ContentStore;
  /** What was at each step's name when the plan was made. */
  planned: ReadonlyMap<string, Entry | undefined>;
}

const stale = (problem: string): RhoError => new RhoError("stale", { problem });

/** `madeFolders` are the folders that earlier steps have made or found. */
async function applyStep({ name, to }: Step, options: RestoreOptions, madeFolders: Set<string>): Promise<void> {
  const { tree, contents } = options;
  if (to) makeFoldersAbove(tree, name, madeFolders);
  // This may find nothing for an existing ref: one in `packed-refs` has no file, and maybe no folder.
  const stats = fs.lstatSync(tree.toPath(name), { throwIfNoEntry: false });
  requireAsPlanned(options, name, stats);
  if (!to) removePackedRef(tree, name);
  if (!to && !stats) return;
  using entry = tree.pin(name);
  if (to?.kind === "folder") {
    if (stats?.isDirectory()) return;
    if (stats) fs.unlinkSync(entry.path);
    return void fs.mkdirSync(entry.path, { mode: to.mode | 0o700 });
  }
  if (stats?.isDirectory()) removeEmptyFolders(entry.path);
  else if (!to) fs.unlinkSync(entry.path);
  if (!to) return;
  using temporary = tree.pin(posix.join(posix.dirname(name), TEMPORARY_NAME));
  fs.rmSync(temporary.path, { force: true });
  using draft = new Draft(entry.path, temporary.path);
  await writeVersion(contents, to, draft.path);
  requireAsPlanned(options, name, fs.lstatSync(entry.path, { throwIfNoEntry: false }));
  draft.commit();
}

/** Throws if the file changed after the plan was made, since there is no copy of that version yet. */
function requireAsPlanned({ tree, planned }: RestoreOptions, name: string, stats: fs.Stats | undefined): void {
  if (getGitRole(name) && fs.existsSync(tree.toPath(`${name}.lock`))) {
    throw stale(`git is using it. If no git is running, delete ${tree.toTextPath(name)}.lock.`);
  }
  const then = planned.get(name);
  if (!stats || stats.isDirectory()) return;
  if (then?.ino === stats.ino && then.size === stats.size && then.mtimeMs === stats.mtimeMs) return;
  throw stale("It changed while the undo was running.");
}

function makeFoldersAbove(tree: Tree, name: string, made: Set<string>): void {
  for (const folder of [...foldersAbove(name)].reverse()) {
    if (made.has(folder)) continue;
    using entry = tree.pin(folder);
    if (!fs.existsSync(entry.path)) fs.mkdirSync(entry.path);
    made.add(folder);
  }
}

/** Removes a ref from `packed-refs`. Otherwise git would fall back to that entry once the ref's own file is gone. */
function removePackedRef(tree: Tree, name: string): void {
  const { folder, ref } = splitRef(name) ?? {};
  if (!ref || name !== `${folder}/${ref}` || !fs.existsSync(tree.toPath(`${folder}/packed-refs`))) return;
  using packed = tree.pin(`${folder}/packed-refs`);
  const text = fs.readFileSync(packed.path, { encoding: "latin1", flag: fs.constants.O_NOFOLLOW });
  const rest = withoutPackedRef(text, Buffer.from(ref).toString("latin1"));
  if (rest === text) return;
  using lock = tree.pin(`${folder}/packed-refs.lock`); // git locks the file in the same way.
  fs.writeFileSync(lock.path, rest, { encoding: "latin1", flag: "wx" });
  fs.renameSync(lock.path, packed.path);
  // An empty `packed-refs` is deleted, or it would keep an undo from removing the repository's folder.
  if (parsePackedRefs(rest).length === 0) fs.unlinkSync(packed.path);
}

/** A restored copy gets the current time, so that a build tool sees that the file has changed. */
export async function writeVersion(contents: ContentStore, version: Version, path: fs.PathLike): Promise<void> {
  if (version.kind === "link") fs.symlinkSync(Buffer.from(version.target, "latin1"), path);
  if (version.kind === "ref") fs.writeFileSync(path, `${version.value}\n`, { flag: "wx" });
  if (version.kind !== "file") return;
  if (version.copy) await contents.writeTo(version.copy, path);
  else fs.linkSync(contents.pathOf(version.link ?? ""), path);
  setMode(path, version.mode);
}

/** Sets a folder's mode. This comes after all other steps, since the mode may forbid writing in the folder. */
function finishFolder(tree: Tree, { name, to }: Step): void {
  if (to?.kind !== "folder") return;
  using entry = tree.pin(name);
  setMode(entry.path, to.mode);
}

/** Does nothing to a link, since `chmod` would change its target. */
function setMode(path: fs.PathLike, mode: number): void {
  const stats = fs.lstatSync(path);
  if (!stats.isSymbolicLink() && (stats.mode & 0o7777) !== mode) fs.chmodSync(path, mode);
}

/** Removes a folder that holds nothing but folders, as git leaves them under `refs`. Throws at anything else. */
function removeEmptyFolders(path: fs.PathLike): void {
  for (const entry of fs.readdirSync(path, { withFileTypes: true })) {
    if (entry.isDirectory()) removeEmptyFolders(`${path}/${entry.name}`);
  }
  fs.rmdirSync(path);
}

/** Applies every step, even if some fail. Returns the reason for each failure, by the file's name. */
export async function restore(steps: Step[], options: RestoreOptions): Promise<Map<string, string>> {
  const madeFolders = new Set<string>();
  const failures = new Map<string, string>();
  const attempt = async (step: Step, work: () => unknown): Promise<void> => {
    try {
      await work();
    } catch (error) {
      // A folder stays, with no error, if it holds something that checkpoints skip, such as a socket.
      if (!step.to && errorCode(error) === "ENOTEMPTY") return;
      const why = error instanceof RhoError ? error.message : `The disk refused (${errorCode(error)}).`;
      if (!failures.has(step.name)) failures.set(step.name, why);
    }
  };
  for (const [index, step] of steps.entries()) {
    await attempt(step, () => applyStep(step, options, madeFolders));
    if (index % 64 === 63) await nextTurn();
  }
  for (const step of steps.toReversed()) await attempt(step, () => finishFolder(options.tree, step));
  return failures;
}

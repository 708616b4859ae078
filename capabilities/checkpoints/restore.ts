// Carries out the steps of an undo on disk. Each file changes in one step.

import * as fs from "node:fs";
import { posix } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Draft } from "../../base/atomic-write.ts";
import { errorCode, errorMessage, RhoError } from "../../base/errors.ts";
import type { ContentStore } from "../../base/sqlite/content-store.ts";
import { gitRoleOf, parsePackedRefs, splitRef, withoutPackedRef } from "./git-files.ts";
import type { Step } from "./plan.ts";
import type { Entry } from "./scan.ts";
import type { Tree } from "./tree.ts";
import { foldersAbove, type Version } from "./versions.ts";

/** Only one undo runs at a time, so one name does, and whoever cleans up after a kill knows it. */
export const TEMPORARY_NAME = ".rho-undo.tmp";

export interface RestoreOptions {
  tree: Tree;
  contents: ContentStore;
  /** What was at each step's name when the plan was made. */
  planned: ReadonlyMap<string, Entry | undefined>;
}

export interface Unrestored {
  name: string;
  why: string;
}

const refusal = (problem: string): RhoError => new RhoError("stale", { problem });

class Restorer {
  readonly #options: RestoreOptions;
  readonly #folders = new Set<string>();

  constructor(options: RestoreOptions) {
    this.#options = options;
  }

  async take({ name, to }: Step): Promise<void> {
    const { tree } = this.#options;
    if (to) this.#makeFoldersAbove(name);
    // A packed ref has no file, and maybe no folder.
    const stats = fs.lstatSync(tree.pathOf(name), { throwIfNoEntry: false });
    this.#requireAsPlanned(name, stats);
    if (!to) this.#unpack(name);
    if (!to && !stats) return;
    using entry = tree.pin(name);
    if (to?.kind === "folder") {
      if (stats?.isDirectory()) return;
      if (stats) fs.unlinkSync(entry.path);
      return void fs.mkdirSync(entry.path, { mode: to.mode | 0o700 });
    }
    if (stats?.isDirectory()) removeEmptyFolders(entry.path);
    if (to) return await this.#replace(name, (path) => this.#write(to, path));
    if (!stats?.isDirectory()) fs.unlinkSync(entry.path);
  }

  /** Whatever was saved there after the plan was made has no copy yet. */
  #requireAsPlanned(name: string, stats: fs.Stats | undefined): void {
    const { tree } = this.#options;
    if (gitRoleOf(name) && fs.existsSync(tree.pathOf(`${name}.lock`))) {
      throw refusal(`git is using it. If no git is running, delete ${tree.textPathOf(name)}.lock.`);
    }
    const planned = this.#options.planned.get(name);
    if (!stats || stats.isDirectory()) return;
    if (planned?.ino === stats.ino && planned.size === stats.size && planned.mtimeMs === stats.mtimeMs) return;
    throw refusal("It changed while the undo was running.");
  }

  #makeFoldersAbove(name: string): void {
    const { tree } = this.#options;
    for (const folder of [...foldersAbove(name)].reverse()) {
      if (this.#folders.has(folder)) continue;
      using entry = tree.pin(folder);
      if (!fs.existsSync(entry.path)) fs.mkdirSync(entry.path);
      this.#folders.add(folder);
    }
  }

  /** Takes a ref out of `packed-refs`, where it would show again once its own file is gone. */
  #unpack(name: string): void {
    const { tree } = this.#options;
    const { folder, ref } = splitRef(name) ?? {};
    if (!ref || name !== `${folder}/${ref}` || !fs.existsSync(tree.pathOf(`${folder}/packed-refs`))) return;
    using packed = tree.pin(`${folder}/packed-refs`);
    const text = fs.readFileSync(packed.path, { encoding: "latin1", flag: fs.constants.O_NOFOLLOW });
    const rest = withoutPackedRef(text, Buffer.from(ref).toString("latin1"));
    if (rest === text) return;
    using lock = tree.pin(`${folder}/packed-refs.lock`); // As git itself does it.
    fs.writeFileSync(lock.path, rest, { encoding: "latin1", flag: "wx" });
    fs.renameSync(lock.path, packed.path);
    if (parsePackedRefs(rest).length === 0) fs.unlinkSync(packed.path); // Or it would outlast its repository.
  }

  async #replace(name: string, write: (path: fs.PathLike) => Promise<void>): Promise<void> {
    const { tree } = this.#options;
    using entry = tree.pin(name);
    using temporary = tree.pin(posix.join(posix.dirname(name), TEMPORARY_NAME));
    fs.rmSync(temporary.path, { force: true });
    using draft = new Draft(entry.path, temporary.path);
    await write(draft.path);
    this.#requireAsPlanned(name, fs.lstatSync(entry.path, { throwIfNoEntry: false }));
    draft.commit();
  }

  /** A copy gets the time of now, so that a build tool sees that the file has changed. */
  async #write(version: Version, path: fs.PathLike): Promise<void> {
    const { contents } = this.#options;
    if (version.kind === "link") fs.symlinkSync(Buffer.from(version.target, "latin1"), path);
    if (version.kind === "ref") fs.writeFileSync(path, `${version.value}\n`, { flag: "wx" });
    if (version.kind !== "file") return;
    if (version.copy) await contents.writeTo(version.copy, path);
    else fs.linkSync(contents.pathOf(version.link ?? ""), path);
    setMode(path, version.mode);
  }

  /** Last, since a folder's own mode may forbid writing in it. */
  finishFolder({ name, to }: Step): void {
    if (to?.kind !== "folder") return;
    using entry = this.#options.tree.pin(name);
    setMode(entry.path, to.mode);
  }
}

/** Follows no link. */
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

/** One step that fails doesn't keep the others from being taken. Gives those that failed. */
export async function restore(steps: Step[], options: RestoreOptions): Promise<Unrestored[]> {
  const restorer = new Restorer(options);
  const failures = new Map<string, Unrestored>();
  const attempt = async (step: Step, work: () => unknown): Promise<void> => {
    try {
      await work();
    } catch (error) {
      // Something that checkpoints leave out, such as a socket, is still in a folder that was to go.
      if (!step.to && errorCode(error) === "ENOTEMPTY") return;
      const why = error instanceof RhoError ? errorMessage(error) : `The disk refused (${errorCode(error)}).`;
      if (!failures.has(step.name)) failures.set(step.name, { name: step.name, why });
    }
  };
  for (const [index, step] of steps.entries()) {
    await attempt(step, () => restorer.take(step));
    if (index % 64 === 63) await nextTurn();
  }
  for (const step of steps.toReversed()) await attempt(step, () => restorer.finishFolder(step));
  return [...failures.values()];
}

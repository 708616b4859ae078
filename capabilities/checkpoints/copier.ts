// Keeps one version of a file: as a copy, or by a hard link if it is too large for that.
import * as fs from "node:fs";
import { errorCode } from "../../base/errors.ts";
import { type ContentStore, MAX_ROW_BYTES } from "../../base/sqlite/content-store.ts";
import { hasDatabaseHeader } from "./databases.ts";
import { gitRoleOf, isGitObject, isRefFile, readIndex } from "./git-files.ts";
import type { Limits } from "./limits.ts";
import type { PinnedPath, Tree } from "./tree.ts";
import type { FileVersion, Version } from "./versions.ts";

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
const MAX_REF_BYTES = 4096;

/** The path is gone or has become something else, or a folder above it has. */
const isGone = (error: unknown): boolean => ["ENOENT", "ENOTDIR", "ELOOP", "denied"].includes(errorCode(error) ?? "");

/** Whether the store can give that version back. A write in place changes a linked file under both of its names. */
export function canRestore(contents: ContentStore, version: Version | undefined): boolean {
  if (version?.kind === "folder") return !version.skipped;
  if (version?.kind !== "file" || version.copy) return true;
  const linked = version.link ? fs.lstatSync(contents.pathOf(version.link), { throwIfNoEntry: false }) : undefined;
  return linked?.size === version.size && linked.mtimeMs === (version.mtimeMs ?? linked.mtimeMs);
}

/** Serves one scan. */
export class Copier {
  /** Files that the project's index has in folders that the scan leaves out. */
  tracked: string[] = [];
  readonly #tree: Tree;
  readonly #contents: ContentStore;
  readonly #limits: Limits;
  readonly #countCopiedBytes: () => number;
  #copiedBytes: number | undefined;

  /** `countCopiedBytes` gives how much of the project had a copy before this scan. */
  constructor(tree: Tree, contents: ContentStore, limits: Limits, countCopiedBytes: () => number) {
    this.#tree = tree;
    this.#contents = contents;
    this.#limits = limits;
    this.#countCopiedBytes = countCopiedBytes;
  }

  /** Undefined if it is gone by now, or is a socket, a pipe or a device. */
  async keep(name: string, stats: fs.Stats, earlier?: Version, signal?: AbortSignal): Promise<Version | undefined> {
    let pinned: PinnedPath | undefined;
    try {
      pinned = this.#tree.pin(name);
      if (stats.isSymbolicLink()) return { kind: "link", target: fs.readlinkSync(pinned.path, "latin1") };
      return stats.isFile() ? await this.#keepFile(name, pinned.path, stats, earlier, signal) : undefined;
    } catch (error) {
      if (isGone(error)) return undefined;
      throw error;
    } finally {
      pinned?.[Symbol.dispose]();
    }
  }

  async #keepFile(
    name: string,
    path: fs.PathLike,
    stats: fs.Stats,
    earlier: Version | undefined,
    signal: AbortSignal | undefined,
  ): Promise<Version | undefined> {
    const { size, ino } = stats;
    const { fileBytes, projectBytes, smallBytes } = this.#limits;
    const isObject = isGitObject(name);
    const bare: FileVersion = { kind: "file", mode: stats.mode & 0o7777, size };
    if (hasDatabaseHeader(path, size)) bare.isDatabase = true;
    const byLink = (): FileVersion => {
      const mtimeMs = isObject ? undefined : stats.mtimeMs;
      const link = `${ino}-${size}-${mtimeMs ?? "object"}`;
      return { ...bare, mtimeMs, link: this.#contents.link(path, link) ? link : undefined };
    };
    const linked = isObject && size > MAX_ROW_BYTES ? byLink() : undefined;
    if (linked?.link) return linked;
    this.#copiedBytes ??= this.#countCopiedBytes();
    if (earlier?.kind === "file" && earlier.copy) this.#copiedBytes -= earlier.size;
    else if (earlier?.kind === "file" && earlier.link && earlier.mtimeMs === stats.mtimeMs) return byLink();
    if (size > fileBytes || (size > smallBytes && this.#copiedBytes + size > projectBytes)) return byLink();

    let fd: number;
    try {
      fd = fs.openSync(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    } catch (error) {
      if (isGone(error)) throw error;
      return byLink(); // This user may not read it.
    }
    try {
      if (!fs.fstatSync(fd).isFile()) return undefined;
      if (size < MAX_REF_BYTES && isRefFile(name)) return { kind: "ref", value: fs.readFileSync(fd, "utf8").trim() };
      const copy = await this.#contents.add(fd, size, signal);
      this.#copiedBytes += size;
      return { ...bare, copy, staged: await this.#staged(name, copy, earlier) };
    } finally {
      fs.closeSync(fd);
    }
  }

  async #staged(name: string, copy: string, earlier: Version | undefined): Promise<string | undefined> {
    if (!name.endsWith("/index") || gitRoleOf(name) !== "checkout") return undefined;
    if (earlier?.kind === "file" && earlier.copy === copy) return earlier.staged;
    const index = await readIndex(this.#tree, name);
    if (index && name === `${this.#tree.outerGit?.own ?? ".git"}/index`) this.tracked = index.tracked;
    return index?.staged;
  }
}

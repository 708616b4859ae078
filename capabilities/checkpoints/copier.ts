// Keeps one version of a file: as a copy, or by a hard link if it is too large for that.
import * as fs from "node:fs";
import { errorCode } from "../../base/errors.ts";
import { type ContentStore, MAX_ROW_BYTES } from "../../base/sqlite/content-store.ts";
import { hasDatabaseHeader } from "../../base/sqlite/other-databases.ts";
import { getGitRole, isGitObject, isRefFile, readIndex } from "./git-files.ts";
import { LIMITS } from "./limits.ts";
import type { Tree } from "./tree.ts";
import type { FileVersion, Version } from "./versions.ts";

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
const MAX_REF_BYTES = 4096;

/** Whether an error means that the path, or a folder above it, is gone or has become something else. */
const isGone = (error: unknown): boolean => ["ENOENT", "ENOTDIR", "ELOOP", "denied"].includes(errorCode(error) ?? "");

/** Whether the store can restore a version. A hard link is useless once the file has been modified in place. */
export function canRestore(contents: ContentStore, version: Version | undefined): boolean {
  if (version?.kind === "folder") return !version.skipped;
  if (version?.kind !== "file" || version.copy) return true;
  const linked = version.link ? fs.lstatSync(contents.pathOf(version.link), { throwIfNoEntry: false }) : undefined;
  return linked?.size === version.size && linked.mtimeMs === (version.mtimeMs ?? linked.mtimeMs);
}

const copiedSize = (version: Version): number => (version.kind === "file" && version.copy ? version.size : 0);

type KnownVersions = ReadonlyMap<string, { version: Version }>;

/** Stores the versions that one scan finds, within the limits on size. */
export class Copier {
  /** The files that git tracks in folders which the scan skips, such as `node_modules`. */
  tracked: string[] = [];
  readonly #tree: Tree;
  readonly #contents: ContentStore;
  readonly #known: KnownVersions;
  #copiedBytes: number | undefined;

  constructor(tree: Tree, contents: ContentStore, known: KnownVersions) {
    this.#tree = tree;
    this.#contents = contents;
    this.#known = known;
  }

  /** Stores a file's current version. Returns `undefined` if the file is gone, or is a socket, a pipe or a device. */
  async keep(name: string, stats: fs.Stats, earlier?: Version, signal?: AbortSignal): Promise<Version | undefined> {
    try {
      using pinned = this.#tree.pin(name);
      if (stats.isSymbolicLink()) return { kind: "link", target: fs.readlinkSync(pinned.path, "latin1") };
      return stats.isFile() ? await this.#keepFile(name, pinned.path, stats, earlier, signal) : undefined;
    } catch (error) {
      if (isGone(error)) return undefined;
      throw error;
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
    const { fileBytes, projectBytes, smallBytes } = LIMITS;
    const isObject = isGitObject(name);
    const base: FileVersion = { kind: "file", mode: stats.mode & 0o7777, size };
    if (hasDatabaseHeader(path, size)) base.isDatabase = true;
    const keepAsLink = (): FileVersion => {
      const mtimeMs = isObject ? undefined : stats.mtimeMs;
      const link = `${ino}-${size}-${mtimeMs ?? "object"}`;
      return { ...base, mtimeMs, link: this.#contents.link(path, link) ? link : undefined };
    };
    const linked = isObject && size > MAX_ROW_BYTES ? keepAsLink() : undefined;
    if (linked?.link) return linked;
    this.#copiedBytes ??= this.#known.values().reduce((sum, { version }) => sum + copiedSize(version), 0);
    if (earlier?.kind === "file" && earlier.copy) this.#copiedBytes -= earlier.size;
    else if (earlier?.kind === "file" && earlier.link && earlier.mtimeMs === stats.mtimeMs) return keepAsLink();
    if (size > fileBytes || (size > smallBytes && this.#copiedBytes + size > projectBytes)) return keepAsLink();

    let fd: number;
    try {
      fd = fs.openSync(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    } catch (error) {
      if (isGone(error)) throw error;
      return keepAsLink(); // The user has no permission to read the file.
    }
    try {
      if (!fs.fstatSync(fd).isFile()) return undefined;
      if (size < MAX_REF_BYTES && isRefFile(name)) return { kind: "ref", value: fs.readFileSync(fd, "utf8").trim() };
      const copy = await this.#contents.add(fd, size, signal);
      this.#copiedBytes += size;
      return { ...base, copy, staged: await this.#hashStaged(name, copy, earlier) };
    } finally {
      fs.closeSync(fd);
    }
  }

  async #hashStaged(name: string, copy: string, earlier: Version | undefined): Promise<string | undefined> {
    if (!name.endsWith("/index") || getGitRole(name) !== "checkout") return undefined;
    if (earlier?.kind === "file" && earlier.copy === copy) return earlier.staged;
    const index = await readIndex(this.#tree, name);
    if (index && name === `${this.#tree.outerGit?.own ?? ".git"}/index`) this.tracked = index.tracked;
    return index?.staged;
  }
}

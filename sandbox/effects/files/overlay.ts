import { basename, dirname, join, sep } from "node:path";
import { orUndefined } from "../../../base/fallback.ts";
import { errnoError } from "./errors.ts";
import type { FileEntry, FileKind, FileStat } from "./requests.ts";

/** The read-only layer under an overlay. It throws the errors that the disk would. Paths are absolute. */
export interface FileLayer {
  /** Resolves links. Without `follow`, a link in the last component is not followed. */
  locate(path: string, follow: boolean): string;
  isFolder(real: string): boolean;
  requireFolder(real: string): void;
  requireWritable(real: string): void;
  stat(real: string): FileStat;
  /** `given` is the path to name in an error. */
  read(real: string, given: string): Promise<Buffer>;
  entries(real: string): Iterable<FileEntry>;
}

export interface Entry {
  real: string;
  kind: FileKind;
}

/** Written bytes, or a function that reads them back if `Overlay.hold` has moved them out of memory. */
export type Chunk = Buffer | (() => Buffer);

export const readChunk = (chunk: Chunk): Buffer => (typeof chunk === "function" ? chunk() : chunk);

export interface OverlayFile {
  stat: FileStat;
  /** The path of the layer's file whose content comes before `chunks`. A move or an append thus copies nothing. */
  base?: string;
  chunks: Chunk[];
  /** The total size of `chunks`. */
  writtenBytes?: number;
  /** Whether the mode came from the disk. If not, the umask decides it when the file is committed. */
  hasOwnMode?: boolean;
}

/** The overlay's entry for a path: a file, a folder (which hides the layer's contents there), or null if removed. */
type Node = OverlayFile | null;

const MODES = { file: 0o100644, directory: 0o40755 } as const;

export function newNode(kind: keyof typeof MODES, content?: Buffer): OverlayFile {
  const now = Date.now();
  const times = { atimeMs: now, mtimeMs: now, ctimeMs: now, birthtimeMs: now };
  return { stat: { kind, size: content?.length ?? 0, mode: MODES[kind], ...times }, chunks: content ? [content] : [] };
}

/** Makes a layer that knows only which paths are files or folders. It has no links, no listings and no content. */
export function createStubLayer(kindOf: (real: string) => keyof typeof MODES | undefined): FileLayer {
  function stat(real: string): FileStat {
    const kind = kindOf(real);
    if (!kind) throw errnoError("ENOENT");
    return newNode(kind).stat;
  }
  function requireFolder(real: string): void {
    if (stat(real).kind !== "directory") throw errnoError("ENOTDIR");
  }
  return {
    locate: (path) => path,
    isFolder: (real) => kindOf(real) === "directory",
    requireFolder,
    requireWritable: () => undefined,
    stat,
    read: (real) => Promise.reject(errnoError(stat(real).kind === "directory" ? "EISDIR" : "EIO")),
    entries(real) {
      requireFolder(real);
      return [];
    },
  };
}

/** Holds file changes in memory, above a layer that stays unchanged. It takes real paths, and checks no permissions. */
export class Overlay {
  readonly layer: FileLayer;
  /** Stores written bytes. By default they stay in memory. */
  readonly hold: (bytes: Buffer) => Chunk | Promise<Chunk>;
  /** The changed paths, by folder and then by name. */
  readonly #nodes = new Map<string, Map<string, Node>>();
  /** Folders created where the layer had none. If the layer gains one, `#getNode` drops ours so as not to hide it. */
  readonly #newFolders = new Set<string>();
  readonly #touched = new Set<string>();

  constructor(layer: FileLayer, hold: Overlay["hold"] = (bytes) => bytes) {
    this.layer = layer;
    this.hold = hold;
  }

  #getNode(real: string): Node | undefined {
    const siblings = this.#nodes.get(dirname(real));
    if (this.#newFolders.has(real) && this.layer.isFolder(real)) {
      this.#newFolders.delete(real);
      siblings?.delete(basename(real));
    }
    return siblings?.get(basename(real));
  }

  get isEmpty(): boolean {
    return this.#nodes.size === 0;
  }

  /** Whether this path, or a folder above it, was changed, so that the layer's entry is hidden. */
  covers(real: string): boolean {
    if (this.isEmpty) return false;
    return this.#getNode(real) !== undefined || (dirname(real) !== real && this.covers(dirname(real)));
  }

  /** Whether reading this path needs nothing from the layer, as the overlay removed it or holds all its content. */
  isOwn(real: string): boolean {
    const node = this.#getNode(real);
    return node !== undefined && !node?.base;
  }

  /** Resolves the links in an absolute path, except those that the overlay has removed or replaced. */
  locate(path: string, follow: boolean): string {
    const below = this.layer.locate(path, follow);
    if (below === path || this.isEmpty) return below;
    return path.split(sep).reduce((folder, step, index, steps) => {
      const entry = join(folder, step);
      return this.covers(entry) || (!follow && index === steps.length - 1) ? entry : this.layer.locate(entry, true);
    }, sep as string);
  }

  set(real: string, node: Node): void {
    const parent = dirname(real);
    const isNewFolder = node?.stat.kind === "directory" && !node.base && this.#getNode(real) === undefined;
    if (isNewFolder && (!this.covers(parent) || this.#newFolders.has(parent))) this.#newFolders.add(real);
    else this.#newFolders.delete(real);
    this.#touched.add(real);
    const siblings = this.#nodes.get(dirname(real)) ?? new Map<string, Node>();
    this.#nodes.set(dirname(real), siblings.set(basename(real), node));
  }

  /** Throws ENOENT or ENOTDIR, as the disk would. */
  get(real: string): OverlayFile {
    const node = this.#getNode(real);
    if (node) return node;
    if (!this.covers(real)) return { stat: this.layer.stat(real), base: real, chunks: [], hasOwnMode: true };
    this.requireFolder(dirname(real));
    throw errnoError("ENOENT");
  }

  kindOf(real: string): FileKind | undefined {
    return orUndefined(() => this.get(real).stat.kind);
  }

  requireFolder(real: string): void {
    if (!this.covers(real)) this.layer.requireFolder(real);
    else if (this.get(real).stat.kind !== "directory") throw errnoError("ENOTDIR");
  }

  /** Reports a read-only folder now, as the disk would, and not later when the overlay is committed. */
  requireWritable(folder: string): void {
    if (!this.covers(folder)) this.layer.requireWritable(folder);
  }

  async read(real: string, given: string): Promise<Buffer> {
    if (!this.covers(real)) return this.layer.read(real, given);
    const { stat, base, chunks } = this.get(real);
    if (stat.kind === "directory") throw errnoError("EISDIR");
    const start = base === undefined ? Buffer.alloc(0) : await this.layer.read(base, given);
    return chunks.length === 0 ? start : Buffer.concat([start, ...chunks.map(readChunk)]);
  }

  *entries(folder: string): Generator<FileEntry> {
    const own = this.#nodes.get(folder);
    if (this.covers(folder)) this.requireFolder(folder);
    else for (const entry of this.layer.entries(folder)) if (!own?.has(entry.name)) yield entry;
    for (const [name, node] of own ?? []) if (node) yield { name, kind: node.stat.kind };
  }

  /** Yields an entry and everything under it, without following links. */
  *walk(top: Entry): Generator<Entry> {
    yield top;
    if (top.kind !== "directory") return;
    for (const { name, kind } of this.entries(top.real)) yield* this.walk({ real: join(top.real, name), kind });
  }

  /** Reapplies a file's appends on top of the layer's current content. The file must only have been appended to. */
  rebase(real: string): void {
    const [siblings, node] = [this.#nodes.get(dirname(real)), this.#getNode(real)];
    if (!siblings || !node) return;
    siblings.delete(basename(real));
    const under = this.kindOf(real) ? this.get(real) : newNode("file");
    const { chunks, writtenBytes = 0 } = node;
    const stat = { ...node.stat, mode: under.stat.mode, size: under.stat.size + writtenBytes };
    siblings.set(basename(real), { ...under, stat, chunks, writtenBytes });
  }

  /** Returns the paths passed to `set` since this method was last called. */
  takeTouched(): string[] {
    const touched = [...this.#touched];
    this.#touched.clear();
    return touched;
  }

  /** Forgets every change, so that the layer shows through again, as after a commit. */
  clear(): void {
    for (const held of [this.#nodes, this.#newFolders, this.#touched]) held.clear();
  }

  /** Every path that was changed, and what is there now. */
  *changes(): Generator<[string, Node]> {
    for (const [folder, nodes] of this.#nodes) for (const [name, node] of nodes) yield [join(folder, name), node];
  }
}

import { basename, dirname, join, sep } from "node:path";
import { orUndefined } from "../../../base/fallback.ts";
import { fault } from "./errors.ts";
import type { FileEntry, FileKind, FileStat } from "./requests.ts";

/** What lies under an overlay. It is never changed, and it fails as the disk would. Paths are absolute. */
export interface FileLayer {
  /** Where a path really leads. Without `follow`, a link in the last place is not followed. */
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

/** Written bytes, or the way to fetch them from where they are held. */
export type Chunk = Buffer | (() => Buffer);

export const readChunk = (chunk: Chunk): Buffer => (typeof chunk === "function" ? chunk() : chunk);

export interface OwnFile {
  stat: FileStat;
  /** The file of the layer that its content starts with, after a move or an append. It is read only when asked for. */
  base?: string;
  chunks: Chunk[];
  /** How many of its bytes are in `chunks`. */
  writtenBytes?: number;
  /** Its mode comes from the disk. Otherwise the umask decides, when it is written there. */
  hasOwnMode?: boolean;
}

/** What a run has put at a path: a file, an empty folder that hides the real one, or null for nothing. */
type Node = OwnFile | null;

const MODES = { file: 0o100644, directory: 0o40755 } as const;

export function newNode(kind: keyof typeof MODES, content?: Buffer): OwnFile {
  const now = Date.now();
  const times = { atimeMs: now, mtimeMs: now, ctimeMs: now, birthtimeMs: now };
  return { stat: { kind, size: content?.length ?? 0, mode: MODES[kind], ...times }, chunks: content ? [content] : [] };
}

/** A layer of which only the kinds of some paths are known. It has no links, its folders seem empty, and its files can't be read. */
export function imaginedLayer(kindOf: (real: string) => keyof typeof MODES | undefined): FileLayer {
  function stat(real: string): FileStat {
    const kind = kindOf(real);
    if (!kind) throw fault("ENOENT");
    return newNode(kind).stat;
  }
  function requireFolder(real: string): void {
    if (stat(real).kind !== "directory") throw fault("ENOTDIR");
  }
  return {
    locate: (path) => path,
    isFolder: (real) => kindOf(real) === "directory",
    requireFolder,
    requireWritable: () => undefined,
    stat,
    read: (real) => Promise.reject(fault(stat(real).kind === "directory" ? "EISDIR" : "EIO")),
    entries(real) {
      requireFolder(real);
      return [];
    },
  };
}

/** Changes that the layer under it doesn't have yet, or never will. It takes real paths, and judges none. */
export class Overlay {
  readonly layer: FileLayer;
  /** Says where written bytes are held. */
  readonly hold: (bytes: Buffer) => Chunk | Promise<Chunk>;
  /** By folder, then by name. */
  readonly #nodes = new Map<string, Map<string, Node>>();
  /** Folders made where there was nothing. If someone else makes the same one, the real one shows. */
  readonly #newFolders = new Set<string>();
  readonly #touched = new Set<string>();

  constructor(layer: FileLayer, hold: Overlay["hold"] = (bytes) => bytes) {
    this.layer = layer;
    this.hold = hold;
  }

  #at(real: string): Node | undefined {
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

  /** Whether the layer no longer has a say in what is at this path. */
  covers(real: string): boolean {
    if (this.isEmpty) return false;
    return this.#at(real) !== undefined || (dirname(real) !== real && this.covers(dirname(real)));
  }

  /** Whether this very path was removed, or written with nothing of the layer's in it. */
  isOwn(real: string): boolean {
    const node = this.#at(real);
    return node !== undefined && !node?.base;
  }

  /** Where an absolute path really leads. A link that was removed or replaced here is no longer followed. */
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
    const isNewFolder = node?.stat.kind === "directory" && !node.base && this.#at(real) === undefined;
    if (isNewFolder && (!this.covers(parent) || this.#newFolders.has(parent))) this.#newFolders.add(real);
    else this.#newFolders.delete(real);
    this.#touched.add(real);
    const siblings = this.#nodes.get(dirname(real)) ?? new Map<string, Node>();
    this.#nodes.set(dirname(real), siblings.set(basename(real), node));
  }

  /** Throws ENOENT or ENOTDIR, as the disk would. */
  get(real: string): OwnFile {
    const node = this.#at(real);
    if (node) return node;
    if (!this.covers(real)) return { stat: this.layer.stat(real), base: real, chunks: [], hasOwnMode: true };
    this.requireFolder(dirname(real));
    throw fault("ENOENT");
  }

  kindOf(real: string): FileKind | undefined {
    return orUndefined(() => this.get(real).stat.kind);
  }

  requireFolder(real: string): void {
    if (!this.covers(real)) this.layer.requireFolder(real);
    else if (this.get(real).stat.kind !== "directory") throw fault("ENOTDIR");
  }

  /** So that a folder which can't be changed is an error now, as on the disk, and not when the overlay is written. */
  requireWritable(folder: string): void {
    if (!this.covers(folder)) this.layer.requireWritable(folder);
  }

  async read(real: string, given: string): Promise<Buffer> {
    if (!this.covers(real)) return this.layer.read(real, given);
    const { stat, base, chunks } = this.get(real);
    if (stat.kind === "directory") throw fault("EISDIR");
    const start = base === undefined ? Buffer.alloc(0) : await this.layer.read(base, given);
    return chunks.length === 0 ? start : Buffer.concat([start, ...chunks.map(readChunk)]);
  }

  *entries(folder: string): Generator<FileEntry> {
    const own = this.#nodes.get(folder);
    if (this.covers(folder)) this.requireFolder(folder);
    else for (const entry of this.layer.entries(folder)) if (!own?.has(entry.name)) yield entry;
    for (const [name, node] of own ?? []) if (node) yield { name, kind: node.stat.kind };
  }

  /** An entry and then all that is under it, without following links. */
  *walk(top: Entry): Generator<Entry> {
    yield top;
    if (top.kind !== "directory") return;
    for (const { name, kind } of this.entries(top.real)) yield* this.walk({ real: join(top.real, name), kind });
  }

  /** For a file that was only appended to: what was appended now follows whatever the layer has at this moment. */
  rebase(real: string): void {
    const [siblings, node] = [this.#nodes.get(dirname(real)), this.#at(real)];
    if (!siblings || !node) return;
    siblings.delete(basename(real));
    const under = this.kindOf(real) ? this.get(real) : newNode("file");
    const { chunks, writtenBytes = 0 } = node;
    const stat = { ...node.stat, mode: under.stat.mode, size: under.stat.size + writtenBytes };
    siblings.set(basename(real), { ...under, stat, chunks, writtenBytes });
  }

  /** The paths that were set since this was last asked. */
  takeTouched(): string[] {
    const touched = [...this.#touched];
    this.#touched.clear();
    return touched;
  }

  /** For when the layer has all of its changes. */
  clear(): void {
    for (const held of [this.#nodes, this.#newFolders, this.#touched]) held.clear();
  }

  /** Every path that was changed, and what is there now. */
  *changes(): Generator<[string, Node]> {
    for (const [folder, nodes] of this.#nodes) for (const [name, node] of nodes) yield [join(folder, name), node];
  }
}

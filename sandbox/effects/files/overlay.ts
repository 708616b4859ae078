import { basename, dirname, join } from "node:path";
import { orUndefined } from "../../../base/fallback.ts";
import { MAX } from "../../limits.ts";
import { errnoError, fileTooLarge } from "./errors.ts";
import { type FileLayer, type FileReader, isOnlyAppended, newNode, type OverlayFile } from "./layer.ts";
import { resolveLinks } from "./links.ts";
import { paint, place } from "./pieces.ts";
import { Quota } from "./quota.ts";
import type { FileEntry, FileKind } from "./requests.ts";
import { Spill } from "./spill.ts";

export interface Entry {
  real: string;
  kind: FileKind;
}

/** The overlay's entry for a path: a file, a folder (which hides the layer's contents there), or null if removed. */
type Node = OverlayFile | null;

/**
 * Commits a database's new contents into the file that is at `real`. It resolves to "changed" if another program has
 * used that file meanwhile, and to "unfit" if it must be replaced like any other. In both cases it has written nothing.
 */
export type Install = (real: string) => Promise<"done" | "changed" | "unfit">;

/** Holds file changes above a layer that stays unchanged. It takes real paths, and checks no permissions. */
export class Overlay implements Disposable {
  readonly layer: FileLayer;
  readonly spill: Spill;
  readonly quota = new Quota();
  /** The files that `node:sqlite` wrote. Any later change makes a new `OverlayFile`, which has no entry. */
  readonly installs = new WeakMap<OverlayFile, Install>();
  /** Each function runs when the changes have been written to the layer, just before the overlay forgets them. */
  readonly beforeClear = new Set<() => void>();
  /** The changed paths, by folder and then by name. */
  readonly #nodes = new Map<string, Map<string, Node>>();
  /** Folders created where the layer had none. If the layer gains one, `#getNode` drops ours so as not to hide it. */
  readonly #newFolders = new Set<string>();
  /** The layer's folders that have a new mode or new times. They are not nodes, since they hide nothing. */
  readonly #editedFolders = new Map<string, OverlayFile>();
  readonly #touched = new Set<string>();
  #hasLinks = false;

  /** Large writes wait in a file in `spillFolder`, until the overlay is disposed. */
  constructor(layer: FileLayer, spillFolder?: string) {
    this.layer = layer;
    this.spill = new Spill(spillFolder);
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

  /** Whether the call has done nothing to this path, or has only appended to it. */
  isAtMostAppended(real: string): boolean {
    const node = this.#getNode(real);
    return node ? node.base === real && isOnlyAppended(node) : !this.covers(real);
  }

  /** Resolves the links in an absolute path: the overlay's own, and the layer's that it has not removed or replaced. */
  locate(path: string, follow: boolean): string {
    const below = this.layer.locate(path, follow);
    if (this.isEmpty || (below === path && !this.#hasLinks)) return below;
    return resolveLinks(path, follow, (real) => this.readLink(real));
  }

  /** Returns `undefined` if there is no link at the path. */
  readLink(real: string): string | undefined {
    return this.covers(real) ? this.#getNode(real)?.target : this.layer.readLink(real);
  }

  /** Changes the mode or the times of what is at a path. */
  edit(real: string, node: OverlayFile): void {
    if (node.stat.kind !== "directory") this.set(real, node);
    else if (this.covers(real)) this.#nodes.get(dirname(real))?.set(basename(real), node);
    else this.#editedFolders.set(real, node);
  }

  /** Writes into `file`, which is or will be at `real`. The caller checks whether that counts as a patch. */
  async write(real: string, file: OverlayFile, position: number, bytes: Uint8Array): Promise<void> {
    const { length } = bytes;
    const size = length > 0 ? Math.max(file.stat.size, position + length) : file.stat.size;
    this.quota.addBytes(Math.max(length, size - file.stat.size));
    place(file.pieces, { position, length, held: await this.spill.hold(bytes) });
    this.resize(real, file, size);
  }

  resize(real: string, file: OverlayFile, size: number): void {
    const now = Date.now();
    this.set(real, { ...file, stat: { ...file.stat, size, mtimeMs: now, ctimeMs: now }, hasNewTimes: false });
  }

  set(real: string, node: Node): void {
    const parent = dirname(real);
    const isNewFolder = node?.stat.kind === "directory" && !node.base && this.#getNode(real) === undefined;
    if (isNewFolder && (!this.covers(parent) || this.#newFolders.has(parent))) this.#newFolders.add(real);
    else this.#newFolders.delete(real);
    this.#touched.add(real);
    this.#editedFolders.delete(real);
    this.#hasLinks ||= node?.target !== undefined;
    const siblings = this.#nodes.get(dirname(real)) ?? new Map<string, Node>();
    this.#nodes.set(dirname(real), siblings.set(basename(real), node));
  }

  /** Throws ENOENT or ENOTDIR, as the disk would. */
  get(real: string): OverlayFile {
    const node = this.#getNode(real);
    if (node) return node;
    if (this.covers(real)) {
      this.requireFolder(dirname(real));
      throw errnoError("ENOENT");
    }
    const stat = this.layer.stat(real);
    return this.#editedFolders.get(real) ?? { stat, base: real, baseBytes: stat.size, pieces: [], hasOwnMode: true };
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
    using reader = this.open(real, given);
    const { size } = this.get(real).stat;
    if (size > MAX.fileBytes) throw fileTooLarge(given);
    return await reader.read(0, size);
  }

  /** Open it again after writing to the file. */
  open(real: string, given: string): FileReader {
    if (!this.covers(real)) return this.layer.open(real, given);
    const { stat, base, baseBytes, pieces } = this.get(real);
    if (stat.kind === "directory") throw errnoError("EISDIR");
    if (stat.kind === "symlink") throw errnoError("ELOOP");
    const under = base === undefined || baseBytes === 0 ? undefined : this.layer.open(base, given);
    return {
      read: async (position, length) => {
        const bytes = Buffer.alloc(Math.max(0, Math.min(length, stat.size - position)));
        const inherited = Math.min(bytes.length, baseBytes - position);
        if (under && inherited > 0) bytes.set(await under.read(position, inherited));
        paint(pieces, this.spill, position, bytes);
        return bytes;
      },
      [Symbol.dispose]: () => under?.[Symbol.dispose](),
    };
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
    const under = this.kindOf(real) ? this.get(real) : node.base ? newNode("file") : { ...node, baseBytes: 0 };
    const shift = under.baseBytes - node.baseBytes;
    const pieces = node.pieces.map((piece) => ({ ...piece, position: piece.position + shift }));
    const stat = { ...node.stat, mode: under.stat.mode, size: node.stat.size + shift };
    siblings.set(basename(real), { ...under, stat, pieces });
  }

  /** Returns the paths passed to `set` since this method was last called. */
  takeTouched(): string[] {
    const touched = [...this.#touched];
    this.#touched.clear();
    return touched;
  }

  /** Forgets every change, so that the layer shows through again, as after a commit. */
  clear(): void {
    for (const listener of this.beforeClear) listener();
    for (const held of [this.#nodes, this.#newFolders, this.#editedFolders, this.#touched]) held.clear();
  }

  /** Every path that was changed, and what is there now. */
  *changes(): Generator<[string, Node]> {
    for (const [folder, nodes] of this.#nodes) for (const [name, node] of nodes) yield [join(folder, name), node];
    yield* this.#editedFolders;
  }

  [Symbol.dispose](): void {
    this.spill[Symbol.dispose]();
  }
}

import { basename, dirname, join } from "node:path";
import type { FileEntry, FileKind, FileStat } from "../requests.ts";
import { fault, readBytes, statOf } from "./disk.ts";
import { type Entry, entriesOf, isFolder } from "./folders.ts";

/** Written bytes, or the way to fetch them from where they are held. */
export type Chunk = Buffer | (() => Buffer);

export const bytesOf = (chunk: Chunk): Buffer => (typeof chunk === "function" ? chunk() : chunk);

export interface OwnFile {
  stat: FileStat;
  /** The real file that its content starts with, after a move or an append. It is read only when asked for. */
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

export function newNode(kind: keyof typeof MODES): OwnFile {
  const now = Date.now();
  const times = { atimeMs: now, mtimeMs: now, ctimeMs: now, birthtimeMs: now };
  return { stat: { kind, size: 0, mode: MODES[kind], ...times }, chunks: [] };
}

/** Changes that the disk doesn't have yet, or never will. It takes real paths, judges none, and never writes. */
export class Overlay {
  /** Says where written bytes are held. */
  readonly hold: (bytes: Buffer) => Chunk | Promise<Chunk>;
  /** By folder, then by name. */
  readonly #nodes = new Map<string, Map<string, Node>>();
  /** Folders made where there was nothing. If someone else makes the same one, the real one shows. */
  readonly #newFolders = new Set<string>();
  readonly #touched = new Set<string>();

  constructor(hold: Overlay["hold"] = (bytes) => bytes) {
    this.hold = hold;
  }

  #at(real: string): Node | undefined {
    const siblings = this.#nodes.get(dirname(real));
    if (this.#newFolders.has(real) && isFolder(real)) {
      this.#newFolders.delete(real);
      siblings?.delete(basename(real));
    }
    return siblings?.get(basename(real));
  }

  /** Whether the disk no longer has a say in what is at this path. */
  covers(real: string): boolean {
    return this.#at(real) !== undefined || (dirname(real) !== real && this.covers(dirname(real)));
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
    if (!this.covers(real)) return { stat: statOf(real), base: real, chunks: [], hasOwnMode: true };
    this.requireFolder(dirname(real));
    throw fault("ENOENT");
  }

  kindOf(real: string): FileKind | undefined {
    try {
      return this.get(real).stat.kind;
    } catch {
      return undefined;
    }
  }

  requireFolder(real: string): void {
    if (this.get(real).stat.kind !== "directory") throw fault("ENOTDIR");
  }

  async read({ base, chunks }: OwnFile, given: string): Promise<Buffer> {
    const start = base === undefined ? Buffer.alloc(0) : await readBytes(base, given);
    return chunks.length === 0 ? start : Buffer.concat([start, ...chunks.map(bytesOf)]);
  }

  *entries(folder: string): Generator<FileEntry> {
    this.requireFolder(folder);
    const own = this.#nodes.get(folder);
    for (const entry of this.covers(folder) ? [] : entriesOf(folder)) if (!own?.has(entry.name)) yield entry;
    for (const [name, node] of own ?? []) if (node) yield { name, kind: node.stat.kind };
  }

  isEmpty(folder: string): boolean {
    return !this.entries(folder).some(() => true);
  }

  /** An entry and then all that is under it, without following links. */
  *walk(top: Entry): Generator<Entry> {
    yield top;
    if (top.kind !== "directory") return;
    for (const { name, kind } of this.entries(top.real)) yield* this.walk({ real: join(top.real, name), kind });
  }

  /** For a file that was only appended to: what was appended now follows whatever the disk has at this moment. */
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

  /** For when the disk has all of its changes. */
  clear(): void {
    for (const held of [this.#nodes, this.#newFolders, this.#touched]) held.clear();
  }

  /** Every path that was changed, and what is there now. */
  *changes(): Generator<[string, Node]> {
    for (const [folder, nodes] of this.#nodes) for (const [name, node] of nodes) yield [join(folder, name), node];
  }
}

import { basename, dirname, join } from "node:path";
import type { FileEntry, FileKind, FileStat } from "../../sandbox/effect.ts";
import { fault, readBytes, statOf } from "../../sandbox/host/files.ts";
import { type Entry, entriesOf } from "../../sandbox/host/folders.ts";

export interface OwnFile {
  stat: FileStat;
  /** The real file that its content starts with, after a move or an append. It is read only when asked for. */
  base?: string;
  chunks: Buffer[];
}

/** What a trial has put at a path: a file, an empty folder that hides the real one, or null for nothing. */
type Node = OwnFile | null;

const MODES = { file: 0o100644, directory: 0o40755 } as const;

export function newNode(kind: keyof typeof MODES): OwnFile {
  const now = Date.now();
  const times = { atimeMs: now, mtimeMs: now, ctimeMs: now, birthtimeMs: now };
  return { stat: { kind, size: 0, mode: MODES[kind], ...times }, chunks: [] };
}

/** Changes to the disk that exist only in memory. It takes real paths, judges none, and never writes. */
export class Overlay {
  /** By folder, then by name. */
  readonly #nodes = new Map<string, Map<string, Node>>();

  #at(real: string): Node | undefined {
    return this.#nodes.get(dirname(real))?.get(basename(real));
  }

  /** Whether the disk no longer has a say in what is at this path. */
  covers(real: string): boolean {
    return this.#at(real) !== undefined || (dirname(real) !== real && this.covers(dirname(real)));
  }

  set(real: string, node: Node): void {
    const siblings = this.#nodes.get(dirname(real)) ?? new Map<string, Node>();
    this.#nodes.set(dirname(real), siblings.set(basename(real), node));
  }

  /** Throws ENOENT or ENOTDIR, as the disk would. */
  get(real: string): OwnFile {
    const node = this.#at(real);
    if (node) return node;
    if (!this.covers(real)) return { stat: statOf(real), base: real, chunks: [] };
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
    return Buffer.concat(base === undefined ? chunks : [await readBytes(base, given), ...chunks]);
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

  /** Every path that was changed, and what is there now. */
  *changes(): Generator<[string, Node]> {
    for (const [folder, nodes] of this.#nodes) for (const [name, node] of nodes) yield [join(folder, name), node];
  }
}

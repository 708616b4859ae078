// What lies under an `Overlay`, and the entries that an overlay puts above it.
import { constants } from "node:fs";
import { errnoError } from "./errors.ts";
import type { Piece } from "./pieces.ts";
import type { DiskStat, FileEntry, FileStat } from "./requests.ts";

export interface FileReader extends Disposable {
  /** Returns fewer bytes only at the file's end. It may put them in `into`, which must have room for `length`. */
  read(position: number, length: number, into?: Buffer): Promise<Buffer>;
}

/** The read-only layer under an overlay. It throws the errors that the disk would. Paths are absolute. */
export interface FileLayer {
  /** Resolves links. Without `follow`, a link in the last component is not followed. */
  locate(path: string, follow: boolean): string;
  /** Returns `undefined` if there is no link at the path. */
  readLink(real: string): string | undefined;
  isFolder(real: string): boolean;
  requireFolder(real: string): void;
  requireWritable(real: string): void;
  stat(real: string): FileStat;
  statDisk(folder: string): DiskStat;
  /** `given` is the path to name in an error. */
  read(real: string, given: string): Promise<Buffer>;
  open(real: string, given: string): FileReader;
  entries(real: string): Iterable<FileEntry>;
}

export interface OverlayFile {
  stat: FileStat;
  /** The path of the layer's entry that this one started as. A move, an append or a patch thus copies nothing. */
  base?: string;
  /** How many of the base's bytes the file still has. */
  baseBytes: number;
  /** What the call wrote. A byte that neither a piece nor the base supplies is zero. */
  pieces: Piece[];
  /** Where a link leads. */
  target?: string;
  /** Whether the mode came from the disk or from the plugin. If not, the umask decides it at the commit. */
  hasOwnMode?: boolean;
  /** Whether the call did more to the content than append to it. */
  isPatched?: boolean;
  hasNewMode?: boolean;
  hasNewTimes?: boolean;
}

export const isUnchanged = (node: OverlayFile): boolean => isOnlyAppended(node) && node.pieces.length === 0;
export const isOnlyAppended = (node: OverlayFile): boolean => !node.isPatched && !node.hasNewMode && !node.hasNewTimes;

export const withMode = (stat: FileStat, mode: number): FileStat => ({
  ...stat,
  mode: (stat.mode & constants.S_IFMT) | (mode & 0o7777),
});

const MODES = { file: 0o100644, directory: 0o40755, symlink: 0o120777 } as const;
/** What `open` and `mkdir` ask for by default, before the umask. */
const DEFAULT_MODES = [0o666, 0o777];
/** Entries that are not on a disk yet get numbers of their own, since packages compare them to detect a file's twin. */
const UNCOMMITTED_DEVICE = 1;
let lastInode = 0;

/** `mode` is the one that the plugin asked for, if any. */
export function newNode(kind: keyof typeof MODES, mode?: number): OverlayFile {
  const now = Date.now();
  const times = { atimeMs: now, mtimeMs: now, ctimeMs: now, birthtimeMs: now };
  const stat = { kind, dev: UNCOMMITTED_DEVICE, ino: ++lastInode, size: 0, mode: MODES[kind], ...times };
  if (mode === undefined || mode === DEFAULT_MODES[kind === "file" ? 0 : 1]) return { stat, baseBytes: 0, pieces: [] };
  return { stat: withMode(stat, mode & 0o777 & ~process.umask()), baseBytes: 0, pieces: [], hasOwnMode: true };
}

const BLOCKS = 2 ** 24;
const MADE_UP_DISK: DiskStat = {
  type: 0xef53,
  bsize: 4096,
  blocks: 2 * BLOCKS,
  bfree: BLOCKS,
  bavail: BLOCKS,
  files: 2 * BLOCKS,
  ffree: BLOCKS,
};

/** Makes a layer that knows only which paths are files or folders. It has no links, no listings and no content. */
export function createStubLayer(kindOf: (real: string) => "file" | "directory" | undefined): FileLayer {
  function stat(real: string): FileStat {
    const kind = kindOf(real);
    if (!kind) throw errnoError("ENOENT");
    return newNode(kind).stat;
  }
  function requireFolder(real: string): void {
    if (stat(real).kind !== "directory") throw errnoError("ENOTDIR");
  }
  function open(real: string): never {
    throw errnoError(stat(real).kind === "directory" ? "EISDIR" : "EIO");
  }
  return {
    locate: (path) => path,
    readLink: () => undefined,
    isFolder: (real) => kindOf(real) === "directory",
    requireFolder,
    requireWritable: () => undefined,
    stat,
    statDisk: () => MADE_UP_DISK,
    read: async (real) => open(real),
    open,
    entries(real) {
      requireFolder(real);
      return [];
    },
  };
}

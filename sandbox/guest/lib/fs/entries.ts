import type { FileKind, FileStat } from "../../../effects/files/requests.ts";
import { RealDate } from "../../timers.ts";
import { type Callback, callBack } from "../shared/callback.ts";
import { codedError } from "../shared/errors.ts";

/** The user and group that every file seems to belong to, as in `process.getuid()`. */
export const OWNER_ID = 1000;

const TYPE_BITS = 0o170000;
const TYPES = {
  isFile: { bits: 0o100000, dirent: 1 },
  isDirectory: { bits: 0o040000, dirent: 2 },
  isSymbolicLink: { bits: 0o120000, dirent: 3 },
  isFIFO: { bits: 0o010000, dirent: 4 },
  isSocket: { bits: 0o140000, dirent: 5 },
  isCharacterDevice: { bits: 0o020000, dirent: 6 },
  isBlockDevice: { bits: 0o060000, dirent: 7 },
};
const DIRENT_TYPES: Record<FileKind, number> = { other: 0, file: 1, directory: 2, symlink: 3 };
const TIMES = ["atime", "mtime", "ctime", "birthtime"] as const;
const direntType = Symbol("type");

function convertToBigInt(stats: Record<string, unknown>): void {
  const numbers = { ...stats } as Record<string, number>;
  for (const [name, value] of Object.entries(numbers)) stats[name] = BigInt(Math.floor(value));
  for (const time of TIMES) stats[`${time}Ns`] = BigInt(Math.round((numbers[`${time}Ms`] ?? 0) * 1000)) * 1000n;
}

/** It has no private field, since packages clone it. */
export class Stats {
  declare mode: number | bigint;
  declare size: number | bigint;

  /** A call that was recorded by an earlier rho has no `dev` or `ino`. */
  constructor(stat: Partial<FileStat> = {}, bigint = false) {
    const { dev = 0, ino = 0, mode = 0, size = 0, atimeMs = 0, mtimeMs = 0, ctimeMs = 0, birthtimeMs = 0 } = stat;
    const own = this as Record<string, unknown>;
    // One by one, since a scan makes thousands of these, and `Object.assign` takes several times as long.
    own.dev = dev;
    own.mode = mode;
    own.nlink = 1;
    own.uid = OWNER_ID;
    own.gid = OWNER_ID;
    own.rdev = 0;
    own.blksize = 4096;
    own.ino = ino;
    own.size = size;
    own.blocks = Math.ceil(size / 4096) * 8;
    own.atimeMs = atimeMs;
    own.mtimeMs = mtimeMs;
    own.ctimeMs = ctimeMs;
    own.birthtimeMs = birthtimeMs;
    if (bigint) convertToBigInt(own);
    own.atime = new RealDate(Math.round(atimeMs));
    own.mtime = new RealDate(Math.round(mtimeMs));
    own.ctime = new RealDate(Math.round(ctimeMs));
    own.birthtime = new RealDate(Math.round(birthtimeMs));
  }
}

export class Dirent {
  name: string | Buffer;
  parentPath: string;
  [direntType]: number;

  constructor(name: string | Buffer, kind: FileKind | number, parentPath: string) {
    this.name = name;
    this.parentPath = parentPath;
    this[direntType] = typeof kind === "number" ? kind : DIRENT_TYPES[kind];
  }
}

for (const [name, { bits, dirent }] of Object.entries(TYPES)) {
  const define = (prototype: object, value: () => boolean): unknown =>
    Object.defineProperty(prototype, name, { value, writable: true, configurable: true });
  define(Stats.prototype, function (this: Stats) {
    return (Number(this.mode) & TYPE_BITS) === bits;
  });
  define(Dirent.prototype, function (this: Dirent) {
    return this[direntType] === dirent;
  });
}

/** A folder's entries, as they were when it was opened. */
export class Dir {
  readonly path: string;
  #entries: Iterator<Dirent> | undefined;

  constructor(path: string, entries: Dirent[]) {
    this.path = path;
    this.#entries = entries.values();
  }

  #open(): Iterator<Dirent> {
    if (!this.#entries) throw codedError(Error, "ERR_DIR_CLOSED", "Directory handle was closed");
    return this.#entries;
  }

  readSync(): Dirent | null {
    return this.#open().next().value ?? null;
  }

  closeSync(): void {
    this.#open();
    this.#entries = undefined;
  }

  async read(callback?: Callback): Promise<Dirent | null> {
    const entry = this.readSync();
    if (callback) callBack(Promise.resolve([entry]), callback);
    return entry;
  }

  async close(callback?: Callback): Promise<void> {
    this.closeSync();
    if (callback) callBack(Promise.resolve([]), callback);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Dirent> {
    try {
      for (let entry = this.readSync(); entry; entry = this.readSync()) yield entry;
    } finally {
      this.#entries = undefined;
    }
  }

  [Symbol.dispose](): void {
    this.#entries = undefined;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#entries = undefined;
  }
}

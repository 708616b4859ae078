import type { FileKind, FileStat } from "../../../effects/files/requests.ts";
import { type Callback, callBack } from "../shared/callback.ts";
import { codedError } from "../shared/errors.ts";

class Entry {
  readonly #kind: FileKind;

  constructor(kind: FileKind) {
    this.#kind = kind;
  }

  isFile(): boolean {
    return this.#kind === "file";
  }

  isDirectory(): boolean {
    return this.#kind === "directory";
  }

  isSymbolicLink(): boolean {
    return this.#kind === "symlink";
  }
}

// The host never reports a file as a device, FIFO or socket, so these checks are always false.
for (const name of ["isBlockDevice", "isCharacterDevice", "isFIFO", "isSocket"]) {
  Object.defineProperty(Entry.prototype, name, { value: () => false, writable: true, configurable: true });
}

export class Stats extends Entry {
  constructor({ kind, ...numbers }: FileStat, bigint = false) {
    super(kind);
    const blocks = Math.ceil(numbers.size / 512);
    const fields = { nlink: 1, uid: 0, gid: 0, rdev: 0, blksize: 4096, blocks, ...numbers };
    const own = this as Record<string, unknown>;
    for (const [name, value] of Object.entries(fields)) own[name] = bigint ? BigInt(Math.floor(value)) : value;
    for (const time of ["atime", "mtime", "ctime", "birthtime"] as const) {
      own[time] = new Date(Math.round(numbers[`${time}Ms`]));
      if (bigint) own[`${time}Ns`] = BigInt(Math.round(numbers[`${time}Ms`] * 1000)) * 1000n;
    }
  }
}

export class Dirent extends Entry {
  name: string | Buffer;
  parentPath: string;

  constructor(name: string | Buffer, kind: FileKind, parentPath: string) {
    super(kind);
    this.name = name;
    this.parentPath = parentPath;
  }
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

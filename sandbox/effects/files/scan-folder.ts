// One folder of a scan. It is checked and pinned once, for all that is read ahead in it.
import { closeSync, constants, fstatSync, lstatSync, openSync, readSync, type Stats } from "node:fs";
import { join, relative } from "node:path";
import { KB } from "../../../base/bytes.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { type Pinned, pinFolder } from "../../../base/pinned.ts";
import { byName } from "../../../base/text.ts";
import { isKeyFile } from "../../secrets/key-files.ts";
import { mayHoldKeys } from "../../secrets/key-values.ts";
import { listPinned } from "./disk.ts";
import type { FileEntry } from "./requests.ts";
import type { FileRules } from "./rules.ts";

const FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
export const MAX_FILE_BYTES: number = 256 * KB;
const MAX_ENTRIES = 2000;
/** A file system that splits a read does so between blocks, so a read that stops elsewhere has reached the end. */
const BLOCK_BYTES = 512;

export type Found = { length: number; stat?: Stats };
/** Decides on a file that the plugin may write. See `LiveRun.watchAhead`. */
export type Watch = (real: string, pinned: string) => boolean;

/** Reading by position fails on a pipe or a folder, so it needs no `fstat` first. */
function readFile(path: string, target: Buffer, offset: number, withStats: boolean): Found | undefined {
  let fd: number | undefined;
  try {
    fd = openSync(path, FLAGS);
    const stat = withStats ? fstatSync(fd) : undefined;
    if (stat?.isDirectory()) return { length: 0, stat };
    if (stat && (!stat.isFile() || stat.size >= MAX_FILE_BYTES)) return undefined;
    for (let length = 0; length < MAX_FILE_BYTES; ) {
      const count = readSync(fd, target, offset + length, MAX_FILE_BYTES - length, length);
      length += count;
      if (count === 0 || count % BLOCK_BYTES !== 0) return { length, stat };
    }
    return undefined;
  } catch {
    return undefined;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

function statEntry(path: string): Found | undefined {
  const stat = orUndefined(() => lstatSync(path));
  return stat?.isFile() || stat?.isDirectory() ? { length: 0, stat } : undefined;
}

// Boundary: plugin -> host. The guest may keep quiet about what it went on to use, so no file that may hold a key is
// read ahead. Keeping quiet about another file gains it nothing: it could overwrite that file unread anyway.
export class ScanFolder implements Disposable {
  readonly #rules: FileRules;
  readonly #real: string;
  readonly #pinned: Pinned;
  readonly #isReadable: (name: string) => boolean;
  readonly #isInGit: boolean;
  readonly #mayWriteSome: boolean;

  /** Returns `undefined` if nothing in the folder may be read ahead. */
  static open(rules: FileRules, given: string): ScanFolder | undefined {
    return orUndefined(() => {
      const real = rules.resolve(given);
      const isAllowed = rules.leadsTo("read", real) && !isKeyFile(`${relative(rules.root, real)}/`);
      return isAllowed ? new ScanFolder(rules, real) : undefined;
    });
  }

  private constructor(rules: FileRules, real: string) {
    this.#rules = rules;
    this.#real = real;
    this.#isReadable = rules.findReadableIn(real);
    this.#isInGit = /\.git/i.test(real);
    this.#mayWriteSome = rules.leadsTo("write", real);
    this.#pinned = pinFolder(real); // It throws if the path holds a link.
  }

  /** Gives what `fs.list` would, unless that depends on the call's own changes, or on where a link leads. */
  list(): FileEntry[] | undefined {
    if (this.#mayWriteSome) return undefined;
    const entries = orUndefined(() => [...listPinned(this.#pinned).take(MAX_ENTRIES + 1)]);
    if (!entries || entries.length > MAX_ENTRIES || entries.some(({ kind }) => kind === "symlink")) return undefined;
    return entries
      .filter(({ name, kind }) => this.#isReadable(name) || (kind === "directory" && this.#leadsTo("read", name)))
      .sort((a, b) => byName(a.name, b.name));
  }

  /** Puts the content in `target`, if given. Returns `undefined` for what the guest must ask for in the usual way. */
  read(name: string, target: Buffer | undefined, offset: number, withStats: boolean, watch: Watch): Found | undefined {
    if (name === "" || name === "." || name === ".." || name.length > 255 || mayHoldKeys(name)) return undefined;
    if (this.#isInGit && isKeyFile(join(this.#real, name))) return undefined;
    const path = `${this.#pinned.path}/${name}`;
    const isReadable = this.#isReadable(name);
    if (!isReadable && !(withStats && this.#leadsTo("read", name))) return undefined;
    const real = this.#mayWriteSome && join(this.#real, name);
    if (isReadable && real && this.#rules.may("write", real) && !watch(real, path)) return undefined;
    const found = isReadable && target ? readFile(path, target, offset, withStats) : statEntry(path);
    if (!found?.stat?.isDirectory()) return isReadable ? found : undefined;
    return real && this.#leadsTo("write", name) ? undefined : found;
  }

  #leadsTo(access: "read" | "write", name: string): boolean {
    return this.#rules.leadsTo(access, join(this.#real, name));
  }

  [Symbol.dispose](): void {
    this.#pinned[Symbol.dispose]();
  }
}

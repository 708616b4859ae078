// A call writes to a private copy of a database, in a database process's scratch folder. This file moves a copy's
// contents from and to the call's overlay. They are then committed, undone and shown like any other file's.
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { MB } from "../../../base/bytes.ts";
import { denied } from "../../../base/errors.ts";
import { entryAt } from "../../../base/files.ts";
import { type ProjectFile, SIDE_FILES } from "../../sqlite/commands.ts";
import { readDatabaseStamp } from "../../sqlite/stamp.ts";
import type { Install } from "../files/overlay.ts";
import { TempFolder } from "../files/temp-folder.ts";
import type { EffectContext } from "../handler.ts";
import type { DatabaseProcess } from "./process.ts";
import type { Setting } from "./setting.ts";

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
const CHUNK_BYTES = 4 * MB;
const REPLACED = "replaced";

export interface Copy {
  process: DatabaseProcess;
  /** Its name in the process's scratch folder. */
  name: string;
  /** Whether the call has taken the lock and the permission to write it. */
  isWritable: boolean;
  /** What `#readVersion` gave when the copy and the file last had the same contents. */
  version: unknown;
  /** What `#identify` gave then. It is `REPLACED` once another file, or none, has taken that one's place on the disk. */
  identity: string | undefined;
}

export class Copies {
  readonly #byPath = new Map<string, Copy>();
  readonly #setting: Setting;
  /** Holds what a live call has published, out of every process's reach, until the call has committed. */
  readonly #outbox = new TempFolder();
  /** For each database, its latest file in the outbox. */
  readonly #published = new Map<string, string>();

  constructor(setting: Setting) {
    this.#setting = setting;
    setting.live?.use({ [Symbol.asyncDispose]: async () => void (await this.#outbox.remove()) });
    setting.overlay.beforeClear.add(() => this.#noteFlush());
  }

  /** Whether the call sees the contents that the file has on the disk. It may have changed the file's mode or times. */
  isOnDisk(real: string): boolean {
    const { overlay } = this.#setting;
    const file = overlay.kindOf(real) === "file" ? overlay.get(real) : undefined;
    return file?.base === real && file.pieces.length === 0 && !file.isPatched;
  }

  /** Returns a value that changes when the file does, or `undefined` if there is no such file. */
  #readVersion(real: string): unknown {
    const { overlay } = this.#setting;
    return this.isOnDisk(real) ? readDatabaseStamp(real) : overlay.kindOf(real) && overlay.get(real);
  }

  /** Returns text that a new mode or new times leave as it is, or `undefined` if there is no such file. */
  #identify(real: string): string | undefined {
    const { overlay } = this.#setting;
    const stat = overlay.kindOf(real) && overlay.get(real).stat;
    return stat && `${stat.dev} ${stat.ino}`;
  }

  /** Whether the call has removed the copy's file, or put another in its place. */
  #isOrphan(real: string, { identity }: Copy): boolean {
    return identity === REPLACED || (!this.isOnDisk(real) && this.#identify(real) !== identity);
  }

  #noteSameContents(real: string, copy: Copy): void {
    copy.version = this.#readVersion(real);
    copy.identity = this.#identify(real);
  }

  /** The call's files have just gone to the disk, for a program or a tool. A later change there is not the copy's. */
  #noteFlush(): void {
    for (const [real, copy] of this.#byPath) {
      if (!this.#setting.overlay.covers(real)) continue;
      if (this.#isOrphan(real, copy)) copy.identity = REPLACED;
      else if (copy.identity) copy.version = readDatabaseStamp(real);
    }
  }

  /** Returns the call's copy of a database. It drops one whose file has since changed, unless that copy is in use. */
  async find(
    real: string,
    isInUse: (copy: Copy) => Promise<boolean>,
    context: EffectContext,
  ): Promise<Copy | undefined> {
    const copy = this.#byPath.get(real);
    if (!copy) return undefined;
    if (!this.#isOrphan(real, copy) && (copy.version === this.#readVersion(real) || (await isInUse(copy)))) return copy;
    await this.#publishOne(real, copy, false, context);
    await this.#drop(real, copy);
    return undefined;
  }

  #add(real: string, process: DatabaseProcess, name: string): Copy {
    const copy = { process, name, isWritable: false, version: this.#readVersion(real), identity: this.#identify(real) };
    this.#byPath.set(real, copy);
    return copy;
  }

  async copyFromDisk(file: ProjectFile, process: DatabaseProcess): Promise<Copy> {
    const name = randomUUID();
    await process.command({ do: "copy", file, to: name });
    return this.#add(file.path, process, name);
  }

  /** If there is no such file, the copy is a new database. */
  async copyFromOverlay(real: string, process: DatabaseProcess, context: EffectContext): Promise<Copy> {
    const { overlay, useFiles } = this.#setting;
    const name = randomUUID();
    const suffixes = overlay.kindOf(real) ? ["", "-wal"] : [];
    for (const suffix of suffixes.filter((one) => this.#isInOverlay(real + one))) {
      await using file = await open(join(process.scratch, name + suffix), "wx", 0o600);
      await useFiles(async (perform) => {
        for (let position = 0, size = overlay.get(real + suffix).stat.size; position < size; position += CHUNK_BYTES) {
          const read = { op: "fs.readAt", path: real + suffix, handle: 0, position, length: CHUNK_BYTES } as const;
          await file.writeFile((await perform(read)).payload ?? "");
        }
      }, context);
      if (!suffix) await file.utimes(0, 0); // This marks it as unchanged. See sqlite/files.ts.
    }
    return this.#add(real, process, name);
  }

  #isInOverlay(real: string): boolean {
    const { overlay } = this.#setting;
    return overlay.covers(real) && overlay.kindOf(real) === "file";
  }

  async #drop(real: string, { process, name }: Copy): Promise<void> {
    this.#byPath.delete(real);
    for (const suffix of ["", ...SIDE_FILES]) await rm(join(process.scratch, name + suffix), { force: true });
  }

  /** Writes each changed copy to the overlay. With `isLast`, that uses the copies up. */
  async publish(isLast: boolean, context: EffectContext): Promise<void> {
    for (const [real, copy] of this.#byPath) {
      await this.#publishOne(real, copy, isLast, context);
      if (isLast) this.#byPath.delete(real);
    }
  }

  /** As in Node, a database that was removed or replaced while it was open stays so. */
  async #publishOne(real: string, copy: Copy, isLast: boolean, context: EffectContext): Promise<void> {
    if (!copy.isWritable || this.#isOrphan(real, copy)) return;
    const to = randomUUID();
    if ((await copy.process.command({ do: "export", name: copy.name, to, isLast })) !== true) return;
    if (this.isOnDisk(real) && copy.version !== this.#readVersion(real)) this.#setting.live?.failAsStale(real);
    await this.put(real, join(copy.process.scratch, to), context, copy);
  }

  /** Makes the scratch file `from` the contents of `real`, and takes it away. `source` is the copy that it came from. */
  async put(real: string, from: string, context: EffectContext, source?: Copy): Promise<void> {
    const { useFiles, overlay, live, bounds } = this.#setting;
    const kept = live ? join(this.#outbox.open(bounds), randomUUID()) : from;
    if (live) await rename(from, kept);
    // Boundary: database process -> host. A compromised process could have left a link, to any file of the user's.
    await using file = await open(kept, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (!(await file.stat()).isFile()) throw denied("The database's copy is not a regular file.");
    await useFiles(async (perform) => {
      for (const path of this.#listOldSideFiles(real))
        await perform({ op: "fs.remove", path, as: "unlink", recursive: false, force: true });
      const write = { op: "fs.write", path: real, exclusive: false } as const;
      await perform({ ...write, append: false });
      for await (const payload of file.createReadStream({ autoClose: false, highWaterMark: CHUNK_BYTES }))
        await perform({ ...write, append: true, payload });
      if (source) this.#noteSameContents(real, source);
      const node = overlay.get(real);
      const fits = (path: string): boolean => path === real && entryAt(real)?.mode === node.stat.mode;
      if (live) overlay.installs.set(node, async (path) => (fits(path) ? install(kept, real) : "unfit"));
    }, context);
    const spent = live ? this.#published.get(real) : kept;
    this.#published.set(real, kept);
    if (spent) await rm(spent, { force: true });
  }

  /** SQLite would apply an old log to new contents. Beside a file on the disk, though, a log is another program's. */
  #listOldSideFiles(real: string): string[] {
    const isAnotherFile = !this.isOnDisk(real) && !this.#published.has(real);
    return SIDE_FILES.map((suffix) => real + suffix).filter(
      (side) => this.#isInOverlay(side) || (isAnotherFile && this.#setting.overlay.kindOf(side) !== undefined),
    );
  }
}

/** Loads `node:sqlite` into the host only when there is something to commit. */
const install = async (copy: string, real: string): ReturnType<Install> =>
  (await import("./install.ts")).install(copy, real);

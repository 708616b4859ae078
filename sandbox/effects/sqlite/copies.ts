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
import { readStamp } from "../../sqlite/stamp.ts";
import { TempFolder } from "../files/temp-folder.ts";
import type { EffectContext } from "../handler.ts";
import type { DatabaseProcess } from "./process.ts";
import type { Setting } from "./setting.ts";

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
const CHUNK_BYTES = 4 * MB;

export interface Copy {
  process: DatabaseProcess;
  /** Its name in the process's scratch folder. */
  name: string;
  /** Whether the call has taken the lock and the permission to write it. */
  isWritable: boolean;
  /** What `readVersion` gave when the copy and the file last had the same contents. */
  version: unknown;
  /** Whether the file has existed, so that its absence means that the call has removed it. */
  hasExisted: boolean;
}

export class Copies {
  readonly byPath = new Map<string, Copy>();
  readonly #setting: Setting;
  /** Holds what a live call has published, out of every process's reach, until the call has committed. */
  readonly #outbox = new TempFolder();
  /** For each database, its latest file in the outbox. */
  readonly #published = new Map<string, string>();

  constructor(setting: Setting) {
    this.#setting = setting;
    setting.live?.use({ [Symbol.asyncDispose]: async () => void (await this.#outbox.remove()) });
  }

  /** Whether the call sees the contents that the file has on the disk. It may have changed the file's mode or times. */
  isOnDisk(real: string): boolean {
    const { overlay } = this.#setting;
    const file = overlay.kindOf(real) === "file" ? overlay.get(real) : undefined;
    return file?.base === real && file.pieces.length === 0 && !file.isPatched;
  }

  /** Returns a value that changes when the file does, or `undefined` if there is no such file. */
  readVersion(real: string): unknown {
    const { overlay } = this.#setting;
    return this.isOnDisk(real) ? readStamp(real) : overlay.kindOf(real) && overlay.get(real);
  }

  #add(real: string, process: DatabaseProcess, name: string): Copy {
    const version = this.readVersion(real);
    const copy = { process, name, isWritable: false, version, hasExisted: version !== undefined };
    this.byPath.set(real, copy);
    return copy;
  }

  async copyFromDisk(file: ProjectFile, process: DatabaseProcess): Promise<Copy> {
    const name = randomUUID();
    await process.command({ do: "copy", file, to: name });
    return this.#add(file.path, process, name);
  }

  /** If there is no such file, the copy is a new database. */
  async copyFromOverlay(real: string, process: DatabaseProcess, context: EffectContext): Promise<Copy> {
    const { overlay, performFile } = this.#setting;
    const name = randomUUID();
    const suffixes = overlay.kindOf(real) ? ["", "-wal"] : [];
    for (const suffix of suffixes.filter((one) => this.#isInOverlay(real + one))) {
      await using file = await open(join(process.scratch, name + suffix), "wx", 0o600);
      for (let position = 0, size = overlay.get(real + suffix).stat.size; position < size; position += CHUNK_BYTES) {
        const read = { op: "fs.readAt", path: real + suffix, handle: 0, position, length: CHUNK_BYTES } as const;
        await file.writeFile((await performFile(read, context)).payload ?? "");
      }
      if (!suffix) await file.utimes(0, 0); // This marks it as unchanged. See sqlite/files.ts.
    }
    return this.#add(real, process, name);
  }

  #isInOverlay(real: string): boolean {
    const { overlay } = this.#setting;
    return overlay.covers(real) && overlay.kindOf(real) === "file";
  }

  async drop(real: string): Promise<void> {
    const copy = this.byPath.get(real);
    this.byPath.delete(real);
    if (!copy) return;
    for (const suffix of ["", ...SIDE_FILES]) await rm(join(copy.process.scratch, copy.name + suffix), { force: true });
  }

  /** Writes each changed copy to the overlay. As in Node, a database that was removed while open stays removed. */
  async publish(isLast: boolean, context: EffectContext): Promise<void> {
    for (const [real, copy] of this.byPath) {
      if (!copy.isWritable || (copy.hasExisted && !this.#setting.overlay.kindOf(real))) continue;
      const to = randomUUID();
      if ((await copy.process.command({ do: "export", name: copy.name, to, isLast })) !== true) continue;
      await this.put(real, join(copy.process.scratch, to), context);
      Object.assign(copy, { version: this.readVersion(real), hasExisted: true });
    }
  }

  /** Makes the scratch file `from` the contents of `real`, and takes it away. */
  async put(real: string, from: string, context: EffectContext): Promise<void> {
    const { performFile, overlay, live, bounds } = this.#setting;
    const kept = live ? join(this.#outbox.open(bounds), randomUUID()) : from;
    if (live) await rename(from, kept);
    // Boundary: database process -> host. A compromised process could have left a link, to any file of the user's.
    await using file = await open(kept, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (!(await file.stat()).isFile()) throw denied("The database's copy is not a regular file.");
    // SQLite would apply an old log to the new contents. Beside a file on the disk, though, it is another program's.
    const isOnDisk = this.isOnDisk(real);
    const isOld = (side: string): boolean =>
      this.#isInOverlay(side) || (!isOnDisk && !this.#published.has(real) && overlay.kindOf(side) !== undefined);
    for (const path of SIDE_FILES.map((suffix) => real + suffix).filter(isOld))
      await performFile({ op: "fs.remove", path, as: "unlink", recursive: false, force: true }, context);
    const write = { op: "fs.write", path: real, exclusive: false } as const;
    await performFile({ ...write, append: false }, context);
    for await (const payload of file.createReadStream({ autoClose: false, highWaterMark: CHUNK_BYTES }))
      await performFile({ ...write, append: true, payload }, context);
    const earlier = this.#published.get(real);
    this.#published.set(real, kept);
    if (!live) return rm(kept);
    const { install } = await import("./install.ts");
    const node = overlay.get(real);
    const fits = (path: string): boolean => path === real && entryAt(real)?.mode === node.stat.mode;
    overlay.installs.set(node, async (path) => (fits(path) ? install(kept, real) : "unfit"));
    if (earlier) await rm(earlier, { force: true });
  }
}

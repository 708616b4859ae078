// The content-addressed store: files' bytes, each kept once, under their SHA-256.

import { createHash, hash, randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { MB } from "../bytes.ts";
import { syncFolder } from "../durable.ts";
import { RhoError } from "../errors.ts";
import { succeeds } from "../fallback.ts";
import { type Database, explain } from "./database.ts";

/** A larger content has a file of its own. Smaller ones are rows, since many rows take one flush to the disk. */
export const MAX_ROW_BYTES: number = MB;
const MAX_UNSAVED_BYTES = 16 * MB;

export const CONTENTS_TABLE = "CREATE TABLE contents (id TEXT PRIMARY KEY, bytes BLOB NOT NULL) STRICT;";

const read = promisify(fs.read);

const damaged = (): RhoError => new RhoError("corrupt", { problem: "rho's copy of it is missing or damaged." });

/** The first `size` bytes of an open file. A read stream would close the caller's descriptor when it is cut short. */
async function* chunksOf(fd: number, size: number, signal?: AbortSignal): AsyncGenerator<Buffer> {
  for (let position = 0; position < size; ) {
    signal?.throwIfAborted();
    const { bytesRead, buffer } = await read(fd, Buffer.allocUnsafe(MB), 0, Math.min(MB, size - position), position);
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

/** Copies a stream to a new file, and gives the hash of what passed. */
async function copyHashing(source: AsyncIterable<Buffer>, target: fs.PathLike): Promise<string> {
  const digest = createHash("sha256");
  async function* hashed(): AsyncGenerator<Buffer> {
    for await (const chunk of source) {
      digest.update(chunk);
      yield chunk;
    }
  }
  await pipeline(hashed, fs.createWriteStream(target, { flags: "wx", mode: 0o600, flush: true }));
  return digest.digest("hex");
}

/** Its user holds a lock from adding a content until something refers to it, and while it calls `keepOnly`. */
export class ContentStore {
  readonly #db: Database;
  readonly #folder: string;
  readonly #unsaved = new Map<string, Uint8Array>();
  #unsavedBytes = 0;

  /** `db` has the table of `CONTENTS_TABLE`, and `folder` takes the large contents. */
  constructor(db: Database, folder: string) {
    this.#db = db;
    this.#folder = folder;
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  }

  /** Adds what an open file holds, and gives its id. `save` makes it last. */
  async add(fd: number, size: number, signal?: AbortSignal): Promise<string> {
    if (size > MAX_ROW_BYTES) return this.#addLarge(fd, size, signal);
    const bytes = fs.readFileSync(fd);
    const id = hash("sha256", bytes);
    this.#unsaved.set(id, bytes);
    this.#unsavedBytes += bytes.length;
    if (this.#unsavedBytes > MAX_UNSAVED_BYTES) await this.#db.write(() => this.save());
    return id;
  }

  async #addLarge(fd: number, size: number, signal?: AbortSignal): Promise<string> {
    const partial = join(this.#folder, randomUUID());
    try {
      const id = await copyHashing(chunksOf(fd, size, signal), partial);
      fs.renameSync(partial, join(this.#folder, id));
      syncFolder(this.#folder);
      return id;
    } catch (error) {
      await fs.promises.unlink(partial).catch(() => undefined); // It may never have been made.
      // As it is, an ENOENT would pass for that of the file that was to be copied.
      throw explain(error, this.#db.file);
    }
  }

  /** Inside a transaction. */
  save(): void {
    for (const [id, bytes] of this.#unsaved) this.#db.run("INSERT OR IGNORE INTO contents VALUES (?, ?)", id, bytes);
    this.#unsaved.clear();
    this.#unsavedBytes = 0;
  }

  /** Gives a file a second name here, which takes no space and outlasts the first. False if the disk can't. */
  link(path: fs.PathLike, id: string): boolean {
    return fs.existsSync(this.pathOf(id)) || succeeds(() => fs.linkSync(path, this.pathOf(id)));
  }

  /** Where a large content or a link is. */
  pathOf(id: string): string {
    return join(this.#folder, id);
  }

  /** Undefined for a large content. */
  readSmall(id: string): Uint8Array | undefined {
    const bytes = this.#db.get<{ bytes: Uint8Array }>("SELECT bytes FROM contents WHERE id = ?", id)?.bytes;
    return bytes && hash("sha256", bytes) === id ? bytes : undefined;
  }

  /** Writes a content to a new file. Throws `corrupt` unless it is the very bytes that were added. */
  async writeTo(id: string, target: fs.PathLike): Promise<void> {
    const bytes = this.readSmall(id);
    if (bytes) return fs.writeFileSync(target, bytes, { flag: "wx", mode: 0o600 });
    if (!fs.existsSync(this.pathOf(id))) throw damaged();
    if ((await copyHashing(fs.createReadStream(this.pathOf(id), { highWaterMark: MB }), target)) !== id)
      throw damaged();
  }

  /** Inside a transaction, and after whatever referred to the others is gone for good. Gives the bytes freed. */
  keepOnly(needed: ReadonlySet<string>): number {
    let freedBytes = 0;
    const rows = this.#db.all<{ id: string; size: number }>("SELECT id, length(bytes) AS size FROM contents");
    for (const { id, size } of rows.filter((row) => !needed.has(row.id))) {
      this.#db.run("DELETE FROM contents WHERE id = ?", id);
      freedBytes += size;
    }
    for (const id of fs.readdirSync(this.#folder).filter((name) => !needed.has(name))) {
      const { size, nlink } = fs.lstatSync(this.pathOf(id));
      fs.rmSync(this.pathOf(id));
      if (nlink === 1) freedBytes += size;
    }
    return freedBytes;
  }
}

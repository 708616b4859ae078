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
import { type Database, toStateError } from "./database.ts";

/** Content above this size gets its own file. Smaller content is a row, since many rows need only one disk flush. */
export const MAX_ROW_BYTES: number = MB;
const MAX_UNSAVED_BYTES = 16 * MB;

export const CONTENTS_TABLE = "CREATE TABLE contents (id TEXT PRIMARY KEY, bytes BLOB NOT NULL) STRICT;";

const read = promisify(fs.read);

const damaged = (): RhoError => new RhoError("corrupt", { problem: "rho's copy of it is missing or damaged." });

/** The first `size` bytes of an open file. A read stream would close the caller's descriptor when it is cut short. */
async function* readChunks(fd: number, size: number, signal?: AbortSignal): AsyncGenerator<Buffer> {
  for (let position = 0; position < size; ) {
    signal?.throwIfAborted();
    const { bytesRead, buffer } = await read(fd, Buffer.allocUnsafe(MB), 0, Math.min(MB, size - position), position);
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

/** Copies a stream to a new file, and returns the SHA-256 of the bytes. */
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

/** The contents that are rows of `CONTENTS_TABLE`. Call the methods that write inside a transaction. */
export class ContentRows {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** `id` is the SHA-256 of the bytes. Returns whether they are new. */
  put(id: string, bytes: Uint8Array): boolean {
    return this.#db.run("INSERT OR IGNORE INTO contents VALUES (?, ?)", id, bytes) > 0;
  }

  /** Returns `undefined` if the content is missing or damaged. */
  read(id: string): Uint8Array | undefined {
    const bytes = this.#db.get<{ bytes: Uint8Array }>("SELECT bytes FROM contents WHERE id = ?", id)?.bytes;
    return bytes && hash("sha256", bytes) === id ? bytes : undefined;
  }

  /** The size of each content, by its id. */
  sizes(): Map<string, number> {
    const rows = this.#db.all<{ id: string; size: number }>("SELECT id, length(bytes) AS size FROM contents");
    return new Map(rows.map(({ id, size }) => [id, size]));
  }

  delete(id: string): void {
    this.#db.run("DELETE FROM contents WHERE id = ?", id);
  }
}

/** The caller must lock out `keepOnly` from `add` until it has stored the id, or the new content could be deleted. */
export class ContentStore {
  readonly #db: Database;
  readonly #rows: ContentRows;
  readonly #folder: string;
  readonly #unsaved = new Map<string, Uint8Array>();
  #unsavedBytes = 0;

  /** `db` must have run `CONTENTS_TABLE`. Content over `MAX_ROW_BYTES` is kept as files in `folder`. */
  constructor(db: Database, folder: string) {
    this.#db = db;
    this.#rows = new ContentRows(db);
    this.#folder = folder;
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  }

  /** Adds an open file's content, and returns its id. Small content stays in memory until `save`. */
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
      const id = await copyHashing(readChunks(fd, size, signal), partial);
      fs.renameSync(partial, join(this.#folder, id));
      syncFolder(this.#folder);
      return id;
    } catch (error) {
      await fs.promises.unlink(partial).catch(() => undefined); // It may never have been made.
      // The caller would take a plain ENOENT to mean that the source file is gone.
      throw toStateError(error, this.#db.file);
    }
  }

  /** Writes the content that is still in memory. Call it inside a transaction. */
  save(): void {
    for (const [id, bytes] of this.#unsaved) this.#rows.put(id, bytes);
    this.#unsaved.clear();
    this.#unsavedBytes = 0;
  }

  /** Hard-links a file into the store, so its content survives deletion without a copy. Returns false on failure. */
  link(path: fs.PathLike, id: string): boolean {
    return fs.existsSync(this.pathOf(id)) || succeeds(() => fs.linkSync(path, this.pathOf(id)));
  }

  /** The path of a large content's file, or of a hard link. */
  pathOf(id: string): string {
    return join(this.#folder, id);
  }

  /** Reads content that is stored as a row. Returns `undefined` if it is large, missing or damaged. */
  readSmall(id: string): Uint8Array | undefined {
    return this.#rows.read(id);
  }

  /** Writes a content to a new file. Throws `corrupt` unless it is the very bytes that were added. */
  async writeTo(id: string, target: fs.PathLike): Promise<void> {
    const bytes = this.readSmall(id);
    if (bytes) return fs.writeFileSync(target, bytes, { flag: "wx", mode: 0o600 });
    if (!fs.existsSync(this.pathOf(id))) throw damaged();
    if ((await copyHashing(fs.createReadStream(this.pathOf(id), { highWaterMark: MB }), target)) !== id)
      throw damaged();
  }

  /**
   * Deletes all but `needed`, and returns the bytes freed. Call it in a transaction, once no row refers to the rest.
   */
  keepOnly(needed: ReadonlySet<string>): number {
    let freedBytes = 0;
    for (const [id, size] of this.#rows.sizes()) {
      if (needed.has(id)) continue;
      this.#rows.delete(id);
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

// Stores groups of replies by content, each once, and reads them back.
//
//   a record's row -> its groups -> their packs -> pieces
//
// A piece is a compressed row of the content store. So is a group's index, which lists the pieces of its packs, and
// whose id is the group's id.
import { hash } from "node:crypto";
import { constants, zstdCompressSync, zstdDecompressSync } from "node:zlib";
import { MB } from "../../../base/bytes.ts";
import type { Redactor } from "../../../base/secrets/redactor.ts";
import { ContentRows } from "../../../base/sqlite/content-store.ts";
import type { Database } from "../../../base/sqlite/database.ts";
import type { RecordedReply } from "../../../sandbox/effects/recording.ts";
import { cutBytes, cutItems, GROUP, PACK } from "./cuts.ts";
import { digestItems, type Item, toReply } from "./items.ts";
import { Pacer } from "./pacer.ts";
import { decodePack, encodePack, type Pack } from "./packs.ts";

/** The ids of the groups that hold a record's fields, by the field's name. */
export type Groups = Partial<Record<string, string[]>>;

/** A group that has been read, with about how much memory it takes. */
export type Group = { replies: RecordedReply[]; bytes: number };

type Index = [contents: string[], values: string[]][];

/** The `key` of digests depends on the secrets, since with other secrets the same replies are stored differently. */
export type Redaction = { redactor: Redactor; key: Buffer };

const ZSTD = { params: { [constants.ZSTD_c_compressionLevel]: 1 } };
/** About this much is written in one transaction. */
const UNSAVED_BYTES = MB;
/** About what a reply takes in memory, beyond its stored bytes. */
const REPLY_BYTES = 200;

/** Writes one field's groups. The caller holds the lock of `Records.withContents`. */
class GroupWriter {
  readonly #db: Database;
  readonly #rows: ContentRows;
  readonly #pacer = new Pacer();
  readonly #pieces = new Map<string, Uint8Array>();
  readonly #groups = new Map<string, string>();
  #unsavedBytes = 0;

  constructor(db: Database) {
    this.#db = db;
    this.#rows = new ContentRows(db);
  }

  async write(items: Item[], { redactor, key }: Redaction): Promise<string[]> {
    const ids: string[] = [];
    for (const group of cutItems(items, GROUP)) {
      const digest = digestItems(group, key);
      const known = this.#db.get<{ id: string }>("SELECT id FROM known_groups WHERE digest = ?", digest)?.id;
      const id = known ?? (await this.#addGroup(group, redactor));
      if (!known) this.#groups.set(digest, id);
      ids.push(id);
      await this.#pacer.pause();
    }
    if (this.#groups.size > 0) await this.#save();
    return ids;
  }

  async #addGroup(group: Item[], redactor: Redactor): Promise<string> {
    const index: Index = [];
    for (const items of cutItems(group, PACK)) {
      const { contents, values } = await encodePack(items, redactor, this.#pacer);
      index.push([await this.#addBytes(contents), await this.#addBytes(values)]);
    }
    return this.#addPiece(Buffer.from(JSON.stringify(index)));
  }

  async #addBytes(bytes: Uint8Array): Promise<string[]> {
    const ids: string[] = [];
    for (const piece of cutBytes(bytes)) {
      ids.push(this.#addPiece(piece));
      if (this.#unsavedBytes > UNSAVED_BYTES) await this.#save();
      await this.#pacer.pause();
    }
    return ids;
  }

  #addPiece(piece: Uint8Array): string {
    const bytes = zstdCompressSync(piece, ZSTD);
    const id = hash("sha256", bytes);
    this.#pieces.set(id, bytes);
    this.#unsavedBytes += bytes.buffer.byteLength;
    return id;
  }

  /** A group becomes known only with or after its pieces, so a kill leaves at worst some that the next sweep deletes. */
  async #save(): Promise<void> {
    await this.#db.write(() => {
      let addedBytes = 0;
      for (const [id, bytes] of this.#pieces) if (this.#rows.put(id, bytes)) addedBytes += bytes.length;
      for (const [digest, id] of this.#groups) this.#db.run("REPLACE INTO known_groups VALUES (?, ?)", digest, id);
      this.#db.run("UPDATE head SET unswept_bytes = unswept_bytes + ?", addedBytes);
    });
    this.#pieces.clear();
    this.#groups.clear();
    this.#unsavedBytes = 0;
  }
}

/** Stores the items, and returns the ids of their groups. */
export const writeGroups = (db: Database, items: Item[], redaction: Redaction): Promise<string[]> =>
  new GroupWriter(db).write(items, redaction);

function readIndex(rows: ContentRows, id: string): Index | undefined {
  const bytes = rows.read(id);
  return bytes && JSON.parse(zstdDecompressSync(bytes).toString());
}

/** Lists the rows that a group takes, its index included. */
export const listPieces = (rows: ContentRows, id: string): string[] => [id, ...(readIndex(rows, id)?.flat(2) ?? [])];

/** Returns `undefined` if any piece is missing or damaged. */
export async function readPacks(rows: ContentRows, id: string, pacer: Pacer): Promise<Pack[] | undefined> {
  async function join(ids: string[]): Promise<Buffer | undefined> {
    const pieces: Uint8Array[] = [];
    for (const piece of ids) {
      const bytes = rows.read(piece);
      if (!bytes) return undefined;
      pieces.push(zstdDecompressSync(bytes));
      await pacer.pause();
    }
    return Buffer.concat(pieces);
  }
  const index = readIndex(rows, id);
  if (!index) return undefined;
  const packs: Pack[] = [];
  for (const [contentIds, valueIds] of index) {
    const [contents, values] = [await join(contentIds), await join(valueIds)];
    if (!contents || !values) return undefined;
    packs.push({ contents, values });
  }
  return packs;
}

/** Returns `undefined` if any piece is missing or damaged. */
export async function readGroup(rows: ContentRows, id: string, pacer: Pacer): Promise<Group | undefined> {
  const packs = await readPacks(rows, id, pacer);
  if (!packs) return undefined;
  const replies = packs.flatMap(decodePack).map(toReply);
  const bytes = packs.reduce((sum, { contents, values }) => sum + contents.length + values.length, 0);
  return { replies, bytes: bytes + replies.length * REPLY_BYTES };
}

// Keeps the large fields of records by content, so that calls which read the same files share one copy of them.
import { KB, MB } from "../../../base/bytes.ts";
import { Redactor } from "../../../base/secrets/redactor.ts";
import { ContentRows } from "../../../base/sqlite/content-store.ts";
import type { Database } from "../../../base/sqlite/database.ts";
import { clip } from "../../../base/text.ts";
import { emptyRecording, type RecordedReply, toBytes } from "../../../sandbox/effects/recording.ts";
import type { CallRecord } from "../../replay/record.ts";
import type { Seal } from "../seal.ts";
import { type Group, type Groups, listPieces, readGroup, writeGroups } from "./groups.ts";
import { type Extras, toItems } from "./items.ts";
import { RECORDS } from "./limits.ts";
import { Pacer } from "./pacer.ts";
import { findRecordsHolding, measureShares, type Owner, sweep } from "./sweep.ts";

type Fields = Partial<CallRecord> & Pick<CallRecord, "time"> & { replyExtras?: Extras };

/** A field with more JSON than this is stored by content. */
const INLINE_FIELD_CHARS = 4 * KB;
/** The replies that were loaded last are kept for a moment, since the next record likely has most of them. */
const CACHE = { bytes: 256 * MB, ms: 10_000 } as const;
const ALREADY_REDACTED = new Redactor([]);

interface ContentsOptions {
  seal: Seal;
  redactor(): Redactor;
}

/** All methods but `load` and `measureShares` need the lock of `Records.withContents`. */
export class RecordContents {
  readonly #db: Database;
  readonly #rows: ContentRows;
  readonly #options: ContentsOptions;
  /** The least recently used comes first. */
  readonly #cache = new Map<string, Group>();
  #cachedBytes = 0;
  #cacheTimer: NodeJS.Timeout | undefined;

  constructor(db: Database, options: ContentsOptions) {
    this.#db = db;
    this.#rows = new ContentRows(db);
    this.#options = options;
  }

  /** Stores the replies and the other large fields. Returns their groups, and the fields that are left. */
  async save({ heldBytes: _, answers, ...rest }: CallRecord): Promise<{ fields: Fields; groups: Groups }> {
    const redactor = this.#options.redactor();
    const key = await this.#db.write(() => this.#options.seal.deriveKey(JSON.stringify(redactor.listSecrets())));
    const { items, extras } = toItems(answers);
    const groups: Groups = { answers: await writeGroups(this.#db, items, { redactor, key }) };
    const fields: Record<string, unknown> = {};
    for (const [name, value] of Object.entries(redactor.json({ ...rest, replyExtras: extras }))) {
      const json = JSON.stringify(value) ?? "";
      if (json.length <= INLINE_FIELD_CHARS) fields[name] = value;
      else {
        groups[name] = await writeGroups(this.#db, [{ asked: name, content: Buffer.from(json) }], {
          redactor: ALREADY_REDACTED,
          key,
        });
        if (name === "input") fields.input = clip(json, INLINE_FIELD_CHARS);
      }
    }
    return { fields: fields as Fields, groups };
  }

  /**
   * Reverses `save`. A field that has lost any content is left empty, since part of a request's replies could give a
   * wrong one. Returns `undefined` if that field is one which no replay can do without, such as the input.
   */
  async load(fields: Fields, groups: Groups): Promise<CallRecord | undefined> {
    const pacer = new Pacer();
    const loaded: Record<string, unknown> = { ...fields };
    const empty: Record<string, unknown> = { ...emptyRecording(), replyExtras: [] };
    for (const [name, ids = []] of Object.entries(groups)) {
      const replies = await this.#loadReplies(ids, pacer);
      if (replies)
        loaded[name] = name === "answers" ? replies : JSON.parse(toBytes(replies[0]?.content ?? "").toString());
      else if (!(name in empty)) return undefined;
      else Object.assign(loaded, { [name]: empty[name], isPartial: true });
    }
    const { replyExtras = [], ...record } = loaded as unknown as CallRecord & Fields;
    for (const [index, extras] of replyExtras) {
      const reply = record.answers[index];
      if (reply) record.answers[index] = { ...reply, ...extras };
    }
    return record;
  }

  async #loadReplies(ids: string[], pacer: Pacer): Promise<RecordedReply[] | undefined> {
    const all: RecordedReply[] = [];
    let isWhole = true;
    for (const id of ids) {
      const group = this.#cache.get(id) ?? (await readGroup(this.#rows, id, pacer));
      if (group) this.#remember(id, group);
      else await this.#forgetDamaged(id);
      isWhole &&= group !== undefined;
      for (const reply of group?.replies ?? []) all.push(reply);
    }
    return isWhole ? all : undefined;
  }

  #remember(id: string, group: Group): void {
    if (!this.#cache.delete(id)) this.#cachedBytes += group.bytes;
    this.#cache.set(id, group);
    for (const [oldest, entry] of this.#cache) {
      if (this.#cachedBytes <= CACHE.bytes) break;
      this.#cache.delete(oldest);
      this.#cachedBytes -= entry.bytes;
    }
    this.#cacheTimer ??= setTimeout(() => {
      this.#cache.clear();
      this.#cachedBytes = 0;
    }, CACHE.ms).unref();
    this.#cacheTimer.refresh();
  }

  /** The next call that reads the same files then stores them again, which also repairs the older records. */
  async #forgetDamaged(id: string): Promise<void> {
    await this.#db.write(() => {
      for (const piece of listPieces(this.#rows, id)) if (!this.#rows.read(piece)) this.#rows.delete(piece);
      this.#db.run("DELETE FROM known_groups WHERE id = ?", id);
    });
  }

  get isSweepDue(): boolean {
    return (
      (this.#db.get<{ bytes: number }>("SELECT unswept_bytes AS bytes FROM head")?.bytes ?? 0) > RECORDS.unsweptBytes
    );
  }

  /** Drops the records whose content exceeds the limit, and deletes what no record needs. Returns the bytes freed. */
  sweep(limitBytes: number = RECORDS.contentBytes): Promise<number> {
    return sweep(this.#db, limitBytes);
  }

  findRecordsHolding(text: string): Promise<number[]> {
    return findRecordsHolding(this.#db, text);
  }

  measureShares(): Promise<(owner: Owner) => number> {
    return measureShares(this.#db);
  }
}

import { hash } from "node:crypto";
import type { Redactor } from "../../base/secrets/redactor.ts";
import { type Database, lockedTooLong } from "../../base/sqlite/database.ts";
import type { Locks } from "../../base/sqlite/locks.ts";
import { toJsonContent } from "../../sandbox/effects/recording.ts";
import type { CallRecord } from "../replay/record.ts";
import type { StoredReplay } from "../replay/report.ts";
import type { RecordContents } from "./recorded/contents.ts";
import type { Groups } from "./recorded/groups.ts";
import { findKind, RECORDS, type RecordKind } from "./recorded/limits.ts";
import type { Seal } from "./seal.ts";

export type RecordSummary = Pick<CallRecord, "tool" | "time" | "version" | "sourceHash" | "crashed" | "input"> & {
  id: number;
  /** It is equal for calls with the same input, replies and result. */
  fingerprint: string;
};

export type RecordCount = { plugin: string; tool: string; calls: number; bytes: number };

/** A record as its row holds it. The fields in `groups` are stored by content, and `fields` has the others. */
export interface PreparedRecord {
  fields: Partial<CallRecord> & Pick<CallRecord, "time">;
  groups?: Groups;
  kind: RecordKind;
  inputHash: string;
}

type Row = { id: number; record: string; groups: string | null };

interface RecordsOptions {
  locks: Locks;
  seal: Seal;
  redactor(): Redactor;
}

export const isLarge = ({ heldBytes = 0 }: CallRecord): boolean => heldBytes > RECORDS.inlineBytes;

const hashInput = ({ input }: CallRecord): string => hash("sha1", JSON.stringify(input));

/** Prepares a record that is not `isLarge`. */
export function prepareInline(record: CallRecord): PreparedRecord {
  const { heldBytes: _, ...fields } = record;
  fields.answers = record.answers.map((reply) =>
    reply.content instanceof Uint8Array ? { ...reply, content: toJsonContent(reply.content) } : reply,
  );
  return { fields, kind: findKind(record), inputHash: hashInput(record) };
}

function summarize({ id, record, groups }: Row): RecordSummary {
  const {
    tool,
    time,
    version,
    sourceHash,
    crashed,
    input,
    answers = [],
    stored,
    result,
    isPartial,
  } = JSON.parse(record) as CallRecord;
  const byContent: Groups = JSON.parse(groups ?? "{}");
  const compared = [
    [input, answers.map(({ asked, value, content, error }) => [asked, value, content, error]), stored, result],
    [byContent.input, byContent.answers, byContent.stored, byContent.result],
    // Two calls may have differed in just the replies that are missing.
    isPartial && id,
  ];
  return { id, tool, time, version, sourceHash, crashed, input, fingerprint: hash("sha1", JSON.stringify(compared)) };
}

/** Recorded calls, and the results of replaying them. Call the synchronous methods that write inside a transaction. */
export class Records {
  readonly #db: Database;
  readonly #options: RecordsOptions;
  #contents: Promise<RecordContents> | undefined;

  constructor(db: Database, options: RecordsOptions) {
    this.#db = db;
    this.#options = options;
  }

  /** It is loaded on first use, since most runs of rho make no large call. */
  #openContents(): Promise<RecordContents> {
    this.#contents ??= import("./recorded/contents.ts").then(
      ({ RecordContents }) => new RecordContents(this.#db, this.#options),
    );
    return this.#contents;
  }

  /**
   * Runs `work` while no other process adds or sweeps content. Content is written before the row that refers to it, so
   * a sweep in between would delete it.
   */
  async withContents<T>(work: (contents: RecordContents) => Promise<T>): Promise<T> {
    const signal = AbortSignal.timeout(RECORDS.lockMs);
    using _lock = await this.#options.locks.take("recorded content", signal).catch((error) => {
      throw signal.aborted ? lockedTooLong(this.#db.file) : error;
    });
    return await work(await this.#openContents());
  }

  /** Stores a large record's content. Call this inside `withContents`, and `add` the result before leaving it. */
  async prepareLarge(contents: RecordContents, record: CallRecord): Promise<PreparedRecord> {
    return { ...(await contents.save(record)), kind: findKind(record), inputHash: hashInput(record) };
  }

  add(plugin: string, tool: string, records: PreparedRecord[]): void {
    const [clearedAt, redactor] = [this.clearedAt(plugin), this.#options.redactor()];
    const sql =
      "INSERT INTO records (plugin, tool, kind, input_hash, bytes, record, groups) VALUES (?, ?, ?, ?, ?, ?, ?)";
    for (const { fields, groups, kind, inputHash } of records) {
      if (fields.time <= clearedAt) continue;
      const [json, ids] = [JSON.stringify(redactor.json(fields)), groups ? JSON.stringify(groups) : null];
      this.#db.run(sql, plugin, tool, kind, inputHash, Buffer.byteLength(json) + (ids?.length ?? 0), json, ids);
    }
    // Repeated inputs are dropped first, so that a loop of one call doesn't push out the others. Of crashes with the
    // same input, only the newest is kept.
    const { success, failure, crash } = RECORDS.kept;
    this.#db.run(
      `DELETE FROM records WHERE id IN (
         SELECT id FROM (
           SELECT id, kind, repeat, row_number() OVER (PARTITION BY kind ORDER BY repeat, id DESC) AS place
           FROM (
             SELECT id, kind, row_number() OVER (PARTITION BY kind, input_hash ORDER BY id DESC) AS repeat
             FROM records WHERE plugin = ? AND tool = ?))
         WHERE CASE kind
           WHEN 'crash' THEN repeat > 1 OR place > ${crash} WHEN 'failure' THEN place > ${failure}
           ELSE place > ${success} END)`,
      plugin,
      tool,
    );
  }

  /** Oldest first. An input that is stored by content is given as the start of its JSON text. */
  list(plugin: string): RecordSummary[] {
    return this.#db
      .all<Row>("SELECT id, record, groups FROM records WHERE plugin = ? ORDER BY id", plugin)
      .map(summarize)
      .sort((a, b) => a.time - b.time);
  }

  /** Returns `undefined` if the record is gone. Records may share their replies, so don't change one. */
  async load(id: number): Promise<CallRecord | undefined> {
    const find = (): Row | undefined => this.#db.get<Row>("SELECT id, record, groups FROM records WHERE id = ?", id);
    const row = find();
    if (!row?.groups) return row && JSON.parse(row.record);
    const record = await (await this.#openContents()).load(JSON.parse(row.record), JSON.parse(row.groups));
    return find() && record;
  }

  /** Returns a text that changes whenever a record of one of these plugins is added or deleted. */
  mark(plugins: string[]): string {
    const sql = "SELECT count(*), max(id) FROM records WHERE plugin IN (SELECT value FROM json_each(?))";
    return Object.values(this.#db.get<object>(sql, JSON.stringify(plugins)) ?? {}).join();
  }

  /** Content that several tools share is divided among them, so that the sizes add up to what is stored. */
  async counts(): Promise<RecordCount[]> {
    const sql = "SELECT plugin, tool, count(*) AS calls, sum(bytes) AS bytes FROM records GROUP BY plugin, tool";
    const counts = this.#db.all<RecordCount>(sql).map((row) => ({ ...row }));
    if (!this.#db.get("SELECT 1 FROM contents LIMIT 1")) return counts;
    const findShare = await (await this.#openContents()).measureShares();
    return counts.map((count) => ({ ...count, bytes: count.bytes + findShare(count) }));
  }

  delete(ids: number[]): void {
    for (const id of ids) this.#db.run("DELETE FROM records WHERE id = ?", id);
  }

  /** Also deletes replay reports, crashes and logs, since they quote the calls. */
  clear(plugin: string | undefined): void {
    for (const table of ["records", "replays", "crashes", "logs"]) {
      this.#db.run(`DELETE FROM ${table} WHERE ?1 IS NULL OR plugin = ?1`, plugin ?? null);
    }
    this.#db.run("REPLACE INTO clearings VALUES (?, ?)", plugin ?? "", Date.now());
  }

  /** When the plugin's calls were last cleared, or 0. Older records that are still in memory aren't written. */
  clearedAt(plugin: string): number {
    // A time in the future comes from a clock that was set back since, and must not stop recording.
    const sql = "SELECT max(time) AS time FROM clearings WHERE plugin IN ('', ?) AND time <= ?";
    return this.#db.get<{ time: number | null }>(sql, plugin, Date.now())?.time ?? 0;
  }

  findReplay(sourceHash: string): StoredReplay | undefined {
    const row = this.#db.get<{ replay: string }>("SELECT replay FROM replays WHERE source_hash = ?", sourceHash);
    return row && JSON.parse(row.replay);
  }

  putReplay(plugin: string, sourceHash: string, replayed: StoredReplay): void {
    const clearedAt = this.clearedAt(plugin);
    if ([...replayed.findings, ...replayed.crashes].some(({ time }) => time <= clearedAt)) return;
    const json = JSON.stringify(this.#options.redactor().json(replayed));
    this.#db.run("REPLACE INTO replays VALUES (?, ?, ?)", sourceHash, plugin, json);
  }
}

import { hash } from "node:crypto";
import { MB } from "../../base/bytes.ts";
import type { Redactor } from "../../base/secrets/redactor.ts";
import type { Database } from "../../base/sqlite/database.ts";
import type { CallRecord } from "../replay/record.ts";
import type { StoredReplay } from "../replay/report.ts";

export const RECORDS = {
  /** The most successful calls, crashes and bytes that are kept for each tool. */
  calls: 50,
  crashes: 10,
  toolBytes: 16 * MB,
  /** The most bytes for one call: its input, its output, and all that it read and wrote. */
  callBytes: MB,
} as const;

export type RecordSummary = Pick<CallRecord, "tool" | "time" | "version" | "sourceHash" | "crashed" | "input"> & {
  id: number;
  /** It is equal for calls with the same input, replies and result. */
  fingerprint: string;
};

export type RecordCount = { plugin: string; tool: string; calls: number; bytes: number };

/** Recorded calls, and the results of replaying them. Call the methods that write inside a transaction. */
export class Records {
  readonly #db: Database;
  readonly #redactor: () => Redactor;

  constructor(db: Database, redactor: () => Redactor) {
    this.#db = db;
    this.#redactor = redactor;
  }

  add(plugin: string, tool: string, records: CallRecord[]): void {
    const [clearedAt, redactor] = [this.clearedAt(plugin), this.#redactor()];
    for (const record of records.filter(({ time }) => time > clearedAt)) {
      const json = JSON.stringify(redactor.json(record));
      const inputHash = hash("sha1", JSON.stringify(record.input));
      const row = [plugin, tool, Number(record.crashed), inputHash, json.length, json];
      this.#db.run("INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?)", ...row);
    }
    // Repeated inputs are dropped first, so that a loop of one call doesn't push out the others. Of crashes with the
    // same input, only the newest is kept.
    this.#db.run(
      `DELETE FROM records WHERE id IN (
         SELECT id FROM (
           SELECT id, crashed, repeat, row_number() OVER kept AS place, sum(bytes) OVER kept AS total
           FROM (
             SELECT id, crashed, bytes, row_number() OVER (PARTITION BY crashed, input_hash ORDER BY id DESC) AS repeat
             FROM records WHERE plugin = ? AND tool = ?)
           WINDOW kept AS (PARTITION BY crashed ORDER BY repeat, id DESC))
         WHERE total > ${RECORDS.toolBytes} OR iif(crashed, repeat > 1 OR place > ${RECORDS.crashes}, place > ${RECORDS.calls}))`,
      plugin,
      tool,
    );
  }

  /** Oldest first. */
  list(plugin: string): RecordSummary[] {
    const sql = "SELECT id, record FROM records WHERE plugin = ? ORDER BY id";
    return this.#db.all<{ id: number; record: string }>(sql, plugin).map(({ id, record }) => {
      const { tool, time, version, sourceHash, crashed, input, answers, stored, result } = JSON.parse(record);
      const fingerprint = hash("sha1", JSON.stringify([input, answers, stored, result]));
      return { id, tool, time, version, sourceHash, crashed, input, fingerprint };
    });
  }

  /** Returns `undefined` if the record is gone. Records may share their replies, so don't change one. */
  async load(id: number): Promise<CallRecord | undefined> {
    const row = this.#db.get<{ record: string }>("SELECT record FROM records WHERE id = ?", id);
    return row && JSON.parse(row.record);
  }

  counts(): RecordCount[] {
    const sql = "SELECT plugin, tool, count(*) AS calls, sum(bytes) AS bytes FROM records GROUP BY plugin, tool";
    return this.#db.all<RecordCount>(sql).map((row) => ({ ...row }));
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
    const json = JSON.stringify(this.#redactor().json(replayed));
    this.#db.run("REPLACE INTO replays VALUES (?, ?, ?)", sourceHash, plugin, json);
  }
}

import type { Database } from "../../base/sqlite/database.ts";
import type { LogLevel } from "../../sandbox/protocol.ts";
import type { Crash } from "../events.ts";
import type { CallRecord } from "../replay/record.ts";
import type { Head } from "./head.ts";
import { RECORDS, type Records } from "./records.ts";
import { watchWrites } from "./writes.ts";

const LOG_LINES_KEPT = 1000;
const CRASHES_KEPT = 10;
const DURATIONS_KEPT = 100;
const FLUSH_MS = 250;

export interface LogLine {
  time: number;
  version: string;
  level: LogLevel;
  text: string;
}

export interface Usage {
  calls: number;
  failures: number;
  crashes: number;
  /** The number of calls that were too large to record. */
  unrecorded: number;
  /** The durations of the latest calls. */
  durationsMs: number[];
}

const noUsage = (): Usage => ({ calls: 0, failures: 0, crashes: 0, unrecorded: 0, durationsMs: [] });

interface Batch {
  lines: LogLine[];
  tools: Map<string, { usage: Usage; records: { input: string; record: CallRecord }[] }>;
}

function pushBounded<T>(list: T[], item: T, most: number): void {
  if (list.push(item) > most) list.shift();
}

interface JournalOwner {
  readonly head: Head;
  records: Records;
  onFailure(task: string, error: unknown): void;
}

/**
 * Stores plugins' logs, call counts, crashes and recorded calls. Each is bounded. All but crashes are written in
 * batches, so that no call waits for the disk.
 */
export class Journal {
  readonly #db: Database;
  readonly #store: JournalOwner;
  #batches = new Map<string, Batch>();
  #timer: NodeJS.Timeout | undefined;
  #writing: Promise<void> = Promise.resolve();

  constructor(db: Database, store: JournalOwner) {
    this.#db = db;
    this.#store = store;
  }

  #batch(plugin: string): Batch {
    // The timer keeps the process alive, so a program that never closes rho still gets its last batch written.
    this.#timer ??= setTimeout(() => this.flush(), FLUSH_MS);
    const batch = this.#batches.get(plugin) ?? { lines: [], tools: new Map() };
    this.#batches.set(plugin, batch);
    return batch;
  }

  log(plugin: string, line: LogLine): void {
    pushBounded(this.#batch(plugin).lines, line, LOG_LINES_KEPT);
  }

  /** Counts one call of a tool. `record` is null for a call that was too large to record. */
  count(
    plugin: string,
    tool: string,
    call: { ok: boolean; crashed: boolean; durationMs: number; record?: CallRecord | null },
  ): void {
    const { tools } = this.#batch(plugin);
    const entry = tools.get(tool) ?? { usage: noUsage(), records: [] };
    tools.set(tool, entry);
    const { usage, records } = entry;
    usage.calls++;
    if (!call.ok) usage.failures++;
    if (call.crashed) usage.crashes++;
    if (call.record === null) usage.unrecorded++;
    pushBounded(usage.durationsMs, Math.round(call.durationMs * 100) / 100, DURATIONS_KEPT);
    if (!call.record) return;
    // As in `Records.add`, an older call with the same input is dropped before any other.
    const input = JSON.stringify(call.record.input);
    if (records.length >= RECORDS.calls) {
      const repeat = records.findIndex((kept) => kept.input === input);
      records.splice(Math.max(0, repeat), 1);
    }
    records.push({ input, record: call.record });
  }

  /** Stores what is still in memory. Never rejects. */
  flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const batches = this.#batches;
    if (batches.size === 0) return this.#writing;
    this.#batches = new Map();
    const write = (): void => {
      for (const [plugin, batch] of batches) this.#write(plugin, batch);
    };
    this.#writing = this.#writing
      .then(() => this.#db.write(write))
      .catch((error) => this.#store.onFailure("keeping logs and recorded calls", error));
    return this.#writing;
  }

  #write(plugin: string, { lines, tools }: Batch): void {
    const { head } = this.#store;
    const clearedAt = this.#store.records.clearedAt(plugin);
    for (const line of lines.filter(({ time }) => time > clearedAt)) {
      this.#db.run("INSERT INTO logs (plugin, line) VALUES (?, ?)", plugin, JSON.stringify(head.redactor.json(line)));
    }
    if (lines.length > 0) this.#trim("logs", plugin, LOG_LINES_KEPT);
    const stored = this.usage(plugin);
    for (const [tool, { usage, records }] of tools) {
      const sum = stored.get(tool) ?? noUsage();
      for (const key of ["calls", "failures", "crashes", "unrecorded"] as const) sum[key] += usage[key];
      sum.durationsMs = [...sum.durationsMs, ...usage.durationsMs].slice(-DURATIONS_KEPT);
      this.#db.run("REPLACE INTO usage VALUES (?, ?, ?)", plugin, tool, JSON.stringify(sum));
      const calls = records.map(({ record }) => record);
      if (head.recording && calls.length > 0) this.#store.records.add(plugin, tool, calls);
    }
  }

  #trim(table: "logs" | "crashes", plugin: string, kept: number): void {
    const oldest = `SELECT id FROM ${table} WHERE plugin = ?1 ORDER BY id DESC LIMIT 1 OFFSET ${kept}`;
    this.#db.run(`DELETE FROM ${table} WHERE plugin = ?1 AND id <= (${oldest})`, plugin);
  }

  /** Call this inside the transaction that counts the crash against its build. */
  addCrash(crash: Crash): void {
    const json = JSON.stringify(this.#store.head.redactor.json(crash));
    this.#db.run("INSERT INTO crashes (plugin, crash) VALUES (?, ?)", crash.plugin, json);
    this.#trim("crashes", crash.plugin, CRASHES_KEPT);
  }

  /** Newest first. */
  crashes(plugin: string): Crash[] {
    const sql = "SELECT crash FROM crashes WHERE plugin = ? ORDER BY id DESC";
    return this.#db.all<{ crash: string }>(sql, plugin).map(({ crash }) => JSON.parse(crash));
  }

  crashedPlugins(): Set<string> {
    const rows = this.#db.all<{ plugin: string }>("SELECT DISTINCT plugin FROM crashes");
    return new Set(rows.map(({ plugin }) => plugin));
  }

  #logsAfter(plugin: string, id: number): { id: number; line: string }[] {
    return this.#db.all("SELECT id, line FROM logs WHERE plugin = ? AND id > ? ORDER BY id", plugin, id);
  }

  /** Oldest first. */
  read(plugin: string): LogLine[] {
    return this.#logsAfter(plugin, 0).map(({ line }) => JSON.parse(line));
  }

  /** Yields the stored lines, and then each new one that any process stores, until `signal` aborts. */
  async *follow(plugin: string, signal: AbortSignal): AsyncGenerator<LogLine> {
    let after = 0;
    for await (const _ of watchWrites(this.#db, signal)) {
      for (const { id, line } of this.#logsAfter(plugin, after)) {
        after = id;
        yield JSON.parse(line);
      }
    }
  }

  /** The plugin's call counts, by tool. */
  usage(plugin: string): Map<string, Usage> {
    const sql = "SELECT tool, usage FROM usage WHERE plugin = ? ORDER BY tool";
    const rows = this.#db.all<{ tool: string; usage: string }>(sql, plugin);
    return new Map(rows.map(({ tool, usage }) => [tool, JSON.parse(usage)]));
  }

  /** Deletes the rows that contain the text, and returns whether there were any. Call this in a transaction. */
  deleteContaining(text: string): boolean {
    const columns = { logs: "line", crashes: "crash", records: "record", replays: "replay" };
    const escaped = JSON.stringify(text).slice(1, -1);
    return Object.entries(columns)
      .map(([table, column]) => this.#db.run(`DELETE FROM ${table} WHERE instr(${column}, ?)`, escaped))
      .some((rows) => rows > 0);
  }
}

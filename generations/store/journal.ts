import { MB } from "../../base/bytes.ts";
import type { Database } from "../../base/sqlite/database.ts";
import type { LogLevel } from "../../sandbox/protocol.ts";
import type { Crash } from "../events.ts";
import type { CallRecord } from "../replay/record.ts";
import type { Head } from "./head.ts";
import type { RecordContents } from "./recorded/contents.ts";
import { RecordQueue } from "./recorded/queue.ts";
import { isLarge, type PreparedRecord, prepareInline, type Records } from "./records.ts";
import { watchWrites } from "./writes.ts";

const LOG_LINES_KEPT = 1000;
const CRASHES_KEPT = 10;
const DURATIONS_KEPT = 100;
const FLUSH_MS = 250;
/** Records that take this much memory are written at once, and a large call waits while this much is being written. */
const UNWRITTEN_BYTES = 64 * MB;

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
  /** The durations of the latest calls. */
  durationsMs: number[];
}

const noUsage = (): Usage => ({ calls: 0, failures: 0, crashes: 0, durationsMs: [] });

interface Batch {
  lines: LogLine[];
  tools: Map<string, { usage: Usage; records: RecordQueue }>;
}

type Prepared = Map<CallRecord, PreparedRecord>;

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
  /** The memory that records take: those in `#batches`, and those that are being written. */
  readonly #heldBytes = { batched: 0, writing: 0 };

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

  /** Counts one call of a tool. Await the result, or a loop of large calls could outrun the disk and fill the memory. */
  count(
    plugin: string,
    tool: string,
    call: { ok: boolean; crashed: boolean; durationMs: number; record?: CallRecord },
  ): Promise<void> | undefined {
    const { tools } = this.#batch(plugin);
    const entry = tools.get(tool) ?? { usage: noUsage(), records: new RecordQueue() };
    tools.set(tool, entry);
    const { usage, records } = entry;
    usage.calls++;
    if (!call.ok) usage.failures++;
    if (call.crashed) usage.crashes++;
    pushBounded(usage.durationsMs, Math.round(call.durationMs * 100) / 100, DURATIONS_KEPT);
    if (!call.record) return undefined;
    const held = this.#heldBytes;
    const backlog = held.writing > UNWRITTEN_BYTES && isLarge(call.record) ? this.#writing : undefined;
    held.batched += records.add(call.record);
    if (held.batched > UNWRITTEN_BYTES) void this.flush();
    return backlog;
  }

  /** Stores what is still in memory. Never rejects. */
  flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const batches = this.#batches;
    if (batches.size === 0) return this.#writing;
    this.#batches = new Map();
    const held = this.#heldBytes;
    const bytes = held.batched;
    [held.batched, held.writing] = [0, held.writing + bytes];
    this.#writing = this.#writing
      .then(() => this.#writeAll(batches))
      .catch((error) => this.#store.onFailure("keeping logs and recorded calls", error))
      .finally(() => (held.writing -= bytes));
    return this.#writing;
  }

  async #writeAll(batches: Map<string, Batch>): Promise<void> {
    const prepared: Prepared = new Map();
    const writeRows = (): Promise<void> =>
      this.#db
        .write(() => {
          for (const [plugin, batch] of batches) this.#write(plugin, batch, prepared);
        })
        .then(() => batches.clear());
    const large = [...batches].flatMap(([plugin, { tools }]) =>
      [...tools.values()].flatMap(({ records }) =>
        records
          .list()
          .filter(isLarge)
          .map((record) => ({ plugin, record })),
      ),
    );
    if (large.length === 0) return writeRows();
    const { records } = this.#store;
    const writeWithContents = async (contents: RecordContents): Promise<void> => {
      for (const { plugin, record } of large) {
        if (this.#store.head.recording && record.time > records.clearedAt(plugin))
          prepared.set(record, await records.prepareLarge(contents, record));
      }
      await writeRows();
      if (contents.isSweepDue) await contents.sweep();
    };
    try {
      await records.withContents(writeWithContents);
    } catch (error) {
      // The logs, the counts and the small records may fit where the content didn't.
      prepared.clear();
      await writeRows();
      throw error;
    }
  }

  #write(plugin: string, { lines, tools }: Batch, prepared: Prepared): void {
    const { head } = this.#store;
    const clearedAt = this.#store.records.clearedAt(plugin);
    for (const line of lines.filter(({ time }) => time > clearedAt)) {
      this.#db.run("INSERT INTO logs (plugin, line) VALUES (?, ?)", plugin, JSON.stringify(head.redactor.json(line)));
    }
    if (lines.length > 0) this.#trim("logs", plugin, LOG_LINES_KEPT);
    const stored = this.usage(plugin);
    for (const [tool, { usage, records }] of tools) {
      const sum = stored.get(tool) ?? noUsage();
      for (const key of ["calls", "failures", "crashes"] as const) sum[key] += usage[key];
      sum.durationsMs = [...sum.durationsMs, ...usage.durationsMs].slice(-DURATIONS_KEPT);
      this.#db.run("REPLACE INTO usage VALUES (?, ?, ?)", plugin, tool, JSON.stringify(sum));
      const calls = records
        .list()
        .flatMap((record) => (isLarge(record) ? (prepared.get(record) ?? []) : prepareInline(record)));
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

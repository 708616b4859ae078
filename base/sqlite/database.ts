import { statSync } from "node:fs";
import { dirname } from "node:path";
import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { cancelled } from "../abort.ts";
import { makeFolderDurably } from "../durable.ts";
import { errorCode, errorMessage, RhoError } from "../errors.ts";
import { succeeds } from "../fallback.ts";

const BUSY_LIMIT_MS = 30_000;
/** A large transaction would otherwise leave the write-ahead log at its size for as long as any process runs. */
const LOG_LIMIT_BYTES = 8 * 2 ** 20;

export interface WriteOptions {
  /** Waits for the disk, so that the transaction, and all before it, survives a power cut. */
  durable?: boolean;
}

const SQLITE = { error: 1, busy: 5, locked: 6, corrupt: 11, protocol: 15, notADatabase: 26 } as const;
/** SQLite's result codes PERM, READONLY, IOERR, FULL and CANTOPEN. */
const UNWRITABLE = new Set([3, 8, 10, 13, 14]);
const UNWRITABLE_ERRNO = /^E(ACCES|PERM|ROFS|NOSPC|DQUOT|NOTDIR|EXIST|NOENT)$/;

const sqliteCode = (error: unknown): number | undefined =>
  error instanceof Error && "errcode" in error ? Number(error.errcode) & 0xff : undefined;

export const isBusy = (error: unknown): boolean =>
  [SQLITE.busy, SQLITE.locked, SQLITE.protocol].some((code) => code === sqliteCode(error));

/** Waits a few milliseconds before a retry. The delay is random, so that two processes don't retry in step. */
export const backOff = (signal?: AbortSignal): Promise<void> => sleep(1 + Math.random() * 4, undefined, { signal });

export const damagedDatabase = (file: string, why: string): RhoError =>
  new RhoError("corrupt", {
    problem: `rho's state in ${dirname(file)} is damaged (${why}).`,
    remedy: `Restore ${file} from a backup, or move it away and approve your plugins again.`,
  });

export const lockedTooLong = (file: string): RhoError =>
  new RhoError("busy", {
    problem: `Another process is holding rho's state in ${dirname(file)}.`,
    remedy: "Try again. If it lasts, look for a rho process that was suspended.",
  });

/** Turns a failure of SQLite or of the disk into a RhoError with a remedy. Returns any other error unchanged. */
export function toStateError(error: unknown, file: string): unknown {
  const code = sqliteCode(error);
  const state = `rho's state in ${dirname(file)}`;
  if (isBusy(error)) return lockedTooLong(file);
  if (code === SQLITE.corrupt || code === SQLITE.notADatabase) return damagedDatabase(file, errorMessage(error));
  if (!UNWRITABLE.has(code ?? 0) && !UNWRITABLE_ERRNO.test(errorCode(error) ?? "")) return error;
  return new RhoError("state_unwritable", {
    problem: `${state} can't be written (${errorMessage(error)}), so nothing was changed.`,
    remedy: "Free some disk space or fix that folder's permissions, or set RHO_HOME to another folder.",
  });
}

/** One SQLite file. Its methods retry asynchronously, since waiting inside SQLite would block rho's timers. */
export class Database implements Disposable {
  readonly file: string;
  readonly #db: DatabaseSync;
  readonly #migrations: readonly string[];
  readonly #statements = new Map<string, StatementSync>();

  private constructor(file: string, migrations: readonly string[]) {
    this.file = file;
    this.#migrations = migrations;
    makeFolderDurably(dirname(file));
    this.#db = new DatabaseSync(file);
  }

  /** `migrations[n]` takes the format from version n to the next. */
  static async open(file: string, migrations: readonly string[]): Promise<Database> {
    let database: Database | undefined;
    try {
      database = new Database(file, migrations);
      await database.#migrate();
      return database;
    } catch (error) {
      database?.[Symbol.dispose]();
      throw toStateError(error, file);
    }
  }

  /** Throws for a newer format. Every transaction checks, as a newer rho may migrate the file while this one runs. */
  #version(): number {
    const known = this.#migrations.length;
    const found = Number(this.#statement("PRAGMA user_version").get()?.user_version);
    if (found <= known) return found;
    throw new RhoError("newer_format", {
      problem: `${this.file} was written by a newer rho: its format is ${found}, and this one knows ${known}.`,
      remedy: "Upgrade rho. The file was left as it is.",
    });
  }

  async #migrate(): Promise<void> {
    const known = this.#migrations.length;
    const found = await this.#retryWhileBusy(() => {
      const version = this.#version();
      if (version === 0) this.#db.exec("PRAGMA auto_vacuum = INCREMENTAL");
      this.#db.exec(
        `PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA secure_delete = FAST;
         PRAGMA journal_size_limit = ${LOG_LIMIT_BYTES}`,
      );
      return version;
    });
    if (found === known) return;
    try {
      await this.write(() => {
        for (const migration of this.#migrations.slice(this.#version())) this.#db.exec(migration);
        this.#db.exec(`PRAGMA user_version = ${known}`);
      });
    } catch (error) {
      if (error instanceof RhoError) throw error;
      throw new RhoError("migration_failed", {
        problem: `${this.file} can't be brought from format ${found} to ${known} (${errorMessage(error)}), and was left as it is.`,
        remedy: "Use the rho that wrote it, or move it away and approve your plugins again.",
      });
    }
  }

  async #retryWhileBusy<T>(attempt: () => T): Promise<T> {
    const deadline = performance.now() + BUSY_LIMIT_MS;
    for (;;) {
      try {
        return attempt();
      } catch (error) {
        if (!isBusy(error) || performance.now() > deadline) throw toStateError(error, this.file);
      }
      await backOff();
    }
  }

  #transaction<T>(begin: string, work: () => T): T {
    this.#requireOpen();
    this.#db.exec(begin);
    try {
      this.#version();
      const result = work();
      this.#db.exec("COMMIT");
      return result;
    } finally {
      if (this.#db.isTransaction) this.#db.exec("ROLLBACK");
    }
  }

  /** Runs `work`, which must be synchronous, in one transaction once this process may write. */
  write<T>(work: () => T, { durable = false }: WriteOptions = {}): Promise<T> {
    return this.#retryWhileBusy(() => {
      if (!durable) return this.#transaction("BEGIN IMMEDIATE", work);
      try {
        return this.#transaction("PRAGMA synchronous = FULL; BEGIN IMMEDIATE", work);
      } finally {
        if (this.#db.isOpen) this.#db.exec("PRAGMA synchronous = NORMAL");
      }
    });
  }

  /** The size on disk, with the write-ahead log. */
  bytes(): number {
    const fileSize = (file: string): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0;
    return fileSize(this.file) + fileSize(`${this.file}-wal`);
  }

  /** Gives free pages and the write-ahead log back to the file system. */
  async shrink(): Promise<void> {
    await this.write(() => this.all("PRAGMA incremental_vacuum"));
    await this.#emptyLog();
  }

  /** Writes the file anew, so that nothing that was deleted is left in a free page, a page's gaps or the log. */
  async eraseDeleted(): Promise<void> {
    await this.#retryWhileBusy(() => {
      this.#requireOpen();
      this.#db.exec("VACUUM");
    });
    await this.#emptyLog();
  }

  /** Empties the write-ahead log, waiting until no other process is reading from it. */
  #emptyLog(): Promise<void> {
    return this.#retryWhileBusy(() => {
      this.#requireOpen();
      const { busy } = this.#statement("PRAGMA wal_checkpoint(TRUNCATE)").get() ?? {};
      // This pragma returns a `busy` column instead of throwing, so the error is made here for `#retryWhileBusy`.
      if (busy) throw Object.assign(new Error("database is locked"), { errcode: SQLITE.busy });
    });
  }

  /** Whether another connection is in the middle of a write. It is also true if the check itself fails. */
  isBeingWritten(): boolean {
    return !succeeds(() => this.#db.exec("BEGIN IMMEDIATE; ROLLBACK"));
  }

  /** Keeps every other process out until this one closes the file. Returns false if another has it open. */
  seize(): boolean {
    try {
      this.#db.exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT");
      return true;
    } catch (error) {
      if (isBusy(error)) return false;
      throw toStateError(error, this.file);
    }
  }

  /** Runs several reads against one snapshot of the database. */
  read<T>(work: () => T): T {
    this.#requireOpen();
    return this.#db.isTransaction ? work() : this.#transaction("BEGIN", work);
  }

  #requireOpen(): void {
    if (!this.#db.isOpen) throw cancelled("rho is closed.");
  }

  #statement(sql: string): StatementSync {
    const statement = this.#statements.get(sql) ?? this.#db.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  #use<T>(sql: string, use: (statement: StatementSync) => T): T {
    this.#requireOpen();
    try {
      return use(this.#statement(sql));
    } catch (error) {
      if (sqliteCode(error) !== SQLITE.error) throw toStateError(error, this.file);
      // A table is gone, or JSON doesn't parse: that is damage, unless a newer rho has migrated the file.
      this.#version();
      throw damagedDatabase(this.file, errorMessage(error));
    }
  }

  get<Row>(sql: string, ...values: SQLInputValue[]): Row | undefined {
    return this.#use(sql, (statement) => statement.get(...values)) as Row | undefined;
  }

  all<Row>(sql: string, ...values: SQLInputValue[]): Row[] {
    return this.#use(sql, (statement) => statement.all(...values)) as Row[];
  }

  /** Returns how many rows it changed. */
  run(sql: string, ...values: SQLInputValue[]): number {
    return Number(this.#use(sql, (statement) => statement.run(...values)).changes);
  }

  [Symbol.dispose](): void {
    if (this.#db.isOpen) this.#db.close();
  }
}

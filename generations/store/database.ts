import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, messageOf, RhoError } from "../../kernel/errors.ts";
import { MIGRATIONS } from "./schema.ts";

const BUSY_LIMIT_MS = 30_000;

const SQLITE = { busy: 5, locked: 6, corrupt: 11, protocol: 15, notADatabase: 26 } as const;
/** PERM, READONLY, IOERR, FULL and CANTOPEN. */
const UNWRITABLE = new Set([3, 8, 10, 13, 14]);

const sqliteCode = (error: unknown): number | undefined =>
  error instanceof Error && "errcode" in error ? Number(error.errcode) & 0xff : undefined;

export const isBusy = (error: unknown): boolean =>
  [SQLITE.busy, SQLITE.locked, SQLITE.protocol].some((code) => code === sqliteCode(error));

/** Waits a few milliseconds, and not the same few as another process. */
export const backOff = (signal?: AbortSignal): Promise<void> => sleep(1 + Math.random() * 4, undefined, { signal });

/** Gives a failure of SQLite or of the disk a code and a remedy. */
export function explain(error: unknown, file: string): unknown {
  const code = sqliteCode(error);
  const said = `rho's state in ${dirname(file)}`;
  if (isBusy(error)) {
    const remedy = "Try again. If it lasts, look for a rho process that was suspended.";
    return new RhoError("busy", { problem: `Another process is holding ${said}.`, remedy });
  }
  if (code === SQLITE.corrupt || code === SQLITE.notADatabase) {
    const remedy = `Restore ${file} from a backup, or move it away and approve your plugins again.`;
    return new RhoError("corrupt", { problem: `${said} is damaged (${messageOf(error)}).`, remedy });
  }
  if (!UNWRITABLE.has(code ?? 0) && !/^E(ACCES|PERM|ROFS|NOSPC|DQUOT|NOTDIR|EXIST|NOENT)$/.test(codeOf(error) ?? "")) {
    return error;
  }
  return new RhoError("state_unwritable", {
    problem: `${said} can't be written (${messageOf(error)}), so nothing was changed.`,
    remedy: "Free some disk space or mend that folder's permissions, or set RHO_HOME to another folder.",
  });
}

/** One project's SQLite file. It never waits inside SQLite: the host has deadlines to enforce meanwhile. */
export class Database implements Disposable {
  readonly file: string;
  readonly #db: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();

  private constructor(file: string) {
    this.file = file;
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    this.#db = new DatabaseSync(file);
  }

  /** `migrations[n]` takes the format from version n to the next. */
  static async open(file: string, migrations: readonly string[] = MIGRATIONS): Promise<Database> {
    let database: Database | undefined;
    try {
      database = new Database(file);
      await database.#migrate(migrations);
      return database;
    } catch (error) {
      database?.[Symbol.dispose]();
      throw explain(error, file);
    }
  }

  async #migrate(migrations: readonly string[]): Promise<void> {
    const version = (): number => {
      const found = Number(this.#db.prepare("PRAGMA user_version").get()?.user_version);
      if (found <= migrations.length) return found;
      throw new RhoError("newer_format", {
        problem: `${this.file} was written by a newer rho: its format is ${found}, and this one knows ${migrations.length}.`,
        remedy: "Upgrade rho. The file was left as it is.",
      });
    };
    const isCurrent = await this.#patiently(() => {
      const found = version();
      if (found === 0) this.#db.exec("PRAGMA auto_vacuum = INCREMENTAL");
      this.#db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST");
      return found === migrations.length;
    });
    if (isCurrent) return;
    await this.write(() => {
      for (const migration of migrations.slice(version())) this.#db.exec(migration);
      this.#db.exec(`PRAGMA user_version = ${migrations.length}`);
    });
  }

  async #patiently<T>(attempt: () => T): Promise<T> {
    const deadline = performance.now() + BUSY_LIMIT_MS;
    for (;;) {
      try {
        return attempt();
      } catch (error) {
        if (!isBusy(error) || performance.now() > deadline) throw explain(error, this.file);
      }
      await backOff();
    }
  }

  #transaction<T>(begin: string, work: () => T): T {
    this.#db.exec(begin);
    try {
      const result = work();
      this.#db.exec("COMMIT");
      return result;
    } finally {
      if (this.#db.isTransaction) this.#db.exec("ROLLBACK");
    }
  }

  /** Runs `work` in one transaction, once this process may write. It must not await. */
  write<T>(work: () => T): Promise<T> {
    return this.#patiently(() => this.#transaction("BEGIN IMMEDIATE", work));
  }

  /** Keeps every other process out until this one closes the file. False if another has it open. */
  seize(): boolean {
    try {
      this.#db.exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT");
      return true;
    } catch (error) {
      if (isBusy(error)) return false;
      throw explain(error, this.file);
    }
  }

  /** Runs several reads against one moment. */
  read<T>(work: () => T): T {
    return this.#db.isTransaction ? work() : this.#transaction("BEGIN", work);
  }

  #use<T>(sql: string, use: (statement: StatementSync) => T): T {
    if (!this.#db.isOpen) throw new RhoError("cancelled", { problem: "rho is closed." });
    try {
      const statement = this.#statements.get(sql) ?? this.#db.prepare(sql);
      this.#statements.set(sql, statement);
      return use(statement);
    } catch (error) {
      throw explain(error, this.file);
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

// Runs one connection's statements. A guest can't tell when it has dropped a statement, so it holds no handle to one:
// each request carries its SQL, and the compiled statements are only a cache.
import type { SQLInputValue, StatementSync } from "node:sqlite";
import { KB } from "../../base/bytes.ts";
import { keepNewest } from "../../base/recent.ts";
import { type Batch, STATEMENT_OPTIONS } from "./messages.ts";

const CACHED_STATEMENTS = 200;
const BATCH_BYTES = 512 * KB;
const RETURN_ARRAYS = 1 << STATEMENT_OPTIONS.indexOf("returnArrays");

/** A result that the guest has yet to take all of. */
interface Cursor {
  rows: Iterator<unknown>;
  /** The iterator of Node's doesn't keep its statement from being collected. */
  statement: StatementSync;
  /** Returns the statement to the cache. */
  release?(): void;
  columns?: string[];
  /** An error that came after the rows of the last batch. The guest gets it when it asks for the next. */
  failure?: { error: unknown };
}

/** Returns roughly how many bytes the row adds. */
function appendRow(values: unknown[], row: unknown[]): number {
  let bytes = 8 * row.length;
  for (const value of row) {
    values.push(value);
    if (value && typeof value !== "number") bytes += (value as { length?: number }).length ?? 0;
  }
  return bytes;
}

/** `all` and `iterate` always read arrays, and must find the statement that `prepare` compiled all the same. */
const toKey = (sql: string, options: number): string => `${options & ~RETURN_ARRAYS} ${sql}`;

/** A statement is named by its SQL and its options, as the bits of `STATEMENT_OPTIONS`. */
export class Statements {
  readonly #compile: (sql: string) => StatementSync;
  readonly #cache = new Map<string, StatementSync>();
  readonly #cursors = new Map<number, Cursor>();
  #lastCursor = 0;

  constructor(compile: (sql: string) => StatementSync) {
    this.#compile = compile;
  }

  get hasCursors(): boolean {
    return this.#cursors.size > 0;
  }

  #create(sql: string, options: number): StatementSync {
    const statement = this.#compile(sql);
    const [readBigInts, , bareNames, unknownNames] = STATEMENT_OPTIONS.map((_, at) => !!(options & (1 << at)));
    statement.setReadBigInts(readBigInts === true);
    statement.setAllowBareNamedParameters(bareNames === true);
    statement.setAllowUnknownNamedParameters(unknownNames === true);
    return statement;
  }

  /** A statement is out of the cache while it runs, because a user's function may run the same SQL meanwhile. */
  #borrow(sql: string, options: number): Pick<Cursor, "statement"> & { release(): void } {
    const key = toKey(sql, options);
    const statement = this.#cache.get(key) ?? this.#create(sql, options);
    this.#cache.delete(key);
    statement.setReturnArrays((options & RETURN_ARRAYS) !== 0);
    return { statement, release: () => keepNewest(this.#cache, key, statement, CACHED_STATEMENTS) };
  }

  #use<T>(sql: string, options: number, work: (statement: StatementSync) => T): T {
    const { statement, release } = this.#borrow(sql, options);
    try {
      return work(statement);
    } finally {
      release();
    }
  }

  /** Compiles the statement afresh, to report its errors. Returns the part of `sql` that it consists of. */
  prepare(sql: string, options: number): string {
    this.#cache.delete(toKey(sql, options));
    return this.#use(sql, options, (statement) => statement.sourceSQL);
  }

  run(sql: string, options: number, parameters: SQLInputValue[]): unknown {
    return this.#use(sql, options, (statement) => statement.run(...parameters));
  }

  get(sql: string, options: number, parameters: SQLInputValue[]): unknown {
    return this.#use(sql, options, (statement) => statement.get(...parameters));
  }

  columns(sql: string): unknown {
    return this.#create(sql, 0).columns();
  }

  /** `iterate` binds the parameters without running the statement. */
  expand(sql: string, options: number, parameters: SQLInputValue[]): string {
    const statement = this.#create(sql, options);
    statement.iterate(...parameters).return?.();
    return statement.expandedSQL;
  }

  all(sql: string, options: number, parameters: SQLInputValue[]): Batch {
    const cursor = this.#use(sql, options | RETURN_ARRAYS, (statement) => {
      let rows = statement.all(...parameters);
      // Node counts the columns before SQLite recompiles a statement whose table another connection has changed.
      const isStale = rows.length > 0 && rows[0]?.length !== statement.columns().length;
      if (isStale && !/\breturning\b/i.test(sql)) rows = statement.all(...parameters);
      return { statement, rows: rows.values() };
    });
    this.#cursors.set(++this.#lastCursor, cursor);
    return this.next(this.#lastCursor, Number.POSITIVE_INFINITY);
  }

  iterate(sql: string, options: number, parameters: SQLInputValue[]): Batch {
    const borrowed = this.#borrow(sql, options | RETURN_ARRAYS);
    const rows = borrowed.statement.iterate(...parameters);
    this.#cursors.set(++this.#lastCursor, { ...borrowed, rows });
    return { values: [], rowCount: 0, columns: [], cursor: this.#lastCursor };
  }

  /** Returns up to `count` more rows, and fewer if they are large. */
  next(id: number, count: number): Batch {
    const cursor = this.#cursors.get(id);
    const values: unknown[] = [];
    if (!cursor) return { values, rowCount: 0, columns: [] };
    this.#cursors.delete(id); // A user's function must not step or stop the statement that is calling it.
    let [rowCount, isDone] = [0, false];
    try {
      if (cursor.failure) throw cursor.failure.error;
      for (let bytes = 0; rowCount < count && bytes < BATCH_BYTES; rowCount++) {
        const { done, value } = cursor.rows.next();
        isDone = done === true;
        if (isDone) break;
        bytes += appendRow(values, value as unknown[]);
      }
    } catch (error) {
      cursor.failure = { error };
    }
    this.#cursors.set(id, cursor);
    if (cursor.failure && rowCount === 0) {
      this.stop(id);
      throw cursor.failure.error;
    }
    // The names are read after the first step, at which SQLite recompiles a statement whose table has changed.
    if (rowCount > 0) cursor.columns ??= cursor.statement.columns().map(({ name }) => name);
    if (isDone) this.stop(id);
    return { values, rowCount, columns: cursor.columns ?? [], cursor: isDone ? undefined : id };
  }

  clearCache(): void {
    this.#cache.clear();
  }

  stopAll(): void {
    for (const id of this.#cursors.keys()) this.stop(id);
  }

  stop(id: number): void {
    const cursor = this.#cursors.get(id);
    this.#cursors.delete(id);
    cursor?.rows.return?.();
    cursor?.release?.();
  }
}

import { keepNewest } from "../../../../base/recent.ts";
import { invalidType } from "./location.ts";
import type { StatementSync } from "./statement.ts";

interface Database {
  prepare(sql: string): StatementSync;
}

/** Runs SQL that is written as a tagged template, with each `${value}` bound as a parameter. */
export class SQLTagStore {
  readonly db: Database;
  readonly capacity: number;
  readonly #statements = new Map<string, StatementSync>();

  constructor(db: Database, capacity: number) {
    this.db = db;
    this.capacity = capacity;
  }

  get size(): number {
    return this.#statements.size;
  }

  #prepare(strings: unknown): StatementSync {
    if (!Array.isArray(strings)) throw invalidType("First argument must be an array of strings (template literal).");
    const sql = strings.join("?");
    // Preparing costs no request for SQL that has compiled before, and it fails if the database has been closed.
    const statement = this.db.prepare(sql);
    keepNewest(this.#statements, sql, statement, this.capacity);
    return statement;
  }

  // The empty object keeps a first value that is an object from being read as named parameters.
  all(strings: unknown, ...values: unknown[]): unknown[] {
    return this.#prepare(strings).all({}, ...values);
  }

  get(strings: unknown, ...values: unknown[]): unknown {
    return this.#prepare(strings).get({}, ...values);
  }

  iterate(strings: unknown, ...values: unknown[]): Iterator<unknown> {
    return this.#prepare(strings).iterate({}, ...values);
  }

  run(strings: unknown, ...values: unknown[]): object {
    return this.#prepare(strings).run({}, ...values);
  }

  clear(): void {
    this.#statements.clear();
  }
}

import { join } from "node:path";
import { mapSplit, type Split, type Window } from "../../agent/models/price.ts";
import { errorCode, RhoError } from "../../base/errors.ts";
import { Database } from "../../base/sqlite/database.ts";
import type { Amounts } from "./limits.ts";

export const LEDGER_FILE = "usage.db";

/** Append to this list; never change an entry. */
const MIGRATIONS = [
  `CREATE TABLE spending (
     day TEXT NOT NULL, model TEXT NOT NULL, subscription INTEGER NOT NULL,
     requests INTEGER NOT NULL, unpriced INTEGER NOT NULL,
     input_tokens REAL NOT NULL, output_tokens REAL NOT NULL,
     cache_read_tokens REAL NOT NULL, cache_write_tokens REAL NOT NULL,
     input_usd REAL NOT NULL, output_usd REAL NOT NULL, cache_read_usd REAL NOT NULL, cache_write_usd REAL NOT NULL,
     PRIMARY KEY (day, model, subscription)
   ) STRICT;
   CREATE TABLE reservations (
     id TEXT PRIMARY KEY, day TEXT NOT NULL, model TEXT NOT NULL, subscription INTEGER NOT NULL,
     tokens REAL NOT NULL, usd REAL NOT NULL
   ) STRICT;
   CREATE TABLE windows (
     subscription TEXT NOT NULL, name TEXT NOT NULL,
     used_percent REAL NOT NULL, minutes REAL, resets_at REAL, seen_at INTEGER NOT NULL,
     PRIMARY KEY (subscription, name)
   ) STRICT;`,
];

const COLUMNS = { input: "input", output: "output", cacheRead: "cache_read", cacheWrite: "cache_write" } as const;
const KINDS = Object.keys(COLUMNS) as (keyof Split)[];
const listColumns = (unit: keyof Amounts): string[] => KINDS.map((kind) => `${COLUMNS[kind]}_${unit}`);
const ADDED = ["unpriced", ...listColumns("tokens"), ...listColumns("usd")];

/** The key under which spending is added up. */
export interface Account {
  /** YYYY-MM-DD, in the machine's time zone. */
  day: string;
  model: string;
  subscription: boolean;
}

export interface Reservation extends Account, Amounts {
  id: string;
}

/** `usd` is absent for a model with no price. */
export interface Charge {
  tokens: Split;
  usd?: Split;
}

export interface Spending extends Account, Required<Charge> {
  requests: number;
  /** How many of the requests had no price, and so add nothing to `usd`. */
  unpriced: number;
}

export interface Unsettled extends Account, Amounts {
  requests: number;
}

export interface SeenWindow extends Window {
  subscription: string;
  seenAt: number;
}

const toAccount = ({ day, model, subscription }: Account): Account => ({ day, model, subscription: !!subscription });

export const formatDay = (date: Date): string =>
  [date.getFullYear(), date.getMonth() + 1, date.getDate()].map((part) => String(part).padStart(2, "0")).join("-");

/**
 * What every process and project under one RHO_HOME has spent. A reservation counts against its day from before the
 * request is sent. If its process is killed, it needs no clean-up: it just stays part of that day's spending.
 */
export class Ledger implements Disposable {
  readonly #db: Database;

  private constructor(db: Database) {
    this.#db = db;
  }

  static async open(home: string): Promise<Ledger> {
    const file = join(home, LEDGER_FILE);
    return new Ledger(await Database.open(file, MIGRATIONS).catch((error) => Ledger.#fail(error, file)));
  }

  static #fail(error: unknown, file: string): never {
    if (errorCode(error) !== "corrupt") throw error;
    throw new RhoError("corrupt", {
      problem: `${file}, the record of what models have cost, is damaged.`,
      remedy: "Restore it from a backup, or move it away: today's spending then counts from nothing.",
    });
  }

  #write<T>(work: () => T): Promise<T> {
    return this.#db.write(work).catch((error) => Ledger.#fail(error, this.#db.file));
  }

  totals(day: string): { spent: Amounts; held: Amounts } {
    const sum = (table: string, tokens: string, usd: string): Amounts =>
      this.#db.get(`SELECT total(${tokens}) tokens, total(${usd}) usd FROM ${table} WHERE day = ?`, day) as Amounts;
    return this.#db.read(() => ({
      spent: sum("spending", listColumns("tokens").join(" + "), listColumns("usd").join(" + ")),
      held: sum("reservations", "tokens", "usd"),
    }));
  }

  /** Runs `decide` and stores its reservation in one transaction, so that no other process spends in between. */
  reserve(decide: () => Reservation): Promise<void> {
    return this.#write(() => {
      const { id, day, model, subscription, tokens, usd } = decide();
      this.#db.run("INSERT INTO reservations VALUES (?, ?, ?, ?, ?, ?)", id, day, model, +subscription, tokens, usd);
    });
  }

  /** Replaces a reservation with its charge. Without a charge, the request was never sent. */
  settle({ id, day, model, subscription }: Reservation, charge?: Charge): Promise<void> {
    return this.#write(() => {
      this.#db.run("DELETE FROM reservations WHERE id = ?", id);
      if (!charge) return;
      this.#db.run(
        `INSERT INTO spending (day, model, subscription, requests, ${ADDED}) VALUES (?, ?, ?, 1, ${ADDED.map(() => "?")})
         ON CONFLICT DO UPDATE SET requests = requests + 1, ${ADDED.map((name) => `${name} = ${name} + excluded.${name}`)}`,
        ...[day, model, +subscription, charge.usd ? 0 : 1],
        ...KINDS.map((kind) => charge.tokens[kind]),
        ...KINDS.map((kind) => charge.usd?.[kind] ?? 0),
      );
    });
  }

  noteWindows(subscription: string, windows: Window[], seenAt: number): Promise<void> {
    return this.#write(() => {
      this.#db.run("DELETE FROM windows WHERE subscription = ?", subscription);
      for (const { name, usedPercent, minutes, resetsAt } of windows) {
        const values = [subscription, name, usedPercent, minutes, resetsAt, seenAt];
        this.#db.run("INSERT INTO windows VALUES (?, ?, ?, ?, ?, ?)", ...values);
      }
    });
  }

  /** Reports the spending from `day` on, oldest first. */
  since(day: string): { spending: Spending[]; unsettled: Unsettled[]; windows: SeenWindow[] } {
    const db = this.#db;
    const order = "day, model, subscription";
    type Row = Spending & Record<`${(typeof COLUMNS)[keyof Split]}_${keyof Amounts}`, number>;
    return db.read(() => ({
      spending: db.all<Row>(`SELECT * FROM spending WHERE day >= ? ORDER BY ${order}`, day).map((row) => ({
        ...toAccount(row),
        requests: row.requests,
        unpriced: row.unpriced,
        tokens: mapSplit((kind) => row[`${COLUMNS[kind]}_tokens`]),
        usd: mapSplit((kind) => row[`${COLUMNS[kind]}_usd`]),
      })),
      unsettled: db
        .all<Unsettled>(
          `SELECT ${order}, count(*) requests, total(tokens) tokens, total(usd) usd
           FROM reservations WHERE day >= ? GROUP BY ${order} ORDER BY ${order}`,
          day,
        )
        .map((row) => ({ ...row, ...toAccount(row) })),
      windows: db.all<SeenWindow>(
        `SELECT subscription, name, used_percent usedPercent, minutes, resets_at resetsAt, seen_at seenAt
         FROM windows ORDER BY subscription, name`,
      ),
    }));
  }

  [Symbol.dispose](): void {
    this.#db[Symbol.dispose]();
  }
}

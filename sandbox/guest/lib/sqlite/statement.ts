import { type Batch, STATEMENT_OPTIONS, type StatementOptions } from "../../../sqlite/messages.ts";
import { invalidState, type Link, type OpenCursor } from "./link.ts";
import { invalidType } from "./location.ts";

/** An iterator takes this many rows one by one, since a loop may stop early, and the next row may be slow to find. */
const SINGLE_ROWS = 16;
const ALL_ROWS = Number.MAX_SAFE_INTEGER;

/** Only this module's own code can pass it to a constructor. */
export const INTERNAL: unique symbol = Symbol();

export function requireInternal(key: unknown): void {
  if (key !== INTERNAL) throw Object.assign(new Error("Illegal constructor"), { code: "ERR_ILLEGAL_CONSTRUCTOR" });
}

function toRows({ values, rowCount, columns }: Batch, asArrays: boolean): unknown[] {
  const width = values.length / rowCount;
  const names = columns.slice(0, width);
  const toObject = (start: number): unknown => {
    // `Object.create(null)` would make a hash table for each row, which is larger, and slower to fill and to read.
    const row: Record<string, unknown> = Object.setPrototypeOf({}, null);
    for (let at = 0; at < names.length; at++) row[names[at] as string] = values[start + at];
    return row;
  };
  const rows: unknown[] = [];
  for (let start = 0; start < values.length; start += width)
    rows.push(asArrays ? values.slice(start, start + width) : toObject(start));
  return rows;
}

class RowIterator extends Iterator<unknown> implements OpenCursor {
  readonly #link: Link;
  readonly #start: () => number | undefined;
  readonly #asArrays: boolean;
  #cursor: number | undefined;
  #rows: unknown[] = [];
  #taken = 0;
  #fetched = 0;
  /** What `next` throws, once the rows before it have been taken. */
  #failure: { error: unknown } | undefined;

  /** `start` binds the statement, and returns a cursor. */
  constructor(link: Link, start: () => number | undefined, asArrays: boolean) {
    super();
    this.#link = link;
    this.#start = start;
    this.#cursor = start();
    this.#asArrays = asArrays;
    link.cursors.add(this);
  }

  #fetch(count: number): void {
    const cursor = this.#cursor;
    this.#cursor = undefined;
    this.#link.cursors.delete(this);
    try {
      const { reopens } = this.#link;
      let batch = this.#link.request<Batch>("next", cursor, count);
      // The first step found that the statement writes. The cursor went with the connection that couldn't.
      if (this.#link.reopens !== reopens) batch = this.#link.request<Batch>("next", this.#start(), count);
      this.#rows = this.#rows.slice(this.#taken).concat(toRows(batch, this.#asArrays));
      [this.#cursor, this.#taken, this.#fetched] = [batch.cursor, 0, this.#fetched + batch.rowCount];
      if (batch.cursor !== undefined) this.#link.cursors.add(this);
    } catch (error) {
      this.#failure = { error };
    }
  }

  override next(): IteratorResult<unknown> {
    if (this.#taken === this.#rows.length && this.#cursor !== undefined)
      this.#fetch(this.#fetched < SINGLE_ROWS ? 1 : this.#fetched >> 1);
    if (this.#taken < this.#rows.length)
      return { __proto__: null, done: false, value: this.#rows[this.#taken++] } as never;
    if (this.#failure) throw this.#failure.error;
    return { __proto__: null, done: true, value: null } as never;
  }

  override return(): IteratorResult<unknown> {
    if (this.#cursor !== undefined) this.#link.request("stop", this.#cursor);
    this.#end(undefined);
    return this.next();
  }

  #end(failure: { error: unknown } | undefined): void {
    [this.#cursor, this.#rows, this.#taken, this.#failure] = [undefined, [], 0, failure];
    this.#link.cursors.delete(this);
  }

  drain(): void {
    while (this.#cursor !== undefined) this.#fetch(ALL_ROWS);
  }

  abandon(): void {
    this.#end({ error: invalidState("statement has been finalized") });
  }

  /** Its statement is about to run again. */
  invalidate(): void {
    if (this.#cursor === undefined) return;
    this.return();
    this.#end({
      error: invalidState(
        "iterator was invalidated by calling get(), all(), run(), or iterate() on the backing statement",
      ),
    });
  }
}

export class StatementSync {
  declare readonly sourceSQL: string;
  declare readonly expandedSQL: string;
  readonly #getLink: () => Link;
  readonly #sql: string;
  readonly #options: StatementOptions;
  #optionBits = 0;
  #parameters: unknown[] = [];
  #iterator: RowIterator | undefined;

  /** `getLink` throws once the database has been closed. */
  constructor(key: typeof INTERNAL, getLink: () => Link, sql: string, options: StatementOptions) {
    requireInternal(key);
    this.#getLink = getLink;
    this.#sql = sql;
    this.#options = options;
    this.#set("readBigInts", options.readBigInts);
    const source = getLink().compile(sql, this.#optionBits);
    const expand = (): string => getLink().request("expand", sql, this.#optionBits, this.#parameters);
    Object.defineProperties(this, {
      sourceSQL: { enumerable: true, get: () => getLink() && source },
      expandedSQL: { enumerable: true, get: expand },
    });
  }

  #set(option: keyof StatementOptions, value: unknown, name: string = option): void {
    this.#getLink();
    if (typeof value !== "boolean") throw invalidType(`The "${name}" argument must be a boolean.`);
    this.#options[option] = value;
    this.#optionBits = STATEMENT_OPTIONS.reduce((bits, one, at) => bits | (Number(this.#options[one]) << at), 0);
  }

  #begin(parameters: unknown[]): Link {
    const link = this.#getLink();
    this.#iterator?.invalidate();
    this.#iterator = undefined;
    this.#parameters = parameters;
    return link;
  }

  #execute<T>(operation: string, parameters: unknown[]): T {
    return this.#begin(parameters).request(operation, this.#sql, this.#optionBits, parameters);
  }

  all(...parameters: unknown[]): unknown[] {
    const { returnArrays } = this.#options;
    let batch = this.#execute<Batch>("all", parameters);
    const rows = toRows(batch, returnArrays);
    while (batch.cursor !== undefined) {
      batch = this.#getLink().request("next", batch.cursor, ALL_ROWS);
      for (const row of toRows(batch, returnArrays)) rows.push(row);
    }
    return rows;
  }

  get(...parameters: unknown[]): unknown {
    return this.#execute("get", parameters);
  }

  iterate(...parameters: unknown[]): Iterator<unknown> {
    const link = this.#begin(parameters);
    const start = (): number | undefined =>
      link.request<Batch>("iterate", this.#sql, this.#optionBits, parameters).cursor;
    this.#iterator = new RowIterator(link, start, this.#options.returnArrays);
    return this.#iterator;
  }

  run(...parameters: unknown[]): object {
    return { ...this.#execute<object>("run", parameters) };
  }

  columns(): unknown[] {
    return this.#getLink().request("columns", this.#sql);
  }

  setAllowBareNamedParameters(enabled: unknown): void {
    this.#set("allowBareNamedParameters", enabled);
  }

  setAllowUnknownNamedParameters(enabled: unknown): void {
    this.#set("allowUnknownNamedParameters", enabled, "enabled");
  }

  setReadBigInts(enabled: unknown): void {
    this.#set("readBigInts", enabled);
  }

  setReturnArrays(enabled: unknown): void {
    this.#set("returnArrays", enabled);
  }
}

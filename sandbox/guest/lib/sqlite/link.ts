// Carries one `DatabaseSync`'s requests to the engine that runs them: in the worker for a database in memory, and in a
// database process for a file. A connection to a file ends with each call, and when the file is opened for writing, so
// a link remembers what the plugin has set up, and connects again unnoticed.
import { type Callback, type ErrorReply, pack, RETURN, type Reply, unpack } from "../../../sqlite/messages.ts";
import { markExpected, whenCalled } from "../../bridge.ts";
import { FileConnection, listFileConnections, memory, nextConnectionId } from "./connections.ts";
import type { Location } from "./location.ts";

/** How often a request is repeated because another program has changed the file. */
const MAX_REOPENS = 50;
const MAX_KNOWN_STATEMENTS = 500;
const ERROR_TYPES: Record<string, ErrorConstructor> = { TypeError, RangeError };

/** False while the plugin loads, when it can't open a file. It may still create a `DatabaseSync` for later. */
let canOpenFiles = false;
whenCalled(() => {
  canOpenFiles = true;
});

export const invalidState = (message: string): Error =>
  Object.assign(new Error(message), { code: "ERR_INVALID_STATE" });

function toError({ name, message, ...fields }: ErrorReply): Error {
  const error = Object.assign(new (ERROR_TYPES[name] ?? Error)(message), fields);
  return /^(ERR_SQLITE_ERROR|denied|too_large)$/.test(fields.code ?? "") ? markExpected(error) : error;
}

/** A result that is still being read. */
export interface OpenCursor {
  /** Takes the remaining rows now, because the connection is about to be replaced. */
  drain(): void;
  /** The connection has ended. */
  abandon(): void;
}

export class Link {
  inTransaction = false;
  /** How often a request has had to go to a new connection. */
  reopens = 0;
  readonly cursors = new Set<OpenCursor>();
  /** The SQL that has compiled since the schema last changed, and the statement that each begins with. */
  readonly #compiled = new Map<string, string>();
  readonly #location: Location;
  readonly #options: string;
  readonly #readOnly: boolean;
  readonly #callbacks: Callback[] = [];
  /** The requests that set the connection up, by what each sets. */
  readonly #setUp = new Map<string, [operation: string, args: unknown[]]>();
  #memoryId: number | undefined;
  #file: FileConnection | undefined;
  /** What one of the plugin's functions threw, while SQLite unwinds. */
  #thrown: unknown;

  constructor(location: Location, options: { readOnly?: unknown }) {
    this.#location = location;
    this.#readOnly = options.readOnly === true || location.readOnly === true;
    this.#options = JSON.stringify(pack(location.readOnly ? { ...options, readOnly: true } : options));
    if (location.path === undefined) {
      this.#memoryId = nextConnectionId();
      this.#check(JSON.parse(memory.open(this.#memoryId, this.#options, location.sharedName)));
    } else if (canOpenFiles) this.#connect(false);
  }

  /** The file's real path, or null for a database in memory. */
  get path(): string | null {
    return this.#memoryId === undefined ? this.connection.opened.file : null;
  }

  /** Only for a database in a file. */
  get connection(): FileConnection {
    return this.#file ?? this.#connect(false);
  }

  #check(reply: Reply): void {
    if (reply.error) throw reply.error.code === "ERR_USER_FUNCTION" ? this.#thrown : toError(reply.error);
  }

  #connect(toWrite: boolean): FileConnection {
    const file = new FileConnection(this.#location.path ?? "", this.#readOnly, toWrite, this.#options, {
      beforeClose: () => {
        for (const cursor of this.cursors) cursor.drain();
      },
      closed: () => {
        for (const cursor of this.cursors) cursor.abandon();
        [this.#file, this.inTransaction] = [undefined, false];
        this.#compiled.clear();
      },
    });
    this.#check(file.firstReply);
    this.#file = file;
    for (const [operation, args] of [...this.#setUp.values()]) this.request(operation, ...args);
    return this.#file;
  }

  readonly #numberCallback = (callback: Callback): number => {
    if (!this.#callbacks.includes(callback)) this.#callbacks.push(callback);
    return this.#callbacks.indexOf(callback);
  };

  /** Runs the function that SQLite asks for, and returns the request that answers it. */
  #runCallback(id: number, [index, args]: NonNullable<Reply["callback"]>): string {
    try {
      const result = (this.#callbacks[index] as (...args: unknown[]) => unknown)(...(unpack(args) as unknown[]));
      return JSON.stringify([id, RETURN, false, pack(result)]);
    } catch (error) {
      this.#thrown = error;
      return JSON.stringify([id, RETURN, true]);
    }
  }

  #exchange(operation: string, args: unknown[]): Reply {
    const file = this.#memoryId === undefined ? this.connection : undefined;
    const id = file?.id ?? this.#memoryId ?? 0;
    const request = JSON.stringify([id, operation, ...(pack(args, this.#numberCallback) as unknown[])]);
    const answer = (callback: NonNullable<Reply["callback"]>): string => this.#runCallback(id, callback);
    return file ? file.exchange(request, answer) : memory.exchange(request, answer);
  }

  request<T>(operation: string, ...args: unknown[]): T {
    let reply = this.#exchange(operation, args);
    for (let attempt = 0; reply.reopen && attempt < MAX_REOPENS; attempt++) {
      const { connection } = this;
      // Once one connection writes, all the others to that file must follow it, to see what it writes.
      const sameFile = listFileConnections().filter((other) => other.opened.file === connection.opened.file);
      for (const one of reply.reopen === "write" ? sameFile : [connection]) one.close();
      this.#connect(reply.reopen === "write");
      this.reopens++;
      reply = this.#exchange(operation, args);
    }
    if (reply.reopen)
      reply.error ??= { name: "Error", message: "database is locked", code: "ERR_SQLITE_ERROR", errcode: 5 };
    const wasInTransaction = this.inTransaction;
    this.inTransaction = reply.inTransaction === true;
    // The end of a transaction may have been a rollback.
    if (reply.schemaChanged || wasInTransaction !== this.inTransaction) this.#compiled.clear();
    for (const [name, value] of (this.#file && reply.settings) || [])
      this.#setUp.set(`pragma ${name}`, ["exec", [`pragma ${name} = '${value.replaceAll("'", "''")}'`]]);
    this.#check(reply);
    return unpack(reply.value) as T;
  }

  /** Makes a request that lasts as long as the database is open. A later one with the same `key` replaces it. */
  setUp(key: string, operation: string, ...args: unknown[]): void {
    if (this.#memoryId !== undefined || canOpenFiles) this.request(operation, ...args);
    this.#compiled.clear();
    this.#setUp.delete(key);
    this.#setUp.set(key, [operation, args]);
  }

  /** Throws if the SQL doesn't compile. Returns its first statement. */
  compile(sql: string, options: number): string {
    if (this.#memoryId === undefined && !canOpenFiles) return sql;
    const source = this.#compiled.get(sql) ?? this.request<string>("prepare", sql, options);
    if (this.#compiled.size >= MAX_KNOWN_STATEMENTS) this.#compiled.clear();
    this.#compiled.set(sql, source);
    return source;
  }

  close(): void {
    if (this.#memoryId !== undefined) this.request("close");
    for (const cursor of this.cursors) cursor.abandon();
    this.#file?.close();
  }
}

// One of Node's own database connections, and the operations that a guest may ask of it.
import { DatabaseSync, type DatabaseSyncOptions, type Session } from "node:sqlite";
import { errorCode, errorMessage, RhoError } from "../../base/errors.ts";
import { Guard, noExtensions } from "./guard.ts";
import { type ErrorReply, pack, type Reply } from "./messages.ts";
import { Statements } from "./statements.ts";

/** What to open, and how. A guest never chooses this. */
export interface Target {
  /** A path or a URI. */
  location: string;
  readOnly?: boolean;
  /** What a write leads to, if `readOnly` is rho's choice and not the plugin's: a `reopen`, or this refusal. */
  onWrite?: "reopen" | { denied: string };
  /** How long to wait for another program's lock, if the plugin doesn't say. */
  timeoutMs?: number;
  /** Pragmas to run before the guest's first statement. */
  setUp?: string;
  /**
   * For a file that SQLite reads without locks: says whether another program has since `opened` it, so that there may
   * be newer data, or has `written` to it, so that what was just read can't be trusted.
   */
  findChange?(): "opened" | "written" | undefined;
  /** Whether a failure to open the side files can come from another program's creating or removing them just now. */
  mayRace?: boolean;
}

const SQLITE_READONLY = 8;
/** SQLITE_CANTOPEN, SQLITE_PROTOCOL, SQLITE_READONLY_RECOVERY and SQLITE_READONLY_CANTINIT. */
const RACE_CODES = new Set([14, 15, 264, 1288]);

const WRITTEN_MEANWHILE: ErrorReply = {
  name: "Error",
  message: "database is locked: another program wrote to it during this read. Try again.",
  code: "ERR_SQLITE_ERROR",
  errcode: 5,
  errstr: "database is locked",
};

/** SQLite reports "delete" for a file that it reads without locks, although the file is in WAL mode. */
const ASKS_FOR_WAL = /^\s*pragma\s+(main\.)?journal_mode\s*(=\s*['"]?wal['"]?\s*)?;?\s*$/i;

const STATEMENT_OPERATIONS = new Set(["prepare", "run", "get", "columns", "expand", "all", "iterate", "next", "stop"]);
const DATABASE_METHODS = new Set(["exec", "function", "aggregate", "applyChangeset", "enableDefensive", "serialize"]);
/** These would be lost, or would take a refusal for a conflict, on a connection that is read-only for now. */
const WRITERS_OPERATIONS = new Set(["createSession", "applyChangeset", "deserialize"]);
const SESSION_METHODS = new Set<unknown>(["changeset", "patchset", "close"]);

export function describeError(error: unknown): ErrorReply {
  const { name = "Error", errcode, errstr } = error as Partial<ErrorReply>;
  return { name, message: errorMessage(error), code: errorCode(error), errcode, errstr };
}

function callMethod(object: object, name: string, args: unknown[]): unknown {
  const method = (object as Record<string, unknown>)[name];
  if (typeof method !== "function") throw new TypeError(`${name} is not a function in Node ${process.version}.`);
  return method.apply(object, args);
}

export class Connection {
  readonly database: DatabaseSync;
  readonly #target: Target;
  readonly #guard: Guard;
  readonly #statements: Statements;
  readonly #sessions: Session[] = [];
  /** How many requests are under way. A user's function can make a request inside another. */
  #depth = 0;

  // Boundary: guest -> SQLite. Node checks the plugin's options. Only `allowExtension` would give it more authority.
  constructor(target: Target, given: DatabaseSyncOptions = {}) {
    if (!("setAuthorizer" in DatabaseSync.prototype)) {
      const problem = `Node ${process.version} can't confine SQL statements, so plugins can't use node:sqlite.`;
      throw new RhoError("denied", { problem, remedy: "Run rho with Node 24.10 or later." });
    }
    if (given.allowExtension === true) throw noExtensions();
    const { timeout = target.timeoutMs ?? 0, readOnly = false } = given;
    const options = { ...given, timeout, readOnly: target.readOnly || readOnly, open: true };
    const database = new DatabaseSync(target.location, options);
    this.database = database;
    this.#target = target;
    this.#guard = new Guard(target.onWrite === "reopen");
    this.#statements = new Statements((sql) =>
      database.prepare(target.findChange && ASKS_FOR_WAL.test(sql) ? "select 'wal' as journal_mode" : sql),
    );
    try {
      if (target.setUp) database.exec(target.setUp);
    } catch {
      // The file is not a database. Node reports that at the first statement, and so will this connection.
    }
    // A temporary table would be lost when the connection is replaced, so making one counts as a write.
    if (target.onWrite === "reopen") database.exec("pragma query_only = on");
    database.setAuthorizer(this.#guard.authorize);
  }

  /** Closing a connection inside one of its own statements would crash the process. */
  get isRunning(): boolean {
    return this.#depth > 0;
  }

  get #hasState(): boolean {
    return this.#guard.hasState || this.#sessions.length > 0;
  }

  handle(operation: string, args: unknown[]): Reply {
    const [guard, { onWrite, findChange, mayRace }] = [this.#guard, this.#target];
    if (onWrite === "reopen" && WRITERS_OPERATIONS.has(operation)) return { reopen: "write" };
    const canReopen = (): boolean => !this.isRunning && !this.#hasState && !this.#statements.hasCursors;
    const wasIdle = (findChange || mayRace) && canReopen() && !this.database.isTransaction;
    const outerFindings = guard.findings;
    guard.findings = {};
    const reply: Reply = {};
    this.#depth++;
    try {
      reply.value = pack(this.#perform(operation, args));
    } catch (error) {
      reply.error = describeError(guard.findings.refusal ?? error);
    } finally {
      this.#depth--;
    }
    const { needsWriter, schemaChanged, settings } = guard.findings;
    guard.findings = outerFindings;
    if (schemaChanged) this.#statements.clearCache();

    const errcode = reply.error?.errcode ?? 0;
    if (onWrite === "reopen" && (needsWriter || errcode === SQLITE_READONLY)) return { reopen: "write" };
    if (typeof onWrite === "object" && errcode === SQLITE_READONLY)
      reply.error = { name: "Error", code: "denied", message: onWrite.denied };
    const change = findChange?.();
    if (wasIdle && (change || (mayRace && RACE_CODES.has(errcode)))) return { reopen: "changed", error: reply.error };
    if (change === "written" && operation !== "stop") return { error: WRITTEN_MEANWHILE };
    if (this.#hasState) reply.hasState = true;
    if (this.database.isTransaction) reply.inTransaction = true;
    if (schemaChanged) reply.schemaChanged = true;
    if (settings) reply.settings = settings;
    return reply;
  }

  #withAuthorizer(authorizer: null, work: () => unknown): unknown {
    try {
      this.database.setAuthorizer(authorizer);
      return work();
    } finally {
      this.database.setAuthorizer(this.#guard.authorize);
    }
  }

  // Boundary: guest -> SQLite. The plugin picks the operation, so only listed ones are found. Node checks the arguments.
  #perform(operation: string, args: unknown[]): unknown {
    const { database } = this;
    const [first, second] = args;
    const runsSql = STATEMENT_OPERATIONS.has(operation) || operation === "exec";
    // SQLite would free what it is using if a callback changed more than this.
    if (this.#depth > 1 && (!runsSql || this.#guard.isAsking))
      throw new TypeError("A user-defined function may only run SQL on its database, and an authorizer not even that.");
    if (STATEMENT_OPERATIONS.has(operation)) return callMethod(this.#statements, operation, args);
    if (operation === "deserialize") {
      this.#statements.stopAll();
      this.#guard.findings.schemaChanged = true;
      this.#guard.hasState = true;
      // SQLite does this with an ATTACH of its own, which names no real file.
      return this.#withAuthorizer(null, () => callMethod(database, operation, args));
    }
    if (DATABASE_METHODS.has(operation)) return callMethod(database, operation, args);
    if (operation === "setAuthorizer") {
      // Setting an authorizer makes SQLite compile each statement again, and Node checks the argument.
      this.#withAuthorizer(first as null, () => undefined);
      this.#guard.next = first as null;
      return undefined;
    }
    if (operation === "limits") return { ...database.limits };
    if (operation === "setLimit" && Object.hasOwn({ ...database.limits }, String(first)))
      return void Object.assign(database.limits, { [String(first)]: second });
    if (operation === "createSession") return this.#sessions.push(callMethod(database, operation, args) as Session) - 1;
    const session = this.#sessions[Number(first)];
    if (operation === "session" && session && SESSION_METHODS.has(second))
      return callMethod(session, String(second), []);
    throw new TypeError("A database has no such operation.");
  }
}

// Answers a guest's requests with Node's own `node:sqlite`. It runs in the worker for databases in memory, and in a
// database process (main.ts) for files. It never runs in the host process.
import type { DatabaseSyncOptions } from "node:sqlite";
import { formatBytes } from "../../base/bytes.ts";
import { tooLarge } from "../../base/errors.ts";
import { Connection, describeError, type Target } from "./connection.ts";
import { SQLITE_MAX } from "./limits.ts";
import { type Callback, pack, type Reply, type Request, unpack } from "./messages.ts";

/** Sends the guest a reply that has a `callback`, and returns its answer: a request with the operation `RETURN`. */
export type CallGuest = (reply: string) => string;

/** Thrown through SQLite when the guest's function threw. The guest then throws its own error again. */
const CALLBACK_FAILED = Object.assign(new Error("A user's function failed."), { code: "ERR_USER_FUNCTION" });

const messageTooLarge = (): Error =>
  tooLarge(
    `A row may hold about ${formatBytes((SQLITE_MAX.messageChars / 4) * 3)} at most.`,
    "Read a large value in parts, with substr().",
  );

export class Engine {
  readonly connections = new Map<number, Connection>();
  readonly #callGuest: CallGuest;
  /** Whether one of the guest's functions has thrown during the innermost request. */
  #hasCallbackFailed = false;

  constructor(callGuest: CallGuest) {
    this.#callGuest = callGuest;
  }

  readonly #makeCallback =
    (id: number): Callback =>
    (...args: unknown[]) => {
      const text = JSON.stringify({ callback: [id, pack(args) as unknown[]] } satisfies Reply);
      if (text.length > SQLITE_MAX.messageChars) throw messageTooLarge();
      const [, , hasThrown, result]: Request = JSON.parse(this.#callGuest(text));
      if (!hasThrown) return unpack(result);
      this.#hasCallbackFailed = true;
      throw CALLBACK_FAILED;
    };

  #answer(work: () => Reply): string {
    try {
      const text = JSON.stringify(work());
      if (text.length > SQLITE_MAX.messageChars) throw messageTooLarge();
      return text;
    } catch (error) {
      return JSON.stringify({ error: describeError(error) } satisfies Reply);
    }
  }

  /** `options` is the JSON of the packed options that the plugin gave. */
  open(id: number, findTarget: () => Target, options: string): string {
    return this.#answer(() => {
      if (this.connections.has(id)) throw new TypeError("That connection is already open.");
      if (this.connections.size >= SQLITE_MAX.openDatabases)
        throw tooLarge(
          `A plugin may have ${SQLITE_MAX.openDatabases} databases open at once.`,
          "Close each when it is done.",
        );
      this.connections.set(id, new Connection(findTarget(), unpack(JSON.parse(options)) as DatabaseSyncOptions));
      return {};
    });
  }

  handle(request: string): string {
    return this.#answer(() => {
      const [id, operation, ...args]: Request = JSON.parse(request);
      const connection = this.connections.get(id);
      if (!connection) throw Object.assign(new Error("database is not open"), { code: "ERR_INVALID_STATE" });
      if (operation !== "close") return this.#perform(connection, operation, args);
      this.close(id);
      return {};
    });
  }

  /** Node forgets a function's error if SQLite calls any JavaScript as it unwinds, such as the guard's authorizer. */
  #perform(connection: Connection, operation: string, args: unknown[]): Reply {
    const outer = this.#hasCallbackFailed;
    this.#hasCallbackFailed = false;
    try {
      const reply = connection.handle(operation, unpack(args, this.#makeCallback) as unknown[]);
      // An iterator gives the rows that came before an error first.
      const isDeferred = operation === "next" && !reply.error;
      if (!this.#hasCallbackFailed || isDeferred) return reply;
      return { ...reply, value: undefined, error: describeError(CALLBACK_FAILED) };
    } finally {
      this.#hasCallbackFailed = outer;
    }
  }

  /** Rolls back the connection's open transaction, if it has one. */
  close(id: number): void {
    const connection = this.connections.get(id);
    if (connection?.isRunning) {
      const error = new Error("database cannot be closed while one of its statements is running");
      throw Object.assign(error, { code: "ERR_INVALID_STATE" });
    }
    this.connections.delete(id);
    connection?.database.close();
  }

  closeAll(): void {
    for (const id of this.connections.keys()) this.close(id);
  }
}

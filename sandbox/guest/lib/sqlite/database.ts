import { STATEMENT_OPTIONS, type StatementOptions } from "../../../sqlite/messages.ts";
import { performSync } from "../../bridge.ts";
import { keepAccumulatorsHere } from "./aggregate.ts";
import { invalidState, Link } from "./link.ts";
import { invalidType, type Location, parseLocation } from "./location.ts";
import { INTERNAL, requireInternal, StatementSync } from "./statement.ts";
import { SQLTagStore } from "./tag-store.ts";

type Options = Record<string, unknown>;

const DEFAULT_OPTIONS: StatementOptions = {
  readBigInts: false,
  returnArrays: false,
  allowBareNamedParameters: true,
  allowUnknownNamedParameters: false,
};
const DEFAULT_TAG_STORE_SIZE = 1000;
const DEFAULT_BACKUP_RATE = 100;

function requireOptions(options: unknown): Options {
  if (typeof options !== "object" || options === null) throw invalidType('The "options" argument must be an object.');
  return options as Options;
}

function readFlag(options: Options, name: string, fallback: boolean): boolean {
  const { [name]: value = fallback } = options;
  if (typeof value !== "boolean") throw invalidType(`The "options.${name}" argument must be a boolean.`);
  return value;
}

function readStatementOptions(options: Options, fallbacks: StatementOptions): StatementOptions {
  const read = { ...fallbacks };
  for (const name of STATEMENT_OPTIONS) read[name] = readFlag(options, name, fallbacks[name]);
  return read;
}

export class Session {
  readonly #request: (method: string) => unknown;

  constructor(key: typeof INTERNAL, request: (method: string) => unknown) {
    requireInternal(key);
    this.#request = request;
  }

  changeset(): unknown {
    return this.#request("changeset");
  }

  patchset(): unknown {
    return this.#request("patchset");
  }

  close(): void {
    this.#request("close");
  }

  [Symbol.dispose](): void {
    try {
      this.close();
    } catch {
      // It was closed already.
    }
  }
}

let getLink: (database: DatabaseSync) => Link;

export class DatabaseSync {
  declare readonly isOpen: boolean;
  declare readonly isTransaction: boolean;
  declare readonly limits: Record<string, number>;
  readonly #location: Location;
  readonly #options: Options;
  readonly #statementOptions: StatementOptions;
  #link: Link | undefined;

  static {
    getLink = (database) => database.#openLink;
  }

  constructor(path: unknown, options: unknown = {}) {
    this.#location = parseLocation(path);
    this.#options = { ...requireOptions(options) };
    this.#statementOptions = readStatementOptions(this.#options, DEFAULT_OPTIONS);
    readFlag(this.#options, "readOnly", false);
    Object.defineProperties(this, {
      isOpen: { enumerable: true, get: () => this.#link !== undefined },
      isTransaction: { enumerable: true, get: () => this.#openLink.inTransaction },
      limits: { enumerable: true, get: () => this.#readLimits() },
      [Symbol.for("sqlite-type")]: { enumerable: true, value: "node:sqlite" },
    });
    if (readFlag(this.#options, "open", true)) this.open();
  }

  get #openLink(): Link {
    if (!this.#link) throw invalidState("database is not open");
    return this.#link;
  }

  #readLimits(): object {
    const read = (): Options => this.#openLink.request("limits");
    const describe = (name: string): PropertyDescriptor => ({
      enumerable: true,
      get: () => read()[name],
      set: (value) => this.#openLink.setUp(`limit ${name}`, "setLimit", name, value),
    });
    return Object.defineProperties({}, Object.fromEntries(Object.keys(read()).map((name) => [name, describe(name)])));
  }

  open(): void {
    if (this.#link) throw invalidState("database is already open");
    this.#link = new Link(this.#location, this.#options);
  }

  close(): void {
    this.#openLink.close();
    this.#link = undefined;
  }

  [Symbol.dispose](): void {
    if (this.#link) this.close();
  }

  exec(sql: unknown): void {
    this.#openLink.request("exec", sql);
  }

  prepare(sql: unknown, options: unknown = {}): StatementSync {
    const link = this.#openLink;
    if (typeof sql !== "string") throw invalidType('The "sql" argument must be a string.');
    const requireOpen = (): Link => {
      if (this.#link !== link) throw invalidState("statement has been finalized");
      return link;
    };
    const statementOptions = readStatementOptions(requireOptions(options), this.#statementOptions);
    return new StatementSync(INTERNAL, requireOpen, sql, statementOptions);
  }

  createTagStore(maxSize: unknown): SQLTagStore {
    return this.#openLink && new SQLTagStore(this, typeof maxSize === "number" ? maxSize : DEFAULT_TAG_STORE_SIZE);
  }

  function(...args: unknown[]): void {
    const { length } = Object(args.at(-1));
    this.#openLink.setUp(`function ${String(args[0])} ${length}`, "function", ...args);
  }

  aggregate(name: unknown, options: Options): void {
    const { length } = Object(options?.step);
    this.#openLink.setUp(`aggregate ${String(name)} ${length}`, "aggregate", name, keepAccumulatorsHere(options));
  }

  setAuthorizer(callback: unknown): void {
    this.#openLink.setUp("authorizer", "setAuthorizer", callback);
  }

  enableDefensive(active: unknown): void {
    this.#openLink.setUp("defensive", "enableDefensive", active);
  }

  location(name: unknown = "main"): string | null {
    const link = this.#openLink;
    if (typeof name !== "string") throw invalidType('The "dbName" argument must be a string.');
    return name === "main" ? link.path : null;
  }

  serialize(...args: unknown[]): Uint8Array {
    return this.#openLink.request("serialize", ...args);
  }

  deserialize(...args: unknown[]): void {
    this.#openLink.request("deserialize", ...args);
  }

  createSession(...args: unknown[]): Session {
    const id = this.#openLink.request("createSession", ...args);
    return new Session(INTERNAL, (method) => this.#openLink.request("session", id, method));
  }

  applyChangeset(...args: unknown[]): boolean {
    return this.#openLink.request("applyChangeset", ...args);
  }

  /** The option `allowExtension` is refused, so these two fail as they do in Node without it. */
  enableLoadExtension(allow: unknown): void {
    if (typeof allow !== "boolean") throw invalidType('The "allow" argument must be a boolean.');
    if (allow) throw invalidState("Cannot enable extension loading because it was disabled at database creation.");
  }

  loadExtension(): void {
    throw invalidState(this.#link ? "extension loading is not allowed" : "database is not open");
  }
}

/** The copy is made in one step. `progress` is then told of the steps that Node would have taken. */
export function backup(database: unknown, destination: unknown, given: unknown = {}): Promise<number> {
  if (!(database instanceof DatabaseSync)) throw invalidType('The "sourceDb" argument must be an object.');
  const link = getLink(database);
  const { path } = parseLocation(destination);
  const { source = "main", target = "main", rate = DEFAULT_BACKUP_RATE, progress } = requireOptions(given);
  if (typeof rate !== "number" || !Number.isInteger(rate))
    throw invalidType('The "options.rate" argument must be an integer.');
  if (typeof source !== "string") throw invalidType('The "options.source" argument must be a string.');
  if (typeof target !== "string") throw invalidType('The "options.target" argument must be a string.');
  if (progress !== undefined && typeof progress !== "function")
    throw invalidType('The "options.progress" argument must be a function.');
  return Promise.try(() => {
    if (target !== "main") throw Object.assign(new Error(`unknown database ${target}`), { code: "ERR_SQLITE_ERROR" });
    const { page_count } = link.request<Options>("get", `pragma "${source.replaceAll('"', '""')}".page_count`, 0, []);
    const totalPages = Number(page_count);
    if (path !== undefined) {
      const image = link.path === null ? database.serialize(source) : undefined;
      const connection = image ? 0 : link.connection.id;
      performSync({ op: "sqlite.backup", connection, source, path }, image);
    }
    for (let remainingPages = totalPages - rate; progress && rate > 0 && remainingPages > 0; remainingPages -= rate)
      progress({ totalPages, remainingPages });
    return totalPages;
  });
}

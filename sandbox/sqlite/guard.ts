// Boundary: guest's SQL -> files and process. SQLite asks `Guard.authorize` about each action as it compiles a
// statement. That keeps a statement inside its own database, whether or not the process is also confined.
import { constants } from "node:sqlite";
import { denied, type RhoError } from "../../base/errors.ts";

const { SQLITE_OK, SQLITE_DENY, SQLITE_IGNORE, SQLITE_ATTACH, SQLITE_PRAGMA, SQLITE_FUNCTION } = constants;
const { SQLITE_TRANSACTION, SQLITE_SAVEPOINT, SQLITE_SELECT, SQLITE_READ, SQLITE_RECURSIVE } = constants;
const { SQLITE_INSERT, SQLITE_UPDATE, SQLITE_DELETE } = constants;

/** The actions after which every statement that compiled before still compiles. */
const KEEPS_SCHEMA = new Set([
  ...[SQLITE_SELECT, SQLITE_READ, SQLITE_RECURSIVE, SQLITE_FUNCTION, SQLITE_TRANSACTION, SQLITE_SAVEPOINT],
  ...[SQLITE_INSERT, SQLITE_UPDATE, SQLITE_DELETE],
]);

/** These name a folder or a file, or set something for every database in the process. */
const FORBIDDEN_PRAGMAS = /^(temp_store_directory|data_store_directory|lock_proxy_file|(hard|soft)_heap_limit)$/;
/** These only tune speed. A mapped file would count as the call's memory, and rho chooses where temporary data goes. */
const IGNORED_PRAGMAS = /^(mmap_size|temp_store)$/;
/** A connection that is read-only for now would answer these differently from one that can write. */
const WRITERS_PRAGMAS = /^(journal_mode|locking_mode|query_only|page_size|auto_vacuum|encoding|max_page_count)$/;
/** These belong to the connection, and not to the file. */
const SETTINGS = new Set([
  ...["analysis_limit", "automatic_index", "busy_timeout", "cache_size", "cache_spill", "case_sensitive_like"],
  ...["cell_size_check", "foreign_keys", "ignore_check_constraints", "journal_size_limit", "legacy_alter_table"],
  ...["query_only", "recursive_triggers", "reverse_unordered_selects", "secure_delete", "synchronous", "threads"],
  ...["trusted_schema", "wal_autocheckpoint", "full_column_names", "short_column_names", "count_changes"],
]);
/** `fts3_tokenizer` takes and gives the addresses of native code. */
const FORBIDDEN_FUNCTIONS = /^(load_extension|fts3_tokenizer)$/i;

export const noExtensions = (): RhoError =>
  denied(
    "A plugin may not load SQLite extensions.",
    "FTS5, JSON, R*Tree and the math functions are built in. Write others with db.function() or db.aggregate().",
  );

const anotherFile = (): RhoError =>
  denied(
    "A statement may not reach another file, as ATTACH and VACUUM INTO do.",
    "Open that file with its own DatabaseSync, or copy a database with backup() from node:sqlite.",
  );

/** What the guard noticed during one request. */
export interface Findings {
  refusal?: RhoError;
  needsWriter?: boolean;
  schemaChanged?: true;
  settings?: [name: string, value: string][];
}

type Name = string | null;

export class Guard {
  findings: Findings = {};
  /** Whether the connection has temporary tables or attached databases. */
  hasState = false;
  /** The plugin's own authorizer, which is asked about whatever the guard allows. */
  next: ((action: number, ...names: Name[]) => number) | null = null;
  /** Whether `next` is running. */
  isAsking = false;
  readonly #becomesWriter: boolean;

  /** `becomesWriter` is for a read-only connection that the guest will replace as soon as it needs to write. */
  constructor(becomesWriter: boolean) {
    this.#becomesWriter = becomesWriter;
  }

  readonly authorize = (action: number, first: Name, second: Name, database: Name, trigger: Name): number => {
    const verdict = this.#check(action, first, second);
    if (verdict !== SQLITE_OK) return verdict;
    if (!KEEPS_SCHEMA.has(action)) this.findings.schemaChanged = true;
    if (action === SQLITE_INSERT && database === "temp") this.hasState = true;
    this.isAsking = true;
    try {
      return this.next ? this.next(action, first, second, database, trigger) : SQLITE_OK;
    } finally {
      this.isAsking = false;
    }
  };

  #check(action: number, first: Name, second: Name): number {
    if (action === SQLITE_PRAGMA && second !== null) return this.#checkPragma(String(first).toLowerCase(), second);
    if (action === SQLITE_FUNCTION && FORBIDDEN_FUNCTIONS.test(String(second))) return this.#refuse(noExtensions());
    if (action === SQLITE_ATTACH) {
      // A name that isn't a literal arrives as null. VACUUM attaches "", which is a temporary database.
      if (first !== "" && first !== ":memory:") return this.#refuse(anotherFile());
      this.hasState = true;
    }
    const startsState = action === SQLITE_ATTACH || action === SQLITE_TRANSACTION || action === SQLITE_SAVEPOINT;
    return startsState ? this.#requireWriter() : SQLITE_OK;
  }

  #checkPragma(name: string, value: string): number {
    if (FORBIDDEN_PRAGMAS.test(name))
      return this.#refuse(denied(`A plugin may not set PRAGMA ${name}.`, "Remove it: rho sets that itself."));
    if (IGNORED_PRAGMAS.test(name)) return SQLITE_IGNORE;
    if (WRITERS_PRAGMAS.test(name) && this.#becomesWriter) return this.#requireWriter();
    if (SETTINGS.has(name)) this.findings.settings = [...(this.findings.settings ?? []), [name, value]];
    return SQLITE_OK;
  }

  #refuse(refusal: RhoError): number {
    this.findings.refusal = refusal;
    return SQLITE_DENY;
  }

  #requireWriter(): number {
    if (!this.#becomesWriter) return SQLITE_OK;
    this.findings.needsWriter = true;
    return SQLITE_DENY;
  }
}

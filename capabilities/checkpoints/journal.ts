// checkpoints.db: what is known of the project's files, the work that is under way, and what each checkpoint changed.

import { join } from "node:path";
import type { Stamp } from "../../base/file-stamp.ts";
import { CONTENTS_TABLE, ContentStore } from "../../base/sqlite/content-store.ts";
import { Database, toStateError, type WriteOptions } from "../../base/sqlite/database.ts";
import type { Entry, Findings } from "./scan.ts";
import { type Change, foldersAbove, type Version } from "./versions.ts";

/** The format's version is this list's length. A released entry never changes: add another. */
const MIGRATIONS = [
  `
  ${CONTENTS_TABLE}
  -- One row. "revision" rises when "entries" changes. "unswept_bytes" counts the copies made since the last sweep.
  CREATE TABLE head (revision INTEGER NOT NULL, is_whole INTEGER NOT NULL, unswept_bytes INTEGER NOT NULL) STRICT;
  INSERT INTO head VALUES (1, 0, 0);
  CREATE TABLE entries (
    name TEXT PRIMARY KEY, ino REAL NOT NULL, size REAL NOT NULL, mtime_ms REAL NOT NULL, ctime_ms REAL NOT NULL,
    version TEXT NOT NULL
  ) STRICT, WITHOUT ROWID;
  -- Work that is under way. Its process holds a lock that is named for "slot".
  CREATE TABLE spans (slot INTEGER PRIMARY KEY, span TEXT NOT NULL) STRICT;
  -- An undo has "undoes" once it has put back all that it set out to.
  CREATE TABLE checkpoints (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL, cause TEXT NOT NULL, kind TEXT NOT NULL,
    by TEXT NOT NULL, undoes INTEGER
  ) STRICT;
  CREATE TABLE changes (
    id INTEGER PRIMARY KEY, checkpoint INTEGER NOT NULL, name TEXT NOT NULL, before TEXT, after TEXT,
    is_unsure INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX changes_by_checkpoint ON changes (checkpoint);
  `,
];

/** A turn, a call or an undo. All that it changes goes into one checkpoint. */
export interface Cause {
  id: string;
  kind: "turn" | "call" | "undo";
  by: string;
  time: number;
}

/** The time during which a call or other work runs. Files that change in it are attributed to `cause`. */
export interface Span {
  slot: number;
  cause: Cause;
  /** The work may change these names and everything under them. Without a list, it may change anything. */
  names?: string[];
  /** The name of the `DeathMark` of the span's process. */
  deathMark: string;
}

export interface StoredCheckpoint extends Omit<Cause, "id"> {
  id: number;
  undoes: number | null;
}

export interface StoredChange extends Change {
  checkpoint: number;
  /** The file changed after rho was killed, so a person may have made this change. */
  isUnsure: boolean;
}

type EntryRow = Stamp & { name: string; version: string };
type ChangeRow = { checkpoint: number; name: string; before: string | null; after: string | null; is_unsure: number };

const ENTRIES = "SELECT name, ino, size, mtime_ms AS mtimeMs, ctime_ms AS ctimeMs, version FROM entries";

const toColumn = (version: Version | undefined): string | null => (version ? JSON.stringify(version) : null);
const fromColumn = (column: string | null): Version | undefined => (column ? JSON.parse(column) : undefined);

const parseEntry = ({ name, ino, size, mtimeMs, ctimeMs, version }: EntryRow): [string, Entry] => [
  name,
  { ino, size, mtimeMs, ctimeMs, version: JSON.parse(version), lastScan: 0 },
];

const parseChange = ({ checkpoint, name, before, after, is_unsure }: ChangeRow): StoredChange => ({
  checkpoint,
  name,
  before: fromColumn(before),
  after: fromColumn(after),
  isUnsure: is_unsure === 1,
});

/** Call the synchronous methods that write only inside `write`. The async ones start their own transactions. */
export class Journal implements Disposable {
  readonly #db: Database;
  readonly file: string;
  readonly contents: ContentStore;

  private constructor(db: Database, state: string) {
    this.#db = db;
    this.file = db.file;
    this.contents = new ContentStore(db, join(state, "contents"));
  }

  /** `state` is the project's folder under RHO_HOME. */
  static async open(state: string): Promise<Journal> {
    const db = await Database.open(join(state, "checkpoints.db"), MIGRATIONS);
    try {
      return new Journal(db, state);
    } catch (error) {
      db[Symbol.dispose]();
      throw toStateError(error, db.file);
    }
  }

  /** `isWhole` says whether the whole project has ever been scanned. */
  get head(): { revision: number; isWhole: boolean; unsweptBytes: number } {
    const row = this.#db.get<{ revision: number; is_whole: number; unswept_bytes: number }>("SELECT * FROM head");
    return { revision: row?.revision ?? 0, isWhole: row?.is_whole === 1, unsweptBytes: row?.unswept_bytes ?? 0 };
  }

  /** Loads the entries at, above and under `names`, or all entries if there is no list. */
  entries(names?: readonly string[]): Map<string, Entry> {
    if (!names) return new Map(this.#db.all<EntryRow>(ENTRIES).map(parseEntry));
    const exact = new Set(names.flatMap((name) => [name, ...foldersAbove(name)]));
    const rows = [
      ...[...exact].flatMap((name) => this.#db.all<EntryRow>(`${ENTRIES} WHERE name = ?`, name)),
      // "0" is the character after "/", so this range is everything under the folder.
      ...names.flatMap((name) =>
        this.#db.all<EntryRow>(`${ENTRIES} WHERE name > ? AND name < ?`, `${name}/`, `${name}0`),
      ),
    ];
    return new Map(rows.map(parseEntry));
  }

  saveFindings(findings: Findings, isWhole: boolean): void {
    this.contents.save();
    let bytes = 0;
    for (const [name, entry] of findings) {
      if (!entry) this.#db.run("DELETE FROM entries WHERE name = ?", name);
      else {
        const { ino, size, mtimeMs, ctimeMs, version } = entry;
        const row = [name, ino, size, mtimeMs, ctimeMs, toColumn(version)];
        this.#db.run("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)", ...row);
        bytes += size;
      }
    }
    const sql = "UPDATE head SET revision = revision + 1, is_whole = is_whole OR ?, unswept_bytes = unswept_bytes + ?";
    this.#db.run(sql, Number(isWhole), bytes);
  }

  spans(): Span[] {
    return this.#db.all<{ span: string }>("SELECT span FROM spans").map(({ span }) => JSON.parse(span));
  }

  addSpan(span: Span): void {
    this.#db.run("INSERT INTO spans VALUES (?, ?)", span.slot, JSON.stringify(span));
  }

  removeSpan({ slot }: Span): void {
    this.#db.run("DELETE FROM spans WHERE slot = ?", slot);
  }

  /** Finds the checkpoint that collects a cause's changes. After an undo, the same cause gets a new checkpoint. */
  findCheckpoint(cause: string): number | undefined {
    const sql = `SELECT id FROM checkpoints WHERE cause = ?
                 AND id >= coalesce((SELECT max(id) FROM checkpoints WHERE undoes IS NOT NULL), 0)`;
    return this.#db.get<{ id: number }>(sql, cause)?.id;
  }

  addCheckpoint({ id, time, kind, by }: Cause): number {
    const sql = "INSERT INTO checkpoints VALUES (NULL, ?, ?, ?, ?, NULL) RETURNING id";
    return Number(this.#db.get<{ id: number }>(sql, time, id, kind, by)?.id);
  }

  /** Cuts the labels of these tools' calls, or of all calls, to the tool's name. */
  async eraseInputs(tools: readonly string[] | undefined): Promise<void> {
    const sql = `UPDATE checkpoints SET by = substr(by, 1, instr(by, ' ') - 1)
                 WHERE kind = 'call' AND by GLOB '* [{[]*'
                 AND (?1 IS NULL OR substr(by, 1, instr(by, ' ') - 1) IN (SELECT value FROM json_each(?1)))`;
    await this.write(() => this.#db.run(sql, tools ? JSON.stringify(tools) : null));
    await this.#db.eraseDeleted();
  }

  markAsUndoing(undo: number, undone: number): void {
    this.#db.run("UPDATE checkpoints SET undoes = ? WHERE id = ?", undone, undo);
  }

  checkpoints(): StoredCheckpoint[] {
    return this.#db.all<StoredCheckpoint>("SELECT id, time, kind, by, undoes FROM checkpoints ORDER BY id DESC");
  }

  addChange({ checkpoint, name, before, after, isUnsure }: StoredChange): void {
    const row = [checkpoint, name, toColumn(before), toColumn(after), Number(isUnsure)];
    this.#db.run("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?)", ...row);
  }

  /** Lists the changes of the checkpoints from `first` to `last`, in the order in which they were made. */
  changes(first: number, last: number = Number.MAX_SAFE_INTEGER): StoredChange[] {
    const sql = "SELECT * FROM changes WHERE checkpoint BETWEEN ? AND ? ORDER BY id";
    return this.#db.all<ChangeRow>(sql, first, last).map(parseChange);
  }

  lastChange(): number {
    return this.#db.get<{ id: number | null }>("SELECT max(id) AS id FROM changes")?.id ?? 0;
  }

  /** What one cause has changed after the change with that id, in order. */
  changesBy(cause: string, afterChange: number): StoredChange[] {
    const sql = `SELECT * FROM changes
                 WHERE id > ? AND checkpoint IN (SELECT id FROM checkpoints WHERE cause = ?) ORDER BY id`;
    return this.#db.all<ChangeRow>(sql, afterChange, cause).map(parseChange);
  }

  /** The version that the last scan found at this name. */
  versionAt(name: string): Version | undefined {
    return fromColumn(this.#db.get<EntryRow>(`${ENTRIES} WHERE name = ?`, name)?.version ?? null);
  }

  /** The newest checkpoint that changed something in a git folder. */
  lastWithGitChange(): number | undefined {
    const sql = "SELECT max(checkpoint) AS id FROM changes WHERE name LIKE '%.git/%'";
    return this.#db.get<{ id: number | null }>(sql)?.id ?? undefined;
  }

  /** The ids of the stored content that the project's files have now. */
  contentsInProject(): Set<string> {
    const sql = "SELECT coalesce(version ->> 'copy', version ->> 'link') AS id FROM entries WHERE id IS NOT NULL";
    return new Set(this.#db.all<{ id: string }>(sql).map(({ id }) => id));
  }

  /** Lists each stored content that a checkpoint needs, with the newest such checkpoint. A hard link has size 0. */
  contentsInHistory(): { id: string; checkpoint: number; size: number }[] {
    return this.#db.all(`
      SELECT coalesce(version ->> 'copy', version ->> 'link') AS id, max(checkpoint) AS checkpoint,
             iif(version ->> 'copy' IS NULL, 0, version ->> 'size') AS size
      FROM (SELECT checkpoint, before AS version FROM changes UNION ALL SELECT checkpoint, after FROM changes)
      WHERE id IS NOT NULL GROUP BY id`);
  }

  /** Drops this checkpoint and all older ones, then every content that is not `needed`. Returns the bytes freed. */
  async dropThrough(checkpoint: number, needed: Set<string>): Promise<number> {
    const drop = (): void => {
      this.#db.run("DELETE FROM changes WHERE checkpoint <= ?", checkpoint);
      this.#db.run("DELETE FROM checkpoints WHERE id <= ?", checkpoint);
      this.#db.run("UPDATE head SET unswept_bytes = 0");
    };
    await this.write(drop, { durable: true });
    const freedBytes = await this.write(() => this.contents.keepOnly(needed));
    await this.#db.shrink();
    return freedBytes;
  }

  write<T>(work: () => T, options?: WriteOptions): Promise<T> {
    return this.#db.write(work, options);
  }

  [Symbol.dispose](): void {
    this.#db[Symbol.dispose]();
  }
}

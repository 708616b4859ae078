// Lists and searches a project's sessions, through a SQLite index of their files.
import { closeSync, existsSync, mkdirSync, openSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { errorMessage, RhoError } from "../../base/errors.ts";
import { type Digest, readDigest } from "./digest.ts";
import { listSessionFiles, type SessionFile } from "./find.ts";

/** The index's name in a project's state folder. `RHO_SESSION_DB` can name another file. */
export const INDEX_FILE = "sessions.db";
/** The index is only a cache: one of any other format is emptied and filled again. */
export const INDEX_FORMAT = 1;

/** "rhoS" in ASCII. It marks an index as rho's, so that rho never empties another file that `RHO_SESSION_DB` names. */
const APPLICATION_ID = 0x72686f53;
const BUSY_MS = 30_000;
/** SQLITE_CORRUPT and SQLITE_NOTADB. */
const DAMAGED = [11, 26];

// The trigram tokenizer matches parts of identifiers, and words in languages written without spaces.
const SCHEMA = `
  DROP TABLE IF EXISTS sessions; DROP TABLE IF EXISTS words;
  CREATE TABLE sessions (
    key INTEGER PRIMARY KEY, folder TEXT, file TEXT UNIQUE, bytes INTEGER, updatedAt REAL, id TEXT,
    title TEXT, startedAt REAL, messages INTEGER, model TEXT
  );
  CREATE VIRTUAL TABLE words USING fts5(text, tokenize = 'trigram remove_diacritics 1');
  PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${INDEX_FORMAT};`;

export interface SessionQuery {
  /** A session matches if it holds all of these. */
  words?: string[];
  last?: number;
  rebuild?: boolean;
}

export interface SessionInfo extends Omit<Digest, "text"> {
  id: string;
  file: string;
  updatedAt: number;
  /** In a search, the text around a matching word. */
  match?: string;
}

interface Catalog {
  folder: string;
  index: string;
  /** The user chose the index's path, so the file there may not be rho's. */
  isChosen: boolean;
}

/** Lists a project's sessions, the latest first. It first indexes the files that have changed. */
export function listSessions(catalog: Catalog, query: SessionQuery): SessionInfo[] {
  const { folder, index } = catalog;
  if (!existsSync(folder)) return [];
  for (let isSecondTry = false; ; isSecondTry = true) {
    let isOurs = !catalog.isChosen;
    try {
      mkdirSync(dirname(index), { recursive: true, mode: 0o700 });
      if (!existsSync(index)) closeSync(openSync(index, "a", 0o600)); // SQLite would create it world-readable.
      using db = new DatabaseSync(index, { timeout: BUSY_MS });
      const value = (sql: string): unknown => Object.values(db.prepare(sql).get() ?? {})[0];
      db.exec("PRAGMA secure_delete = FAST; BEGIN IMMEDIATE");
      isOurs ||= value("PRAGMA application_id") === APPLICATION_ID || value("SELECT count(*) FROM sqlite_schema") === 0;
      if (!isOurs) throw new Error("it is another program's database");
      if (query.rebuild || value("PRAGMA user_version") !== INDEX_FORMAT) db.exec(SCHEMA);
      refresh(db, folder);
      db.exec("COMMIT");
      return search(db, folder, query);
    } catch (error) {
      const isDamaged = error instanceof Error && "errcode" in error && DAMAGED.includes(Number(error.errcode) & 0xff);
      if (!isDamaged || !isOurs || isSecondTry) {
        throw new RhoError("index_unusable", {
          problem: `The session index ${index} can't be used: ${errorMessage(error)}.`,
          remedy: "Set RHO_SESSION_DB to a new file that you can write. No session is lost: the index is only a cache.",
        });
      }
      for (const suffix of ["", "-journal"]) rmSync(index + suffix, { force: true });
    }
  }
}

function refresh(db: DatabaseSync, folder: string): void {
  const unindexed = new Map(listSessionFiles(folder).map((found) => [found.file, found]));
  for (const row of db.prepare("SELECT key, file, bytes, updatedAt FROM sessions WHERE folder = ?").all(folder)) {
    const now = unindexed.get(String(row.file));
    const key = Number(row.key);
    if (now && now.bytes === row.bytes && now.modifiedMs === row.updatedAt) unindexed.delete(now.file);
    else db.exec(`DELETE FROM words WHERE rowid = ${key}; DELETE FROM sessions WHERE key = ${key}`);
  }
  for (const found of unindexed.values()) add(db, folder, found);
}

function add(db: DatabaseSync, folder: string, { id, file, bytes, modifiedMs }: SessionFile): void {
  const digest = readDigest(file);
  if (!digest) return;
  const { title, startedAt, messages, model, text } = digest;
  const { lastInsertRowid } = db
    .prepare("INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
    .run(folder, file, bytes, modifiedMs, id, title, startedAt, messages, model);
  db.prepare("INSERT INTO words (rowid, text) VALUES (?, ?)").run(lastInsertRowid, text);
}

// Boundary: user -> FTS5. Each word is quoted, so that it is text and never syntax.
function search(db: DatabaseSync, folder: string, { words: given = [], last = -1 }: SessionQuery): SessionInfo[] {
  const words = given.map((word) => word.trim()).filter(Boolean);
  const isLong = (word: string): boolean => [...word].length >= 3; // A trigram can't find a shorter one.
  const phrases = words.filter(isLong).map((word) => `"${word.replaceAll('"', '""')}"`);
  const short = words.filter((word) => !isLong(word));
  const conditions = ["folder = ?", ...short.map(() => "instr(lower(text), lower(?))")];
  const values = [folder, ...short];
  let match = "";
  if (phrases.length > 0) {
    conditions.push("words MATCH ?");
    values.push(phrases.join(" "));
    match = ", snippet(words, 0, '', '', '…', 64) AS match";
  } else if (short[0]) {
    values.unshift(short[0]);
    match = ", substr(text, max(1, instr(lower(text), lower(?)) - 30), 64) AS match";
  }
  const sql = `
    SELECT id, file, title, startedAt, CAST(updatedAt AS INTEGER) AS updatedAt, messages, model ${match}
    FROM sessions ${match && "JOIN words ON words.rowid = key"}
    WHERE ${conditions.join(" AND ")} ORDER BY sessions.updatedAt DESC, file DESC LIMIT ?`;
  return db
    .prepare(sql)
    .all(...values, last)
    .map((row) => ({ ...row }) as unknown as SessionInfo);
}

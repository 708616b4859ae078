import { randomBytes, randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../base/atomic-write.ts";
import { errorMessage, RhoError } from "../../base/errors.ts";
import { succeeds } from "../../base/fallback.ts";
import { redactMessage } from "../../base/secrets/json.ts";
import type { Context } from "../../kernel/capability.ts";
import { type EntryFields, redactEntry } from "../context/redaction.ts";
import { fileName, listSessionFiles, type SessionLocation } from "./find.ts";
import {
  type Entry,
  type Header,
  type ParsedSession,
  parseSession,
  readSessionBytes,
  SESSION_VERSION,
} from "./format.ts";

const unwritable = (file: string, error: unknown): RhoError =>
  new RhoError("state_unwritable", {
    problem: `The session ${file} can't be written (${errorMessage(error)}).`,
    remedy: "Free some disk space or fix the permissions, and prompt again.",
  });

export interface OpenSession {
  log: SessionLog;
  entries: Entry[];
  /** If this session is a copy, the id of the original. */
  copiedFrom?: string;
}

/** One session's file, which only this process appends to. Entries are redacted when written, and never changed. */
export class SessionLog implements Disposable {
  readonly id: string;
  readonly file: string;
  readonly #fd: number;
  readonly #ctx: Context;
  readonly #held = new DisposableStack();
  readonly #ids: Set<string>;
  readonly #waiting: string[] = [];
  #leaf: string | null;
  #endsMidLine: boolean;

  constructor(file: string, { header, entries, endsMidLine }: ParsedSession, ctx: Context, lock?: Disposable) {
    this.id = header.id;
    this.file = file;
    this.#ctx = ctx;
    this.#fd = fs.openSync(file, fs.constants.O_WRONLY | fs.constants.O_APPEND);
    this.#held.use(lock);
    this.#held.adopt(this.#fd, fs.closeSync);
    this.#ids = new Set(entries.map((entry) => entry.id));
    this.#leaf = entries.at(-1)?.id ?? null;
    this.#endsMidLine = endsMidLine;
  }

  /** Appends an entry, and returns its id, which `fields` may use. If the write fails, the entry waits for `flush`. */
  append(type: string, fields: EntryFields | ((id: string) => EntryFields)): string {
    let id: string;
    do id = randomBytes(4).toString("hex");
    while (this.#ids.has(id));
    const own = redactEntry(typeof fields === "function" ? fields(id) : fields, this.#ctx.redact);
    this.#waiting.push(JSON.stringify({ type, id, parentId: this.#leaf, timestamp: new Date().toISOString(), ...own }));
    this.#ids.add(id);
    this.#leaf = id;
    succeeds(() => this.flush()); // If this fails, the loop's own `flush` throws later, where it can stop cleanly.
    return id;
  }

  flush(): void {
    if (this.#held.disposed) return;
    for (; this.#waiting.length > 0; this.#waiting.shift()) {
      try {
        fs.appendFileSync(this.#fd, `${this.#endsMidLine ? "\n" : ""}${this.#waiting[0]}\n`);
        this.#endsMidLine = false;
      } catch (error) {
        this.#endsMidLine = true;
        throw unwritable(this.file, error);
      }
    }
  }

  [Symbol.dispose](): void {
    this.#held.dispose();
  }
}

function create(location: SessionLocation, ctx: Context, entries: Entry[], parentSession?: string): SessionLog {
  const id = randomUUID();
  const file = join(location.folder, fileName(id));
  const timestamp = new Date().toISOString();
  const header: Header = { type: "session", version: SESSION_VERSION, id, timestamp, cwd: location.cwd, parentSession };
  using owned = new DisposableStack();
  try {
    fs.mkdirSync(location.folder, { recursive: true, mode: 0o700 });
    const lock = owned.use(location.tryLock(`session ${id}`));
    // The file is written atomically, so that no other process resumes half of it.
    const lines = [header, ...entries].map((line) => Buffer.from(`${JSON.stringify(line)}\n`));
    replaceFile(file, Buffer.concat(lines), { mode: 0o600, draft: `${file}.tmp` });
    const log = new SessionLog(file, { header, entries, endsMidLine: false }, ctx, lock);
    owned.move();
    return log;
  } catch (error) {
    throw unwritable(file, error);
  }
}

/** Links a file from elsewhere into the project's sessions, so that it can be listed and continued. */
function adopt({ folder }: SessionLocation, id: string, file: string): void {
  try {
    if (listSessionFiles(folder).some((known) => fs.realpathSync(known.file) === file)) return;
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    fs.symlinkSync(file, join(folder, fileName(id)));
  } catch (error) {
    throw unwritable(folder, error);
  }
}

const isWritable = (file: string): boolean => succeeds(() => fs.accessSync(file, fs.constants.W_OK));

/**
 * Starts a session, or resumes the file `given`. A session that another process holds, or that is read-only, is resumed
 * in a copy, because two writers would each create a branch that hides the other's work.
 */
export function openSession(location: SessionLocation, given: string | undefined, ctx: Context): OpenSession {
  if (given === undefined) return { log: create(location, ctx, []), entries: [] };
  const bytes = readSessionBytes(given);
  const file = fs.realpathSync(given);
  const read = parseSession(bytes, file);
  const { id } = read.header;
  using owned = new DisposableStack();
  const lock = owned.use(isWritable(file) ? location.tryLock(`session ${id}`) : undefined);
  if (!lock) {
    const entries = redactMessage(read.entries, ctx.redact);
    return { log: create(location, ctx, entries, file), entries, copiedFrom: id };
  }
  // The previous holder of the lock may have written more since the read.
  const latest = fs.statSync(file).size === bytes.length ? read : parseSession(readSessionBytes(file), file);
  adopt(location, id, file);
  const log = new SessionLog(file, latest, ctx, lock);
  owned.move();
  return { log, entries: latest.entries };
}

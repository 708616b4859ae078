// Decides how a database process opens a file, so that reading changes no byte and leaves no side file behind.
import * as fs from "node:fs";
import { pathToFileURL } from "node:url";
import { denied } from "../../base/errors.ts";
import { entryAt, openFile, readStart } from "../../base/files.ts";
import { type ProjectFile, SIDE_FILES } from "./commands.ts";
import type { Target } from "./connection.ts";
import { readStamp } from "./stamp.ts";

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
const READ_FLAGS = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;

/** Node doesn't wait for a lock at all, but here another call may be committing, which the plugin can't foresee. */
export const LOCK_WAIT_MS = 5000;
/** A file's time can be this coarse, so a second write within it might go unnoticed. */
const TIME_STEP_MS = 10;
/** A journal that ends with these bytes names a "super-journal": another file, which SQLite would read and delete. */
const SUPER_JOURNAL_END = Buffer.from("d9d505f920a163d7", "hex");

function namesAnotherFile(journal: string): boolean {
  const size = entryAt(journal)?.size ?? 0;
  if (size < SUPER_JOURNAL_END.length) return false;
  using file = openFile(journal, READ_FLAGS);
  const end = Buffer.alloc(SUPER_JOURNAL_END.length);
  fs.readSync(file.fd, end, 0, end.length, size - end.length);
  return end.equals(SUPER_JOURNAL_END);
}

// Boundary: project's files -> database process. A link or a crafted journal would lead SQLite to another file.
export function requireSafe({ path, inode }: ProjectFile): void {
  const stats = fs.lstatSync(path, { bigint: true, throwIfNoEntry: false });
  if (!stats?.isFile() || String(stats.ino) !== inode)
    throw denied("The database was moved or replaced while it was being opened.", "Try again.");
  for (const suffix of SIDE_FILES) {
    const side = entryAt(path + suffix);
    if (side && (!side.isFile() || side.nlink > 1))
      throw denied(`The database's ${suffix} file is a link, or not a regular file.`, "Remove it, and try again.");
  }
  try {
    if (!namesAnotherFile(`${path}-journal`)) return;
  } catch {
    return; // The journal's transaction has just ended.
  }
  throw denied("The database's -journal file names another file.", "Open it once with sqlite3, which will recover it.");
}

/**
 * Call this only while no connection has the file open: closing any descriptor of a file drops all the locks that the
 * process holds on it.
 */
export const isInWalMode = (path: string): boolean => readStart(path, 20, READ_FLAGS)[19] === 2;

const pause = (ms: number): unknown => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/**
 * SQLite creates `-wal` and `-shm` files even to read a database in WAL mode, and a reader can't remove them. So unless
 * another program has both in place, the file is read without locks, and checked for changes after every request.
 */
export function findReadTarget(path: string, isWal: boolean): Target {
  const uri = pathToFileURL(path).href;
  const common = { readOnly: true, timeoutMs: LOCK_WAIT_MS };
  if (isWal && !entryAt(`${path}-wal`) && Date.now() - (entryAt(path)?.mtimeMs ?? 0) < TIME_STEP_MS)
    pause(TIME_STEP_MS);
  const stamp = readStamp(path);
  const wal = entryAt(`${path}-wal`);
  const hasIndex = entryAt(`${path}-shm`) !== undefined;
  if (wal ? hasIndex : !isWal) return { ...common, location: `${uri}?readonly_shm=1`, mayRace: true };

  const findChange: Target["findChange"] = () => {
    if (readStamp(path) !== stamp) return "written";
    return entryAt(`${path}-shm`) && entryAt(`${path}-wal`) ? "opened" : undefined;
  };
  if (!wal?.size) return { ...common, location: `${uri}?immutable=1`, findChange };
  // The log holds data but has no index, as in a copy of a live database. In this mode SQLite builds one in memory.
  return { ...common, location: `${uri}?vfs=unix-none`, setUp: "pragma locking_mode = exclusive", findChange };
}

// Commits a call's copy of a database. Renaming it over the file would corrupt or cut off any program that opens the
// database at that moment, so SQLite's backup copies the pages in, as one transaction under SQLite's own locks. That
// runs no SQL, and reads no more than the file's header, so the host may do it, on Node's thread pool.
import { backup, DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { errorMessage, toolError } from "../../../base/errors.ts";
import { entryAt, readStart } from "../../../base/files.ts";
import { realPath } from "../../../base/paths.ts";
import { SIDE_FILES } from "../../sqlite/commands.ts";
import { readStamp } from "../../sqlite/stamp.ts";
import type { Install } from "../files/overlay.ts";

const HEADER = "SQLite format 3\0";
/** The first step must fit in SQLite's cache of 2 MB, so that nothing reaches the file before it is checked. */
const STEP_BYTES = 1_000_000;
/** A reader holds a lock that keeps a commit out. */
const WAIT = { attempts: 200, eachMs: 25 } as const;
const SQLITE_BUSY = 5;

function readHeader(path: string): { pageBytes: number; isWal: boolean } | undefined {
  const start = readStart(path, 20);
  if (start.length < 20 || start.toString("latin1", 0, HEADER.length) !== HEADER) return undefined;
  return { pageBytes: start.readUInt16BE(16) === 1 ? 65_536 : start.readUInt16BE(16), isWal: start[19] === 2 };
}

export async function install(copy: string, real: string): ReturnType<Install> {
  if (!entryAt(real)?.isFile()) return "unfit";
  // Side files mean that another program is using the database. They also could be links, or name other files.
  if (SIDE_FILES.some((suffix) => entryAt(real + suffix)?.size) || realPath(real) !== real) return "changed";
  const [stamp, from, to] = [readStamp(real), readHeader(copy), readHeader(real)];
  // A backup can't take a file out of WAL mode, or change its page size in that mode.
  if (!from || !to || (to.isWal && (!from.isWal || from.pageBytes !== to.pageBytes))) return "unfit";

  const pages = (entryAt(copy)?.size ?? 0) / from.pageBytes;
  const rate = Math.max(1, Math.floor(Math.min(pages - 1, STEP_BYTES / from.pageBytes)));
  const hasChanged = (): boolean => readStamp(real) !== stamp || Boolean(entryAt(`${real}-wal`)?.size);
  using source = new DatabaseSync(copy, { readOnly: true });
  for (let attempt = 0; attempt < WAIT.attempts && !hasChanged(); attempt++) {
    let isChecked = false;
    // Node calls this after each step but the last. From the first step on, the backup holds the write lock.
    const progress = (): void => {
      if (!isChecked && hasChanged()) throw Object.assign(new Error(), { errcode: SQLITE_BUSY });
      isChecked = true;
    };
    try {
      await backup(source, real, { rate, progress });
      return "done";
    } catch (error) {
      // Node reports a lock that was refused as "not an error".
      if (![0, SQLITE_BUSY].includes((error as { errcode: number }).errcode))
        throw toolError(`A database can't be changed: ${errorMessage(error)}.`, "Fix that, then try again.");
      await sleep(WAIT.eachMs);
    }
  }
  return "changed";
}

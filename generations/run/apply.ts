// Writes an overlay's changes to the disk, recording each step in an undo log before taking it.

import * as fs from "node:fs";
import { relative } from "node:path";
import { getSystemErrorMessage } from "node:util";
import { writeAll } from "../../base/atomic-write.ts";
import { KB } from "../../base/bytes.ts";
import { errorCode, RhoError } from "../../base/errors.ts";
import { openFile } from "../../base/files.ts";
import { pinEntry } from "../../base/pinned.ts";
import { errnoError } from "../../sandbox/effects/files/errors.ts";
import { type Chunk, type Overlay, type OverlayFile, readChunk } from "../../sandbox/effects/files/overlay.ts";
import { forEachPaced } from "../../sandbox/effects/files/paced.ts";
import { addFolder, duplicate, removeEntry, replaceEntry } from "./backups.ts";
import { ABSENT, FOLDER, readStamp, readStats, toStamp } from "./file-versions.ts";
import { grownStamp, type UndoLog } from "./undo-log.ts";

const { O_WRONLY, O_APPEND, O_CREAT, O_EXCL, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
const SMALL_BYTES = 64 * KB;

/** These error codes mean that something else has changed the path since the call looked at it. */
const SIGNS_OF_CHANGE = new Set(["ENOENT", "EEXIST", "ENOTEMPTY", "ENOTDIR", "EISDIR", "ELOOP", "ESTALE"]);

export interface ApplyOptions {
  root: string;
  log: UndoLog;
  /** True if the commit comes next. No program of the call can then edit a file, so a backup may be a hard link. */
  isLast: boolean;
  signal?: AbortSignal;
  /** Throws the error for a path that something else has changed. */
  changedByOthers(real: string): never;
}

interface Step {
  real: string;
  node: OverlayFile | null;
  found: fs.BigIntStats | undefined;
}

const isFolderNode = (node: OverlayFile | null): boolean => node?.stat.kind === "directory";

/** Lists the overlay's changes that are not on disk yet, with each folder before its contents. */
export function planSteps(overlay: Overlay): Step[] {
  const steps = [...overlay.changes()].map(([real, node]) => ({ real, node, found: readStats(real) }));
  const isDone = ({ real, node, found }: Step): boolean => {
    if (!node) return !found;
    return isFolderNode(node) ? found?.isDirectory() === true : node.base === real && node.chunks.length === 0;
  };
  return steps.filter((step) => !isDone(step)).sort((a, b) => a.real.length - b.real.length);
}

async function writeChunks(path: string, flags: number, chunks: Chunk[], mode?: number): Promise<void> {
  using file = openFile(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | flags);
  if (mode !== undefined) fs.fchmodSync(file.fd, mode & 0o777);
  await forEachPaced(chunks, undefined, (chunk) => {
    const bytes = readChunk(chunk);
    return bytes.length <= SMALL_BYTES ? fs.writeFileSync(file.fd, bytes) : writeAll(file.fd, bytes);
  });
}

/** Appends in place, since replacing the file would cut off a program that has it open, such as `tail -f`. */
async function append(log: UndoLog, real: string, { chunks }: OverlayFile): Promise<void> {
  const found = readStats(real);
  if (!found?.isFile()) throw errnoError("ESTALE");
  log.expect(real, toStamp(found), grownStamp(found.ino));
  using entry = pinEntry(real);
  try {
    await writeChunks(entry.path, 0, chunks);
  } finally {
    log.expect(real, readStamp(real));
  }
}

export async function applySteps(steps: Step[], options: ApplyOptions): Promise<void> {
  const { root, log, isLast, signal } = options;
  const each = (some: Step[], take: (step: Step) => unknown): Promise<void> =>
    forEachPaced(some, signal, async (step) => {
      try {
        await take(step);
      } catch (error) {
        if (SIGNS_OF_CHANGE.has(errorCode(error) ?? "")) options.changedByOthers(step.real);
        const { errno } = error as NodeJS.ErrnoException;
        if (!errno) throw error;
        // Node's own message would name a descriptor or a temporary file.
        const problem = `${relative(root, step.real)} can't be changed: ${getSystemErrorMessage(errno)} (${errorCode(error)}).`;
        throw new RhoError("tool_error", { problem, remedy: "Fix that, then try again." });
      }
    });

  // A moved file is copied from a backup, since its old path may be deleted or overwritten before it is needed.
  const moved = new Map<string, string>();
  await each(steps, async ({ real, node, found }) => {
    if (readStamp(real) !== toStamp(found)) throw errnoError("ESTALE");
    await log.keep(real, isLast || node?.base !== real);
    if (node?.base === undefined || node.base === real || isFolderNode(node)) return;
    const backup = await log.backUp(node.base, true);
    if (backup.kind !== "file") throw errnoError("ESTALE");
    moved.set(real, backup.kept);
  });

  const stampsNow = new Map(steps.map(({ real, found }) => [real, toStamp(found)]));
  /** Checks the path just before each step, so that an editor's save during a long commit isn't overwritten. */
  function checkAndLog(real: string, next: string): void {
    const now = readStamp(real);
    if (now !== stampsNow.get(real) && !(now === FOLDER && next === FOLDER)) throw errnoError("ESTALE");
    log.expect(real, now, next);
    stampsNow.set(real, next);
  }

  const inTheWay = steps.filter(({ node, found }) => found && (!node || found.isDirectory() !== isFolderNode(node)));
  await each(inTheWay.reverse(), ({ real, found }) => {
    checkAndLog(real, ABSENT);
    removeEntry(real, found?.isDirectory() === true);
  });

  await each(steps, async ({ real, node }) => {
    if (!node) return;
    const mode = node.hasOwnMode ? node.stat.mode : undefined;
    if (isFolderNode(node)) {
      checkAndLog(real, FOLDER);
      return addFolder(real, mode);
    }
    if (node.base === real) return append(log, real, node);
    await replaceEntry(real, log.temporaryName, async (temporary) => {
      const source = moved.get(real);
      if (source) await duplicate(source, temporary, isLast && node.chunks.length === 0);
      if (!source) await writeChunks(temporary, O_CREAT | O_EXCL, node.chunks, mode);
      else if (node.chunks.length > 0) await writeChunks(temporary, 0, node.chunks);
      checkAndLog(real, toStamp(fs.lstatSync(temporary, { bigint: true })));
    });
  });
}

// Writes an overlay's changes to the disk, recording each step in an undo log before taking it.

import * as fs from "node:fs";
import { relative } from "node:path";
import { getSystemErrorMessage } from "node:util";
import { MB } from "../../base/bytes.ts";
import { errorCode, RhoError } from "../../base/errors.ts";
import { pinEntry } from "../../base/pinned.ts";
import { changeMode } from "../../sandbox/effects/files/disk.ts";
import { errnoError } from "../../sandbox/effects/files/errors.ts";
import { isOnlyAppended, isUnchanged, type OverlayFile } from "../../sandbox/effects/files/layer.ts";
import type { Install, Overlay } from "../../sandbox/effects/files/overlay.ts";
import { forEachPaced } from "../../sandbox/effects/files/paced.ts";
import type { Spill } from "../../sandbox/effects/files/spill.ts";
import { addFolder, duplicate, removeEntry, replaceEntry } from "./backups.ts";
import { ABSENT, FOLDER, readStamp, readStats, toStamp } from "./file-versions.ts";
import { listOverwritten, writeAttributes, writePieces } from "./in-place.ts";
import { grownStamp, type UndoLog } from "./undo-log.ts";

const { O_CREAT, O_EXCL } = fs.constants;
/** A file up to this size is cheap to copy, which lets a patch replace it in one step. */
const COPIED_BYTES = 64 * MB;
/** As in a checkpoint, a larger file is backed up by a hard link, which doesn't save it from a program's edit in place. */
const BACKED_UP_BYTES = 256 * MB;

/** These error codes mean that something else has changed the path since the call looked at it. */
const SIGNS_OF_CHANGE = new Set(["ENOENT", "EEXIST", "ENOTEMPTY", "ENOTDIR", "EISDIR", "ELOOP", "ESTALE"]);

export interface ApplyOptions {
  root: string;
  log: UndoLog;
  /** Holds the bytes that the call wrote. */
  spill: Spill;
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
  install?: Install;
}

const isFolderNode = (node: OverlayFile | null): boolean => node?.stat.kind === "directory";

/** Lists the overlay's changes that are not on disk yet, with each folder before its contents. */
export function planSteps(overlay: Overlay): Step[] {
  const steps = [...overlay.changes()].map(([real, node]) => {
    const found = readStats(real);
    return { real, node, found, install: node && found?.isFile() ? overlay.installs.get(node) : undefined };
  });
  const isDone = ({ real, node, found }: Step): boolean => {
    if (!node) return !found;
    return isUnchanged(node) && (isFolderNode(node) ? found?.isDirectory() === true : node.base === real);
  };
  return steps.filter((step) => !isDone(step)).sort((a, b) => a.real.length - b.real.length);
}

const hasContent = (node: OverlayFile): boolean => node.isPatched === true || node.pieces.length > 0;

/** A patch goes in place only if the file is large and stays so, and if the undo log can keep just what it overwrites. */
function goesInPlace({ real, node, found }: Step, { log, isLast }: ApplyOptions): boolean {
  if (node?.base !== real || !found?.isFile()) return false;
  return !node.isPatched || (isLast && node.baseBytes > COPIED_BYTES && !log.isOwn(real));
}

async function changeInPlace({ real, found: planned }: Step, node: OverlayFile, options: ApplyOptions): Promise<void> {
  const { log, isLast } = options;
  const found = readStats(real);
  if (!found || !isSameFile(found, planned, node)) throw errnoError("ESTALE");
  if (isLast && !log.isOwn(real)) await log.keepRanges(real, found, listOverwritten(node, Number(found.size)));
  log.expect(real, toStamp(found), grownStamp(found.ino));
  using entry = pinEntry(real);
  try {
    if (node.hasNewMode && hasContent(node)) changeMode(entry.path, node.stat.mode | 0o200);
    if (hasContent(node)) await writePieces(entry.path, node, options);
    writeAttributes(entry.path, node);
  } finally {
    log.expect(real, readStamp(real));
  }
}

/** Returns false if the file must be replaced instead. After a kill, SQLite's own journal keeps the database whole. */
async function installDatabase(real: string, install: Install, log: UndoLog): Promise<boolean> {
  const outcome = await install(real);
  if (outcome === "changed") throw errnoError("ESTALE");
  if (outcome === "done") log.expect(real, readStamp(real));
  return outcome === "done";
}

/** An append doesn't mind that another program has appended meanwhile. */
const isSameFile = (now: fs.BigIntStats, planned: fs.BigIntStats | undefined, node: OverlayFile): boolean =>
  isOnlyAppended(node) ? now.ino === planned?.ino : toStamp(now) === toStamp(planned);

/** Makes the entry at a temporary path. `source` is a backup of its base. */
async function create(
  path: string,
  node: OverlayFile,
  source: string | undefined,
  options: ApplyOptions,
): Promise<void> {
  if (node.target !== undefined) fs.symlinkSync(node.target, path);
  else if (!source) await writePieces(path, node, { ...options, flags: O_CREAT | O_EXCL });
  else {
    await duplicate(source, path, options.isLast && isUnchanged(node));
    if (node.hasNewMode) changeMode(path, node.stat.mode | 0o200);
    if (hasContent(node)) await writePieces(path, node, options);
  }
  writeAttributes(path, node);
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

  const inPlace = new Set(steps.filter((step) => goesInPlace(step, options)));
  // A moved or patched file is copied from a backup, since its old path may be changed before it is needed.
  const moved = new Map<string, string>();
  await each(steps, async (step) => {
    const { real, node, found } = step;
    if (inPlace.has(step)) {
      // A program that runs later may write into the file, so a hard link won't do, unless a copy would take too long.
      const isShared = Number(found?.size) > BACKED_UP_BYTES;
      return isLast ? undefined : log.keep(real, isShared, isShared);
    }
    if (readStamp(real) !== toStamp(found)) throw errnoError("ESTALE");
    await log.keep(real, !step.install);
    if (node?.base === undefined || isFolderNode(node)) return;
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

  await each(steps, async (step) => {
    const { real, node } = step;
    if (!node) return;
    if (isFolderNode(node)) {
      checkAndLog(real, FOLDER);
      return addFolder(real, node.hasOwnMode ? node.stat.mode | 0o700 : undefined);
    }
    if (inPlace.has(step)) return changeInPlace(step, node, options);
    if (step.install) {
      checkAndLog(real, toStamp(step.found));
      if (await installDatabase(real, step.install, log)) return;
    }
    await replaceEntry(real, log.temporaryName, async (temporary) => {
      await create(temporary, node, moved.get(real), options);
      checkAndLog(real, toStamp(fs.lstatSync(temporary, { bigint: true })));
    });
  });

  // Folders come last, since filling one changes its times, and its mode may forbid that.
  await each(steps.toReversed(), ({ real, node, found }) => {
    if (!node || !isFolderNode(node)) return;
    using entry = pinEntry(real);
    writeAttributes(entry.path, { ...node, hasNewMode: node.hasNewMode || (node.hasOwnMode && !found?.isDirectory()) });
  });
}

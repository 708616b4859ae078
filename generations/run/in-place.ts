// Changes a file where it is, and takes that back. Replacing it would cut off a program that has it open, such as
// `tail -f`, and would copy all of a large file for the sake of a few bytes.
import * as fs from "node:fs";
import { MB } from "../../base/bytes.ts";
import { openFile } from "../../base/files.ts";
import { pinEntry } from "../../base/pinned.ts";
import { changeMode, DISK, writeFully } from "../../sandbox/effects/files/disk.ts";
import type { OverlayFile } from "../../sandbox/effects/files/layer.ts";
import { forEachPaced } from "../../sandbox/effects/files/paced.ts";
import type { Spill } from "../../sandbox/effects/files/spill.ts";

const { O_WRONLY, O_APPEND, O_NOFOLLOW, O_NONBLOCK } = fs.constants;

export interface Range {
  position: number;
  length: number;
}

/** What a file was before a change in place. `kept` is a file with the bytes of `ranges`, one after another. */
export interface EditBackup {
  kind: "edited";
  kept: string;
  ranges: Range[];
  size: number;
  mode: number;
  mtimeMs: number;
}

const BLOCK_BYTES = MB;

/** Cuts ranges into blocks that are small enough to hold in memory. `skip` is a block's offset in its range. */
function* toBlocks<T extends Range>(ranges: T[]): Generator<Range & { range: T; skip: number }> {
  for (const range of ranges) {
    for (let skip = 0; skip < range.length; skip += BLOCK_BYTES) {
      yield { range, skip, position: range.position + skip, length: Math.min(BLOCK_BYTES, range.length - skip) };
    }
  }
}

/** Lists the parts of the file on disk, now `size` bytes long, that writing `node` would overwrite or cut off. */
export function listOverwritten({ isPatched, baseBytes, pieces }: OverlayFile, size: number): Range[] {
  if (!isPatched) return [];
  const patches = pieces.map(({ position, length }) => ({ position, length: Math.min(length, baseBytes - position) }));
  return [...patches, { position: baseBytes, length: size - baseBytes }].filter(({ length }) => length > 0);
}

/** Copies those ranges of a file to a new file, `kept`. */
export async function saveRanges(real: string, ranges: Range[], kept: string): Promise<void> {
  using source = DISK.open(real, real);
  using target = openFile(kept, "wx", 0o600);
  await forEachPaced(toBlocks(ranges), undefined, async ({ position, length }) =>
    writeFully(target.fd, await source.read(position, length), null),
  );
}

/** Writes what the call wrote into the file at `path`, which has the content of the node's base, if there is one. */
export async function writePieces(
  path: string,
  node: OverlayFile,
  { spill, signal, flags = 0 }: { spill: Spill; signal?: AbortSignal; flags?: number },
): Promise<void> {
  // An append goes to the file's present end, which another program may have moved.
  using file = openFile(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | (node.isPatched ? 0 : O_APPEND) | flags, 0o666);
  // This comes first, so that a private file is never readable with its content in it.
  if (node.hasOwnMode && node.base === undefined) fs.fchmodSync(file.fd, node.stat.mode & 0o777);
  if (node.isPatched) fs.ftruncateSync(file.fd, node.baseBytes);
  await forEachPaced(toBlocks(node.pieces), signal, ({ range, skip, position, length }) => {
    const bytes = Buffer.allocUnsafe(length);
    spill.copy(range.held, skip, bytes);
    return writeFully(file.fd, bytes, node.isPatched ? position : null);
  });
  if (node.isPatched) fs.ftruncateSync(file.fd, node.stat.size);
}

export function writeAttributes(path: string, { stat, hasNewMode, hasNewTimes }: OverlayFile): void {
  if (hasNewMode) changeMode(path, stat.mode);
  if (hasNewTimes) fs.lutimesSync(path, new Date(stat.atimeMs), new Date(stat.mtimeMs));
}

/** It can be cut short at any point, and run again. */
export async function undoEdit(real: string, { kept, ranges, size, mode, mtimeMs }: EditBackup): Promise<void> {
  using entry = pinEntry(real);
  const now = fs.lstatSync(entry.path);
  if ((now.mode & 0o7777) !== mode) changeMode(entry.path, mode);
  if (now.size !== size || ranges.length > 0) {
    using file = openFile(entry.path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
    using saved = ranges.length > 0 ? openFile(kept, "r") : undefined;
    await forEachPaced(toBlocks(ranges), undefined, ({ position, length }) => {
      const bytes = Buffer.allocUnsafe(length);
      return writeFully(file.fd, bytes.subarray(0, fs.readSync(saved?.fd ?? -1, bytes)), position);
    });
    fs.ftruncateSync(file.fd, size);
  }
  fs.lutimesSync(entry.path, new Date(), mtimeMs / 1000);
}

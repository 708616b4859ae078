// The real disk, as the layer under an `Overlay`. Callers must check permissions first. `pinEntry` and `pinFolder` then
// stop another process from swapping a checked folder for a link.
import * as fs from "node:fs";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { orUndefined } from "../../../base/fallback.ts";
import { openFile } from "../../../base/files.ts";
import { realEntry, realPath } from "../../../base/paths.ts";
import { O_PATH, type Pinned, pinEntry, pinFolder } from "../../../base/pinned.ts";
import { MAX } from "../../limits.ts";
import { errnoError, fileTooLarge, notRegular } from "./errors.ts";
import type { FileLayer, FileReader } from "./layer.ts";
import type { FileEntry, FileKind } from "./requests.ts";
import { SMALL_BYTES } from "./spill.ts";

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK, W_OK } = fs.constants;
const readAll = promisify(fs.readFile);
const writePart = promisify(fs.write);
const readPart = promisify(fs.read);

const toKind = (entry: fs.Stats | fs.Dirent): FileKind =>
  entry.isFile() ? "file" : entry.isDirectory() ? "directory" : entry.isSymbolicLink() ? "symlink" : "other";

/** Opens a regular file for reading. The caller closes the descriptor. */
function openRegular(real: string, given: string): { fd: number; size: number } {
  using entry = pinEntry(real);
  const fd = fs.openSync(entry.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK); // Without O_NONBLOCK, a FIFO would hang.
  const stats = fs.fstatSync(fd);
  if (stats.isFile()) return { fd, size: stats.size };
  fs.closeSync(fd);
  throw stats.isDirectory() ? errnoError("EISDIR") : notRegular(given);
}

async function readRange(fd: number, position: number, length: number, into?: Buffer): Promise<Buffer> {
  const available = Math.max(0, Math.min(length, fs.fstatSync(fd).size - position));
  const bytes = into?.subarray(0, available) ?? Buffer.allocUnsafe(available);
  let filled = 0;
  while (filled < bytes.length) {
    const range = { offset: filled, length: bytes.length - filled, position: position + filled };
    const isSmall = range.length <= SMALL_BYTES;
    const count = isSmall
      ? fs.readSync(fd, bytes, range)
      : (await readPart(fd, bytes, filled, range.length, range.position)).bytesRead;
    if (count === 0) break;
    filled += count;
  }
  return bytes.subarray(0, filled);
}

function open(real: string, given: string): FileReader {
  const { fd } = openRegular(real, given);
  let reading: Promise<Buffer> | undefined;
  return {
    read(position, length, into) {
      reading = readRange(fd, position, length, into);
      return reading;
    },
    // A read that is under way must end first, or it could read from the next file that gets this descriptor's number.
    [Symbol.dispose]: () => void Promise.allSettled([reading]).then(() => fs.closeSync(fd)),
  };
}

export function* listPinned({ path }: Pinned): Generator<FileEntry> {
  using folder = fs.opendirSync(path, { bufferSize: 256 });
  for (let entry = folder.readSync(); entry; entry = folder.readSync()) yield { name: entry.name, kind: toKind(entry) };
}

export const DISK: FileLayer = {
  locate: (path, follow) => (follow ? realPath(path) : realEntry(path)),
  readLink: (real) =>
    orUndefined(() => {
      using entry = pinEntry(real);
      return fs.readlinkSync(entry.path);
    }),
  isFolder: (real) => fs.existsSync(real) && fs.lstatSync(real).isDirectory(),
  requireFolder: (real) => pinFolder(real)[Symbol.dispose](),
  requireWritable: (real) => fs.accessSync(real, W_OK),
  stat(real) {
    using entry = pinEntry(real);
    const stats = fs.lstatSync(entry.path);
    const { dev, ino, size, mode, atimeMs, mtimeMs, ctimeMs, birthtimeMs } = stats;
    return { kind: toKind(stats), dev, ino, size, mode, atimeMs, mtimeMs, ctimeMs, birthtimeMs };
  },
  statDisk(folder) {
    const { type, bsize, blocks, bfree, bavail, files, ffree } = fs.statfsSync(folder);
    return { type, bsize, blocks, bfree, bavail, files, ffree };
  },
  async read(real, given) {
    const { fd, size } = openRegular(real, given);
    try {
      if (size > MAX.fileBytes) throw fileTooLarge(given);
      return size <= SMALL_BYTES ? fs.readFileSync(fd) : await readAll(fd);
    } finally {
      fs.closeSync(fd);
    }
  },
  open,
  *entries(real) {
    using pinned = pinFolder(real);
    yield* listPinned(pinned);
  },
};

/** Makes a folder and those above it, without following a link that appears on the way. */
export function makeFolders(real: string): void {
  if (!fs.existsSync(dirname(real))) makeFolders(dirname(real));
  using entry = pinEntry(real);
  try {
    fs.mkdirSync(entry.path);
  } catch (error) {
    if (!DISK.isFolder(entry.path)) throw error;
  }
}

/** Writes at `position`, or else at the descriptor's own. */
export async function writeFully(fd: number, bytes: Uint8Array, position: number | null): Promise<void> {
  for (let done = 0; done < bytes.length; ) {
    const [length, at] = [bytes.length - done, position === null ? null : position + done];
    done +=
      length <= SMALL_BYTES
        ? fs.writeSync(fd, bytes, done, length, at)
        : (await writePart(fd, bytes, done, length, at)).bytesWritten;
  }
}

/** Like `chmod`, but never follows a link. On Linux it also works on a file that can't be opened. */
export function changeMode(pinned: string, mode: number): void {
  const isLinux = process.platform === "linux";
  using file = openFile(pinned, O_NOFOLLOW | O_NONBLOCK | (isLinux ? O_PATH : O_RDONLY));
  if (fs.fstatSync(file.fd).isSymbolicLink()) throw errnoError("ELOOP");
  if (isLinux) fs.chmodSync(`/proc/self/fd/${file.fd}`, mode & 0o7777);
  else fs.fchmodSync(file.fd, mode & 0o7777);
}

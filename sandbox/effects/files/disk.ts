// The real disk, as the layer under an `Overlay`. Callers must check permissions first. `pinEntry` and `pinFolder` then
// stop another process from swapping a checked folder for a link.
import * as fs from "node:fs";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { KB } from "../../../base/bytes.ts";
import { denied } from "../../../base/errors.ts";
import { realEntry, realPath } from "../../../base/paths.ts";
import { pinEntry, pinFolder } from "../../../base/pinned.ts";
import { MAX } from "../../limits.ts";
import { errnoError, fileTooLarge } from "./errors.ts";
import type { FileLayer } from "./overlay.ts";
import type { FileKind } from "./requests.ts";

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK, W_OK } = fs.constants;
const SMALL_BYTES = 64 * KB;
const readAll = promisify(fs.readFile);

const toKind = (entry: fs.Stats | fs.Dirent): FileKind =>
  entry.isFile() ? "file" : entry.isDirectory() ? "directory" : entry.isSymbolicLink() ? "symlink" : "other";

export const DISK: FileLayer = {
  locate: (path, follow) => (follow ? realPath(path) : realEntry(path)),
  isFolder: (real) => fs.existsSync(real) && fs.lstatSync(real).isDirectory(),
  requireFolder: (real) => pinFolder(real)[Symbol.dispose](),
  requireWritable: (real) => fs.accessSync(real, W_OK),
  stat(real) {
    using entry = pinEntry(real);
    const stats = fs.lstatSync(entry.path);
    const { size, mode, atimeMs, mtimeMs, ctimeMs, birthtimeMs } = stats;
    return { kind: toKind(stats), size, mode, atimeMs, mtimeMs, ctimeMs, birthtimeMs };
  },
  async read(real, given) {
    using entry = pinEntry(real);
    const fd = fs.openSync(entry.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK); // Without O_NONBLOCK, a FIFO would hang.
    try {
      const stats = fs.fstatSync(fd);
      if (stats.isDirectory()) throw errnoError("EISDIR");
      if (!stats.isFile()) throw denied(`${given} is not a regular file.`);
      if (stats.size > MAX.fileBytes) throw fileTooLarge(given);
      return stats.size <= SMALL_BYTES ? fs.readFileSync(fd) : await readAll(fd);
    } finally {
      fs.closeSync(fd);
    }
  },
  *entries(real) {
    using pinned = pinFolder(real);
    using folder = fs.opendirSync(pinned.path);
    for (let entry = folder.readSync(); entry; entry = folder.readSync())
      yield { name: entry.name, kind: toKind(entry) };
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

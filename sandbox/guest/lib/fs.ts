import { constants, type Options, type PathLike, parseOptions, toPath } from "./fs/arguments.ts";
import { io } from "./fs/callbacks.ts";
import { cp, cpAsync } from "./fs/copy.ts";
import { close, fstat, fsync, ftruncate, open, read, write } from "./fs/descriptors.ts";
import { Dir, Dirent, Stats } from "./fs/entries.ts";
import * as files from "./fs/files.ts";
import * as folders from "./fs/folders.ts";
import { glob } from "./fs/glob.ts";
import { loadFileStreams } from "./fs/handle.ts";
import { promises } from "./fs/promises.ts";
import { convertAll, requestStat, run, type Steps, toCallbackFunction, toSyncFunction } from "./fs/steps.ts";
import { type Callback, withCallback } from "./shared/callback.ts";

function* exists(path: PathLike): Steps<boolean> {
  try {
    yield* requestStat(toPath(path), true);
    return true;
  } catch {
    return false;
  }
}

const operations = { ...files, ...folders, fstat, ftruncate, glob };

export { promises };
export default {
  constants,
  promises,
  Dir,
  Dirent,
  Stats,

  ...convertAll({ ...operations, cp, exists, open, read, write }, toSyncFunction, "Sync"),
  realpathSync: Object.assign(toSyncFunction(files.realpath), { native: toSyncFunction(files.realpath) }),
  closeSync: close,
  fsyncSync: fsync,
  fdatasyncSync: fsync,

  ...convertAll(operations, toCallbackFunction),
  ...io,
  realpath: Object.assign(toCallbackFunction(files.realpath), { native: toCallbackFunction(files.realpath) }),
  close: (fd: number, callback: Callback = () => {}): void => withCallback(close)(fd, callback),
  fsync: withCallback(fsync),
  fdatasync: withCallback(fsync),
  cp: withCallback(cpAsync),

  createReadStream: (path: PathLike, options?: Options): NodeJS.ReadableStream =>
    new (loadFileStreams().ReadStream)(path, { ...parseOptions(options), io }),
  createWriteStream: (path: PathLike, options?: Options): NodeJS.WritableStream =>
    new (loadFileStreams().WriteStream)(path, { ...parseOptions(options), io }),
  openAsBlob: async (path: PathLike, options?: { type?: string }): Promise<Blob> =>
    new Blob([(await run(files.readFile(path))) as Buffer<ArrayBuffer>], options),
};

import { type Options, optionsOf, type PathLike } from "./fs/arguments.ts";
import { io } from "./fs/callbacks.ts";
import * as descriptors from "./fs/descriptors.ts";
import * as files from "./fs/files.ts";
import * as folders from "./fs/folders.ts";
import { glob as globSteps } from "./fs/glob.ts";
import { streams } from "./fs/handle.ts";
import * as promised from "./fs/promises.ts";
import { blocking, callingBack } from "./fs/steps.ts";
import { type Callback, withCallback } from "./shared/callback.ts";

export { constants } from "./fs/arguments.ts";
export { open, read, write } from "./fs/callbacks.ts";
export { close as closeSync, fsync as fdatasyncSync, fsync as fsyncSync } from "./fs/descriptors.ts";
export { Dir, Dirent, Stats } from "./fs/entries.ts";
export const promises = { ...promised };

export const accessSync = blocking(files.access);
export const appendFileSync = blocking(files.appendFile);
export const copyFileSync = blocking(files.copyFile);
export const existsSync = blocking(files.exists);
export const lstatSync = blocking(files.lstat);
export const readFileSync = blocking(files.readFile);
export const renameSync = blocking(files.rename);
export const statSync = blocking(files.stat);
export const truncateSync = blocking(files.truncate);
export const unlinkSync = blocking(files.unlink);
export const writeFileSync = blocking(files.writeFile);
export const cpSync = blocking(folders.cp);
export const mkdirSync = blocking(folders.mkdir);
export const mkdtempSync = blocking(folders.mkdtemp);
export const opendirSync = blocking(folders.opendir);
export const readdirSync = blocking(folders.readdir);
export const rmSync = blocking(folders.rm);
export const rmdirSync = blocking(folders.rmdir);
export const fstatSync = blocking(descriptors.fstat);
export const ftruncateSync = blocking(descriptors.ftruncate);
export const openSync = blocking(descriptors.open);
export const readSync = blocking(descriptors.read);
export const writeSync = blocking(descriptors.write);
export const globSync = blocking(globSteps);
export const realpathSync = Object.assign(blocking(files.realpath), { native: blocking(files.realpath) });

export const access = callingBack(files.access);
export const appendFile = callingBack(files.appendFile);
export const copyFile = callingBack(files.copyFile);
export const lstat = callingBack(files.lstat);
export const readFile = callingBack(files.readFile);
export const rename = callingBack(files.rename);
export const stat = callingBack(files.stat);
export const truncate = callingBack(files.truncate);
export const unlink = callingBack(files.unlink);
export const writeFile = callingBack(files.writeFile);
export const cp = withCallback(promises.cp);
export const mkdir = callingBack(folders.mkdir);
export const mkdtemp = callingBack(folders.mkdtemp);
export const opendir = callingBack(folders.opendir);
export const readdir = callingBack(folders.readdir);
export const rm = callingBack(folders.rm);
export const rmdir = callingBack(folders.rmdir);
export const fstat = callingBack(descriptors.fstat);
export const ftruncate = callingBack(descriptors.ftruncate);
export const fsync = withCallback(descriptors.fsync);
export const fdatasync = fsync;
export const glob = callingBack(globSteps);
export const realpath = Object.assign(callingBack(files.realpath), { native: callingBack(files.realpath) });

export function close(fd: number, callback: Callback = () => {}): void {
  withCallback(descriptors.close)(fd, callback);
}

export const createReadStream = (path: PathLike, options?: Options): NodeJS.ReadableStream =>
  new (streams().ReadStream)(path, { ...optionsOf(options), io });
export const createWriteStream = (path: PathLike, options?: Options): NodeJS.WritableStream =>
  new (streams().WriteStream)(path, { ...optionsOf(options), io });

export async function openAsBlob(path: PathLike, options?: { type?: string }): Promise<Blob> {
  return new Blob([(await promises.readFile(path)) as Buffer<ArrayBuffer>], options);
}

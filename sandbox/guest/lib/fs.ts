import { loadConstants, type Options, type PathLike, parseTime } from "./fs/arguments.ts";
import * as attributes from "./fs/attributes.ts";
import * as byDescriptor from "./fs/by-descriptor.ts";
import { checkExists, readArguments, unusualCallbacks } from "./fs/callbacks.ts";
import { cp, cpAsync } from "./fs/copy.ts";
import { close, open } from "./fs/descriptors.ts";
import { Dir, Dirent, Stats } from "./fs/entries.ts";
import { refuseLazily } from "./fs/errors.ts";
import * as files from "./fs/files.ts";
import * as folders from "./fs/folders.ts";
import { glob } from "./fs/glob.ts";
import { INTERNALS } from "./fs/internals.ts";
import { promises } from "./fs/promises.ts";
import { caller, convertAll, run, toCallbackFunction, toSyncFunction } from "./fs/steps.ts";
import { withCallback } from "./shared/callback.ts";

type Streams = Record<"ReadStream" | "WriteStream", new (path: PathLike, options?: Options) => object>;

const operations = { ...attributes, ...byDescriptor, ...files, ...folders, glob, open };

function mkdtempDisposableSync(prefix: PathLike): { path: string; remove(): void } & Disposable {
  const path = toSyncFunction(folders.mkdtemp)(prefix as never) as string;
  const remove = (): void => void toSyncFunction(() => folders.rm(path, { recursive: true, force: true }))();
  return { path, remove, [Symbol.dispose]: remove };
}

const fs = {
  promises,
  Dir,
  Dirent,
  Stats,
  F_OK: 0,
  R_OK: 4,
  W_OK: 2,
  X_OK: 1,

  ...convertAll({ ...operations, cp, exists: checkExists }, toSyncFunction, "Sync"),
  realpathSync: Object.assign(toSyncFunction(attributes.realpath), { native: toSyncFunction(attributes.realpath) }),
  closeSync: close,
  mkdtempDisposableSync,

  ...convertAll(operations, toCallbackFunction),
  ...unusualCallbacks,
  realpath: Object.assign(toCallbackFunction(attributes.realpath), { native: toCallbackFunction(attributes.realpath) }),
  cp: withCallback(cpAsync),
  watch: refuseLazily("fs", "watch"),
  watchFile: refuseLazily("fs", "watchFile"),
  unwatchFile: (): void => undefined,
  _toUnixTimestamp: (time: unknown): number => parseTime("time", time) / 1000,

  createReadStream: (path: PathLike, options?: Options): object => new (loadStreams().ReadStream)(path, options),
  createWriteStream: (path: PathLike, options?: Options): object =>
    loadStreams().finishBeforeEnd(new (loadStreams().WriteStream)(path, options)),
  openAsBlob: async (path: PathLike, options?: { type?: string }): Promise<Blob> =>
    new Blob([(await run(files.readFile(path))) as Buffer<ArrayBuffer>], options),
};

const loadStreams = (): Streams & { finishBeforeEnd(stream: object): object } => require("./fs-streams.ts");

/** Defines a member that is loaded on first use, and that a package may replace. */
function defineLazy(name: string, load: () => unknown): void {
  let value: unknown;
  // graceful-fs copies these accessors to a clone, and must not change the original through them.
  function set(this: object, replacement: unknown): void {
    Object.defineProperty(this, name, { value: replacement, writable: true, enumerable: true, configurable: true });
  }
  Object.defineProperty(fs, name, { get: () => (value ??= load()), set, enumerable: true, configurable: true });
}

// On Linux, Node has the names but not the functions.
for (const name of ["lchmod", "lchmodSync"]) Object.defineProperty(fs, name, { writable: true, configurable: true });
defineLazy("constants", loadConstants);
defineLazy("Utf8Stream", () => require("node/internal/streams/fast-utf8-stream"));
for (const name of ["ReadStream", "WriteStream"] as const)
  for (const alias of [name, `File${name}`]) defineLazy(alias, () => loadStreams()[name]);

const internals = { byDescriptor, caller, close, fs, readArguments, readFile: files.readFile, run };
Object.defineProperty(fs, INTERNALS, { value: internals });
export type Internals = typeof internals;

export default fs;
export { promises };

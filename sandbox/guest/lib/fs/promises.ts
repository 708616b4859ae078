import { concat } from "../shared/bytes.ts";
import { bytesOf, type Options, optionsOf, type PathLike, pathOf, payloadOf } from "./arguments.ts";
import * as descriptors from "./descriptors.ts";
import type { Dirent } from "./entries.ts";
import * as files from "./files.ts";
import * as folders from "./folders.ts";
import { type GlobOptions, glob as globSteps } from "./glob.ts";
import { FileHandle } from "./handle.ts";
import { promising, run } from "./steps.ts";

export { constants } from "./arguments.ts";
export const access = promising(files.access);
export const copyFile = promising(files.copyFile);
export const lstat = promising(files.lstat);
export const readFile = promising(files.readFile);
export const realpath = promising(files.realpath);
export const rename = promising(files.rename);
export const stat = promising(files.stat);
export const truncate = promising(files.truncate);
export const unlink = promising(files.unlink);
export const mkdir = promising(folders.mkdir);
export const mkdtemp = promising(folders.mkdtemp);
export const opendir = promising(folders.opendir);
export const readdir = promising(folders.readdir);
export const rm = promising(folders.rm);
export const rmdir = promising(folders.rmdir);

const isSequence = (data: unknown): data is AsyncIterable<unknown> =>
  typeof data === "object" &&
  data !== null &&
  !ArrayBuffer.isView(data) &&
  (Symbol.iterator in data || Symbol.asyncIterator in data);

/** These two also take an iterable or a stream. It is gathered first, so that the file is written at once. */
const writing =
  (operation: typeof files.writeFile) =>
  async (file: files.File, data: unknown, options?: Options): Promise<void> => {
    if (!isSequence(data)) return await run(operation(file, data, options));
    const { encoding } = optionsOf(options);
    const chunks = await Array.fromAsync(data, (chunk) => bytesOf(payloadOf(chunk, encoding)));
    await run(operation(file, concat(chunks), options));
  };
export const writeFile = writing(files.writeFile);
export const appendFile = writing(files.appendFile);

export async function open(path: PathLike, flag?: string | number): Promise<FileHandle> {
  return new FileHandle(await run(descriptors.open(path, flag)));
}

export async function mkdtempDisposable(
  prefix: PathLike,
): Promise<{ path: string; remove(): Promise<void> } & AsyncDisposable> {
  const path = (await mkdtemp(prefix)) as string;
  const remove = (): Promise<void> => rm(path, { recursive: true, force: true });
  return { path, remove, [Symbol.asyncDispose]: remove };
}

/** Unlike the blocking form, this one waits for its filter. */
export async function cp(source: PathLike, destination: PathLike, options: folders.CopyOptions = {}): Promise<void> {
  const pairs: [string, string][] = [[pathOf(source, "src"), pathOf(destination, "dest")]];
  for (const [from, to] of pairs) {
    if (!options.filter || (await options.filter(from, to)))
      pairs.push(...(await run(folders.copyEntry(from, to, options))));
  }
}

export async function* glob(patterns: string | string[], options?: GlobOptions): AsyncGenerator<string | Dirent> {
  yield* await run(globSteps(patterns, options));
}

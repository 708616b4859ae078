import { concat } from "../shared/bytes.ts";
import { constants, type Options, type PathLike, parseOptions, payloadToBytes, toPayload } from "./arguments.ts";
import { cpAsync } from "./copy.ts";
import * as descriptors from "./descriptors.ts";
import type { Dirent } from "./entries.ts";
import * as files from "./files.ts";
import * as folders from "./folders.ts";
import { type GlobOptions, glob } from "./glob.ts";
import { FileHandle } from "./handle.ts";
import { convertAll, run, toPromiseFunction } from "./steps.ts";

const isSequence = (data: unknown): data is AsyncIterable<unknown> =>
  typeof data === "object" &&
  data !== null &&
  !ArrayBuffer.isView(data) &&
  (Symbol.iterator in data || Symbol.asyncIterator in data);

/** Lets `writeFile` or `appendFile` take an iterable or a stream. Its chunks are collected, then written at once. */
const acceptIterables =
  (operation: typeof files.writeFile) =>
  async (file: files.File, data: unknown, options?: Options): Promise<void> => {
    if (!isSequence(data)) return await run(operation(file, data, options));
    const { encoding } = parseOptions(options);
    const chunks = await Array.fromAsync(data, (chunk) => payloadToBytes(toPayload(chunk, encoding)));
    await run(operation(file, concat(chunks), options));
  };

export const promises = {
  ...convertAll({ ...files, ...folders }, toPromiseFunction),
  constants,
  cp: cpAsync,
  writeFile: acceptIterables(files.writeFile),
  appendFile: acceptIterables(files.appendFile),

  async open(path: PathLike, flag?: string | number): Promise<FileHandle> {
    return new FileHandle(await run(descriptors.open(path, flag)));
  },

  async mkdtempDisposable(prefix: PathLike): Promise<{ path: string; remove(): Promise<void> } & AsyncDisposable> {
    const path = (await run(folders.mkdtemp(prefix))) as string;
    const remove = (): Promise<void> => run(folders.rm(path, { recursive: true, force: true }));
    return { path, remove, [Symbol.asyncDispose]: remove };
  },

  async *glob(patterns: string | string[], options?: GlobOptions): AsyncGenerator<string | Dirent> {
    yield* await run(glob(patterns, options));
  },
};

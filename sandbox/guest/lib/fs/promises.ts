import { concat } from "../shared/bytes.ts";
import { abortError } from "../shared/errors.ts";
import {
  loadConstants,
  type Options,
  type PathLike,
  parseOptions,
  payloadToBytes,
  toPath,
  toPayload,
} from "./arguments.ts";
import * as attributes from "./attributes.ts";
import { cpAsync } from "./copy.ts";
import { close, open, writeAt } from "./descriptors.ts";
import type { Dirent } from "./entries.ts";
import { refuseLazily, unsupported } from "./errors.ts";
import * as files from "./files.ts";
import * as folders from "./folders.ts";
import { type GlobOptions, glob } from "./glob.ts";
import { caller, convertAll, run, toPromiseFunction } from "./steps.ts";

const isSequence = (data: unknown): data is AsyncIterable<unknown> =>
  typeof data === "object" &&
  data !== null &&
  !ArrayBuffer.isView(data) &&
  (Symbol.iterator in data || Symbol.asyncIterator in data);

/** Small chunks are joined up to this size, so that a generator of lines takes few effects. */
const JOINED_BYTES = 65_536;

/** Lets `writeFile` or `appendFile` take an iterable or a stream. */
const acceptIterables =
  (operation: typeof files.writeFile, defaultFlag: string) =>
  async (file: files.File, data: unknown, options?: Options): Promise<void> => {
    if (!isSequence(data)) return await run(operation(file, data, options));
    const { encoding, flag = defaultFlag, mode, signal } = parseOptions(options);
    const given = typeof file === "object" && "fd" in file ? file.fd : undefined;
    if (signal?.aborted) throw abortError(signal);
    const fd = given ?? (await run(open(toPath(file), flag, mode)));
    try {
      let [chunks, bytes] = [[] as Uint8Array[], 0];
      for await (const chunk of data) {
        if (signal?.aborted) throw abortError(signal);
        // The chunk is copied, since its source may reuse the buffer.
        chunks.push(new Uint8Array(payloadToBytes(toPayload(chunk, encoding))));
        bytes += chunks.at(-1)?.length ?? 0;
        if (bytes < JOINED_BYTES) continue;
        await run(writeAt(fd, concat(chunks)));
        [chunks, bytes] = [[], 0];
      }
      await run(writeAt(fd, concat(chunks)));
    } finally {
      if (given === undefined) close(fd);
    }
  };

export const promises = {
  ...convertAll({ ...attributes, ...files, ...folders }, toPromiseFunction),
  get constants(): object {
    return loadConstants();
  },
  cp: cpAsync,
  writeFile: acceptIterables(files.writeFile, "w"),
  appendFile: acceptIterables(files.appendFile, "a"),

  async open(path: PathLike, flag?: string | number, mode?: unknown): Promise<object> {
    const fd = await run(open(path, flag, mode));
    const { FileHandle } = require("node/internal/fs/promises") as { FileHandle: new (fd: number) => object };
    return new FileHandle(fd);
  },

  async mkdtempDisposable(prefix: PathLike): Promise<{ path: string; remove(): Promise<void> } & AsyncDisposable> {
    const path = (await run(folders.mkdtemp(prefix))) as string;
    const remove = (): Promise<void> => run(folders.rm(path, { recursive: true, force: true }));
    return { path, remove, [Symbol.asyncDispose]: remove };
  },

  glob(patterns: string | string[], options?: GlobOptions): AsyncGenerator<string | Dirent> {
    const { isPackage } = caller;
    return (async function* () {
      yield* await run(glob(patterns, options), undefined, isPackage);
    })();
  },

  watch: refuseLazily("fs/promises", "watch"),
  lchmod: (): Promise<never> => Promise.reject(unsupported("A link has no mode of its own. Use chmod.")),
};

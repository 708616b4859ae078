// The members of `node:fs` whose callbacks are unusual.
import { type Callback, callBack, toResults } from "../shared/callback.ts";
import { type PathLike, toPath } from "./arguments.ts";
import * as byDescriptor from "./by-descriptor.ts";
import { close as closeNow } from "./descriptors.ts";
import { requestStat, run, type Steps, startWithCallback, takeCallback } from "./steps.ts";

const DEFAULT_READ_BYTES = 16_384;

/** `read` may be given a buffer and a range, one object with both, or nothing. */
export function readArguments(args: unknown[]): [unknown, ...unknown[]] {
  if (ArrayBuffer.isView(args[0])) return [args[0], ...args.slice(1)];
  const options = (args[0] ?? {}) as { buffer?: unknown };
  return [options.buffer ?? Buffer.alloc(DEFAULT_READ_BYTES), options];
}

type Transfer = (fd: number, data: unknown, ...rest: never[]) => Steps<number>;

/** The callback gets a count and the data. `names` are their fields in what the promisified function resolves to. */
function createTransfer(operation: Transfer, names: string[], parse = (args: unknown[]) => args): object {
  const start = (fd: number, ...args: unknown[]): void => {
    const callback = takeCallback(args);
    const [data, ...rest] = parse(args);
    startWithCallback(operation(fd, data, ...(rest as never[])), callback, (count) => [count, data]);
  };
  const promisified = (fd: number, ...args: unknown[]): Promise<object> =>
    new Promise((resolve, reject) => {
      const callback: Callback = (error, ...results) =>
        error ? reject(error) : resolve(Object.fromEntries(names.map((name, index) => [name, results[index]])));
      start(fd, ...args, callback);
    });
  return Object.defineProperty(start, Symbol.for("nodejs.util.promisify.custom"), { value: promisified });
}

export function* checkExists(path: PathLike): Steps<boolean> {
  try {
    yield* requestStat(toPath(path), true);
    return true;
  } catch {
    return false;
  }
}

function exists(path: PathLike, ...args: unknown[]): void {
  const callback = takeCallback(args);
  callBack(run(checkExists(path)).then(toResults), (_error, found) => callback(found));
}
Object.defineProperty(exists, Symbol.for("nodejs.util.promisify.custom"), {
  value: (path: PathLike) => run(checkExists(path)),
});

// biome-ignore lint/correctness/useYield: every operation is a generator.
function* closeSteps(fd: number): Steps<void> {
  closeNow(fd);
}

export const unusualCallbacks = {
  read: createTransfer(byDescriptor.read, ["bytesRead", "buffer"], readArguments),
  readv: createTransfer(byDescriptor.readv, ["bytesRead", "buffers"]),
  write: createTransfer(byDescriptor.write, ["bytesWritten", "buffer"]),
  writev: createTransfer(byDescriptor.writev, ["bytesWritten", "buffer"]),
  close: (fd: number, callback: Callback = () => {}): void => startWithCallback(closeSteps(fd), callback, toResults),
  exists,
};

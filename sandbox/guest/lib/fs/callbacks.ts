// The descriptor functions that take a callback. The file streams are built on them.
import { type Callback, callBack } from "../shared/callback.ts";
import { requireFunction } from "../shared/errors.ts";
import * as descriptors from "./descriptors.ts";
import { run, toCallbackFunction } from "./steps.ts";

const DEFAULT_READ_BYTES = 16_384;

/** `read` may be given a buffer and a range, one object with both, or nothing. */
export function readArguments(args: unknown[]): [unknown, ...unknown[]] {
  if (ArrayBuffer.isView(args[0])) return [args[0], ...args.slice(1)];
  const options = (args[0] ?? {}) as { buffer?: unknown };
  return [options.buffer ?? Buffer.alloc(DEFAULT_READ_BYTES), options];
}

function read(fd: number, ...args: unknown[]): void {
  const callback = requireFunction("cb", args.pop() as Callback);
  const [buffer, ...range] = readArguments(args);
  const results = run(descriptors.read(fd, buffer, ...range)).then((count) => [count, buffer]);
  callBack(results, callback);
}

function write(fd: number, data: unknown, ...args: unknown[]): void {
  const callback = requireFunction("cb", args.pop() as Callback);
  const results = run(descriptors.write(fd, data, ...args)).then((count) => [count, data]);
  callBack(results, callback);
}

export const io = { open: toCallbackFunction(descriptors.open), read, write, close: descriptors.close };
export type DescriptorIo = typeof io;

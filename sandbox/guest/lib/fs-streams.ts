// Node's own file streams, with a call that waits for its write streams.
import type { ReadStream as NodeReadStream, WriteStream as NodeWriteStream } from "node:fs";
import { flushes } from "../bridge.ts";
import { setTimeout } from "../timers.ts";

export const { ReadStream, WriteStream } = require("node/internal/fs/streams") as {
  ReadStream: typeof NodeReadStream;
  WriteStream: typeof NodeWriteStream;
};

/** The streams that this call has used and that are still open. */
const open = new Set<NodeWriteStream>();

function forget(this: NodeWriteStream): void {
  open.delete(this);
}

const isBusy = (stream: NodeWriteStream): boolean =>
  !stream.errored && !stream.destroyed && (stream.pending || (stream.writableLength > 0 && !stream.writableCorked));

async function flush(): Promise<void> {
  for (const stream of open) {
    while (isBusy(stream)) await new Promise((resolve) => setTimeout(resolve, 1));
  }
  open.clear();
}

/** Code written for Node counts on pending writes finishing before it exits. */
export function finishBeforeEnd<T extends NodeWriteStream>(stream: T): T {
  if (!flushes.has(flush)) open.clear(); // The last call failed, and so didn't flush.
  flushes.add(flush);
  if (open.has(stream)) return stream;
  open.add(stream);
  if (!stream.listeners("close").includes(forget)) stream.once("close", forget);
  return stream;
}

for (const name of ["write", "end"] as const) {
  const inherited = WriteStream.prototype[name] as (...args: unknown[]) => unknown;
  Object.assign(WriteStream.prototype, {
    [name](this: NodeWriteStream, ...args: unknown[]): unknown {
      return inherited.apply(finishBeforeEnd(this), args);
    },
  });
}

import type { Readable, Writable } from "node:stream";
import type { LogLevel } from "../../../protocol.ts";
import { log } from "../../bridge.ts";

const loadStream = (): typeof import("node:stream") => require("node:stream");

/** Each write is one entry of the plugin's log. As with Node's own, ending the stream doesn't close it. */
export function createLogStream(fd: number, level: LogLevel): Writable {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  const decode = (bytes: Uint8Array): string => {
    decoder ??= new TextDecoder();
    return decoder.decode(bytes, { stream: true });
  };
  const stream = new (loadStream().Writable)({
    decodeStrings: false,
    write(chunk: string | Uint8Array, _encoding, done): void {
      log(level, (typeof chunk === "string" ? chunk : decode(chunk)).replace(/\n$/, ""));
      done();
    },
    destroy(error, done): void {
      done(error);
      (this as Writable & { _undestroy(): void })._undestroy();
    },
  });
  return Object.assign(stream, { fd, isTTY: false, _isStdio: true });
}

/** It is empty, as if it were /dev/null. */
export const createStdin = (): Readable =>
  Object.assign(loadStream().Readable.from([], { objectMode: false }), { fd: 0, isTTY: false });

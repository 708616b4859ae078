import type { Readable } from "node:stream";
import type { Options } from "./arguments.ts";
import { io, readArguments } from "./callbacks.ts";
import * as descriptors from "./descriptors.ts";
import type { Stats } from "./entries.ts";
import { readFile, writeFile } from "./files.ts";
import { run } from "./steps.ts";

export const loadFileStreams = (): typeof import("../fs-streams.ts") => require("../fs-streams.ts");

export class FileHandle {
  fd: number;

  constructor(fd: number) {
    this.fd = fd;
  }

  async read(...args: unknown[]): Promise<{ bytesRead: number; buffer: unknown }> {
    const [buffer, ...range] = readArguments(args);
    return { bytesRead: await run(descriptors.read(this.fd, buffer, ...range)), buffer };
  }

  async write(buffer: unknown, ...rest: unknown[]): Promise<{ bytesWritten: number; buffer: unknown }> {
    return { bytesWritten: await run(descriptors.write(this.fd, buffer, ...rest)), buffer };
  }

  readFile(options?: Options): Promise<string | Buffer> {
    return run(readFile(this.fd, options));
  }

  writeFile(data: unknown, options?: Options): Promise<void> {
    return run(writeFile(this.fd, data, options));
  }

  appendFile(data: unknown, options?: Options): Promise<void> {
    return this.writeFile(data, options);
  }

  stat(options?: { bigint?: boolean }): Promise<Stats> {
    return run(descriptors.fstat(this.fd, options));
  }

  truncate(length?: number): Promise<void> {
    return run(descriptors.ftruncate(this.fd, length));
  }

  async sync(): Promise<void> {
    descriptors.fsync(this.fd);
  }

  datasync(): Promise<void> {
    return this.sync();
  }

  createReadStream(options?: object): Readable {
    return new (loadFileStreams().ReadStream)(undefined, { ...options, fd: this, io });
  }

  createWriteStream(options?: object): NodeJS.WritableStream {
    return new (loadFileStreams().WriteStream)(undefined, { ...options, fd: this, io });
  }

  readableWebStream(): ReadableStream {
    const { toWeb } = (require("node:stream") as typeof import("node:stream")).Readable;
    return toWeb(this.createReadStream({ autoClose: false })) as ReadableStream;
  }

  readLines(options?: object): AsyncIterable<string> {
    const { createInterface } = require("node:readline") as typeof import("node:readline");
    return createInterface({ input: this.createReadStream(options) });
  }

  async close(): Promise<void> {
    if (this.fd !== -1) descriptors.close(this.fd);
    this.fd = -1;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

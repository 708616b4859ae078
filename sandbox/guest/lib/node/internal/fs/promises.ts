// `FileHandle`, under the name by which Node's file streams know it.
import { EventEmitter } from "node:events";
import type { ReadStream, WriteStream } from "node:fs";
import type { Options } from "../../../fs/arguments.ts";
import { loadInternals } from "../../../fs/internals.ts";
import { type Internals, promises } from "../../../fs.ts";

const { byDescriptor, close, fs, readArguments, readFile, run } = loadInternals<Internals>();

/** Node counts a handle's users with these. Closing a descriptor here never cuts off an operation, so they do nothing. */
export const kRef = Symbol("kRef");
export const kUnref = Symbol("kUnref");

export class FileHandle extends EventEmitter {
  fd: number;

  constructor(fd: number) {
    super();
    this.fd = fd;
  }

  [kRef](): void {}

  [kUnref](): void {}

  async read(...args: unknown[]): Promise<{ bytesRead: number; buffer: unknown }> {
    const [buffer, ...range] = readArguments(args);
    return { bytesRead: await run(byDescriptor.read(this.fd, buffer, ...range)), buffer };
  }

  async readv(buffers: unknown, position?: number): Promise<{ bytesRead: number; buffers: unknown }> {
    return { bytesRead: await run(byDescriptor.readv(this.fd, buffers, position)), buffers };
  }

  async write(buffer: unknown, ...rest: unknown[]): Promise<{ bytesWritten: number; buffer: unknown }> {
    return { bytesWritten: await run(byDescriptor.write(this.fd, buffer, ...rest)), buffer };
  }

  async writev(buffers: unknown, position?: number): Promise<{ bytesWritten: number; buffers: unknown }> {
    return { bytesWritten: await run(byDescriptor.writev(this.fd, buffers, position)), buffers };
  }

  readFile(options?: Options): Promise<string | Buffer> {
    return run(readFile(this, options));
  }

  writeFile(data: unknown, options?: Options): Promise<void> {
    return promises.writeFile(this, data, options);
  }

  appendFile(data: unknown, options?: Options): Promise<void> {
    return this.writeFile(data, options);
  }

  stat(options?: { bigint?: boolean }): Promise<object> {
    return run(byDescriptor.fstat(this.fd, options));
  }

  truncate(length?: number): Promise<void> {
    return run(byDescriptor.ftruncate(this.fd, length));
  }

  chmod(mode: unknown): Promise<void> {
    return run(byDescriptor.fchmod(this.fd, mode));
  }

  chown(uid: number, gid: number): Promise<void> {
    return run(byDescriptor.fchown(this.fd, uid, gid));
  }

  utimes(atime: unknown, mtime: unknown): Promise<void> {
    return run(byDescriptor.futimes(this.fd, atime, mtime));
  }

  sync(): Promise<void> {
    return run(byDescriptor.fsync(this.fd));
  }

  datasync(): Promise<void> {
    return this.sync();
  }

  createReadStream(options?: object): ReadStream {
    return fs.createReadStream("", { ...options, fd: this } as Options) as ReadStream;
  }

  createWriteStream(options?: object): WriteStream {
    return fs.createWriteStream("", { ...options, fd: this } as Options) as WriteStream;
  }

  readableWebStream({ autoClose = false } = {}): ReadableStream {
    return new ReadableStream({
      type: "bytes",
      autoAllocateChunkSize: 65_536,
      pull: async (controller) => {
        const { bytesRead } = await this.read(controller.byobRequest?.view);
        if (bytesRead === 0) controller.close();
        controller.byobRequest?.respond(bytesRead);
        if (bytesRead === 0 && autoClose) await this.close();
      },
      cancel: () => (autoClose ? this.close() : undefined),
    });
  }

  readLines(options?: object): AsyncIterable<string> {
    const { createInterface } = require("node:readline") as typeof import("node:readline");
    return createInterface({ input: this.createReadStream(options), crlfDelay: Infinity });
  }

  async close(): Promise<void> {
    if (this.fd === -1) return;
    close(this.fd);
    this.fd = -1;
    this.emit("close");
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

import { Readable, Writable } from "node:stream";
import { flushes } from "../bridge.ts";
import { setImmediate } from "../timers.ts";
import { type CommonOptions, type PathLike, toPath } from "./fs/arguments.ts";
import type { DescriptorIo } from "./fs/callbacks.ts";

type Done = (error?: Error | null) => void;
type Handle = { fd: number; close(): Promise<void> };

interface StreamOptions extends CommonOptions {
  /** The descriptor functions of `node:fs`. Importing them here would bundle a second, empty table of open files. */
  io: DescriptorIo;
  flags?: string;
  fd?: number | Handle;
  autoClose?: boolean;
  start?: number;
  end?: number;
  highWaterMark?: number;
}

type FileStream = (Readable | Writable) & { path?: string; fd: number | null };

function openFile(stream: FileStream, { io, fd, flags }: StreamOptions, defaultFlags: string, done: Done): void {
  if (fd !== undefined && fd !== null) {
    stream.fd = typeof fd === "number" ? fd : fd.fd;
    done();
    return;
  }
  io.open(stream.path as string, flags ?? defaultFlags, undefined, (error: Error | null, opened: number) => {
    if (error) return done(error);
    stream.fd = opened;
    done();
    stream.emit("open", opened);
    stream.emit("ready");
  });
}

function closeFile(stream: FileStream, { io, fd }: StreamOptions): void {
  if (typeof fd === "object" && fd !== null) void fd.close();
  else if (stream.fd !== null) io.close(stream.fd);
  stream.fd = null;
}

export class ReadStream extends Readable {
  readonly #options: StreamOptions;
  path: string | undefined;
  fd: number | null = null;
  bytesRead = 0;

  constructor(path: PathLike | undefined, options: StreamOptions) {
    const { highWaterMark = 65_536, encoding, signal, autoClose = true } = options;
    const file = options.fd ? undefined : toPath(path);
    super({ highWaterMark, encoding: encoding as BufferEncoding, signal, autoDestroy: autoClose });
    this.path = file;
    this.#options = options;
  }

  override _construct(done: Done): void {
    openFile(this, this.#options, "r", done);
  }

  override _read(size: number): void {
    const { io, start, end = Infinity } = this.#options;
    const position = (start ?? 0) + this.bytesRead;
    const buffer = Buffer.alloc(Math.max(0, Math.min(size, end + 1 - position)));
    const range = { position: start === undefined ? null : position };
    io.read(this.fd as number, buffer, range, (error: Error, count: number) => {
      if (error) return void this.destroy(error);
      this.bytesRead += count;
      this.push(count > 0 ? buffer.subarray(0, count) : null);
    });
  }

  override _destroy(error: Error | null, done: Done): void {
    closeFile(this, this.#options);
    done(error);
  }

  close(callback?: () => void): void {
    if (callback) this.once("close", callback);
    this.destroy();
  }
}

export class WriteStream extends Writable {
  readonly #options: StreamOptions;
  path: string | undefined;
  fd: number | null = null;
  bytesWritten = 0;

  constructor(path: PathLike | undefined, options: StreamOptions) {
    const { highWaterMark = 65_536, encoding, signal, autoClose = true } = options;
    const file = options.fd ? undefined : toPath(path);
    super({ highWaterMark, defaultEncoding: encoding as BufferEncoding, signal, autoDestroy: autoClose });
    this.path = file;
    this.#options = options;
    flushes.add(this.#flush);
  }

  /** A call awaits this before it ends, since code written for Node counts on pending writes finishing before exit. */
  readonly #flush = async (): Promise<void> => {
    const isBusy = (): boolean => this.fd === null || (this.writableLength > 0 && !this.writableCorked);
    while (!this.errored && !this.destroyed && isBusy()) await new Promise((resolve) => setImmediate(resolve));
  };

  override _construct(done: Done): void {
    openFile(this, this.#options, "w", done);
  }

  /** The chunks that were queued during the previous write are sent as one effect. */
  override _writev(chunks: { chunk: Buffer }[], done: Done): void {
    flushes.add(this.#flush); // Again, since `flushes` is cleared after each call.
    const data = Buffer.concat(chunks.map(({ chunk }) => chunk));
    const { io, start } = this.#options;
    const position = start === undefined ? null : start + this.bytesWritten;
    io.write(this.fd as number, data, { position }, (error: Error) => {
      if (!error) this.bytesWritten += data.length;
      done(error);
    });
  }

  override _destroy(error: Error | null, done: Done): void {
    closeFile(this, this.#options);
    done(error);
  }

  close(callback?: () => void): void {
    if (callback) this.once("close", callback);
    this.end();
  }
}

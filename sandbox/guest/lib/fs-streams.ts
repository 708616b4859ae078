import { Readable, Writable } from "node:stream";
import { flushes } from "../bridge.ts";
import { setImmediate } from "../timers.ts";
import { type Common, type PathLike, pathOf } from "./fs/arguments.ts";
import type { DescriptorIo } from "./fs/callbacks.ts";

type Done = (error?: Error | null) => void;
type Handle = { fd: number; close(): Promise<void> };

interface StreamOptions extends Common {
  /** Passed in, because each library is bundled alone and an import would copy the table of open files. */
  io: DescriptorIo;
  flags?: string;
  fd?: number | Handle;
  autoClose?: boolean;
  start?: number;
  end?: number;
  highWaterMark?: number;
}

type FileStream = (Readable | Writable) & { path?: string; fd: number | null };

function attach(stream: FileStream, { io, fd, flags }: StreamOptions, defaultFlags: string, done: Done): void {
  if (fd !== undefined && fd !== null) {
    stream.fd = typeof fd === "number" ? fd : fd.fd;
    done();
    return;
  }
  io.open(stream.path as string, flags ?? defaultFlags, undefined, (error, opened) => {
    if (error) return done(error as Error);
    stream.fd = opened as number;
    done();
    stream.emit("open", opened);
    stream.emit("ready");
  });
}

function detach(stream: FileStream, { io, fd }: StreamOptions): void {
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
    const file = options.fd ? undefined : pathOf(path);
    super({ highWaterMark, encoding: encoding as BufferEncoding, signal, autoDestroy: autoClose });
    this.path = file;
    this.#options = options;
  }

  override _construct(done: Done): void {
    attach(this, this.#options, "r", done);
  }

  override _read(size: number): void {
    const { io, start, end = Infinity } = this.#options;
    const position = (start ?? 0) + this.bytesRead;
    const buffer = Buffer.alloc(Math.max(0, Math.min(size, end + 1 - position)));
    io.read(
      this.fd as number,
      buffer,
      0,
      buffer.length,
      start === undefined ? null : position,
      (error: Error, count: number) => {
        if (error) return void this.destroy(error);
        this.bytesRead += count;
        this.push(count > 0 ? buffer.subarray(0, count) : null);
      },
    );
  }

  override _destroy(error: Error | null, done: Done): void {
    detach(this, this.#options);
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
    const file = options.fd ? undefined : pathOf(path);
    super({ highWaterMark, defaultEncoding: encoding as BufferEncoding, signal, autoDestroy: autoClose });
    this.path = file;
    this.#options = options;
    flushes.add(this.#flush);
  }

  /** Code written for Node often returns without waiting for the stream, since the process would. */
  readonly #flush = async (): Promise<void> => {
    const isBusy = (): boolean => this.fd === null || (this.writableLength > 0 && !this.writableCorked);
    while (!this.errored && !this.destroyed && isBusy()) await new Promise((resolve) => setImmediate(resolve));
  };

  override _construct(done: Done): void {
    attach(this, this.#options, "w", done);
  }

  /** What piled up during one write goes out as one effect. */
  override _writev(chunks: { chunk: Buffer }[], done: Done): void {
    flushes.add(this.#flush); // A stream may be kept from one call to the next.
    const data = Buffer.concat(chunks.map(({ chunk }) => chunk));
    const { io, start } = this.#options;
    io.write(
      this.fd as number,
      data,
      0,
      data.length,
      start === undefined ? null : start + this.bytesWritten,
      (error: Error) => {
        if (!error) this.bytesWritten += data.length;
        done(error);
      },
    );
  }

  override _destroy(error: Error | null, done: Done): void {
    detach(this, this.#options);
    done(error);
  }

  close(callback?: () => void): void {
    if (callback) this.once("close", callback);
    this.end();
  }
}

// The handle under Node's `net.Socket`. It moves bytes between Node's stream code and a `Link`.
import { Buffer } from "node:buffer";
import type { Socket } from "node:net";
import { cleanups, flushes, retireIsolate, whenCalled } from "../../../bridge.ts";
import { nextTick } from "../../../timers.ts";
import { Connection } from "../../connection.ts";
import { unsupported } from "../../net/errors.ts";
import type { Link, Target } from "../../net/link.ts";
import { symbols } from "../internal/async_hooks.ts";
import {
  kArrayBufferOffset,
  kBytesWritten,
  kLastWriteWasAsync,
  kReadBytesOrError,
  streamBaseState,
} from "./stream_wrap.ts";

export { refuseServer } from "../../net/errors.ts";

const UV_EOF = -4095;
const UV_ENOTCONN = -107;

export const constants = { SOCKET: 0, SERVER: 1 };

export class TCPConnectWrap {}

interface Request {
  oncomplete(status: number, ...rest: unknown[]): void;
  callback(error: unknown): void;
}

/** What the handle reads of `connect`'s options. An HTTP agent adds `_agentKey`, and other HTTP clients `headers`. */
interface ConnectOptions {
  family?: number | string;
  lookup?: unknown;
  localAddress?: string;
  localPort?: number;
  headers?: unknown;
  _agentKey?: string;
}

/** Runs the callbacks as ticks, so that an error in a listener of the plugin's is uncaught, as it is in Node. */
function settle<T>(work: Promise<T>, onValue: (value: T) => void, onError: (error: Error) => void): void {
  work.then(
    (value) => nextTick(() => onValue(value)),
    (error) => nextTick(() => onError(error)),
  );
}

export class TCP {
  // Node's net.js sets and reads these fields.
  reading = false;
  bytesRead = 0;
  bytesWritten = 0;
  writeQueueSize = 0;
  declare onread: (buffer?: ArrayBufferLike) => Uint8Array | undefined;

  #options: ConnectOptions = {};
  link: Link | undefined;
  /** Set by a TLS socket. `isOrdinary` says that its options ask for nothing but what `fetch` does. */
  tls: { isOrdinary: boolean } | undefined;
  /** Reads and writes wait for this, which a TLS socket resolves once it trusts the server. */
  #hold: PromiseWithResolvers<void> | undefined;
  /** The read that is under way, or that has arrived while the socket was paused. */
  #nextRead: Promise<Uint8Array | undefined> | undefined;
  /** The read that a plain socket had under way when this TLS socket took over. */
  #inheritedRead: Promise<Uint8Array | undefined> | undefined;
  #isWaitingToRead = false;
  #hasStoppedReading = false;
  #userBuffer: Uint8Array | undefined;
  /** Called when a write is done or the handle closes. */
  readonly #waitingForWrites: (() => void)[] = [];

  get #owner(): Socket {
    return Reflect.get(this, symbols.owner_symbol) as Socket;
  }

  #createLink(host: string, port: number): Link {
    const { family, lookup, headers, _agentKey } = this.#options;
    const scheme = _agentKey || headers ? (this.tls ? "https" : "http") : "";
    const target: Target = { host, port, family: Number(/[46]/.exec(String(family)) ?? 0), scheme };
    if (!_agentKey || lookup || this.tls?.isOrdinary === false) return new Connection(target);
    const { HttpLink } = require("../../http-link.ts") as typeof import("../../http-link.ts");
    return new HttpLink(target);
  }

  /** `host` is a name, unless the plugin gave an address or a `lookup`: the host process resolves and checks names. */
  connect(request: Request, host: string, port: number): number {
    const { localAddress, localPort } = this.#options;
    const link = this.#createLink(host, port);
    this.link = link;
    const refusal = "A plugin can't choose the local end of a connection. Leave out localAddress and localPort.";
    settle(
      localAddress || localPort ? Promise.reject(unsupported(refusal)) : link.open(),
      () => link.isFinished || request.oncomplete(0, this, request, true, true),
      (error) => link.isFinished || this.#owner.destroy(error),
    );
    return 0;
  }

  connect6(request: Request, host: string, port: number): number {
    return this.connect(request, host, port);
  }

  attach(link: Link): void {
    this.link = link;
    this.#joinCall();
  }

  /** Node sets this as soon as the plugin connects, and calls `connect` a tick later, when the call may have returned. */
  set options(options: ConnectOptions) {
    this.#options = options;
    this.#joinCall();
  }

  #joinCall(): void {
    whenCalled(() => {
      flushes.add(this.flush);
      cleanups.add(this.#retireIfOpen);
    });
  }

  /** The host closes a call's sockets. A pool that kept one would fail in the next call, so that gets a new isolate. */
  readonly #retireIfOpen = (): void => {
    if (!this.link?.isFinished) retireIsolate();
  };

  /** Resolves once everything that was written to the socket has reached the host. */
  readonly flush = async (): Promise<void> => {
    const owner = this.#owner;
    while (owner.writableLength > 0 && !owner.writableCorked && !owner.destroyed)
      await new Promise<void>((resolve) => this.#waitingForWrites.push(resolve));
  };

  #reportWrite(): void {
    for (const resolve of this.#waitingForWrites.splice(0)) resolve();
  }

  hold(): void {
    this.#hold = Promise.withResolvers();
  }

  release(): void {
    this.#hold?.resolve();
    this.#hold = undefined;
  }

  #use<T>(work: (link: Link) => Promise<T>): Promise<T> {
    return this.#hold ? this.#hold.promise.then(() => work(this.link as Link)) : work(this.link as Link);
  }

  /** Passes all further reading to a TLS socket's handle, with the read that may be under way. */
  handOver(next: TCP): void {
    this.#hasStoppedReading = true;
    next.#inheritedRead = this.#nextRead;
    next.attach(this.link as Link);
  }

  readStart(): number {
    if (this.#isWaitingToRead || this.#hasStoppedReading || !this.reading) return 0;
    this.#isWaitingToRead = true;
    this.#nextRead ??= this.#use((link) => this.#inheritedRead ?? link.read());
    settle(
      this.#nextRead,
      (bytes) => {
        this.#isWaitingToRead = false;
        if (this.reading && !this.#hasStoppedReading) this.#deliver(bytes);
        this.readStart();
      },
      (error) => this.#hasStoppedReading || this.#owner.destroy(error),
    );
    return 0;
  }

  /** Node clears `reading`, which is enough. */
  readStop(): number {
    return 0;
  }

  useUserBuffer(buffer: Uint8Array): void {
    this.#userBuffer = buffer;
  }

  #deliver(bytes: Uint8Array | undefined): void {
    this.#inheritedRead = undefined;
    const part = bytes?.subarray(0, this.#userBuffer?.length);
    this.#nextRead =
      bytes && part && part.length < bytes.length ? Promise.resolve(bytes.subarray(part.length)) : undefined;
    this.#hasStoppedReading = !part;
    this.bytesRead += part?.length ?? 0;
    if (part) this.#userBuffer?.set(part);
    streamBaseState[kReadBytesOrError] = part?.length ?? UV_EOF;
    streamBaseState[kArrayBufferOffset] = part?.byteOffset ?? 0;
    this.#userBuffer = this.onread(part?.buffer) ?? this.#userBuffer;
  }

  writeBuffer(request: Request, bytes: Uint8Array): number {
    this.bytesWritten += bytes.length;
    this.writeQueueSize = bytes.length;
    const finish = (report: () => void): void => {
      this.writeQueueSize = 0;
      this.#reportWrite();
      report();
    };
    settle(
      this.#use((link) => link.write(bytes)),
      () => finish(() => request.oncomplete(0)),
      (error) => finish(() => request.callback(error)),
    );
    streamBaseState[kBytesWritten] = bytes.length;
    streamBaseState[kLastWriteWasAsync] = 1;
    return 0;
  }

  /** Unless `areBuffers`, each chunk is followed by its encoding. */
  writev(request: Request, chunks: (Uint8Array | string)[], areBuffers: boolean): number {
    const toBuffer = (chunk: Uint8Array | string, index: number): Uint8Array[] =>
      !areBuffers && index % 2
        ? []
        : [typeof chunk === "string" ? Buffer.from(chunk, chunks[index + 1] as BufferEncoding) : chunk];
    return this.writeBuffer(request, Buffer.concat(chunks.flatMap(toBuffer)));
  }

  readonly writeUtf8String = this.#createTextWriter("utf8");
  readonly writeLatin1String = this.#createTextWriter("latin1");
  readonly writeAsciiString = this.#createTextWriter("ascii");
  readonly writeUcs2String = this.#createTextWriter("ucs2");

  #createTextWriter(encoding: BufferEncoding): (request: Request, text: string) => number {
    return (request, text) => this.writeBuffer(request, Buffer.from(text, encoding));
  }

  shutdown(request: Request): number {
    if (!this.link && !this.#hold) return UV_ENOTCONN;
    // As in Node, a failure here is left for a read to report.
    const done = (): void => request.oncomplete(0);
    settle(
      this.#use((link) => link.end()),
      done,
      done,
    );
    return 0;
  }

  close(callback?: () => void, reset = false): number {
    this.#hasStoppedReading = true;
    this.link?.close(reset);
    flushes.delete(this.flush);
    cleanups.delete(this.#retireIfOpen);
    this.release();
    this.#reportWrite();
    // "close" comes after "error". An immediate would do that too, but would be dropped if the call ended first.
    if (callback) settle(Promise.resolve(), callback, callback);
    return 0;
  }

  reset(callback: () => void): number {
    return this.close(callback, true);
  }

  getsockname(address: object): number {
    Object.assign(address, this.link?.addresses?.local);
    return 0;
  }

  getpeername(address: object): number {
    Object.assign(address, this.link?.addresses?.remote);
    return this.link?.addresses ? 0 : UV_ENOTCONN;
  }

  // Node or packages call these, and they change nothing here. `connect` refuses a local address.
  readonly bind = (): number => 0;
  readonly bind6 = this.bind;
  readonly setNoDelay = this.bind;
  readonly setKeepAlive = this.bind;
  readonly getAsyncId = this.bind;
}

// One open socket of a plugin, in the host process. It holds a bounded number of bytes in each direction.
import { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { KB } from "../../../base/bytes.ts";
import { tooLarge } from "../../../base/errors.ts";
import { MAX } from "../../limits.ts";
import type { Payload } from "../../protocol.ts";
import type { EffectReply } from "../handler.ts";
import { closedError, toSocketError } from "./errors.ts";
import type { TlsSession } from "./requests.ts";

/** How far the host reads ahead of the guest. After that it stops reading, and TCP makes the server wait. */
const READ_AHEAD_BYTES = 256 * KB;

export class Connection {
  /** The TCP socket, under any TLS. */
  readonly #tcp: Duplex;
  #socket: Duplex;
  #received: Buffer[] = [];
  #receivedBytes = 0;
  #hasEnded = false;
  #isReading = false;
  #failure: Error | undefined;
  /** Rejects each send that is under way. Not every kind of stream calls back once it is destroyed. */
  readonly #sends = new Set<(error: Error) => void>();
  /** Resolves at the next bytes, end or failure. */
  #changed = Promise.withResolvers<void>();

  constructor(socket: Duplex) {
    this.#tcp = this.#socket = socket;
    socket.allowHalfOpen = true; // The guest's own `net.Socket` decides when to close the sending half.
    // The guest gathers small writes, and each costs a round trip already.
    if (socket instanceof Socket) socket.setNoDelay(true);
    this.#listen();
  }

  #notify(): void {
    this.#changed.resolve();
    this.#changed = Promise.withResolvers();
  }

  readonly #onData = (chunk: Buffer): void => {
    this.#received.push(chunk);
    this.#receivedBytes += chunk.length;
    if (this.#receivedBytes >= READ_AHEAD_BYTES) this.#socket.pause();
    this.#notify();
  };

  readonly #onEnd = (): void => {
    this.#hasEnded = true;
    this.#notify();
  };

  #fail(error: unknown): Error {
    this.#failure ??= toSocketError(error);
    for (const reject of this.#sends) reject(this.#failure);
    this.#notify();
    return this.#failure;
  }

  #listen(): void {
    this.#socket.on("data", this.#onData).on("end", this.#onEnd).resume();
    this.#socket.on("error", (error) => this.#fail(error));
  }

  #takeReceived(): Buffer {
    this.#receivedBytes = 0;
    return Buffer.concat(this.#received.splice(0));
  }

  /** Gives all that arrived before a failure, and only then the failure. */
  async read(): Promise<EffectReply> {
    if (this.#isReading) throw new TypeError("The socket is being read already.");
    this.#isReading = true;
    while (this.#receivedBytes === 0 && !this.#hasEnded && !this.#failure) await this.#changed.promise;
    this.#isReading = false;
    if (this.#receivedBytes === 0) {
      if (this.#hasEnded) return {};
      throw this.#failure;
    }
    this.#socket.resume();
    return { value: this.#socket !== this.#tcp, payload: this.#takeReceived() };
  }

  /** Resolves once Node has called `done`, which for a write means that the system has taken the bytes. */
  #send(start: (done: (error?: Error | null) => void) => void): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      this.#sends.add(reject);
      start((error) => {
        if (error) this.#fail(error);
        this.#sends.delete(reject);
        resolve();
      });
    });
  }

  write(bytes: Payload): Promise<void> {
    if (this.#socket.writableLength + Buffer.byteLength(bytes) > MAX.socketWriteBytes)
      throw tooLarge("The socket holds too many unsent bytes.", "Wait for each write before the next.");
    return this.#send((done) => this.#socket.write(bytes, done));
  }

  end(): Promise<void> {
    return this.#send((done) => this.#socket.end(done));
  }

  async secure(start: (tcp: Duplex) => [Duplex, Promise<TlsSession>]): Promise<TlsSession> {
    if (this.#socket !== this.#tcp) throw new TypeError("The socket uses TLS already.");
    if (this.#failure) throw this.#failure;
    try {
      this.#tcp.off("data", this.#onData).off("end", this.#onEnd).pause();
      // Bytes that came before the handshake go to TLS, as in Node, so that the guest never takes them as protected.
      if (this.#receivedBytes > 0) this.#tcp.unshift(this.#takeReceived());
      const [socket, session] = start(this.#tcp);
      this.#socket = socket;
      this.#listen();
      return await session;
    } catch (error) {
      throw this.#fail(error);
    }
  }

  close(reset = false): void {
    this.#fail(closedError());
    if (reset && this.#tcp instanceof Socket && !this.#tcp.destroyed) this.#tcp.resetAndDestroy();
    this.#socket.destroy();
    this.#tcp.destroy();
  }
}

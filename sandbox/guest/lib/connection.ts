// The guest's side of one of the host's sockets.
import type { Addresses, SocketEffect, TlsSession, TlsSettings } from "../../effects/sockets/requests.ts";
import { MAX } from "../../limits.ts";
import { addAdvice, type EffectReply, perform, performSync, placeholdersTaken, whenCalled } from "../bridge.ts";
import { networkError } from "./net/errors.ts";
import type { Handshake, Link, Target } from "./net/link.ts";

/**
 * The name that `dns.lookup` found each address under. A library may look a name up and connect to the address, and
 * the host must then be told the name, since that may be what the permissions list.
 */
export const namesByAddress: Map<string, string> = new Map();

let lastSocket = 0;

/** WebSocket and most database clients report a refusal in their own words, which don't say what to declare. */
export function ask<T>(effect: SocketEffect, payload?: Uint8Array, signal?: AbortSignal): Promise<EffectReply<T>> {
  return perform<T>(effect, payload, signal).catch((error) => {
    if (error?.code === "denied") addAdvice(error.message);
    throw error;
  });
}

/** Resolves once a call is running. A client that is created at the top of a module connects while the plugin loads. */
export const untilCalled = (): Promise<void> => new Promise(whenCalled);

/** A protocol that hashes its password, as PostgreSQL's does, hides a placeholder from the host's own check. */
function advisePlaceholders(): void {
  for (const name of placeholdersTaken)
    addAdvice(`If ${name} is the connection's password, use call.secretValue: call.secret gives only a placeholder.`);
}

const toConnectEffect = (socket: number, target: Target): SocketEffect => ({
  op: "socket.connect",
  socket,
  ...target,
  alias: namesByAddress.get(target.host) ?? "",
});

/** Connects only to learn a server's TLS session. It blocks, because `getPeerCertificate` is synchronous. */
export function probeSession(target: Target, settings: TlsSettings): TlsSession {
  const socket = ++lastSocket;
  performSync(toConnectEffect(socket, target));
  try {
    return performSync<TlsSession>({ op: "socket.secure", socket, settings }).value;
  } finally {
    performSync({ op: "socket.close", socket, reset: false });
  }
}

export class Connection implements Link {
  addresses: Addresses | undefined;
  readonly #socket = ++lastSocket;
  readonly #target: Target | Connection | undefined;
  readonly #closed = new AbortController();
  #isSecure = false;
  #wasAskedFor = false;

  /** The target may be another connection, which has none. Each of the two then reads what the other writes. */
  constructor(target?: Target | Connection) {
    this.#target = target;
  }

  get isFinished(): boolean {
    return this.#closed.signal.aborted;
  }

  #ask<T>(effect: SocketEffect, payload?: Uint8Array): Promise<EffectReply<T>> {
    return ask<T>(effect, payload, this.#closed.signal);
  }

  async open(): Promise<void> {
    const [socket, target] = [this.#socket, this.#target];
    if (!target) return;
    await untilCalled();
    this.#wasAskedFor = true;
    if (target instanceof Connection) {
      target.#wasAskedFor = true;
      await this.#ask({ op: "socket.pair", socket, peer: target.#socket });
    } else {
      advisePlaceholders();
      this.addresses = (await this.#ask<Addresses>(toConnectEffect(socket, target))).value;
    }
  }

  async secure(settings: TlsSettings): Promise<Handshake> {
    this.#isSecure = true;
    const { value } = await this.#ask<TlsSession>({ op: "socket.secure", socket: this.#socket, settings });
    return { getSession: () => value };
  }

  async read(): Promise<Uint8Array | undefined> {
    const { value: wasProtected, payload } = await this.#ask<boolean>({ op: "socket.read", socket: this.#socket });
    if (payload && this.#isSecure && !wasProtected)
      throw networkError("EPROTO", "The server sent plain text after TLS had begun.");
    return payload as Uint8Array | undefined;
  }

  async write(bytes: Uint8Array): Promise<void> {
    for (let at = 0; at < bytes.length; at += MAX.socketWriteBytes) {
      this.#closed.signal.throwIfAborted();
      // It has no signal: as in Node, what is written just before `destroy` still goes out.
      await ask({ op: "socket.write", socket: this.#socket }, bytes.subarray(at, at + MAX.socketWriteBytes));
    }
  }

  async end(): Promise<void> {
    await this.#ask({ op: "socket.end", socket: this.#socket });
  }

  close(reset: boolean): void {
    if (this.isFinished) return;
    this.#closed.abort(networkError("ECANCELED", "The socket was closed."));
    try {
      // Synchronous, because an isolate is discarded if its call ends with an effect still pending.
      if (this.#wasAskedFor) performSync({ op: "socket.close", socket: this.#socket, reset });
    } catch {
      // The call has ended, and the socket was closed with it.
    }
  }
}

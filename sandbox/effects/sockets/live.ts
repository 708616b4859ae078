// The real sockets of one call. They all close when it ends.
import type { Socket } from "node:net";
import { duplexPair } from "node:stream";
import { byteSize } from "../../frames.ts";
import { MAX } from "../../limits.ts";
import type { Payload } from "../../protocol.ts";
import { type EffectContext, type EffectReply, SystemError } from "../handler.ts";
import { type Resolver, systemResolver } from "../http/network.ts";
import type { LiveRun } from "../live.ts";
import { Connection } from "./connection.ts";
import { Dialer } from "./dial.ts";
import { closedError, toSocketError } from "./errors.ts";
import type { SocketPermissions } from "./permission.ts";
import { createPlaceholderCheck } from "./placeholders.ts";
import type { Addresses, ConnectEffect, SocketEffect } from "./requests.ts";
import { Handshakes } from "./tls.ts";

export type LiveSocketPermissions = SocketPermissions & { secrets: Record<string, string[]> };

type Run = Pick<LiveRun<LiveSocketPermissions>, "plugin" | "env" | "actOutside">;

const describeAddresses = (socket: Socket): Addresses => ({
  local: { address: socket.localAddress ?? "", family: socket.localFamily ?? "", port: socket.localPort ?? 0 },
  remote: { address: socket.remoteAddress ?? "", family: socket.remoteFamily ?? "", port: socket.remotePort ?? 0 },
});

export class LiveSockets implements AsyncDisposable {
  readonly #run: Run;
  readonly #dialer: Dialer;
  readonly #handshakes = new Handshakes();
  readonly #open = new Map<number, Connection>();
  readonly #opening = new Set<number>();
  readonly #requireNoPlaceholder: (payload: Payload) => void;
  /** Set by the first write. Once it resolves, the call can no longer restart. */
  #committed: Promise<void> | undefined;

  constructor(run: Run, resolver: Resolver = systemResolver) {
    this.#run = run;
    this.#dialer = new Dialer(run.plugin, run.env, resolver);
    this.#requireNoPlaceholder = createPlaceholderCheck(Object.keys(run.plugin.permissions.secrets));
  }

  async perform(effect: SocketEffect, context: EffectContext): Promise<EffectReply> {
    try {
      if (effect.op === "socket.lookup")
        return { value: (await this.#dialer.lookup(effect.host)).map((one) => ({ ...one })) };
      if (effect.op === "socket.connect") return { value: await this.#connect(effect, context.signal) };
      if (effect.op === "socket.pair") return this.#pair(effect.socket, effect.peer);
      if (effect.op === "socket.close") return await this.#close(effect.socket, effect.reset);
      const connection = this.#open.get(effect.socket);
      if (!connection) throw closedError();
      if (effect.op === "socket.read") return await connection.read();
      if (effect.op === "socket.secure")
        return { value: await connection.secure((tcp) => this.#handshakes.start(tcp, effect.settings)) };
      await (effect.op === "socket.end" ? connection.end() : this.#write(connection, effect.payload ?? "", context));
      return {};
    } catch (error) {
      throw toSocketError(error);
    }
  }

  #requireRoom(ids: number[]): void {
    if (new Set(ids).size < ids.length || ids.some((id) => this.#open.has(id) || this.#opening.has(id)))
      throw new TypeError("That socket is open already.");
    if (this.#open.size + this.#opening.size + ids.length <= MAX.sockets) return;
    const message = `connect EMFILE: a call may have ${MAX.sockets} connections open. Close some first, or use a pool.`;
    throw new SystemError({ code: "EMFILE", syscall: "connect", message });
  }

  #pair(id: number, peerId: number): EffectReply {
    this.#requireRoom([id, peerId]);
    const [one, peer] = duplexPair();
    this.#open.set(id, new Connection(one)).set(peerId, new Connection(peer));
    return {};
  }

  async #connect(effect: ConnectEffect, signal: AbortSignal): Promise<Addresses> {
    const id = effect.socket;
    this.#requireRoom([id]);
    this.#opening.add(id);
    const socket = await this.#dialer.connect(effect, signal).finally(() => this.#opening.delete(id));
    const connection = new Connection(socket);
    if (signal.aborted) connection.close();
    signal.throwIfAborted();
    this.#open.set(id, connection);
    return describeAddresses(socket);
  }

  async #write(connection: Connection, payload: Payload, context: EffectContext): Promise<void> {
    if (byteSize(payload) > MAX.socketWriteBytes) throw new TypeError("A write must be sent in parts.");
    this.#requireNoPlaceholder(payload);
    // rho can't tell a query from an update, so any byte counts as an act that must not be repeated.
    this.#committed ??= this.#run.actOutside({}, context, async () => undefined);
    await this.#committed;
    await connection.write(payload);
  }

  async #close(id: number, reset: boolean): Promise<EffectReply> {
    // A write that came just before still goes out first.
    await this.#committed?.catch(() => undefined);
    this.#open.get(id)?.close(reset);
    this.#open.delete(id);
    return {};
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const connection of this.#open.values()) connection.close();
    this.#open.clear();
  }
}

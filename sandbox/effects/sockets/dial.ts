// Opens a plugin's TCP connections and looks up names, under the same address rules as its `fetch`.
import type { LookupAddress } from "node:dns";
import { addAbortListener, once } from "node:events";
import { connect, isIP, type Socket } from "node:net";
import { denied } from "../../../base/errors.ts";
import { chooseProxy } from "../../../base/proxy/choose.ts";
import { openTunnel } from "../../../base/proxy/connect.ts";
import type { Plugin } from "../handler.ts";
import { canonicalHost, formatEndpoint, isPrivateAddress, listPorts } from "../http/hosts.ts";
import { checkForProxy, createGuardedLookup, type Resolver } from "../http/network.ts";
import { listNamedHosts, type SocketPermissions, withLoopbackNames } from "./permission.ts";
import type { ConnectEffect } from "./requests.ts";

/** Users expect their proxy to carry the web's ports, whatever speaks on them, and not a database's. */
const WEB_PORTS: Record<number, string> = { 80: "http", 443: "https" };

/** Narrows a list to what passes `test`, unless nothing does. */
const preferring = <T>(all: T[], test: (one: T) => boolean): T[] => (all.some(test) ? all.filter(test) : all);

export class Dialer {
  readonly #plugin: Plugin<SocketPermissions>;
  readonly #env: NodeJS.ProcessEnv;
  readonly #resolver: Resolver;
  /** The lookups under way. A lookup can't be cancelled, so a flood of connections to one name must share one. */
  readonly #lookups = new Map<string, Promise<LookupAddress[]>>();

  constructor(plugin: Plugin<SocketPermissions>, env: NodeJS.ProcessEnv, resolver: Resolver) {
    this.#plugin = plugin;
    this.#env = env;
    this.#resolver = resolver;
  }

  readonly #resolve: Resolver = (host) => {
    const lookup = this.#lookups.get(host) ?? this.#resolver(host).finally(() => this.#lookups.delete(host));
    this.#lookups.set(host, lookup);
    return lookup;
  };

  readonly #refusal = (host: string, address: string, entry: string): Error =>
    denied(
      `Plugin "${this.#plugin.name}" may not reach ${host}, which leads to the private address ${address}.`,
      `If that is meant, add "${entry}" to its permissions.net too.`,
    );

  /** The caller has checked that the plugin may open connections to this host and port. */
  async connect({ host, port, family, alias, scheme }: ConnectEffect, signal: AbortSignal): Promise<Socket> {
    const entries = withLoopbackNames(this.#plugin.permissions.sockets);
    const authority = formatEndpoint({ host, port });
    const web = scheme || WEB_PORTS[port];
    const proxy = web && chooseProxy(new URL(`${web}://${authority}`), this.#env);
    if (proxy) {
      await checkForProxy(this.#resolve, { host, port }, entries, this.#refusal);
      return (await openTunnel(proxy, authority, signal)) as Socket;
    }
    const resolve: Resolver = async (name) => {
      const found = preferring(await this.#resolve(name), (one) => one.family === family);
      return preferring(found, ({ address }) => address === alias);
    };
    signal.throwIfAborted();
    const socket = connect({ host, port, lookup: createGuardedLookup(resolve, port, entries, this.#refusal) });
    using _stop = addAbortListener(signal, () => socket.destroy(signal.reason));
    await once(socket, "connect");
    return socket;
  }

  /** Leaves out the private addresses that the plugin doesn't list. */
  async lookup(host: string): Promise<LookupAddress[]> {
    const entries = listNamedHosts(this.#plugin.permissions);
    const found = isIP(host) ? [{ address: host, family: isIP(host) }] : await this.#resolve(host);
    const isListed = (address: string): boolean => !isPrivateAddress(address) || listPorts(entries, address).length > 0;
    const allowed = found.filter(({ address }) => isListed(canonicalHost(address)));
    if (allowed.length > 0) return allowed;
    const address = canonicalHost(found[0]?.address ?? host);
    throw this.#refusal(host, address, formatEndpoint({ host: address, port: listPorts(entries, host)[0] }));
  }
}

import type { LookupAddress } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Dispatcher } from "undici";
import { cancelled } from "../../../base/abort.ts";
import { denied, errorCode, errorMessage, RhoError } from "../../../base/errors.ts";
import { chooseProxy } from "../../../base/proxy/choose.ts";
import { createDispatcher } from "../../../base/proxy/connect.ts";
import { placeholderFor } from "../../../base/secrets/placeholders.ts";
import { Redactor } from "../../../base/secrets/redactor.ts";
import { isWordLike } from "../../../base/secrets/spellings.ts";
import { type Plugin, SystemError } from "../handler.ts";
import type { SocketPermissions } from "../sockets/permission.ts";
import { listAllowedHosts, suggestForAddress } from "./admit.ts";
import {
  allowsEndpoint,
  canonicalHost,
  type Endpoint,
  formatEndpoint,
  isPrivateAddress,
  parseHostEntry,
  toEndpoint,
} from "./hosts.ts";
import type { HeaderList, HttpRequest, HttpResponse } from "./requests.ts";

export interface NetworkPermissions extends SocketPermissions {
  secrets: Record<string, string[]>;
}

export type Resolver = (hostname: string) => Promise<LookupAddress[]>;

export const systemResolver: Resolver = async (hostname) =>
  (await import("node:dns/promises")).lookup(hostname, { all: true });

/** Makes the error for a name that leads to a private address, which `entry` would allow. */
type Refusal = (hostname: string, address: string, entry: string) => Error;

function isReachable(address: string, port: number, entries: readonly string[]): boolean {
  const host = canonicalHost(address);
  return !isPrivateAddress(host) || allowsEndpoint(entries, { host, port });
}

/**
 * Makes a DNS lookup that returns only public addresses, and the private ones that `entries` list. The socket connects
 * to the checked addresses, which defeats DNS rebinding. Node skips the lookup for a literal IP address.
 */
export function createGuardedLookup(
  resolve: Resolver,
  port: number,
  entries: readonly string[],
  refusal: Refusal,
): LookupFunction {
  const allowedAddresses = async (hostname: string): Promise<[LookupAddress, ...LookupAddress[]]> => {
    const found = await resolve(hostname);
    const [first, ...rest] = found.filter(({ address }) => isReachable(address, port, entries));
    if (first) return [first, ...rest];
    const address = (found.find(({ family }) => family === 4) ?? found[0])?.address ?? hostname;
    throw refusal(hostname, address, formatEndpoint({ host: canonicalHost(address), port }));
  };
  return (hostname, options, callback) =>
    void allowedAddresses(hostname).then(
      (all) => (options.all ? callback(null, all) : callback(null, all[0].address, all[0].family)),
      (error) => callback(error, []),
    );
}

/** Behind a proxy, a machine often has no name server that replies. */
const LOOKUP_FOR_PROXY_MS = 2000;

/**
 * Stands in for `createGuardedLookup` when a proxy makes the connection. The proxy picks the address, so all that the
 * name has here must be reachable. A name that has none here is left to the proxy.
 */
export async function checkForProxy(
  resolve: Resolver,
  { host, port }: Required<Endpoint>,
  entries: readonly string[],
  refusal: Refusal,
): Promise<void> {
  if (isIP(host)) return;
  const found = await Promise.race([resolve(host).catch(() => []), sleep(LOOKUP_FOR_PROXY_MS, [], { ref: false })]);
  const refused = found.find(({ address }) => !isReachable(address, port, entries))?.address;
  if (refused) throw refusal(host, refused, formatEndpoint({ host: canonicalHost(refused), port }));
}

/** The content encodings that undici decompresses. In any other, a secret would get past the redactor. */
const DECODED = /^(gzip|x-gzip|deflate|br|zstd)$/;

function isReadable(headers: { get(name: string): string | null }): boolean {
  const codings = (name: string): string[] =>
    headers
      .get(name)
      ?.toLowerCase()
      .split(/\s*,\s*/) ?? [];
  const content = codings("content-encoding");
  const isPlain = content.every((coding) => /^(identity|none|utf-8|)$/.test(coding));
  const isDecoded = content.every((coding) => DECODED.test(coding));
  return (isPlain || isDecoded) && codings("transfer-encoding").every((coding) => coding === "chunked");
}

/** What a pool's lookup throws. Requests share a pool, so each one turns this into its own refusal. */
class PrivateAddress extends Error {
  readonly entry: string;

  constructor(hostname: string, address: string, entry: string) {
    super(`${hostname}, which leads to the private address ${address}`);
    this.entry = entry;
  }
}

/** Sends one call's real requests. It replaces placeholders with secrets, and redacts secrets from the responses. */
export class Network implements AsyncDisposable {
  readonly #plugin: Plugin<NetworkPermissions>;
  readonly #secrets: ReadonlyMap<string, string>;
  readonly #redactors = new Map<string, Redactor>();
  readonly #env: NodeJS.ProcessEnv;
  readonly #resolve: Resolver;
  /**
   * Connection pools, by port and by the addresses that a request may go to. Calls share none. Otherwise a request
   * could reuse a socket to an address that it may not reach.
   */
  readonly #agents = new Map<string, Promise<Dispatcher>>();
  #closed = false;

  constructor(
    plugin: Plugin<NetworkPermissions>,
    secrets: ReadonlyMap<string, string>,
    env: NodeJS.ProcessEnv,
    resolve = systemResolver,
  ) {
    this.#env = env;
    this.#plugin = plugin;
    this.#secrets = secrets;
    this.#resolve = resolve;
  }

  async fetch(request: HttpRequest, signal: AbortSignal): Promise<HttpResponse> {
    const { default: undici } = await import("undici");
    signal.throwIfAborted();
    const endpoint = toEndpoint(new URL(request.url));
    const { port } = endpoint;
    const redactor = this.#getRedactor(endpoint);
    const hosts = listAllowedHosts(this.#plugin.permissions, request);
    if (chooseProxy(new URL(request.url), this.#env)) {
      await checkForProxy(this.#resolve, endpoint, hosts, (...found) =>
        this.#refuse(new PrivateAddress(...found), request),
      );
      signal.throwIfAborted();
    }
    const pool = `${port} ${hosts.filter((host) => isPrivateAddress(parseHostEntry(host)?.host ?? ""))}`;
    const connect = { lookup: this.#createLookup(port, hosts) };
    // The call's deadline is the only timeout.
    const agent = this.#agents.get(pool) ?? createDispatcher(this.#env, { connect, headersTimeout: 0, bodyTimeout: 0 });
    this.#agents.set(pool, agent);
    const dispatcher = await agent;
    const body = typeof request.body === "string" ? Buffer.from(request.body) : request.body;
    try {
      const { url, headers } = this.#withSecrets(request);
      const init = { method: request.method, headers, body, signal, dispatcher, redirect: "manual" as const };
      const { status, statusText, headers: replied, body: stream } = await undici.fetch(url, init);
      if (stream && !redactor.isEmpty && !isReadable(replied)) {
        await stream.cancel();
        throw denied("The response is in an encoding that rho can't search for secrets.", "Ask for gzip, br or none.");
      }
      const head = redactor.json({ status, statusText, headers: [...replied] });
      return { ...head, body: stream ? this.#redactChunks(stream, redactor) : undefined };
    } catch (error) {
      const cause = error instanceof Error ? error.cause : undefined;
      throw cause instanceof PrivateAddress ? this.#refuse(cause, request) : this.#toFailure(error, redactor);
    }
  }

  /** A secret such as "postgres" is redacted only from servers that it may be sent to. Elsewhere it is just a word. */
  #getRedactor(endpoint: Endpoint): Redactor {
    const key = formatEndpoint(endpoint);
    const isSent = (name: string): boolean => allowsEndpoint(this.#plugin.permissions.secrets[name] ?? [], endpoint);
    const redactor =
      this.#redactors.get(key) ??
      new Redactor([...this.#secrets].filter(([name, value]) => !isWordLike(value) || isSent(name)));
    this.#redactors.set(key, redactor);
    return redactor;
  }

  async *#redactChunks(stream: AsyncIterable<Uint8Array>, redactor: Redactor): AsyncGenerator<Uint8Array> {
    try {
      yield* redactor.stream(stream);
    } catch (error) {
      throw this.#toFailure(error, redactor);
    }
  }

  #toFailure(error: unknown, redactor: Redactor): Error {
    const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
    if (cause instanceof RhoError) return cause;
    const code = errorCode(cause) ?? "ERR_NETWORK";
    return new SystemError({ code, message: redactor.text(errorMessage(cause) || code) });
  }

  #createLookup(port: number, hosts: string[]): LookupFunction {
    const resolve: Resolver = async (hostname) => {
      const found = await this.#resolve(hostname);
      if (this.#closed) throw cancelled();
      return found;
    };
    return createGuardedLookup(resolve, port, hosts, (...found) => new PrivateAddress(...found));
  }

  #refuse({ message, entry }: PrivateAddress, request: HttpRequest): RhoError {
    const { name, permissions } = this.#plugin;
    return denied(
      `Plugin "${name}" may not fetch from ${message}.`,
      `If that is meant, add "${suggestForAddress(permissions, request, entry)}" to its permissions.net too.`,
    );
  }

  #withSecrets(request: HttpRequest): { url: URL; headers: HeaderList } {
    const url = new URL(request.url);
    const swaps = Object.entries(this.#plugin.permissions.secrets)
      .filter(([, hosts]) => allowsEndpoint(hosts, toEndpoint(url)))
      .map(([name]) => [placeholderFor(name), this.#secrets.get(name)] as const);
    const swap = (text: string, encode: (value: string) => string = String): string =>
      swaps.reduce((out, [mark, value]) => (value ? out.replaceAll(mark, () => encode(value)) : out), text);
    const swapHeader = (value: string): string => {
      const credentials = /^Basic ([\w+/]+=*)$/i.exec(value)?.[1];
      const plain = Buffer.from(credentials ?? "", "base64").toString();
      return swap(plain) === plain ? swap(value) : `Basic ${Buffer.from(swap(plain)).toString("base64")}`;
    };
    if (swaps.length > 0) {
      url.pathname = swap(url.pathname, encodeURIComponent);
      url.search = swap(url.search, encodeURIComponent);
    }
    // A Host header of the plugin's choosing would reach another site behind the same address.
    const headers = request.headers.filter(([name]) => name.toLowerCase() !== "host");
    return { url, headers: headers.map(([name, value]) => [name, swapHeader(value)]) };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#agents.values()].map(async (agent) => (await agent).destroy()));
  }
}

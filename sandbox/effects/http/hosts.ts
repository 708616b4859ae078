import { isIP } from "node:net";
import ipaddr from "ipaddr.js";

/** A normalised host, and a port. No port means any port. */
export interface Endpoint {
  host: string;
  port?: number;
}

/** Normalises a URL's `hostname`, or an address from a resolver. */
export function canonicalHost(hostname: string): string {
  const bare = hostname.replace(/^\[(.*)\]$/, "$1").replace(/\.$/, "");
  return isIP(bare) ? ipaddr.process(bare).toString() : bare;
}

export const toEndpoint = (url: URL): Required<Endpoint> => ({
  host: canonicalHost(url.hostname),
  port: Number(url.port || (url.protocol === "https:" ? 443 : 80)),
});

export function parseHostEntry(entry: string): Endpoint | undefined {
  const [, wildcard = "", name, port] = /^(\*\.)?(\[[\da-f:.]+\]|[^\s/\\:@?#*[\]]+)(?::(\d{1,5}))?$/i.exec(entry) ?? [];
  const url = name ? URL.parse(`http://${name}`) : null;
  if (!url || Number(port) > 65_535) return undefined;
  const host = canonicalHost(url.hostname);
  if (wildcard && (isIP(host) || !host.includes("."))) return undefined;
  return { host: wildcard + host, port: port === undefined ? undefined : Number(port) };
}

export const formatEndpoint = ({ host, port }: Endpoint): string =>
  (host.includes(":") ? `[${host}]` : host) + (port === undefined ? "" : `:${port}`);

const coversHost = (allowed: string, wanted: string): boolean =>
  allowed === wanted || (allowed.startsWith("*.") && wanted.endsWith(allowed.slice(1)));

export const coversEndpoint = (allowed: Endpoint, wanted: Endpoint): boolean =>
  coversHost(allowed.host, wanted.host) && (allowed.port === undefined || allowed.port === wanted.port);

/** The port of each entry that covers this host. `undefined` stands for any port. */
export const listPorts = (entries: readonly string[], host: string): (number | undefined)[] =>
  entries.map(parseHostEntry).flatMap((allowed) => (allowed && coversHost(allowed.host, host) ? [allowed.port] : []));

/** Whether one of the entries allows every host and port that `wanted` matches. */
export const allowsEndpoint = (entries: readonly string[], wanted: Endpoint): boolean =>
  listPorts(entries, wanted.host).some((port) => port === undefined || port === wanted.port);

/** The addresses that "localhost" stands for. */
export const LOOPBACK: readonly string[] = ["127.0.0.1", "::1"];

/** Whether what is sent to this normalised host stays on this machine. */
export const isLoopback = (host: string): boolean =>
  host === "localhost" || (isIP(host) !== 0 && ipaddr.process(host).range() === "loopback");

const GLOBAL_IPV6 = "2000::/3";
const NAT64 = "64:ff9b::/96";

export function isPrivateAddress(host: string): boolean {
  if (isIP(host) === 0) return false;
  const address = ipaddr.process(host);
  if (address.kind() === "ipv4") return address.range() !== "unicast";
  // A NAT64 address wraps an IPv4 address in its last four bytes, so that address decides.
  if (address.match(ipaddr.parseCIDR(NAT64))) return isPrivateAddress(address.toByteArray().slice(-4).join("."));
  return address.range() !== "unicast" || !address.match(ipaddr.parseCIDR(GLOBAL_IPV6));
}

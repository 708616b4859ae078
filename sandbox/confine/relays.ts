// A confined program has a network of its own, whose only way out is an HTTP proxy. Programs such as psql don't use
// proxies, so for each HOST:PORT that they may connect to, a relay listens in that network and passes connections on.
import { isIPv4 } from "node:net";
import type { Endpoint } from "../effects/http/hosts.ts";
import type { Job } from "./job.ts";

/** The relays have no privileges, so they can't listen on a low port. */
const FIRST_PORT = 1024;
/** sandbox-runtime's proxies listen on these. */
const TAKEN_PORTS = [1080, 3128];
/** MSSQL, Oracle, MySQL, PostgreSQL, AMQP, Redis, PgBouncer, Cassandra, Kafka, Memcached and MongoDB. */
const DATABASE_PORTS = [1433, 1521, 3306, 5432, 5672, 6379, 6432, 9042, 9092, 11211, 27017];

export interface Relay extends Required<Endpoint> {
  /** Where the relay listens: the host itself if that is an address, and otherwise one that /etc/hosts gives for it. */
  address: string;
}

export function planRelays(endpoints: Endpoint[]): Relay[] {
  const hosts = endpoints.map(({ host }) => host);
  return endpoints.flatMap(({ host, port = 0 }) => {
    // Boundary: plugin -> socat. The host becomes part of an address, in which other characters would have a meaning.
    if (!/^[\w.-]+$/.test(host) || host === "localhost" || port < FIRST_PORT || TAKEN_PORTS.includes(port)) return [];
    return { host, port, address: isIPv4(host) ? host : `127.0.77.${hosts.indexOf(host) + 1}` };
  });
}

/** Gives the launcher four words for each relay. The last is how /proc/net/tcp writes the address and the port. */
export function formatRelays(relays: Relay[]): string {
  const toHex = (value: number | string, digits: number): string => Number(value).toString(16).padStart(digits, "0");
  const format = ({ host, port, address }: Relay): string => {
    const bytes = address.split(".").map((byte) => toHex(byte, 2));
    return `${address} ${host} ${port} ${`${bytes.reverse().join("")}:${toHex(port, 4)}`.toUpperCase()}`;
  };
  return relays.map(format).join(" ");
}

/** The lines that /etc/hosts needs. */
export const formatHosts = (relays: Relay[]): string =>
  relays.map(({ host, address }) => (host === address ? "" : `${address} ${host}\n`)).join("");

/** The addresses that a loopback device doesn't have by itself. */
export const listForeignAddresses = (relays: Relay[]): string[] => [
  ...new Set(relays.map(({ address }) => address).filter((address) => !address.startsWith("127."))),
];

/** A database's client ignores HTTP_PROXY, so what it sends to a relay must not end up at the user's web proxy. */
export function bypassForDatabases(upstream: Job["upstream"], relays: Relay[]): Job["upstream"] {
  const hosts = relays.filter(({ port }) => DATABASE_PORTS.includes(port)).map(({ host }) => host);
  return upstream && { ...upstream, noProxy: [upstream.noProxy ?? "", ...hosts].join(",") };
}

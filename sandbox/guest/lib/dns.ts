// `node:dns`. A plugin may look up the addresses of the hosts that it declares, and no other records.
import { isIP } from "node:net";
import { nextTick } from "../timers.ts";
import { ask, namesByAddress, untilCalled } from "./connection.ts";
import { networkError } from "./net/errors.ts";
import { invalidType, requireFunction } from "./shared/errors.ts";

type Found = { address: string; family: number };
type LookupOptions = { family?: number | string; all?: boolean };
type Query = (hostname: string, option?: never) => Promise<unknown>;
type Callback = (error: unknown, ...results: unknown[]) => void;

const OTHER_QUERIES = [
  ...["Any", "Caa", "Cname", "Mx", "Naptr", "Ns", "Ptr", "Soa", "Srv", "Tlsa", "Txt"].map((type) => `resolve${type}`),
  "reverse",
];
const ERROR_NAMES = `NODATA FORMERR SERVFAIL NOTFOUND NOTIMP REFUSED BADQUERY BADNAME BADFAMILY BADRESP CONNREFUSED
  TIMEOUT FILE NOMEM DESTRUCTION BADSTR BADFLAGS NONAME BADHINTS NOTINITIALIZED LOADIPHLPAPI ADDRGETNETWORKPARAMS CANCELLED`;

const CONSTANTS = {
  ...Object.fromEntries(ERROR_NAMES.split(/\s+/).map((name) => [name, `E${name}`])),
  ...{ EOF: "EOF", ADDRCONFIG: 32, ALL: 16, V4MAPPED: 8 },
};

let resultOrder = "verbatim";

async function findAddresses(hostname: string, family: number): Promise<Found[]> {
  if (typeof hostname !== "string") throw invalidType("hostname", "of type string", hostname);
  if (isIP(hostname)) return [{ address: hostname, family: isIP(hostname) }];
  await untilCalled();
  const { value: found } = await ask<Found[]>({ op: "socket.lookup", host: hostname });
  for (const { address } of found) namesByAddress.set(address, hostname);
  const direction = { ipv4first: 1, ipv6first: -1 }[resultOrder] ?? 0;
  return found.filter((one) => !family || one.family === family).sort((a, b) => (a.family - b.family) * direction);
}

const notFound = (syscall: string, code: string, hostname: string): Error =>
  Object.assign(networkError(code, `${syscall} ${code} ${hostname}`), { syscall, hostname });

async function lookup(hostname: string, given?: LookupOptions | number | null): Promise<Found | Found[]> {
  const { family, all } = typeof given === "object" ? (given ?? {}) : { family: given, all: false };
  const found = await findAddresses(hostname, Number(/[46]/.exec(String(family)) ?? 0));
  if (!found[0]) throw notFound("getaddrinfo", "ENOTFOUND", hostname);
  return all ? found : found[0];
}

const createAddressQuery =
  (family: number) =>
  async (hostname: string, options?: { ttl?: boolean }): Promise<unknown[]> => {
    const found = await findAddresses(hostname, family);
    if (found.length === 0) throw notFound(family === 4 ? "queryA" : "queryAaaa", "ENODATA", hostname);
    return found.map(({ address }) => (options?.ttl ? { address, ttl: 0 } : address));
  };

async function refuseQuery(): Promise<never> {
  const remedy = "For other records, fetch from a DNS-over-HTTPS service. For a mongodb+srv URL, list its hosts.";
  throw networkError("ENOTIMP", `A plugin can look up only the addresses of its declared hosts. ${remedy}`);
}

const [resolve4, resolve6] = [createAddressQuery(4), createAddressQuery(6)];

const queries: Record<string, Query> = {
  resolve4,
  resolve6,
  resolve: (hostname: string, type: string = "A") =>
    (type === "A" ? resolve4 : type === "AAAA" ? resolve6 : refuseQuery)(hostname),
  ...Object.fromEntries(OTHER_QUERIES.map((name) => [name, refuseQuery])),
};

/** Makes the callback form of a query. `toResults` gives the callback's arguments after the error. */
function withCallback(query: Query, toResults = (value: unknown): unknown[] => [value]): (...args: unknown[]) => void {
  const start = (...args: unknown[]): void => {
    const callback = requireFunction("callback", args.pop()) as Callback;
    query(...(args as [string])).then(
      (value) => nextTick(() => callback(null, ...toResults(value))),
      (error) => nextTick(() => callback(error)),
    );
  };
  return Object.assign(start, { [Symbol.for("nodejs.util.promisify.custom")]: query });
}

/** Builds the module around one form of the queries: with promises, or with callbacks. */
function createModule(methods: Record<string, unknown>): object {
  const servers = {
    getServers: (): string[] => [],
    setServers(): never {
      throw networkError("ENOTIMP", "A plugin can't choose its name servers. Fetch from a DNS-over-HTTPS service.");
    },
  };
  class Resolver {
    cancel(): void {}
  }
  Object.assign(Resolver.prototype, methods, servers);
  const order = {
    getDefaultResultOrder: (): string => resultOrder,
    setDefaultResultOrder(order: string): void {
      resultOrder = order;
    },
  };
  return { ...CONSTANTS, ...methods, ...servers, ...order, Resolver };
}

export const promises: object = { ...createModule(queries), lookup, lookupService: refuseQuery };

export default {
  ...createModule(Object.fromEntries(Object.entries(queries).map(([name, query]) => [name, withCallback(query)]))),
  lookup: withCallback(lookup, (found) =>
    Array.isArray(found) ? [found] : [(found as Found).address, (found as Found).family],
  ),
  lookupService: withCallback(refuseQuery),
  promises,
} as object;

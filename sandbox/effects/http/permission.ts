import { isIP } from "node:net";
import { LIST, type Permission, type ReportProblem, sortUnique, splitList } from "../permission.ts";
import {
  allowsEndpoint,
  type Endpoint,
  formatEndpoint,
  isPrivateAddress,
  LOOPBACK,
  parseHostEntry,
  toEndpoint,
} from "./hosts.ts";
import { findNetRisks } from "./risks.ts";

export const parseHosts = (given: string[], reportProblem: ReportProblem): string[] =>
  sortUnique(
    given.map((entry) => {
      const endpoint = parseHostEntry(entry);
      if (!endpoint) reportProblem(entry, 'must be a host, like "api.github.com", "*.example.com" or "127.0.0.1:8080"');
      return endpoint ? formatEndpoint(endpoint) : entry;
    }),
  );

export function hostCovers(wide: string, narrow: string): boolean {
  const endpoint = parseHostEntry(narrow);
  return endpoint !== undefined && allowsEndpoint([wide], endpoint);
}

/** Returns the narrowest entry for each of these origins that `entries` allow. */
export const findSmallestHosts = (entries: string[], origins: Set<string>): string[] =>
  [...origins].flatMap((origin) => {
    const url = new URL(origin);
    const { host, port } = toEndpoint(url);
    if (!allowsEndpoint(entries, { host, port })) return [];
    return formatEndpoint(!url.port && allowsEndpoint(entries, { host }) ? { host } : { host, port });
  });

/** Whether `entry` may be the private address of `host`, or its name "localhost". If so, `split` counts it as used. */
function mayHaveLedTo(entry: string, { host, port }: Endpoint): boolean {
  const listed = parseHostEntry(entry);
  if (!listed || (listed.port ?? port) !== (port ?? listed.port)) return false;
  return isIP(host) === 0 ? isPrivateAddress(listed.host) : listed.host === "localhost" && LOOPBACK.includes(host);
}

export const net: Permission<string[], { value: string; sockets?: true }> = {
  ...LIST,
  traits: ["network", "external"],
  sample: '["api.example.com"]',
  neededBy: /^(fetch|https?\.(get|request))$/,
  parse: parseHosts,
  listGrants: (declared, _limits, { sockets }: { sockets: string[] }) =>
    declared.map((value) => (sockets.includes(value) ? { value, sockets: true } : { value })),
  covers: (held, wanted) => hostCovers(held.value, wanted.value) && (held.sockets === true || !wanted.sockets),
  describe: ({ value, sockets }) => (sockets ? `open connections to ${value}` : `reach ${value} over the network`),
  findRisks: ({ value }, context) => findNetRisks(value, context),
  unbounded: {
    words: "reach the web",
    findRisks: ({ sees = "its input" }) => ({ "sends data out": `it can put ${sees} in a URL or a search` }),
  },
  split(declared, origins, observer) {
    const opened = [...observer.used("sockets")];
    const reached = [
      ...[...origins].map((origin) => toEndpoint(new URL(origin))),
      ...opened.flatMap((entry) => parseHostEntry(entry) ?? []),
    ];
    const kept = declared.filter(
      (entry) => observer.hasBlindSpot || reached.some((endpoint) => mayHaveLedTo(entry, endpoint)),
    );
    const used = declared.filter((entry) => reached.some((endpoint) => allowsEndpoint([entry], endpoint)));
    const connected = opened.filter((entry) => declared.some((wide) => hostCovers(wide, entry)));
    return splitList(declared, [...kept, ...used], [...kept, ...findSmallestHosts(declared, origins), ...connected]);
  },
};

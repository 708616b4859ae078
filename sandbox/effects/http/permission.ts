import { isIP } from "node:net";
import { LIST, type Permission, type ReportProblem, sortUnique, splitList } from "../permission.ts";
import {
  allowsEndpoint,
  type Endpoint,
  formatEndpoint,
  isPrivateAddress,
  parseHostEntry,
  toEndpoint,
} from "./hosts.ts";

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

/** Whether `entry` is a private address that `host` may have resolved to. If so, `split` must count it as used. */
const mayHaveResolvedTo = (entry: Endpoint | undefined, { host, port }: Endpoint): boolean =>
  entry !== undefined && isPrivateAddress(entry.host) && isIP(host) === 0 && (entry.port ?? port) === port;

export const net: Permission = {
  ...LIST,
  traits: ["network", "external"],
  sample: '["api.example.com"]',
  neededBy: /^fetch$/,
  parse: parseHosts,
  covers: (held, wanted) => hostCovers(held.value, wanted.value),
  describe: ({ value }) => `reach ${value} over the network`,
  findRisk({ value }) {
    const host = parseHostEntry(value)?.host ?? "";
    if (host.startsWith("*.")) return "that is any host under the name";
    return isPrivateAddress(host) || host === "localhost" ? "that is this machine or its network" : undefined;
  },
  unbounded: { words: "reach the web", risk: "it picks what is sent" },
  split(declared, origins, { hasBlindSpot }) {
    const reached = [...origins].map((origin) => toEndpoint(new URL(origin)));
    const kept = declared.filter(
      (entry) => hasBlindSpot || reached.some((endpoint) => mayHaveResolvedTo(parseHostEntry(entry), endpoint)),
    );
    const used = declared.filter((entry) => reached.some((endpoint) => allowsEndpoint([entry], endpoint)));
    return splitList(declared, [...kept, ...used], [...kept, ...findSmallestHosts(declared, origins)]);
  },
};

import { isIP } from "node:net";
import type { Observer } from "../observer.ts";
import { LIST, type Permission, type ReportProblem, type Split, sortUnique, splitList } from "../permission.ts";
import {
  entryCovers,
  formatNetEntry,
  isNarrow,
  type NetEntry,
  parseNetEntries,
  type RequestSummary,
  readNetEntry,
  splitByMethod,
} from "./entries.ts";
import { coversEndpoint, type Endpoint, isPrivateAddress, LOOPBACK, toEndpoint } from "./hosts.ts";
import { findNetRisks } from "./risks.ts";
import { listAllowing, suggestEntries } from "./suggest.ts";

type NetGrant = { value: string; sockets?: true };

const parse = (given: string[], reportProblem: ReportProblem): string[] =>
  sortUnique(
    given.map((text) => {
      const entry = readNetEntry(text);
      if (typeof entry !== "string") return formatNetEntry(entry);
      reportProblem(text, entry);
      return text;
    }),
  );

/** The requests that a trial or an example made. */
export const listObservedRequests = (observer: Observer): RequestSummary[] =>
  [...observer.used("net")].map((text) => JSON.parse(text));

export function observeRequest(observer: Observer, request: RequestSummary): void {
  observer.used("net").add(JSON.stringify(request));
}

/** Whether `listed` may be the private address of `host`, or its name "localhost". If so, `split` counts it as used. */
function mayHaveLedTo(listed: NetEntry, { host, port }: Endpoint): boolean {
  if ((listed.port ?? port) !== (port ?? listed.port)) return false;
  return isIP(host) === 0 ? isPrivateAddress(listed.host) : listed.host === "localhost" && LOOPBACK.includes(host);
}

function split(texts: string[], _used: Set<string>, observer: Observer): Split {
  const declared = parseNetEntries(texts);
  const whole = declared.filter((entry) => !isNarrow(entry));
  const requests = listObservedRequests(observer);
  const opened = parseNetEntries([...observer.used("sockets")]);
  const lookedUp = [...observer.used("lookups")].map((host) => ({ host }));
  const reached = [...requests.map(({ origin }) => toEndpoint(new URL(origin))), ...opened, ...lookedUp];
  const kept = declared.filter(
    (entry) => (observer.hasBlindSpot && !isNarrow(entry)) || reached.some((at) => mayHaveLedTo(entry, at)),
  );
  const connected = opened.filter((at) => whole.some((entry) => coversEndpoint(entry, at)));
  const smallest = suggestEntries(declared, [...kept, ...connected], requests, observer.inputWords);
  const used = [
    ...kept,
    ...whole.filter((entry) => opened.some((at) => coversEndpoint(entry, at))),
    ...requests.flatMap((request) => listAllowing(declared, request)),
  ];
  // Any entry for a host allows looking it up.
  for (const { host } of lookedUp) {
    const names = (entry: NetEntry): boolean => coversEndpoint(entry, { host, port: entry.port });
    const entry = smallest.some(names) ? undefined : declared.find(names);
    if (!entry) continue;
    used.push(entry);
    smallest.push({ ...entry, host });
  }
  return splitList(texts, used.map(formatNetEntry), smallest.map(formatNetEntry));
}

function covers(held: NetGrant, wanted: NetGrant): boolean {
  const [wide, narrow] = parseNetEntries([held.value, wanted.value]);
  if (!wide || !narrow || (wanted.sockets && !held.sockets)) return false;
  // With a port, "localhost" also stands for its addresses. It didn't in a build from before rho had sockets.
  const bringsAddresses = (entry: NetEntry, { sockets }: NetGrant): boolean =>
    entry.host === "localhost" && entry.port !== undefined && (isNarrow(entry) || sockets === true);
  return entryCovers(wide, narrow) && (bringsAddresses(wide, held) || !bringsAddresses(narrow, wanted));
}

function describe({ value, sockets }: NetGrant): string {
  if (sockets) return `open connections to ${value}`;
  return parseNetEntries([value]).some(isNarrow)
    ? `send requests that match ${value}`
    : `reach ${value} over the network`;
}

export const net: Permission<string[], NetGrant> = {
  ...LIST,
  traits: ["network", "external"],
  sample: '["api.example.com"]',
  neededBy: /^(fetch|https?\.(get|request))$/,
  parse,
  // Each method is a grant of its own, so that adding one to an entry shows as just that.
  listGrants: (declared, _limits, { sockets }: { sockets: string[] }) =>
    parseNetEntries(declared)
      .flatMap(splitByMethod)
      .map(formatNetEntry)
      .map((value) => (sockets.includes(value) ? { value, sockets: true } : { value })),
  covers,
  describe,
  findRisks: ({ value }, context) => findNetRisks(value, context),
  unbounded: {
    words: "reach the web",
    findRisks: ({ sees = "its input" }) => ({ "sends data out": `it can put ${sees} in a URL or a search` }),
  },
  split,
};

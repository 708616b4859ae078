// Judges `net` entries and secrets for the review.
import type { RiskContext, Risks } from "../risk.ts";
import { type NetEntry, onlyReads, parseNetEntries } from "./entries.ts";
import {
  allowsEndpoint,
  type Endpoint,
  formatEndpoint,
  isLoopback,
  isPrivateAddress,
  parseHostEntry,
} from "./hosts.ts";

const OVERWRITING_METHODS = ["PUT", "PATCH", "DELETE", "MOVE", "PURGE"];

const overlaps = (one: Endpoint, other: Endpoint): boolean =>
  (one.port ?? other.port) === (other.port ?? one.port) &&
  (allowsEndpoint([formatEndpoint({ host: one.host })], other) ||
    allowsEndpoint([formatEndpoint({ host: other.host })], one));

function findWhatLeaves(entry: NetEntry, { sees, secretHosts }: RiskContext): string | false {
  if (isLoopback(entry.host)) return false;
  // Even a GET carries data, in its URL and headers.
  if (sees) return `it can send ${sees} there`;
  const elsewhere = parseNetEntries(secretHosts).filter(({ host }) => host !== entry.host);
  if (elsewhere.length > 0 && !parseNetEntries(secretHosts).some((host) => overlaps(host, entry)))
    return `it can send there what it reads as you at ${elsewhere[0]?.host}`;
  if (entry.host.startsWith("*.")) return "it can send its input to any host under that name";
  return !onlyReads(entry) && "it can upload its input there";
}

function findWhatIsLost(entry: NetEntry, { secretHosts }: RiskContext): string | false {
  if (onlyReads(entry)) return false;
  if (parseNetEntries(secretHosts).some((host) => overlaps(host, entry))) return "it can change things there as you";
  // These often trust whoever can reach them.
  if (isLoopback(entry.host)) return "it can change or delete what that local server holds";
  if (isPrivateAddress(entry.host)) return "it can change or delete what that server on your network holds";
  return !!entry.methods?.some((method) => OVERWRITING_METHODS.includes(method)) && "it can change things there";
}

export function findNetRisks(text: string, context: RiskContext): Risks {
  const [entry] = parseNetEntries([text]);
  if (!entry) return {};
  const { keptCode } = context;
  return {
    "sends data out": findWhatLeaves(entry, context),
    destroys: findWhatIsLost(entry, context),
    "runs later": !isLoopback(entry.host) && !!keptCode && `that server can decide what it writes to ${keptCode}`,
  };
}

export function findSecretRisks(host: string, { net }: RiskContext): Risks {
  const endpoint = parseHostEntry(host);
  if (!endpoint) return {};
  const canChange = parseNetEntries(net).some((entry) => overlaps(entry, endpoint) && !onlyReads(entry));
  return {
    "sends data out": !isLoopback(endpoint.host) && "that host gets your secret",
    destroys: canChange && "it can change things there as you",
  };
}

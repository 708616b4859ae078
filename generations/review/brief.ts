// Puts a list of grants into few words, for a plugin's one line in the review's summary.
import { formatNetEntry, parseNetEntries } from "../../sandbox/effects/http/entries.ts";
import { formatEndpoint } from "../../sandbox/effects/http/hosts.ts";
import { describeGrant, EVERYWHERE, type Grant } from "./grants.ts";

/** A kind that is missing here keeps its full wording. */
const VERBS: Partial<Record<Grant["kind"], string>> = {
  read: "read",
  write: "write",
  net: "reach",
  exec: "run",
  tools: "call",
  secrets: "send secret",
  secretValues: "read secret",
  gate: "veto",
  event: "watch",
};

// Boundary: plugin -> review. A plugin picks these values. In quotes, none can pass for rho's own words.
const quote = (value: string): string => (/^[\w.*/@:-]+$/.test(value) ? value : JSON.stringify(value));

type Worded = Grant & { sockets?: boolean };

/** A value, and the words before and after it. Values that share both are listed together. */
type Phrase = { verb: string; value: string; rest: string };

function toPhrase(grant: Worded): Phrase {
  const { kind, value, through, host, sockets } = grant;
  const verb = sockets ? "connect to" : VERBS[kind];
  const [, method, target] = (kind === "net" && /^([A-Z]+) (.+)$/s.exec(value)) || [];
  const rest = `${host ? ` to ${host}` : ""}${through ? ` through ${through}` : ""}`;
  if (method && target) return { verb: method, value: quote(target), rest };
  if (kind === "timeoutMs") return { verb: "take", value: `${Number(value) / 1000} s`, rest: "" };
  if (kind === "memoryMb") return { verb: "use", value: `${value} MB`, rest: "" };
  if (!verb || value === EVERYWHERE) return { verb: "", value: describeGrant(grant), rest: "" };
  return { verb, value: quote(value), rest };
}

/** Replaces several paths on one host by their number. The host and method then say more than is granted, not less. */
function toNetPhrases(grants: Grant[]): Phrase[] {
  const parsed = grants.flatMap((grant) => parseNetEntries([grant.value]).map((entry) => ({ grant, entry })));
  const withoutPath = ({ entry }: (typeof parsed)[number]): string => formatNetEntry({ ...entry, path: undefined });
  const alike = Map.groupBy(parsed, (one) => `${withoutPath(one)}\n${one.grant.through}`);
  return [...alike.values()].flatMap((members) =>
    members.map((one) => {
      const isMerged = members.length > 1 && members.every(({ entry }) => entry.path !== undefined);
      if (!isMerged) return toPhrase(one.grant);
      const phrase = toPhrase({ ...one.grant, value: withoutPath(one) });
      return { ...phrase, value: `${phrase.value} (${members.length} paths)` };
    }),
  );
}

/** Names what a grant that is marked "destroys" could destroy, if rho knows. */
export function nameEndangered({ kind, value, host }: Grant): string | undefined {
  if (kind === "write") return value === EVERYWHERE ? "any file" : quote(value);
  const [server] = parseNetEntries(kind === "net" ? [value] : host ? [host] : []);
  return server && `data at ${quote(formatEndpoint(server))}`;
}

/** Returns words that complete "It may ...", as in "read docs/**, README.md; run git". No grant is left out. */
export function describeBriefly(grants: Grant[]): string {
  const isHost = ({ kind, value }: Grant): boolean => kind === "net" && parseNetEntries([value]).length > 0;
  const phrases = [...toNetPhrases(grants.filter(isHost)), ...grants.filter((grant) => !isHost(grant)).map(toPhrase)];
  const alike = Map.groupBy(phrases, ({ verb, rest }) => `${verb}\n${rest}`);
  return [...alike]
    .map(([key, members]) => {
      const values = [...new Set(members.map(({ value }) => value))].join(", ");
      return key.replace("\n", () => ` ${values}`).trim();
    })
    .join("; ");
}

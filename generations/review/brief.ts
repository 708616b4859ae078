// Puts a list of grants into few words, for a plugin's one line in the review's summary.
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

/** Returns the words before and after the value. Grants that share both are listed together. */
function toPhrase(grant: Worded): { verb: string; value: string; rest: string } {
  const { kind, value, through, host, sockets } = grant;
  const verb = sockets ? "connect to" : VERBS[kind];
  if (kind === "timeoutMs") return { verb: "take", value: `${Number(value) / 1000} s`, rest: "" };
  if (kind === "memoryMb") return { verb: "use", value: `${value} MB`, rest: "" };
  if (!verb || value === EVERYWHERE) return { verb: "", value: describeGrant(grant), rest: "" };
  return { verb, value: quote(value), rest: `${host ? ` to ${host}` : ""}${through ? ` through ${through}` : ""}` };
}

/** Returns words that complete "It may ...", as in "read docs/**, README.md; run git". No grant is left out. */
export function describeBriefly(grants: Grant[]): string {
  const alike = Map.groupBy(grants.map(toPhrase), ({ verb, rest }) => `${verb}\n${rest}`);
  return [...alike]
    .map(([key, phrases]) => {
      const values = [...new Set(phrases.map(({ value }) => value))].join(", ");
      return key.replace("\n", () => ` ${values}`).trim();
    })
    .join("; ");
}

// Marks the grants that could send data out, destroy something or run later. A plugin's grants are judged together.
import { listMatchingFiles } from "../../sandbox/effects/files/matching.ts";
import { findCodeRisk } from "../../sandbox/effects/files/risks.ts";
import { onlyReads, parseNetEntries } from "../../sandbox/effects/http/entries.ts";
import { isLoopback } from "../../sandbox/effects/http/hosts.ts";
import { DANGERS, type Danger, type ProjectFile, type RiskContext } from "../../sandbox/effects/risk.ts";
import { nameEndangered } from "./brief.ts";
import { describeGrant, EVERYWHERE, findRisks, type Grant, grantsTrait } from "./grants.ts";

export type { Danger };

export interface RiskMarks {
  /** Maps the words of each risky grant that is added to its warning, such as "destroys: it can overwrite a.md". */
  risks: Record<string, string>;
  /** Warnings about what all the plugin's grants, added or kept, allow in combination. */
  riskyPairs: string[];
  /** The dangers that the added grants bring. */
  dangers: Danger[];
  /** What those grants could destroy, as in "docs/**" or "data at localhost:5432". */
  endangered: string[];
}

const listValues = (grants: Grant[], wanted: Grant["kind"]): string[] =>
  grants.flatMap(({ kind, value }) => (kind === wanted ? value : []));

const seesInput = (grants: Grant[]): boolean =>
  grants.some(({ kind, value }) => kind === "gate" || (kind === "event" && value === "tool.start"));

/** Names another machine that these grants reach. */
function findOutlet(grants: Grant[]): string | undefined {
  const net = listValues(grants, "net");
  if (net.includes(EVERYWHERE)) return "the web";
  const foreign = grants.find(({ isForeign }) => isForeign);
  return parseNetEntries(net).find(({ host }) => !isLoopback(host))?.host ?? (foreign && `the tool ${foreign.value}`);
}

function describeSeen(grants: Grant[]): string | undefined {
  const [secret] = listValues(grants, "secretValues");
  if (secret) return `the value of ${secret}`;
  if (grantsTrait(grants, "programs")) return "any of the project's files that its programs read";
  if (grantsTrait(grants, "reads")) return "the files that it reads";
  return seesInput(grants) ? "other tools' input" : undefined;
}

/** Judges a change to one plugin's grants, as `diffGrants` gives it, in the project at `root`. */
export function markRisks({ added, all }: Record<"added" | "all", Grant[]>, root: string): RiskMarks {
  const listed = new Map<string, ProjectFile[]>();
  const listFiles = (glob: string): ProjectFile[] => {
    if (!listed.has(glob)) listed.set(glob, listMatchingFiles(root, glob));
    return listed.get(glob) ?? [];
  };
  const findCode = (grants: Grant[]): string | undefined => {
    const globs = listValues(grants, "write");
    return globs.includes(EVERYWHERE) ? "the project" : globs.find((glob) => findCodeRisk(glob, { listFiles }));
  };
  const kept = all.filter((grant) => !added.includes(grant));
  const hasOutlet = findOutlet(all) !== undefined;
  const context: RiskContext = {
    sees: describeSeen(all),
    keptOutlet: findOutlet(kept),
    secretHosts: all.flatMap(({ kind, host }) => (kind === "secrets" && host ? host : [])),
    net: listValues(all, "net"),
    keptCode: hasOutlet ? findCode(kept) : undefined,
    canChange: grantsTrait(all, "writes") || parseNetEntries(listValues(all, "net")).some((entry) => !onlyReads(entry)),
    listFiles,
  };
  const marks = added.flatMap((grant) => {
    const found = findRisks(grant, context);
    const dangers = DANGERS.filter((danger) => found[danger]);
    const warning = dangers.map((danger) => `${danger}: ${found[danger]}`).join("; ");
    return warning ? [{ grant, words: describeGrant(grant), warning, dangers }] : [];
  });
  const pairs = hasOutlet && [
    grantsTrait(all, "reads") && "It reads files and reaches the network, so it could send them out.",
    seesInput(all) && "It sees other tools' input and reaches the network, so it could send that out.",
    findCode(all) !== undefined &&
      "It reaches the network and writes files that run later, so a server could decide what they do.",
  ];
  const destroying = marks.filter(({ dangers }) => dangers.includes("destroys"));
  return {
    endangered: [...new Set(destroying.flatMap(({ grant }) => nameEndangered(grant) ?? []))],
    risks: Object.fromEntries(marks.map(({ words, warning }) => [words, warning])),
    riskyPairs: (pairs || []).filter((pair) => pair !== false),
    dangers: DANGERS.filter((danger) => marks.some(({ dangers }) => dangers.includes(danger))),
  };
}
